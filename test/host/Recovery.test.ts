import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Schedule, Scope, Stream } from "effect"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, during, hostOf, itAsOperator, multiUserHostOf, settle } from "../support.ts"
import {
  as,
  begin,
  body,
  collect,
  eras,
  erasAndKinds,
  gate,
  names,
  noticed,
  row,
  serve,
  serveUsers,
  text
} from "./world.ts"

const first =
  (reply) =>
  ({ count }) =>
    count === 1 ? reply : undefined
const annotated = (annotations) => [{ name: "echo", inputSchema: { type: "object" }, annotations }]
const everySecond = { reconnectSchedule: Schedule.spaced(1000) }

describe.each(erasAndKinds)("the replay rule ($era, $kind)", ({ era, kind }) => {
  it.effect.each([
    { why: "a plain tool", runs: 1 },
    { why: "an untrusted peer's read-only tool", hints: { readOnlyHint: true, idempotentHint: true }, runs: 1 },
    { why: "a trusted peer's plain tool", trust: "trusted", hints: { destructiveHint: false }, runs: 1 },
    { why: "a trusted peer's read-only tool", trust: "trusted", hints: { readOnlyHint: true }, runs: 2 },
    { why: "a trusted peer's idempotent tool", trust: "trusted", hints: { idempotentHint: true }, runs: 2 },
    { why: "a call marked idempotent", idempotent: true, runs: 2 }
  ])("sends $why $runs time(s)", ({ trust, hints, idempotent, runs }) =>
    Effect.gen(function* () {
      for (const loss of [Reply.crash(), Reply.drop]) {
        const { host, sent } = yield* serve(
          { era, kind, tools: annotated(hints), on: { "tools/call": first(loss) } },
          { trust }
        )
        const ended = yield* Effect.catch(text(host.callTool("echo", {}, { idempotent })), Effect.succeed)
        if (runs === 2) expect(ended).toBe("p:echo")
        else expect(ended).toMatchObject({ _tag: "OutcomeUnknown", peer: "p", outcome: "may-have-run" })
        yield* advance("2 seconds")
        expect(sent("tools/call")).toHaveLength(runs)
      }
    })
  )

  it.effect("sends a read again with a new id, after negotiation and listing", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({
        era,
        kind,
        resources: [],
        on: { "resources/read": first(Reply.crash()) }
      })
      expect(yield* body(host.readResource("p", "r:1"))).toBe("p:r:1")
      const greeting = era === "modern" ? ["subscriptions/listen"] : ["initialize", "notifications/initialized"]
      const second = server.received().filter(({ connection }) => connection === 2)
      expect(second.map(({ method }) => method)).toEqual([
        "server/discover",
        ...greeting,
        "tools/list",
        "resources/read"
      ])
      const ids = sent().flatMap(({ id }) => id ?? [])
      expect(new Set(ids).size).toBe(ids.length)
    })
  )

  it.effect("gives up on a read that is lost four times", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve({ era, kind, resources: [], on: { "resources/read": Reply.crash() } })
      const read = yield* begin(Effect.flip(host.readResource("p", "r:1")))
      for (let step = 0; step < 3; step++) yield* advance("1 second")
      expect((yield* Fiber.join(read))._tag).toBe("OutcomeUnknown")
      expect(sent("resources/read")).toHaveLength(4)
    })
  )

  it.effect.each([
    ["no longer vouches for the tool", { tools: annotated({}) }],
    ["no longer has the tool", { tools: [] }],
    ["does not come back", { refuse: "cannot-start" }]
  ])("does not say `not-sent` of a lost call when the server %s", ([, change]) =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve(
        { era, kind, tools: annotated({ idempotentHint: true }) },
        { trust: "trusted" }
      )
      yield* server.update({
        on: { "tools/call": () => Effect.as(server.update(change, { quietly: true }), Reply.crash()) }
      })
      expect((yield* Effect.flip(host.callTool("echo")))._tag).toBe("OutcomeUnknown")
      expect(sent("tools/call")).toHaveLength(1)
    })
  )

  it.effect("does not call a write refused for -32602, which servers also send after it ran", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({ era, kind, on: { "tools/call": Reply.error(-32602) } })
      expect((yield* Effect.flip(host.callTool("echo"))).outcome).toBe("may-have-run")
    })
  )

  it.effect("treats an extension's method as a write, and a refusal as an answer", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve({ era, kind, on: { "x/do": Reply.drop, "tools/call": Reply.status(429) } })
      expect((yield* Effect.flip(host.request("p", { capability: "tools", method: "x/do" })))._tag).toBe(
        "OutcomeUnknown"
      )
      expect((yield* Effect.flip(host.callTool("echo", {}, { idempotent: true }))).outcome).toBe("refused")
      expect([sent("x/do").length, sent("tools/call").length]).toEqual([1, 1])
    })
  )
})

describe.each(eras)("supervision (%s)", (era) => {
  it.effect("restarts on its Schedule, and says so", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era }, everySecond)
      yield* server.crash
      yield* advance(999)
      expect(yield* row(host)).toMatchObject({ state: "unavailable", era: "unknown", error: { exitCode: 1 } })
      yield* advance(1)
      expect((yield* row(host)).state).toBe("ready")
      expect(yield* names(host.tools)).toEqual(["echo"])
      expect([yield* noticed(host, "PeerDown"), yield* noticed(host, "Restarted")]).toMatchObject([
        [{}],
        [{ restarts: 1 }]
      ])
      expect(server.connections()).toEqual({ made: 2, open: 1 })
    })
  )

  it.effect("makes one connection for ten calls to a peer that is down, and holds them until it has listed", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ era })
      const door = gate()
      yield* server.update({ on: { "tools/list": () => door.wait } })
      yield* server.crash
      const calls = yield* begin(Effect.replicateEffect(text(host.callTool("echo")), 10, { concurrency: 10 }))
      expect(sent("tools/call")).toEqual([])
      yield* door.open
      expect(yield* Fiber.join(calls)).toEqual(Array(10).fill("p:echo"))
      expect(server.connections().made).toBe(2)
    })
  )

  it.effect("backs off a crash loop, starts afresh only after real uptime, and keeps few notices", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era }, { reconnectSchedule: Schedule.exponential(1000) })
      const isBackAfter = Effect.fnUntraced(function* (ms) {
        yield* server.crash
        yield* advance(ms - 1)
        expect((yield* row(host)).state).toBe("unavailable")
        yield* advance(1)
        expect((yield* row(host)).state).toBe("ready")
      })
      for (const ms of [1000, 2000, 4000]) yield* isBackAfter(ms)
      yield* advance("30 seconds")
      yield* isBackAfter(1000)
      yield* Effect.replicateEffect(Effect.all([server.crash, host.callTool("echo"), advance(1000)]), 40)
      expect((yield* host.status).notices.length).toBeLessThanOrEqual(50)
    })
  )

  it.effect("does not let a busy caller respawn a server that dies before it has listed", () =>
    Effect.gen(function* () {
      for (const method of ["server/discover", "tools/list"]) {
        const { host, server } = yield* serve({
          era,
          on: { [method]: Reply.crash(), initialize: method === "tools/list" ? undefined : Reply.crash() }
        })
        const errors = yield* Effect.replicateEffect(Effect.flip(host.callTool("p/echo")), 20)
        expect(new Set(errors.map(({ _tag }) => _tag))).toEqual(new Set(["PeerUnavailable"]))
        expect(server.connections().made).toBeLessThan(5)
      }
    })
  )

  it.effect("leaves a peer with a lasting error alone, until it is used", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era, refuse: "cannot-start" })
      yield* server.update({ refuse: undefined })
      yield* advance("1 hour")
      expect(server.connections().made).toBe(0)
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
    })
  )

  it.effect("keeps retrying a peer that has worked, after a 404", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era, kind: "http" }, everySecond)
      yield* server.update({ on: { "server/discover": Reply.status(404), initialize: Reply.status(404) } })
      yield* Effect.andThen(server.crash, advance(1000))
      expect((yield* row(host)).state).toBe("unavailable")
      yield* Effect.andThen(server.update({ on: {} }), advance(1000))
      expect((yield* row(host)).state).toBe("ready")
    })
  )

  it.effect("negotiates afresh after a restart, and reports a change of era", () =>
    Effect.gen(function* () {
      const to = era === "modern" ? "legacy" : "modern"
      const { host, server } = yield* serve({ era })
      yield* Effect.andThen(server.update({ era: to }), server.crash)
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
      expect(yield* noticed(host, "EraChanged")).toMatchObject([{ from: era, to }])
    })
  )

  it.effect.each([
    ["messageBytes", { messageBytes: 2000 }, "x".repeat(3000)],
    ["depth", { depth: 20 }, JSON.parse(`${"[".repeat(30)}${"]".repeat(30)}`)]
  ])("fails a call whose reply passes %s, and goes on", ([limit, limits, structuredContent]) =>
    Effect.gen(function* () {
      const { host } = yield* serve(
        { era, on: { "tools/call": first(Reply.result({ structuredContent })) } },
        { limits }
      )
      expect(yield* Effect.flip(host.callTool("echo"))).toMatchObject({
        _tag: "LimitExceeded",
        limit,
        outcome: "may-have-run"
      })
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
    })
  )
})

describe.each(erasAndKinds)("peers that come and go ($era, $kind)", ({ era, kind }) => {
  const searching = (name, script) => ScriptedServer.make({ era, kind, name, tools: ["search"], ...script })
  const peer = (server) => server.peer({ allowLegacy: true })

  it.effect.each([
    ["down", (a) => Effect.andThen(a.update({ refuse: "unreachable" }), a.crash), "PeerUnavailable"],
    ["without the tool", (a) => a.update({ tools: [] }), "UnknownTool"],
    ["removed", (_, host) => host.removePeer("a"), "PeerUnavailable"]
  ])("with the owner of `search` %s, `search` does not reach its rival", ([, lose, _tag]) =>
    Effect.gen(function* () {
      const [a, b] = [searching("a"), searching("b")]
      const host = yield* hostOf({ a: peer(a), b: peer(b) })
      yield* host.tools
      yield* Effect.andThen(lose(a, host), settle)
      yield* host.refresh("b")
      expect(yield* during("5 seconds", Effect.flip(host.callTool("search")))).toMatchObject({ _tag, peer: "a" })
      expect(yield* during("5 seconds", names(host.tools))).toEqual(["b/search"])
      expect(b.received("tools/call")).toEqual([])
      yield* host.setPeer("a", peer(searching("a2")))
      expect(yield* text(host.callTool("search"))).toBe("a2:search")
    })
  )

  itAsOperator("adds a peer for every context, and gives it no name that is taken", () =>
    Effect.gen(function* () {
      const host = yield* multiUserHostOf({ b: peer(searching("b")) })
      yield* Effect.all([host.tools, as("alice", host.tools)])
      const tables = yield* collect(Stream.map(host.changes, ({ peers }) => peers.map(({ name }) => name).join()))
      yield* host.setPeer("a", peer(searching("a")))
      for (const key of ["", "alice"]) expect(yield* as(key, names(host.tools))).toEqual(["a/search", "search"])
      yield* settle
      expect(tables.at(-1)).toBe("a,b")
    })
  )

  itAsOperator("stops a replaced peer, whose write in flight is not sent to its successor", () =>
    Effect.gen(function* () {
      const [old, next] = [
        searching("old", { ttlMs: 60_000, on: { "tools/call": Reply.silence } }),
        searching("next", { tools: ["search", "more"] })
      ]
      const host = yield* multiUserHostOf({ p: peer(old) })
      const write = yield* begin(as("alice", Effect.flip(host.callTool("search"))))
      yield* host.setPeer("p", peer(next))
      expect((yield* Fiber.join(write))._tag).toBe("OutcomeUnknown")
      expect(yield* as("alice", names(host.tools))).toEqual(["more", "search"])
      expect([old.connections().open, next.received("tools/call")]).toEqual([0, []])
      expect((yield* Effect.flip(host.removePeer("q")))._tag).toBe("UnknownPeer")
    })
  )

  itAsOperator("releases whoever waits for a peer that is removed while it connects", () =>
    Effect.gen(function* () {
      const slow = searching("a", { on: { "server/discover": Reply.silence } })
      const host = yield* multiUserHostOf({ a: peer(slow), b: peer(searching("b")) })
      const waits = [
        names(host.tools),
        text(host.callTool("search")),
        Effect.flip(host.callTool("a/search")),
        host.has("a", "tools")
      ]
      const waiting = yield* begin(as("alice", Effect.all(waits, { concurrency: 4 })))
      yield* host.removePeer("a")
      expect(yield* Fiber.join(waiting)).toMatchObject([["search"], "b:search", { _tag: "PeerUnavailable" }, false])
      expect(slow.connections().open).toBe(0)
    })
  )

  itAsOperator("ends calls, streams and connections with its scope, and starts none afterwards", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      const { host, server } = yield* Scope.provide(
        serveUsers({ era, kind, on: { "tools/call": Reply.silence } }),
        scope
      )
      const work = Effect.all(
        [Effect.flip(host.callTool("echo")), ...[host.changes, host.notices, host.logs].map(Stream.runDrain)],
        { concurrency: 4 }
      )
      const waiting = yield* begin(as("alice", work))
      yield* Scope.close(scope, Exit.void)
      expect((yield* Fiber.join(waiting))[0]._tag).toBe("OutcomeUnknown")
      const { made } = server.connections()
      yield* host.setPeer("q", peer(server))
      for (const key of ["", "alice", "bob"]) {
        expect((yield* as(key, Effect.flip(host.callTool("p/echo"))))._tag).toBe("PeerUnavailable")
        expect(yield* as(key, host.tools)).toEqual([])
      }
      yield* advance("1 hour")
      expect(server.connections()).toEqual({ made, open: 0 })
    })
  )
})
