// Search and the toolkit on large catalogs: npm run bench -- agents [--set FILE]..., or run this with the files.
// A FILE is { tools: [{ server, serverDescription?, name, description, inputSchema? }], tasks: [{ queries, gold }] }.
import { Effect, Logger } from "effect"
import { McpHost } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { readFileSync } from "node:fs"
import { basename } from "node:path"
import { fileURLToPath } from "node:url"
import { objections, objectionsTo } from "../ai/providers.mjs"
import { toolsOf } from "./catalog.mjs"
import { duration, figure, median, printTable, time } from "./measure.mjs"

const peersOf = (tools) => {
  const servers = new Map()
  for (const { server, serverDescription, name, description, inputSchema = { type: "object" } } of tools) {
    if (!servers.has(server)) servers.set(server, { instructions: serverDescription, tools: [] })
    servers.get(server).tools.push({ name, description: description ?? undefined, inputSchema })
  }
  const peerOf = (name, { instructions, tools }) => {
    const about = { supportedVersions: ["2026-07-28"], capabilities: { tools: {} }, instructions, ttlMs: 3_600_000 }
    return ScriptedServer.make({ name, tools, ttlMs: 3_600_000, on: { "server/discover": Reply.result(about) } }).peer()
  }
  return Object.fromEntries(Array.from(servers, ([name, server]) => [name, peerOf(name, server)]))
}

/** Gives `use` a host of these tools, and a function that runs an Effect with it. */
const withHost = (tools, use) =>
  Effect.gen(function* () {
    const host = yield* McpHost.make({ peers: peersOf(tools) })
    yield* host.tools
    return yield* Effect.promise(() =>
      use(host, (effect) => Effect.runPromise(Effect.provideService(effect, McpHost.McpHost, host)))
    )
  }).pipe(Effect.scoped, Effect.provideService(Logger.CurrentLoggers, new Set()), Effect.runPromise)

const lengthOf = ({ tools }) =>
  JSON.stringify(Object.values(tools).map(({ name, description, jsonSchema }) => ({ name, description, jsonSchema })))
    .length

const quality = ({ tools, tasks }) =>
  withHost(tools, async (host, run) => {
    let recall = 0
    for (const { queries, gold } of tasks) {
      const found = (await run(Effect.forEach(queries, (query) => host.searchTools(query, { limit: 5 })))).flat()
      recall +=
        gold.filter((name) => found.some(({ localName }) => localName === name)).length / gold.length / tasks.length
    }
    const whole = await run(McpToolkit.make({ budget: { tools: Infinity, definitions: Infinity } }))
    const small = await run(McpToolkit.all)
    const listed = await run(host.tools)
    const before = listed.filter(({ localName, inputSchema }) => objectionsTo(localName, inputSchema).length > 0).length
    const after =
      Object.values(whole.tools).filter((tool) => objections([tool]).length > 0).length +
      objections(Object.values(small.tools)).length
    const sizes = `${figure(lengthOf(whole))} → ${figure(lengthOf(small))}`
    return [`${whole.catalog.size} of ${tools.length}`, `${before} → ${after}`, sizes, recall.toFixed(3)]
  })

/** The same tools again, up to 10,000: on more servers, or under other names on the same ones. */
const speed = ({ tools, tasks }, key) => {
  const many = Array.from({ length: 10_000 }, (_, at) => {
    const tool = tools[at % tools.length]
    return { ...tool, [key]: `${tool[key]}-${Math.floor(at / tools.length)}` }
  })
  return withHost(many, async (host, run) => {
    const queries = tasks.flatMap((task) => task.queries).slice(0, 300)
    const first = await time(() => run(host.searchTools("first")))
    const times = []
    for (const query of [...queries, ...queries]) times.push((await time(() => run(host.searchTools(query)))).ms)
    const warm = times.slice(queries.length).sort((a, b) => a - b)
    const built = await time(() => run(McpToolkit.all))
    const cells = [first.ms, median(warm), warm[Math.floor(warm.length * 0.95)], built.ms].map(duration)
    return [new Set(many.map(({ server }) => server)).size, ...cells]
  })
}

const generated = {
  tools: toolsOf(100).map((tool) => ({ ...tool, server: "records" })),
  tasks: Array.from({ length: 100 }, (_, at) => ({ queries: [`find the newest entries of record set ${at}`] }))
}

const rowsOf = async (named, measure) => {
  const rows = []
  for (const [name, set] of named) rows.push([name, ...(await measure(set))])
  return rows
}

export const agents = async ({ files = [] }) => {
  const sets = files.map((file) => [basename(file), JSON.parse(readFileSync(file, "utf8"))])
  if (sets.length > 0)
    printTable(
      ["Set", "Tools offered", "Refused by a provider's rules", "Characters of definitions", "Recall at 5"],
      await rowsOf(sets, quality)
    )
  printTable(
    ["10,000 tools", "Peers", "First search", "Search, median", "95th percentile", "First toolkit"],
    [
      ...(await rowsOf(sets, (set) => speed(set, "name"))),
      ...(await rowsOf([...sets, ["generated", generated]], (set) => speed(set, "server")))
    ]
  )
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await agents({ files: process.argv.slice(2) })
