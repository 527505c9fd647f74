/** When the cause of a fault is gone, the next use works. */
import { describe, expect, it } from "@effect/vitest"
import { Clock, Effect, Fiber, Layer, Redacted, Schedule, Stream } from "effect"
import { Auth, Peer, TransportError } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { inMemory } from "../fixtures/http/Network.ts"
import { connectTo } from "../peer/connect.ts"
import { advance, during, hostOf, multiUserHostOf, settle } from "../support.ts"
import {
  as,
  begin,
  collect,
  eras,
  erasAndKinds,
  names,
  noticed,
  row,
  serve,
  serveUsers,
  text,
  withToken
} from "./world.ts"

const pass = (seconds) => Effect.replicateEffect(advance("1 second"), seconds)

describe.each(eras)("a user's first request (%s)", (era) => {
  it.effect("meets a 401, and then they bring a good token", () =>
    Effect.gen(function* () {
      const on = { "server/discover": ({ token }) => (token === "good" ? undefined : Reply.status(401)) }
      const { host } = yield* serveUsers({ era, kind: "http", on })
      expect(yield* withToken("alice", "bad", host.tools)).toEqual([])
      expect(yield* withToken("alice", "good", names(host.tools))).toEqual(["echo"])
    })
  )

  it.effect.each([
    ["a 401", Reply.status(401), 0],
    ["a gateway's 404", Reply.status(404), 1000],
    ["a maintenance page", Reply.result({}), 1000]
  ])("meets %s, which then goes away", ([, reply, waitMs]) =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers({ era, kind: "http" })
      yield* server.update({ on: { "server/discover": reply, initialize: reply } })
      for (const user of ["alice", "bob"]) expect(yield* as(user, host.tools)).toEqual([])
      yield* Effect.andThen(server.update({ on: {} }), advance(waitMs))
      expect(yield* as("alice", names(host.tools))).toEqual(["echo"])
      expect(yield* as("bob", text(host.callTool("echo")))).toBe("p:echo")
    })
  )
})

it.effect("listings start a process that keeps being refused less and less often", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({ era: "legacy" }, { allowLegacy: false })
    yield* Effect.replicateEffect(Effect.andThen(advance("1 second"), host.tools), 60)
    expect(server.connections().made).toBe(6)
  })
)

describe("a subscription", () => {
  it.effect.each([401, 404])("whose reopening meets a %i says so, and is tried again", (status) =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ kind: "http", ttlMs: 3_600_000 })
      yield* server.update({
        on: { "subscriptions/listen": ({ count }) => (count === 2 ? Reply.status(status) : undefined) }
      })
      yield* Effect.andThen(server.dropSubscriptions, pass(3))
      yield* Effect.andThen(server.update({ tools: ["a", "b"] }), pass(1))
      expect([(yield* row(host)).tools, (yield* noticed(host, "NotListening")).length]).toEqual([2, 1])
    })
  )

  it.effect("whose Schedule has run out is opened again by the next use", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve(
        { kind: "http", ttlMs: 3_600_000 },
        { reconnectSchedule: Schedule.recurs(1) }
      )
      yield* server.update({ on: { "subscriptions/listen": Reply.status(503) } })
      yield* Effect.all([server.dropSubscriptions, pass(3), server.update({ on: {}, tools: ["new"] })])
      expect(yield* names(host.tools)).toEqual(["new"])
    })
  )

  it.effect.each([404, 503])("that keeps meeting a %i is not asked for by every call", (status) =>
    Effect.gen(function* () {
      const script = { kind: "http", on: { "subscriptions/listen": Reply.status(status) } }
      const { host, sent } = yield* serve(script, { reconnectSchedule: Schedule.recurs(2) })
      yield* Effect.replicateEffect(Effect.andThen(host.callTool("echo"), settle), 20)
      expect(sent("subscriptions/listen")).toHaveLength(3)
    })
  )

  it.effect("of a client without a host fails when its connection is lost", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ resources: [] })
      const watching = yield* begin(Effect.flip(Stream.runDrain((yield* connectTo(server.peer())).subscribe("r:1"))))
      yield* server.crash
      expect(yield* Fiber.join(watching)).toMatchObject({ _tag: "TransportError", reason: "closed" })
    })
  )

  it.effect("is opened anew by a refresh, and on HTTP every ten minutes", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve({ kind: "http", resources: [] })
      const seen = yield* collect(host.subscribe("p", "r:1"))
      yield* Effect.andThen(host.refresh(), settle)
      expect([sent("subscriptions/listen").length, seen.length]).toEqual([4, 2])
      yield* Effect.andThen(advance("10 minutes"), pass(1))
      expect([sent("subscriptions/listen").length, seen.length]).toEqual([6, 3])
    })
  )

  it.effect("ends with an error when no further attempt will be made at its peer", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ resources: [] })
      const watching = yield* begin(Effect.flip(Stream.runDrain(host.subscribe("p", "r:1"))))
      yield* Effect.all([server.update({ refuse: "cannot-start" }), server.crash, pass(1)])
      expect(yield* Fiber.join(watching)).toMatchObject({ _tag: "PeerUnavailable", reason: { reason: "cannot-start" } })
    })
  )
})

describe.each(erasAndKinds)("a timeout ($era, $kind)", ({ era, kind }) => {
  const timingOut = Effect.fnUntraced(function* (methods) {
    const world = yield* serve({ era, kind }, { callTimeout: 1000 })
    const hung = ({ connection }) => (connection === 1 ? Reply.silence : undefined)
    yield* world.server.update({ on: Object.fromEntries(methods.map((method) => [method, hung])) })
    expect((yield* during(1000, Effect.flip(world.host.callTool("echo"))))._tag).toBe("RequestTimeout")
    yield* pass(16)
    return world
  })

  it.effect("replaces a connection that has hung, and runs nothing again", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* timingOut(["tools/call", "ping", "server/discover"])
      expect([server.connections(), sent("tools/call").length]).toEqual([{ made: 2, open: 1 }, 1])
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
    })
  )

  it.effect("keeps a connection that still answers", () =>
    Effect.map(timingOut(["tools/call"]), ({ server }) => expect(server.connections()).toEqual({ made: 1, open: 1 }))
  )
})

it.effect("a modern server that stays hung is not taken for a legacy one", () =>
  Effect.gen(function* () {
    const { host, server, sent } = yield* serve({ era: "dual", kind: "http" }, { callTimeout: 1000 })
    yield* server.update({ on: { "tools/call": Reply.silence, "server/discover": Reply.silence } })
    yield* during(1000, Effect.flip(host.callTool("echo")))
    yield* pass(120)
    expect([server.connections().made > 2, sent("initialize")]).toEqual([true, []])
  })
)

describe("a server that takes 40 seconds to start", () => {
  const slow = () => ScriptedServer.make({ tools: ["t"], on: { "server/discover": () => Effect.sleep("40 seconds") } })

  it.effect("gets there, because the deadlines grow", () =>
    Effect.gen(function* () {
      const server = slow()
      const host = yield* hostOf({ p: server.peer() })
      yield* pass(90)
      expect([(yield* row(host)).state, server.connections().made]).toEqual(["ready", 3])
    })
  )

  it.effect("does not, if their Schedule says that they stay", () =>
    Effect.gen(function* () {
      const host = yield* hostOf({ p: slow().peer({ probeExtensionSchedule: Schedule.recurs(0) }) })
      yield* pass(200)
      expect((yield* row(host)).state).toBe("unavailable")
    })
  )
})

it.effect("a list is not asked for again before its Retry-After, by the host or for a reader", () =>
  Effect.gen(function* () {
    const error = (peer) =>
      new TransportError({ peer, reason: "busy", outcome: "refused", detail: "", retryAfterMs: 60_000 })
    const on = { "tools/list": ({ count }) => (count === 1 ? { _tag: "Failure", error } : undefined) }
    const { host, sent } = yield* serve({ kind: "http", on })
    yield* Effect.replicateEffect(Effect.andThen(advance("1 second"), host.tools), 59)
    expect(sent("tools/list")).toHaveLength(1)
    yield* pass(1)
    expect((yield* row(host)).tools).toBe(1)
  })
)

describe("rounds that ask nothing", () => {
  const working = Reply.result({ resultType: "input_required", requestState: "working" })

  it.effect("are paced, and do not count as rounds of input", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve({ on: { "tools/call": ({ count }) => (count <= 20 ? working : undefined) } })
      const calling = yield* begin(text(host.callTool("echo")))
      expect(sent("tools/call")).toHaveLength(2)
      yield* Effect.replicateEffect(advance("2 seconds"), 20)
      expect(yield* Fiber.join(calling)).toBe("p:echo")
    })
  )

  it.effect("end at the call's deadline, as a call that may have run", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({ on: { "tools/call": working } })
      const calling = yield* begin(Effect.flip(host.callTool("echo", {}, { totalTimeout: 5000 })))
      yield* pass(5)
      expect(yield* Fiber.join(calling)).toMatchObject({ _tag: "RequestTimeout", outcome: "may-have-run" })
    })
  )
})

it.live("a reply that waited while this process was paused is not dropped", () =>
  Effect.gen(function* () {
    // The reply is due after the deadline's timer, as input is after timers when a process wakes.
    const { host } = yield* serve({ on: { "tools/call": () => Effect.sleep(60) } }, { callTimeout: 50 })
    const calling = yield* begin(text(host.callTool("echo")))
    const until = (yield* Clock.currentTimeMillis) + 300
    while (Date.now() < until);
    expect(yield* Fiber.join(calling)).toBe("p:echo")
  })
)

it.effect("a fallback that runs because its peer is down does not say that the capability is missing", () =>
  Effect.gen(function* () {
    const { host } = yield* serve({ refuse: "cannot-start" })
    expect(yield* host.withCapability("p", "tools", { use: Effect.succeed(1), fallback: Effect.succeed(2) })).toBe(2)
    const [{ reason, message }] = yield* noticed(host, "FallbackUsed")
    expect([reason, message]).toEqual(["unavailable", '"p" is unavailable, so the fallback for "tools" ran.'])
  })
)

describe("the next use works after", () => {
  const overHttp = (client, options = {}) =>
    Layer.provide(Peer.http({ url: "https://mcp.test", ...options }), client.layer)

  it.effect("a reconnect Schedule has thrown", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve(
        {},
        { reconnectSchedule: Schedule.tap(Schedule.forever, () => Effect.die("oops")) }
      )
      yield* Effect.andThen(server.crash, pass(1))
      expect([(yield* row(host)).state, yield* text(host.callTool("echo"))]).toEqual(["unavailable", "p:echo"])
    })
  )

  it.live.each([1, 2, 3])("run %i of a token's Effect was interrupted", (run) =>
    Effect.gen(function* () {
      let runs = 0
      const auth = Auth.bearer(
        Effect.suspend(() => (++runs === run ? Effect.interrupt : Effect.succeed(Redacted.make("t"))))
      )
      const host = yield* hostOf({ p: overHttp(inMemory(), { auth }) })
      yield* Effect.andThen(host.ready, host.refresh())
      expect(yield* names(host.tools)).toEqual(["echo"])
    })
  )

  it.live("another user was told to stay away for an hour", () =>
    Effect.gen(function* () {
      const suspended = () => new Response(null, { status: 503, headers: { "retry-after": "3600" } })
      const client = inMemory(({ headers }) => (headers.authorization === "Bearer hers" ? suspended() : undefined))
      const host = yield* multiUserHostOf({ p: overHttp(client) })
      yield* Effect.andThen(as("", host.ready), withToken("alice", "hers", Effect.flip(host.callTool("p/echo"))))
      const ready = Stream.filter(host.changes, ({ peers }) => peers[0].state === "ready")
      yield* as("bob", Stream.runHead(ready))
      expect(yield* as("bob", host.callTool("p/echo"))).toEqual({ content: [] })
    })
  )
})

it.effect("a list whose Schedule has run out is fetched again at the next change", () =>
  Effect.gen(function* () {
    const { host, server, sent } = yield* serve({}, { relistSchedule: Schedule.recurs(2) })
    yield* Effect.andThen(server.update({ on: { "tools/list": Reply.status(503) }, tools: ["a"] }), pass(10))
    expect(sent("tools/list")).toHaveLength(4)
    yield* Effect.andThen(server.update({ on: {}, tools: ["a", "b", "c"] }), pass(1))
    expect((yield* row(host)).tools).toBe(3)
  })
)

it.effect("silence from a URL that was modern is not taken for a legacy server", () =>
  Effect.gen(function* () {
    const { host, server, sent } = yield* serve({ kind: "http", era: "dual" })
    yield* Effect.all([server.update({ on: { "server/discover": Reply.silence } }), server.crash, pass(20)])
    expect([(yield* row(host)).error.wasModern, sent("initialize")]).toEqual([true, []])
  })
)
