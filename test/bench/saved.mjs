// A lazy host with saved lists. Run with a measure's name, this takes it once, as the first work of its process.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { toolsOf } from "./catalog.mjs"
import { published } from "./loads.mjs"
import { duration, isolated, median, printTable, time } from "./measure.mjs"

const ours = () => import("./clients/ours.mjs")
const children = () => readFileSync(`/proc/self/task/${process.pid}/children`, "utf8").trim()

const tenServers = async () => {
  const { peerOf } = await ours()
  return Object.fromEntries(published.map((target, index) => [`peer${index}`, peerOf(target)]))
}

/** Scripted, since 200 processes would only be needed to fill the store. */
const scripted = (peers, tools) => async () => {
  const { ScriptedServer } = await import("effect-mcp-host/testing")
  const peerOf = (name) => [name, ScriptedServer.make({ name, tools: () => toolsOf(tools, name) }).peer()]
  return Object.fromEntries(Array.from({ length: peers }, (_, index) => peerOf(`peer${index}`)))
}

/** The time from nothing to the end of `use`. */
const timed = (peersOf, start, use) => async () => {
  const [{ hostOf }, peers] = [await ours(), await peersOf()]
  let runtime
  const result = await time(async () => {
    const made = await hostOf(peers, undefined, { start })
    runtime = made.runtime
    await runtime.runPromise(use(made.host))
  })
  const started = children()
  await runtime.dispose()
  return { ...result, started: started === "" ? 0 : started.split(" ").length }
}

const listing = (peersOf) => timed(peersOf, "lazy", (host) => host.tools)
const call = (name) => (host) => host.callTool(name, { message: "hi" })

const measures = {
  "ten published servers to a catalog": listing(tenServers),
  "20 peers of 25 tools to a catalog": listing(scripted(20, 25)),
  "200 peers of 250 tools to a catalog": listing(scripted(200, 250)),
  "floor: reading and parsing the store's files": async () => {
    const folder = join(process.env.XDG_STATE_HOME, "mcp-host", "tokens")
    const parseAll = () => readdirSync(folder).map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")))
    return { ...(await time(parseAll)), started: 0 }
  },
  "the first call to one of ten, by address": timed(tenServers, "lazy", call("peer0/echo")),
  "the first call to one of ten, by bare name": timed(tenServers, "lazy", call("echo")),
  "the same call in a host of that server alone": timed(
    async () => ({ peer0: (await tenServers()).peer0 }),
    "eager",
    call("echo")
  )
}

export const saved = ({ runs, only }) => {
  const folder = (process.env.XDG_STATE_HOME = mkdtempSync(join(tmpdir(), "mcp-host-bench-")))
  const names = Object.keys(measures).filter((name) => only.test(name))
  // The first run of each fills the store. The measures then take turns.
  const rounds = Array.from({ length: runs + 1 }, () => names.map((name) => isolated("saved.mjs", name))).slice(1)
  const rows = names.map((name, index) => {
    const middle = (field) => median(rounds.map((round) => round[index][field]))
    return [name, duration(middle("ms")), duration(middle("cpuMs")), middle("started")]
  })
  printTable(["With saved lists", "Time", "Host CPU", "Child processes"], rows)
  rmSync(folder, { recursive: true })
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const result = await measures[process.argv[2]]()
  console.log(JSON.stringify(result))
  process.exit()
}
