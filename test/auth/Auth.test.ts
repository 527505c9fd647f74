/** Authorization through a whole host. */
import { expect, vi } from "@effect/vitest"
import { Auth, McpHost, Peer } from "effect-mcp-host"
import { NodeBrowser, NodeHttp, NodeTokenStore } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as TestClock from "effect/testing/TestClock"
import { execFile } from "node:child_process"
import { readdirSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import { promisify } from "node:util"
import { barrier, folder, once, scenario, withPerson } from "./Driver.ts"

const hostAt = (url: string, options?: Partial<Peer.HttpOptions>) =>
  Effect.provide(McpHost.layer({ peers: { docs: Peer.http({ ...options, url, auth: Auth.oauth() }) } }))

const whoami = McpHost.McpHost.use((host) => host.callTool("docs/whoami")).pipe(
  Effect.map(({ content }) => (content[0] as { text: string }).text)
)

const caller = (url: string, directory: string, speed = 1) =>
  promisify(execFile)(process.execPath, [join(import.meta.dirname, "caller.mjs"), url, directory, String(speed)])

scenario("two processes that hold one expired token refresh it once, and both go on", function* ({ as, mcp, url }) {
  const directory = yield* folder
  yield* withPerson(once(Auth.oauth(), url)).pipe(Effect.provide(NodeTokenStore.layer({ directory })))
  as.access.clear()
  // Neither may go for the lock before both have been refused.
  const path = "/.well-known/oauth-authorization-server"
  const [both, metadata] = [barrier(2), as.routes[path]!]
  as.routes[path] = (request, response) => both().then(() => metadata(request, response))
  const [expired] = mcp.to("/mcp").slice(-1)

  const outputs = yield* Effect.promise(() => Promise.all([caller(url, directory), caller(url, directory)]))

  const [token] = as.access.keys()
  expect(outputs.flatMap(({ stdout }) => JSON.parse(stdout))).toEqual([token, token, token, token])
  expect(mcp.seen.filter(({ headers }) => headers.authorization === expired!.headers.authorization)).toHaveLength(3)
  expect(as.grants("refresh_token")).toHaveLength(1)
  expect(readdirSync(directory).map((name) => name.split("-")[1])).toEqual(["clients", "login"])
})

scenario("a process that is suspended past the lock and the deadline keeps what it won", function* ({ as, url }) {
  const directory = yield* folder
  yield* withPerson(once(Auth.oauth(), url)).pipe(Effect.provide(NodeTokenStore.layer({ directory })))
  as.access.clear()
  const speed = 5
  const first = caller(url, directory, speed)
  yield* Effect.addFinalizer(() => Effect.sync(() => first.child.kill("SIGKILL")))
  const suspended = barrier(2)
  as.beforeReply = () => (first.child.kill("SIGSTOP"), suspended())
  yield* Effect.promise(suspended)
  as.beforeReply = async () => {}

  const second = Effect.promise(() => caller(url, directory, speed).catch((error: { stderr: string }) => error))
  const [{ stderr }] = yield* Effect.all([second, Effect.sleep(21_000 / speed)], { concurrency: 2 })
  expect(stderr).toContain("needs login")
  first.child.kill("SIGCONT")

  const [token] = as.access.keys()
  expect(JSON.parse((yield* Effect.promise(() => first)).stdout)).toEqual([token, token])
  expect(JSON.parse((yield* Effect.promise(() => caller(url, directory, speed))).stdout)).toEqual([token, token])
  expect(as.grants("refresh_token")).toHaveLength(1)
})

scenario("configured headers and tokens stay with the MCP server", function* ({ as, mcp, url }) {
  const token = yield* whoami.pipe(hostAt(url, { headers: { "x-api-key": Redacted.make("hunter2") } }), withPerson)
  expect(mcp.to("/mcp").at(-1)!.headers).toMatchObject({ "x-api-key": "hunter2", authorization: `Bearer ${token}` })
  expect(JSON.stringify(as.seen)).not.toMatch(/hunter2|secret-access/)
})

scenario("with no browser a peer needs login, and is never sent initialize", function* ({ mcp, url }) {
  const { peers } = yield* McpHost.McpHost.use((host) => host.ready).pipe(hostAt(url, { allowLegacy: true }))
  expect(peers).toMatchObject([{ state: "needs-login", error: { _tag: "Unauthorized" } }])
  expect(peers[0]!.error!.message).toContain("needs login")
  expect(mcp.to("/mcp").map(({ body }) => JSON.parse(body).method)).toEqual(["server/discover"])
})

scenario("a login may take longer than the probe's and the call's deadlines", function* (site) {
  const slowPerson = NodeBrowser.layerWith({
    show: (page) =>
      Effect.andThen(
        TestClock.adjust("4 minutes"),
        Effect.promise(() => fetch(page))
      )
  })
  yield* Effect.gen(function* () {
    yield* whoami
    site.needs = "write"
    expect(site.as.access.get(yield* whoami)).toBe("write")
  }).pipe(hostAt(site.url), Effect.provide([slowPerson, TestClock.layer()]))
  expect(site.as.logins()).toHaveLength(2)
})

scenario("an authorization server is reached through HTTPS_PROXY", function* (site) {
  const asked: Array<string> = []
  const proxy = createServer().on("connect", (incoming, socket) => {
    asked.push(incoming.url!)
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n")
  })
  yield* Effect.callback<void>((resume) => void proxy.listen(0, "127.0.0.1", () => resume(Effect.void)))
  yield* Effect.addFinalizer(() => Effect.sync(() => [proxy.close().closeAllConnections(), vi.unstubAllEnvs()]))
  vi.stubEnv("https_proxy", undefined).stubEnv("no_proxy", undefined).stubEnv("NO_PROXY", "127.0.0.1")
  vi.stubEnv("HTTPS_PROXY", `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`)

  site.resource = { authorization_servers: ["https://login.example"] }
  const error = yield* Effect.flip(once(Auth.oauth(), site.url)).pipe(Effect.provide(Layer.fresh(NodeHttp.layer)))
  expect(error).toMatchObject({ _tag: "TransportError", reason: "unreachable" })
  expect(asked).toEqual(["login.example:443"])
})
