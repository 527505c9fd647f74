import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Logger, Redacted, References, Tracer } from "effect"
import { Auth, AuthContext, McpHost } from "effect-mcp-host"
import { inspect } from "node:util"
import { clients, type Hit, said, site, through } from "../../fixtures/http/Site.ts"
import { collect } from "../../host/world.ts"
import { jwt, settle } from "../../support.ts"

const secret = { key: "key-5ecret", token: "token-5ecret", query: "query-5ecret" }
const as = (key: string, token = `token-of-${key}`) =>
  AuthContext.provide({ key, credentials: { site: Redacted.make(token) } })

const echoOf = ({ headers, path }: Hit) => `${String(headers["x-key"])} ${headers.authorization} at ${path}`
const echoes: Record<string, (hit: Hit) => unknown> = {
  "a page": (hit) => hit.status(500, echoOf(hit)),
  "a refusal": (hit) => hit.error(400, -32600, { message: echoOf(hit), data: echoOf(hit) }),
  "an error under 200": (hit) => hit.error(200, -32603, { message: echoOf(hit) }),
  "an error in an event": (hit) => hit.event({ id: hit.message.id, error: { code: 1, message: echoOf(hit) } }).end(),
  "a challenge": (hit) => hit.status(401, "", { "www-authenticate": `Bearer error_description="${echoOf(hit)}"` }),
  "a redirect": (hit) => hit.status(302, "", { location: `/login?next=${encodeURIComponent(echoOf(hit))}` }),
  "a cut socket": (hit) => hit.cut()
}

describe.each(clients)("an endpoint through %s", (_, client) => {
  const { connect, hostFor, peerOf } = through(client)

  it.live.each([307, 308])("follows a %i to its trailing slash, once", (status) =>
    Effect.gen(function* () {
      const moved = (hit: Hit) => (hit.path === "/mcp" ? hit.status(status, "", { location: "/mcp/" }) : hit.usual())
      const server = yield* site({ era: "legacy", on: { "*": moved } })
      const peer = yield* connect(server, { allowLegacy: true, headers: { "X-Key": "k" } })
      expect(yield* peer.callTool("echo", { text: "hi" })).toEqual(said("hi"))
      expect(server.hits().filter(({ path }) => path === "/mcp")).toHaveLength(1)
      expect(server.hits().every(({ headers }) => headers["x-key"] === "k")).toBe(true)
    })
  )

  it.live.each([301, 302, 303, 307, 308])("sends nothing to the other origin of a %i", (status) =>
    Effect.gen(function* () {
      const other = yield* site()
      const server = yield* site({ on: { "*": (hit) => hit.status(status, "", { location: other.url }) } })
      for (const allowLegacy of [false, true]) {
        const error = yield* Effect.flip(connect(server, { allowLegacy, headers: { "X-Key": secret.key } }))
        expect(error.message).toContain(`a redirect to ${other.origin} that is not followed`)
      }
      expect(other.connections).toBe(0)
    })
  )

  it.live("does not repeat a write that was answered with 303", () =>
    Effect.gen(function* () {
      const server = yield* site({ on: { "tools/call": (hit) => hit.status(303, "", { location: "/done" }) } })
      expect((yield* Effect.flip((yield* hostFor(server)).callTool("echo")))._tag).toBe("OutcomeUnknown")
      expect(server.hits().map(({ what }) => what)).toEqual(["server/discover", "tools/list", "tools/call"])
    })
  )

  it.live("gives up on a loop of redirects", () =>
    Effect.gen(function* () {
      const server = yield* site({ on: { "*": (hit, n) => hit.status(307, "", { location: `/${n}` }) } })
      expect((yield* Effect.flip(connect(server))).message).toContain("HTTP 307")
      expect(server.hits()).toHaveLength(6)
    })
  )

  it.live.each(Object.keys(echoes))("shows no secret in errors, status, logs or spans after %s", (name) =>
    Effect.gen(function* () {
      const shown: Array<unknown> = []
      const spans: Array<Tracer.NativeSpan> = []
      const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
      for (const method of ["server/discover", "tools/call"]) {
        const server = yield* site({ on: { [method]: echoes[name] } })
        const url = Redacted.make(`${server.url}?key=${secret.query}`)
        yield* Effect.gen(function* () {
          const host = yield* McpHost.make({
            multiUser: true,
            peers: { site: peerOf({ url }, { headers: { "X-Key": secret.key } }) }
          })
          const error = yield* Effect.flip(host.callTool("site/echo"))
          shown.push(error.message, error, JSON.stringify(error), yield* host.status, yield* host.explain("site"))
        }).pipe(
          as("ann", secret.token),
          Effect.withSpan("test"),
          Effect.withTracer(tracer),
          Effect.provideService(References.MinimumLogLevel, "All"),
          Effect.provide(Logger.layer([Logger.map(Logger.formatJson, (line) => shown.push(line))]))
        )
        expect(server.hits(method).map(echoOf)).toContain(`key-5ecret Bearer token-5ecret at /mcp?key=query-5ecret`)
      }
      expect(spans.length).toBeGreaterThan(2)
      shown.push(spans.map(({ name, attributes, events, status }) => ({ name, attributes, events, status })))
      expect([...new Set(inspect(shown, { depth: 12 }).match(/[a-z]+-5ecret/g))]).toEqual([])
    })
  )

  it.live("blanks a key in the query that an error echoes as it was sent, or encoded again", () =>
    Effect.gen(function* () {
      const echo = (hit: Hit) => hit.error(200, -32603, { message: `${hit.path} ${encodeURIComponent(hit.path)}` })
      const server = yield* site({ on: { "tools/call": echo } })
      const error = yield* Effect.flip((yield* connect({ url: `${server.url}?key=a%2fb+c%3D5ecret` })).callTool("echo"))
      expect(error.detail).toBe("/mcp?key=<redacted> %2Fmcp%3Fkey%3D<redacted>")
    })
  )

  it.live("blanks a secret that an error's data has as a key", () =>
    Effect.gen(function* () {
      const server = yield* site({
        on: { "tools/call": (hit) => hit.error(200, 1, { data: { [hit.headers["x-key"]]: 1 } }) }
      })
      const client = yield* connect(server, { headers: { "X-Key": secret.key } })
      expect((yield* Effect.flip(client.callTool("echo"))).data).toEqual({ "<redacted>": 1 })
    })
  )

  it.live("blanks a key that a log message echoes", () =>
    Effect.gen(function* () {
      const log = (hit: Hit) => ({ level: "error", data: { key: hit.headers["x-key"] } })
      const echo = (hit: Hit) =>
        hit.event({ method: "notifications/message", params: log(hit) }).event(hit.reply(said("")))
      const server = yield* site({ capabilities: { tools: {}, logging: {} }, on: { "tools/call": echo } })
      const host = yield* hostFor(server, { headers: { "X-Key": secret.key }, logLevel: "info" })
      const logs = yield* collect(host.logs)
      yield* host.callTool("site/echo")
      yield* settle
      expect(logs).toMatchObject([{ data: { key: "<redacted>" } }])
    })
  )

  it.live("blanks a token that is newer than the HTTP+SSE stream that echoes it", () =>
    Effect.gen(function* () {
      const echo = (hit: Hit) => {
        server.hits("GET")[0].event({ id: hit.message.id, error: { code: 1, message: hit.headers.authorization } })
        hit.status(202)
      }
      const server = yield* site({ era: "sse", on: { "tools/call": echo } })
      let token = jwt({ sub: "ann", iat: 1 })
      const auth = Auth.bearer(Effect.sync(() => Redacted.make(token)))
      const peer = yield* connect(server, { allowLegacy: true, auth })
      token = jwt({ sub: "ann", iat: 2 })
      expect((yield* Effect.flip(peer.callTool("echo"))).detail).toBe("<redacted>")
    })
  )

  it.live("sends each context's token, to the peer that it is for", () =>
    Effect.gen(function* () {
      const whoami = { on: { "tools/call": (hit: Hit) => hit.result(said(hit.headers.authorization ?? "nobody")) } }
      const [server, other] = [yield* site(whoami), yield* site(whoami)]
      const host = yield* hostFor(server, { headers: { Authorization: "Bearer operator" } }, { multiUser: true })
      yield* AuthContext.operator(host.setPeer("other", peerOf(other)))
      const call = host.callTool("site/echo")
      const results = yield* Effect.all([as("ann")(call), as("bob")(call), AuthContext.operator(call)], {
        concurrency: 3
      })
      expect(results).toEqual(["Bearer token-of-ann", "Bearer token-of-bob", "Bearer operator"].map(said))
      expect(yield* as("ann", "renewed")(call)).toEqual(said("Bearer renewed"))
      expect(yield* as("ann")(host.callTool("other/echo"))).toEqual(said("nobody"))
      expect(other.hits().filter(({ headers }) => headers.authorization !== undefined)).toEqual([])
    })
  )

  it.live("a context that was refused gets in with its next token, and never with another's", () =>
    Effect.gen(function* () {
      const guard = (hit: Hit) => (hit.headers.authorization === "Bearer good" ? hit.usual() : hit.status(401))
      const host = yield* hostFor(yield* site({ on: { "*": guard } }), {}, { multiUser: true })
      const call = host.callTool("site/echo", { text: "in" })
      expect(yield* as("bob", "good")(call)).toEqual(said("in"))
      expect(yield* Effect.flip(as("ann", "bad")(call))).toMatchObject({ reason: { _tag: "Unauthorized" } })
      expect(yield* as("ann", "good")(call)).toEqual(said("in"))
    })
  )

  it.live("a legacy session's cancellations and DELETE carry the token that it was opened with", () =>
    Effect.gen(function* () {
      const server = yield* site({ era: "legacy", on: { "tools/call": (hit, n) => n === 1 && hit.usual() } })
      yield* Effect.scoped(
        Effect.gen(function* () {
          const host = yield* hostFor(server, { allowLegacy: true }, { start: "onDemand", multiUser: true })
          yield* as("ann", "old")(host.callTool("echo"))
          const call = yield* Effect.forkChild(as("ann", "new")(host.callTool("echo")))
          yield* Effect.andThen(server.hit("tools/call", 2), Fiber.interrupt(call))
          yield* server.hit("notifications/cancelled")
        })
      )
      const tokensOf = (what) => server.hits(what).map(({ headers }) => String(headers.authorization))
      expect(tokensOf("notifications/cancelled")).toEqual(["Bearer new"])
      expect(new Set(tokensOf("DELETE"))).toEqual(new Set(["Bearer new", "Bearer old"]))
    })
  )
})

describe("bad settings", () => {
  const { connect } = through()

  it.live.each<[string, (url: string) => object]>([
    ["url", () => ({ url: "5ecret" })],
    ["url", (url) => ({ url: `${url.replace("http", "ws")}?5ecret` })],
    ["url", (url) => ({ url: url.replace("//", "//ann:5ecret@") })],
    ["headers", () => ({ headers: { "X Key": "5ecret" } })],
    ["headers", () => ({ headers: { "X-Key": "5ecret\r\nX-Injected: 1" } })],
    ["headers", () => ({ headers: { "X-Key": "5ecret é" } })],
    ["headers", () => ({ headers: { "Mcp-Session-Id": "5ecret" } })],
    ["headers", () => ({ headers: { "Content-Length": "5ecret" } })]
  ])("are refused by key and without their value (%#)", ([key, options]) =>
    Effect.gen(function* () {
      const server = yield* site()
      const error = yield* Effect.flip(connect(server, options(server.url)))
      expect(error).toMatchObject({ _tag: "InvalidConfig", key })
      expect(error.message).not.toContain("5ecret")
      expect(server.connections).toBe(0)
    })
  )

  it.live("a token with a line break is never sent", () =>
    Effect.gen(function* () {
      const server = yield* site()
      const error = yield* Effect.flip(as("ann", "a\r\nX-Injected: 1")(connect(server, { name: "site" })))
      expect(error).toMatchObject({ _tag: "Unauthorized", reason: "failed" })
      expect(server.connections).toBe(0)
    })
  )
})
