import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted, Stream } from "effect"
import { Auth, AuthContext, Input } from "effect-mcp-host"
import { TestClock } from "effect/testing"
import { clients, type Hit, type Plan, said, site, through, until } from "../../fixtures/http/Site.ts"

const allowed = { allowLegacy: true }
const legacy = (on: Plan["on"] = {}) => site({ era: "legacy", capabilities: { tools: { listChanged: true } }, on })
const sessionOf = ({ headers }: Hit) => headers["mcp-session-id"]
const real = TestClock.withLive

describe.each(clients)("a legacy session through %s", (_, client) => {
  const { connect, hostFor } = through(client)

  it.live("carries its id and version from the handshake to the DELETE", () =>
    Effect.gen(function* () {
      const server = yield* legacy({
        "notifications/initialized": (hit) => setTimeout(() => ((early = server.hits().length), hit.usual()), 20)
      })
      let early = 0
      yield* Effect.scoped(Effect.flatMap(connect(server, allowed), (peer) => peer.callTool("echo")))
      const [, initialize, ...rest] = server.hits()
      expect(early).toBe(3)
      expect(sessionOf(initialize)).toBeUndefined()
      expect(rest.map(({ what }) => what).filter((what) => what !== "GET")).toEqual([
        "notifications/initialized",
        "tools/list",
        "tools/call",
        "DELETE"
      ])
      for (const { headers } of rest) {
        expect(headers).toMatchObject({ "mcp-session-id": "session-1", "mcp-protocol-version": "2025-11-25" })
        expect(headers).not.toHaveProperty("mcp-method")
      }
    })
  )

  it.live("a server with no sessions gets no id and no DELETE, and its 404 is no expiry", () =>
    Effect.gen(function* () {
      const on = { "server/discover": (hit) => hit.status(400), "tools/call": (hit) => hit.status(404) }
      const server = yield* site({ on })
      const error = yield* Effect.scoped(
        Effect.flatMap(hostFor(server, allowed), (h) => Effect.flip(h.callTool("echo")))
      )
      expect(error).toMatchObject({ reason: "status", status: 404 })
      expect(server.hits().filter((hit) => sessionOf(hit) !== undefined || hit.what === "DELETE")).toEqual([])
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("a session whose handshake fails the checks is deleted, and never initialized", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ initialize: (hit) => hit.result({}, { "mcp-session-id": "half" }) })
      expect((yield* Effect.flip(connect(server, allowed)))._tag).toBe("LegacyProbeFailed")
      expect(server.hits().map(({ what }) => what)).toEqual(["server/discover", "initialize", "DELETE"])
    })
  )

  it.live("expiry with calls in flight costs one handshake, and a late 404 leaves the new session alone", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ "tools/call": (hit, n) => n > 6 && hit.usual() })
      const host = yield* hostFor(server, allowed)
      const texts = ["a", "b", "c", "d", "e", "f"]
      const calls = yield* Effect.forkChild(
        Effect.forEach(texts, (text) => host.callTool("echo", { text }), { concurrency: 6 })
      )
      yield* server.hit("tools/call", 6)
      const [late, slow, ...refused] = server.hits("tools/call")
      server.sessions.clear()
      refused.forEach((hit) => hit.usual())
      yield* server.hit("tools/call", 10)
      late.usual()
      slow.result(said(slow.message.params.arguments.text))

      expect(yield* Fiber.join(calls)).toEqual(texts.map(said))
      yield* host.callTool("echo")
      expect(server.hits("tools/call").slice(6).map(sessionOf)).toEqual(Array(6).fill("session-2"))
      expect(server.hits("initialize").map(sessionOf)).toEqual([undefined, undefined])
      expect(server.hits("DELETE")).toEqual([])
    })
  )

  it.live("a server that forgets every session fails the call after a few", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ "tools/call": (hit) => (server.sessions.clear(), hit.usual()) })
      const error = yield* Effect.flip((yield* hostFor(server, allowed)).callTool("echo"))
      expect(error).toMatchObject({ reason: "expired", outcome: "refused" })
      expect(server.hits("tools/call")).toHaveLength(3)
    })
  )

  const lost = (hit) => hit.error(404, -32001, { message: "Session not found" })
  const once = (answer) => (hit, n) => (n === 1 ? answer(hit) : hit.usual())
  const isCheck = (hit) => typeof hit.message.id === "string"
  const checked = (check, call) =>
    legacy({ "tools/list": (hit) => (isCheck(hit) ? check(hit) : hit.usual()), "tools/call": call })
  const stall = (hit) => hit.response.writeHead(404).write("Not")

  it.live.each([
    ["succeeds", "ServerError", (hit) => hit.usual()],
    ["is unknown to the server", "ServerError", (hit) => hit.error(404, -32601)],
    ["gets other words", "OutcomeUnknown", (hit) => hit.error(404, -32001)],
    ["gets a plain 404", "OutcomeUnknown", (hit) => hit.status(404)],
    ["meets an outage", "OutcomeUnknown", (hit) => hit.status(503)],
    ["is cut", "OutcomeUnknown", (hit) => hit.cut()]
  ])("a write's own error under a 404, if the check %s, is %s, and the session is renewed", ([, _tag, check]) =>
    Effect.gen(function* () {
      const server = yield* checked(check, once(lost))
      const host = yield* hostFor(server, allowed)
      expect(yield* Effect.flip(host.callTool("echo"))).toMatchObject({ _tag, outcome: "may-have-run" })
      expect(server.hits("tools/list").filter(isCheck).map(sessionOf)).toEqual(["session-1"])
      expect(yield* host.callTool("echo", { text: "next" })).toEqual(said("next"))
      expect(server.hits("tools/call").map(sessionOf)).toEqual(["session-1", "session-2"])
      expect(sessionOf(yield* server.hit("DELETE"))).toBe("session-1")
    })
  )

  it.live("the check under another login confirms no expiry", () =>
    Effect.gen(function* () {
      let token = "first"
      const notFound = (hit) => ((token = "second"), hit.status(404))
      const server = yield* checked(notFound, notFound)
      const host = yield* hostFor(server, { ...allowed, auth: Auth.bearer(Effect.sync(() => Redacted.make(token))) })
      expect((yield* Effect.flip(host.callTool("echo")))._tag).toBe("OutcomeUnknown")
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("an idempotent call is sent again after a 404 that the check cannot explain", () =>
    Effect.gen(function* () {
      const server = yield* checked((hit) => hit.status(503), once(lost))
      const host = yield* hostFor(server, allowed)
      expect(yield* host.callTool("echo", { text: "hi" }, { idempotent: true })).toEqual(said("hi"))
    })
  )

  it.effect("the check that is not answered delays neither a new session nor, for long, the call's error", () =>
    Effect.gen(function* () {
      const server = yield* checked(() => {}, once(lost))
      const host = yield* hostFor(server, allowed)
      const call = yield* Effect.forkChild(Effect.flip(host.callTool("echo")))
      yield* real(until(() => server.hits("tools/list").some(isCheck)))
      expect(yield* host.callTool("echo", { text: "next" })).toEqual(said("next"))
      yield* TestClock.adjust("10 seconds")
      expect(yield* Fiber.join(call)).toMatchObject({ _tag: "OutcomeUnknown" })
    })
  )

  it.live.each([
    ["a page", (hit) => hit.status(404, { detail: "No such room" })],
    ["a result", (hit) => hit.status(404, hit.reply({ ...said("No"), isError: true }))],
    ["an error without its id", (hit) => hit.error(404, -32600, { id: null })],
    ["a body that is cut", (hit) => (stall(hit), hit.cut())]
  ])("a write that gets %s under a 404, in a session that lives on, runs once", ([, answer]) =>
    Effect.gen(function* () {
      for (const check of [(hit) => hit.usual(), (hit) => hit.error(404, -32601)]) {
        const server = yield* checked(check, answer)
        const error = yield* Effect.flip((yield* hostFor(server, allowed)).callTool("echo"))
        expect(error).toMatchObject({ _tag: "OutcomeUnknown", outcome: "may-have-run" })
        expect(server.hits("tools/call")).toHaveLength(1)
      }
    })
  )

  it.live.each([
    ["an error with the request's id", lost],
    ["an error without it", (hit) => hit.error(404, -32603, { id: null })],
    ["no body", (hit) => hit.status(404)]
  ])("a 404 with %s is an expiry if the check gets it too", ([, refuse]) =>
    Effect.gen(function* () {
      const server = yield* checked(refuse, once(refuse))
      expect(yield* (yield* hostFor(server, allowed)).callTool("echo", { text: "hi" })).toEqual(said("hi"))
      expect(server.hits("tools/call").map(sessionOf)).toEqual(["session-1", "session-2"])
    })
  )

  it.effect("a 404 whose body is late may hide the call's own error, so the write is not sent again", () =>
    Effect.gen(function* () {
      const server = yield* checked(lost, stall)
      const host = yield* hostFor(server, allowed)
      const call = yield* Effect.forkChild(Effect.flip(host.callTool("echo")))
      yield* real(until(() => server.hits("tools/call").length === 1))
      while (call.pollUnsafe() === undefined) yield* Effect.andThen(real(Effect.sleep(10)), TestClock.adjust(1000))
      expect(yield* Fiber.join(call)).toMatchObject({ _tag: "OutcomeUnknown" })
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("a write runs once on a server that has one 404 for a tool's error and for ping", () =>
    Effect.gen(function* () {
      const notFound = (hit) => hit.error(404, -32000, { message: "Not Found" })
      const server = yield* legacy({ ping: notFound, "tools/call": notFound })
      const error = yield* Effect.flip((yield* hostFor(server, allowed)).callTool("echo"))
      expect(error).toMatchObject({ _tag: "ServerError", outcome: "may-have-run" })
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("each authorization context has a session of its own", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ "tools/call": (hit) => hit.result(said(String(sessionOf(hit)))) })
      yield* Effect.scoped(
        Effect.gen(function* () {
          const host = yield* hostFor(server, allowed, { start: "onDemand", multiUser: true })
          const results = yield* Effect.forEach(["ann", "bob", "ann"], (key) =>
            AuthContext.provide({ key })(host.callTool("echo"))
          )
          expect(results).toEqual(["session-1", "session-2", "session-1"].map(said))
        })
      )
      expect(new Set(server.hits("DELETE").map(sessionOf))).toEqual(new Set(["session-1", "session-2"]))
    })
  )

  it.live("interruption is a notification in the session", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ "tools/call": (hit) => hit.write("id: 1\ndata:\n\n") })
      const call = yield* Effect.forkChild((yield* hostFor(server, allowed)).callTool("echo"))
      const hit = yield* server.hit("tools/call")
      yield* Fiber.interrupt(call)
      const cancelled = yield* server.hit("notifications/cancelled")
      expect([cancelled.message.params.requestId, sessionOf(cancelled)]).toEqual([hit.message.id, "session-1"])
      yield* until(() => hit.isClosed)
    })
  )

  it.live("the server's request on a call's stream is answered by a POST, even under the call's own id", () =>
    Effect.gen(function* () {
      const server = yield* legacy({
        "tools/call": (hit) => hit.event({ id: hit.message.id, method: "roots/list" }),
        reply: (hit) => {
          const [call] = server.hits("tools/call")
          call.event(call.reply(said(hit.message.result.roots[0].uri))).end()
          hit.usual()
        }
      })
      const roots = Input.layer({ roots: () => Effect.succeed([{ uri: "file:///a" }]) })
      const host = yield* Effect.provide(hostFor(server, allowed), roots)
      expect(yield* host.callTool("echo")).toEqual(said("file:///a"))
    })
  )

  it.live("the GET stream brings changes and pings, and closes with the session", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ GET: (hit) => hit.write(":\n\n") })
      yield* Effect.scoped(
        Effect.gen(function* () {
          const host = yield* hostFor(server, allowed)
          yield* host.tools
          server.tools = []
          ;(yield* server.hit("GET"))
            .event({ method: "notifications/tools/list_changed" })
            .event({ id: 0, method: "ping" })
          yield* Stream.runHead(Stream.filter(host.changes, ({ peers }) => peers[0].tools === 0))
          expect((yield* server.hit("reply")).message).toEqual({ jsonrpc: "2.0", id: 0, result: {} })
        })
      )
      yield* until(() => server.hits("GET")[0].isClosed)
    })
  )

  it.effect("a GET refused with 405 is not tried again for ten minutes", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ GET: (hit) => hit.status(405) })
      const peer = yield* connect(server, allowed)
      yield* real(server.hit("GET"))
      for (let n = 0; n < 3; n++) yield* Effect.andThen(peer.callTool("echo"), TestClock.adjust("1 minute"))
      expect(server.hits("GET")).toHaveLength(1)
      expect(server.hits("initialize")).toHaveLength(1)
    })
  )

  it.live.each([400, 404])("a first GET refused with %i is tried again, in the same session", (status) =>
    Effect.gen(function* () {
      const server = yield* legacy({ GET: (hit, n) => (n === 1 ? hit.status(status) : hit.usual()) })
      yield* connect(server, allowed)
      yield* until(() => server.hits("GET").length === 2)
      expect(server.hits("initialize")).toHaveLength(1)
    })
  )

  it.live.each([401, 405, 503])("a GET refused with %i is a notice, and a subscription polls instead", (status) =>
    Effect.gen(function* () {
      const capabilities = { tools: { listChanged: true }, resources: { subscribe: true } }
      const result = { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "s", version: "1" } }
      const server = yield* legacy({ initialize: (hit) => hit.result(result), GET: (hit) => hit.status(status) })
      const host = yield* hostFor(server, allowed)
      expect((yield* host.ready).notices.map(({ _tag }) => _tag)).toContain("NotListening")
      expect(yield* Stream.runCollect(Stream.take(host.subscribe("site", "r:1"), 1))).toMatchObject([
        { reason: "polled" }
      ])
    })
  )

  it.live("a GET that meets one 401 is tried again, and a refresh opens a new one", () =>
    Effect.gen(function* () {
      const server = yield* legacy({
        GET: (hit) => (server.hits("GET").length === 1 ? hit.status(401) : hit.write(""))
      })
      const host = yield* hostFor(server, allowed)
      yield* server.hit("GET", 2)
      yield* host.refresh()
      yield* server.hit("GET", 3)
      yield* until(() => server.hits("GET")[1].isClosed)
      expect(server.hits("initialize")).toHaveLength(1)
    })
  )

  it.effect("a GET stream that ends at once is reopened ever more slowly", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ GET: (hit) => hit.write("").end() })
      const peer = yield* connect(server, { ...allowed, reconnectSchedule: undefined })
      for (let second = 0; second < 30; second++)
        yield* Effect.andThen(peer.callTool("echo"), TestClock.adjust("1 second"))
      expect(server.hits("GET").length).toBeGreaterThan(2)
      expect(server.hits("GET").length).toBeLessThan(9)
    })
  )

  it.live("the GET stream resumes from its last event, and its 404 ends the session", () =>
    Effect.gen(function* () {
      const server = yield* legacy({
        GET: (hit, n) => (n === 1 ? hit.write("id: g1\ndata:\n\n").end() : hit.status(n === 2 ? 404 : 405))
      })
      yield* hostFor(server, allowed)
      const gets = [yield* server.hit("GET", 2), yield* server.hit("GET", 3)]
      expect(gets.map((hit) => [sessionOf(hit), hit.headers["last-event-id"]])).toEqual([
        ["session-1", "g1"],
        ["session-2", undefined]
      ])
    })
  )

  const resuming = (first: (hit: Hit) => unknown, resumed: (hit: Hit, call: Hit) => unknown) =>
    Effect.tap(legacy({ "tools/call": first }), (server) =>
      Effect.sync(() => {
        server.on.GET = (hit) =>
          hit.headers["last-event-id"] ? resumed(hit, server.hits("tools/call")[0]) : hit.usual()
      })
    )
  const resumptions = (server) => server.hits("GET").flatMap(({ headers }) => headers["last-event-id"] ?? [])

  it.effect("a call's stream is resumed after its retry time, and the call is not sent again", () =>
    Effect.gen(function* () {
      const server = yield* resuming(
        (hit) => hit.write("id: e1\nretry: 5000\ndata:\n\n").end(),
        (hit, call) => hit.event(call.reply(said("resumed")), "id: e2\n").end()
      )
      const call = yield* Effect.forkChild((yield* connect(server, allowed)).callTool("echo"))
      yield* real(server.hit("tools/call"))
      const pass = (ms: number) => Effect.andThen(TestClock.adjust(ms), real(Effect.sleep(10)))
      yield* Effect.andThen(pass(0), pass(4999))
      expect(resumptions(server)).toEqual([])
      while (call.pollUnsafe() === undefined) yield* pass(1000)
      expect(yield* Fiber.join(call)).toEqual(said("resumed"))
      expect(resumptions(server)).toEqual(["e1"])
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("a cut stream is resumed as often as it makes headway", () =>
    Effect.gen(function* () {
      const server = yield* resuming(
        (hit) => hit.write("id: e1\ndata:\n\n").cut(),
        (hit, call) =>
          hit.headers["last-event-id"] === "e1"
            ? hit.write("id: e2\ndata:\n\n").end()
            : hit.event(call.reply(said("ok")))
      )
      expect(yield* (yield* hostFor(server, allowed)).callTool("echo")).toEqual(said("ok"))
      expect(resumptions(server)).toEqual(["e1", "e2"])
    })
  )

  it.live("an event that was cut short is not counted as read", () =>
    Effect.gen(function* () {
      const server = yield* resuming(
        (hit) => hit.write(`id: e1\ndata:\n\nid: e2\nretry: 1\ndata: {"jsonrpc"`).end(),
        (hit, call) => hit.event(call.reply(said("ok"))).end()
      )
      yield* (yield* hostFor(server, allowed)).callTool("echo")
      expect(resumptions(server)).toEqual(["e1"])
    })
  )

  it.live.each<[string, (hit: Hit) => unknown]>([
    ["an expired session", (hit) => hit.status(404)],
    ["a refusal", (hit) => hit.status(401)],
    ["an empty stream", (hit) => hit.write("").end()],
    ["a cut socket", (hit) => hit.cut()]
  ])("a resumption that fails leaves a write's outcome unknown (%#)", ([, answer]) =>
    Effect.gen(function* () {
      const server = yield* resuming((hit) => hit.write("id: e1\ndata:\n\n").end(), answer)
      expect((yield* Effect.flip((yield* hostFor(server, allowed)).callTool("echo")))._tag).toBe("OutcomeUnknown")
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("an event id that cannot be a header is not sent back", () =>
    Effect.gen(function* () {
      const server = yield* legacy({ "tools/call": (hit) => hit.write("id: 😀\u0007\ndata:\n\n").end() })
      expect((yield* Effect.flip((yield* hostFor(server, allowed)).callTool("echo")))._tag).toBe("OutcomeUnknown")
      expect(resumptions(server)).toEqual([])
    })
  )
})
