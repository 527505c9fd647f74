// `mcp-host serve` beside other gateways, each in front of the minimal stdio server and called by a bare client.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { setTimeout as sleep } from "node:timers/promises"
import { Pool } from "undici"
import { check, promised } from "./clients/loops.mjs"
import { configFile, duration, figure, median, printTable, repeated, steady, targetOf, time } from "./measure.mjs"

const others = join(import.meta.dirname, "gateways")
const bin = (name) => join(others, "node_modules/.bin", name)
const main = join(import.meta.dirname, "../../dist/cli/main.js")
const token = "the-benchmark's-token"

const ours = ({ config }, port) => [main, "serve", "--config", config, ...(port ? ["--http", port] : [])]

/** The arguments that start each one, on a port or else on stdio. */
const gateways = {
  "mcp-host": { start: ours },
  "mcp-host, modern caller": { start: ours, isModern: true },
  floor: { start: ({ peer }, port) => [join(others, "relay.mjs"), port ?? "-", peer.command, ...peer.args] },
  mcporter: {
    prefix: "peer__",
    start: ({ home }, port) => [
      bin("mcporter"),
      "--config",
      join(home, "mcporter.json"),
      "serve",
      ...(port ? ["--http", port] : [])
    ],
    stop: ({ home }) => [bin("mcporter"), "--config", join(home, "mcporter.json"), "daemon", "stop"]
  },
  supergateway: {
    start: ({ peer }, port) =>
      port && [
        bin("supergateway"),
        "--stdio",
        `exec ${[peer.command, ...peer.args].map((word) => `'${word}'`).join(" ")}`,
        "--outputTransport",
        "streamableHttp",
        "--stateful",
        "--logLevel",
        "none",
        "--port",
        port
      ]
  },
  "mcp-proxy": {
    start: ({ peer }, port) =>
      port && [bin("mcp-proxy"), "--host", "127.0.0.1", "--port", port, "--", peer.command, ...peer.args]
  }
}

const overStdio = (child) => {
  const waiting = new Map()
  let out = ""
  createInterface({ input: child.stdout }).on("line", (line) => {
    const reply = JSON.parse(line)
    waiting.get(reply.id)?.(reply)
    waiting.delete(reply.id)
  })
  return (message) => {
    if (out === "") process.nextTick(() => (child.stdin.write(out), (out = "")))
    out += `${JSON.stringify(message)}\n`
    return message.id && new Promise((resolve) => waiting.set(message.id, resolve))
  }
}

const overHttp = (port, isModern) => {
  const pool = new Pool(`http://127.0.0.1:${port}`)
  const usual = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    authorization: `Bearer ${token}`
  }
  return (message) =>
    new Promise((resolve, reject) => {
      const { method, params } = message
      const headers = isModern
        ? { "mcp-protocol-version": "2026-07-28", "mcp-method": method, "mcp-name": params.name, ...usual }
        : usual
      const chunks = []
      pool.dispatch(
        { path: "/mcp", method: "POST", headers, body: JSON.stringify(message) },
        {
          onRequestStart: () => {},
          onResponseStart: (_, __, { "mcp-session-id": session }) => session && (usual["mcp-session-id"] = session),
          onResponseData: (_, chunk) => chunks.push(chunk),
          onResponseError: (_, error) => reject(error),
          onResponseEnd: () => {
            const text = Buffer.concat(chunks).toString()
            resolve(message.id && JSON.parse(text.slice(text.indexOf("{"))))
          }
        }
      )
    })
}

const freePort = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address()
  await once(server.close(), "close")
  return String(port)
}

const _meta = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {}
}
const handshake = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "1.0.0" } }

/** Starts a gateway, and gives the time to its first list, and then what each load takes. */
const measure = async ({ start, stop, prefix = "", isModern }, site, wire) => {
  const port = wire === "HTTP" ? await freePort() : undefined
  const args = start(site, port)
  if (!args) return undefined
  const { home, tools } = site
  const env = { ...process.env, HOME: home, XDG_STATE_HOME: home, MCPORTER_DAEMON_DIR: home, MCP_HOST_TOKEN: token }
  const began = performance.now()
  const child = spawn(process.execPath, args, { env, cwd: home, stdio: ["pipe", port ? "ignore" : "pipe", "ignore"] })
  const exited = once(child, "exit")
  const send = port ? overHttp(port, isModern) : overStdio(child)
  let lastId = 0
  const request = async (method, params) =>
    (await send({ jsonrpc: "2.0", id: ++lastId, method, params: isModern ? { _meta, ...params } : params })).result
  const greet = () => request(isModern ? "server/discover" : "initialize", isModern ? {} : handshake)
  try {
    while (!(await greet().catch((error) => check(error.code ?? error, "ECONNREFUSED")))) await sleep(5)
    if (!isModern) await send({ jsonrpc: "2.0", method: "notifications/initialized" })
    const client = promised({
      call: (name, own) => request("tools/call", { name: prefix + name, arguments: own }),
      list: async () => (await request("tools/list", {})).tools
    })
    const list = async () => check(await client.list(), tools)
    await list()
    const startMs = performance.now() - began
    // A saved list is given before its server is up.
    await client.echo(1, 1)
    const many = (count) => client.echo(count, 64)
    // Over HTTP a gateway gets faster for its first 20,000 calls.
    const times = [(await time(() => many(1000), 1000)).ms, (await steady(many, 700, port ? 5000 : 1500)).ms]
    for (const load of [(count) => client.echo(count, 1), repeated(list), repeated(() => client.blob(1e6))])
      times.push((await steady(load, 700, 300)).ms)
    return [...times, startMs]
  } finally {
    child.kill()
    await exited
    if (stop) execFileSync(process.execPath, stop(site), { env, cwd: home, stdio: "ignore" })
  }
}

export const gateway = async ({ runs, only }) => {
  if (Number.parseInt(process.versions.node) < 24)
    return console.log("The gateways are compared on Node 24, which mcporter needs.\n")
  if (!existsSync(bin("mcporter")))
    execFileSync("npm", ["install", "--no-package-lock"], { cwd: others, stdio: "ignore" })
  const tools = 200
  const peer = await targetOf({ tools })
  const config = configFile({ peer })
  const site = { peer, config, tools, home: dirname(config) }
  writeFileSync(
    join(site.home, "mcporter.json"),
    JSON.stringify({ imports: [], mcpServers: { peer: { ...peer, lifecycle: "keep-alive" } } })
  )

  for (const wire of ["stdio", "HTTP"]) {
    const chosen = Object.entries(gateways).filter(([name]) => only.test(`${wire} ${name}`))
    const samples = new Map(chosen.map(([name]) => [name, []]))
    for (let run = 0; run < runs; run++)
      for (const [name, each] of chosen) samples.get(name).push(await measure(each, site, wire))
    const rows = [...samples]
      .filter(([, [first]]) => first !== undefined)
      .map(([name, all]) => {
        const [cold, many, one, ...durations] = all[0].map((_, column) => median(all.map((sample) => sample[column])))
        return [name, ...[cold, many, one].map((ms) => `${figure(1000 / ms)}/s`), ...durations.map(duration)]
      })
    printTable(
      [
        `Over ${wire}`,
        "64 in flight, cold",
        "Warm",
        "One at a time",
        `List ${tools} tools`,
        "Result of 1 MB",
        "Start to first list"
      ],
      rows
    )
  }
}
