// The twenty servers, and the means to kill and pause them. Signals go through Node's own handle on each child, so one
// can never reach a process that has taken over a dead server's pid.
import { Peer } from "effect-mcp-host"
import { fork } from "node:child_process"
import { subscribe } from "node:diagnostics_channel"
import { once } from "node:events"
import { createServer } from "node:net"
import { fileURLToPath } from "node:url"

const program = fileURLToPath(new URL("server.mjs", import.meta.url))
const kinds = [
  ...["modern", "modern", "modern", "modern", "legacy", "legacy", "legacy", "legacy", "either", "either"].map(
    (era, n) => ({ transport: "stdio", era, stubborn: n % 4 === 0 })
  ),
  ...Array.from({ length: 10 }, (_, n) => ({ transport: "http", era: n % 2 === 0 ? "modern" : "legacy" }))
]

/** A free port below those that the system hands out, so that no other program is given it while its server is down. */
const freePort = async (from) => {
  const probe = createServer().listen(from, "127.0.0.1")
  try {
    await once(probe, "listening")
  } catch {
    return freePort(from + 1)
  }
  await once(probe.close(), "close")
  return from
}

/** Starts the HTTP servers. The host starts the others. */
export const start = async (journal) => {
  const servers = []
  let port = 20_000 + (process.pid % 400) * 25
  for (const [n, kind] of kinds.entries()) {
    if (kind.transport === "http") port = await freePort(port + 1)
    const settings = { name: `${kind.transport}${n}`, journal, port, ...kind }
    servers.push({ ...settings, argument: JSON.stringify(settings), children: new Set(), starts: 0 })
  }

  subscribe("child_process", ({ process: child }) =>
    child.once("spawn", () => {
      const server = servers.find(({ argument }) => child.spawnargs.includes(argument))
      server.starts++
      server.children.add(child.once("exit", () => server.children.delete(child)))
    })
  )
  const signal = (server, name) => server.children.forEach((child) => child.kill(name))
  process.on("exit", () => servers.forEach((server) => signal(server, "SIGKILL")))

  const launch = (server) => fork(program, [server.argument], { execArgv: [] })
  await Promise.all(servers.filter(isHttp).map((server) => once(launch(server), "message")))
  return { servers, signal, launch }
}

/** Whether the soak runs this server, and not the host. */
export const isHttp = (server) => server.transport === "http"

/** A server's peer. Only the deadlines differ from the defaults, so that pauses outlast them. */
export const peerOf = (server) => {
  const options = { allowLegacy: server.era !== "modern", probeTimeout: "3 seconds", legacyProbeTimeout: "3 seconds" }
  return isHttp(server)
    ? Peer.http({ url: `http://127.0.0.1:${server.port}/mcp`, ...options })
    : Peer.stdio({ command: process.execPath, args: [program, server.argument], shared: true, ...options })
}
