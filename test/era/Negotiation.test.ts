import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Schedule } from "effect"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, during, hostOf } from "../support.ts"
import { line, methodsOf } from "../peer/connect.ts"
import { allowed, answering, connect, discovered, failure, initialized, legacy, modern, probe } from "./probing.ts"

const future = "2027-03-01"

const probedAt = (server) =>
  server.received(probe).map(({ message }) => message.params._meta["io.modelcontextprotocol/protocolVersion"])
const once =
  (reply) =>
  ({ count }) =>
    count === 1 ? reply : undefined

describe("a modern server", () => {
  it.effect("is probed first, with id 1, and is never sent initialize, allowlisted or not", () =>
    Effect.gen(function* () {
      for (const [era, options] of [
        ["modern", {}],
        ["dual", allowed]
      ]) {
        const server = ScriptedServer.make({ era })
        expect(yield* connect(server, options)).toMatchObject({ era: "modern", protocolVersion: modern })
        expect(server.received()[0].message).toMatchObject({ jsonrpc: "2.0", id: 1, method: probe })
        expect(methodsOf(server)).toEqual([probe])
      }
    })
  )

  it.effect("is spoken to at the highest common revision, however the option is ordered", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ versions: [modern, "2099-01-01", future] })
      const client = yield* connect(server, { modernVersions: [modern, future] })
      expect([client.protocolVersion, probedAt(server)]).toEqual([future, [future]])
    })
  )

  it.effect("that answers -32022 is probed again with a new id and a revision that it named", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ versions: [modern] })
      const client = yield* connect(server, { ...allowed, modernVersions: [future, modern] })
      expect(client.protocolVersion).toBe(modern)
      expect(probedAt(server)).toEqual([future, modern])
      expect(server.received(probe).map(({ message }) => message.id)).toEqual([1, 2])
      expect(methodsOf(server)).toEqual([probe, probe])
    })
  )

  it.effect("that answers -32020 once is probed again", () =>
    Effect.gen(function* () {
      const server = answering(once(Reply.error(-32020)), { era: "modern", kind: "http" })
      expect((yield* connect(server)).era).toBe("modern")
      expect(methodsOf(server)).toEqual([probe, probe])
    })
  )

  const unsupported = (...supported) => Reply.error(-32022, "No", { supported })
  it.effect.each([
    ["-32022 with no common revision", unsupported("2099-01-01"), "UnsupportedProtocolVersion", 1],
    ["-32022 with only legacy revisions", unsupported(...legacy), "UnsupportedProtocolVersion", 1],
    ["-32022 with no data", Reply.error(-32022), "UnsupportedProtocolVersion", 1],
    ["-32022 twice", unsupported(modern), "UnsupportedProtocolVersion", 2],
    ["-32020 twice", Reply.error(-32020), "HeaderMismatch", 2],
    ["-32021", Reply.error(-32021), "MissingRequiredClientCapability", 1],
    ["-32022 with a null id", Reply.raw(line({ id: null, error: { code: -32022 } })), "UnsupportedProtocolVersion", 1],
    [
      "a result with only legacy revisions",
      Reply.result({ supportedVersions: legacy }),
      "UnsupportedProtocolVersion",
      1
    ],
    ["a result in the shape of initialize", Reply.result(initialized), "UnsupportedProtocolVersion", 1]
  ])("is not downgraded by %s, although it is allowlisted", ([, reply, tag, probes]) =>
    Effect.gen(function* () {
      const server = answering(reply)
      expect(yield* failure(server, allowed)).toMatchObject({ _tag: tag, peer: "p" })
      expect(methodsOf(server)).toEqual(Array(probes).fill(probe))
      expect(server.connections()).toEqual({ made: 1, open: 0 })
    })
  )

  it.effect.each([Reply.error(-32601), Reply.silence, Reply.crash()])(
    "is not downgraded by an ambiguous answer to the retry (%#)",
    (second) =>
      Effect.gen(function* () {
        const server = answering(({ count }) => (count === 1 ? Reply.error(-32020) : second))
        const error = yield* failure(server, allowed)
        expect(error).toMatchObject({ _tag: "Ambiguous", wasModern: true })
        expect(error.message).not.toContain("allowLegacy")
        expect(server.received("initialize")).toEqual([])
      })
  )

  it.effect("is probed once a connection, and no later error demotes it", () =>
    Effect.gen(function* () {
      const on = {
        "tools/call": ({ count }) => (count < 4 ? Reply.error([-32601, -32600, -32022][count - 1]) : undefined)
      }
      const server = ScriptedServer.make({ era: "dual", tools: ["t"], on })
      const host = yield* hostOf({ p: server.peer(allowed) })
      const tags = yield* Effect.forEach([1, 2, 3], () => Effect.map(Effect.flip(host.callTool("t")), (e) => e._tag))
      expect(tags).toEqual(["ServerError", "ServerError", "UnsupportedProtocolVersion"])
      yield* advance("10 minutes")
      yield* host.callTool("t")
      expect((yield* host.ready).peers[0].era).toBe("modern")
      expect([server.received(probe).length, server.received("initialize").length]).toEqual([1, 0])
    })
  )

  it.effect("keeps its era when a refresh is answered as a legacy server would", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "dual", tools: ["t"] })
      const host = yield* hostOf({ p: server.peer(allowed) })
      yield* host.ready
      yield* server.update({ on: { [probe]: Reply.error(-32601) } })
      yield* host.refresh("p")
      expect(yield* host.status).toMatchObject({
        peers: [{ state: "ready", era: "modern" }],
        notices: [{ _tag: "Stale" }]
      })
      expect(server.received("initialize")).toEqual([])
    })
  )
})

describe("what is not evidence", () => {
  it.effect.each([
    [401, "Unauthorized", 1],
    [403, "Unauthorized", 1],
    ...[429, 502, 503, 504].map((status) => [status, "TransportError", 4])
  ])("HTTP %i is %s after %i probes, and never leads to initialize", ([status, tag, probes]) =>
    Effect.gen(function* () {
      const server = answering(Reply.status(status), { kind: "http" })
      expect(yield* failure(server, allowed)).toMatchObject({ _tag: tag, status })
      expect(methodsOf(server)).toEqual(Array(probes).fill(probe))
    })
  )

  it.effect("a server out of reach is tried again, and a missing command is not", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ refuse: "unreachable" })
      const fiber = yield* Effect.forkChild(connect(server))
      yield* advance("300 millis")
      yield* server.update({ refuse: undefined })
      expect((yield* during("500 millis", Fiber.join(fiber))).era).toBe("modern")

      const missing = yield* Effect.flip(connect(ScriptedServer.make({ refuse: "cannot-start" }), allowed))
      expect(missing).toMatchObject({ _tag: "TransportError", reason: "cannot-start" })
    })
  )

  it.effect("the discovery Schedule can be replaced", () =>
    Effect.gen(function* () {
      const server = answering(Reply.status(503), { kind: "http" })
      const discoverySchedule = Schedule.spaced("1 hour").pipe(Schedule.upTo({ times: 1 }))
      const fiber = yield* Effect.forkChild(Effect.flip(connect(server, { discoverySchedule })))
      yield* advance("59 minutes")
      expect(methodsOf(server)).toEqual([probe])
      expect((yield* during("1 minute", Fiber.join(fiber))).reason).toBe("busy")
      expect(methodsOf(server)).toEqual([probe, probe])
    })
  )
})

describe.each([
  ["-32601", Reply.error(-32601), { _tag: "ErrorCode", code: -32601 }],
  ["-32602", Reply.error(-32602), { _tag: "ErrorCode", code: -32602 }],
  ["an unknown error", Reply.error(4711), { _tag: "ErrorCode", code: 4711 }],
  ["an error with a null id", Reply.raw(line({ id: null, error: { code: -32700 } })), { _tag: "ErrorCode" }],
  ["silence", Reply.silence, { _tag: "Silence", afterMs: 15_000 }],
  ["a result under another id", Reply.raw(line({ id: 99, result: discovered })), { _tag: "Silence" }],
  ["a close", Reply.crash(), { _tag: "Closed" }],
  ["an empty result", Reply.result({}), { _tag: "Empty" }],
  ["a result that is no object", Reply.result("ok"), { _tag: "Malformed" }],
  ["a reply with neither result nor error", Reply.raw(line({ id: 1 })), { _tag: "Malformed" }],
  ["HTTP 404", Reply.status(404), { _tag: "HttpStatus", status: 404 }],
  ["HTTP 500", Reply.status(500), { _tag: "HttpStatus", status: 500 }]
])("a probe answered by %s", (_, reply, signal) => {
  it.effect("is Ambiguous for an unlisted peer, which is sent nothing but probes", () =>
    Effect.gen(function* () {
      const server = answering(reply, { tools: ["served-without-a-handshake"] })
      const error = yield* failure(server)
      expect(error).toMatchObject({ _tag: "Ambiguous", peer: "p", signal })
      expect(error.message).toContain(`"allowLegacy": true`)
      expect(new Set(methodsOf(server))).toEqual(new Set([probe]))
      expect(server.connections()).toEqual({ made: 1, open: 0 })
    })
  )

  it.effect("leads an allowlisted peer to one initialize, on a new connection only if the old one closed", () =>
    Effect.gen(function* () {
      const [server, notices] = [answering(reply), []]
      expect((yield* during("15 seconds", connect(server, allowed, notices))).era).toBe("legacy")
      expect(methodsOf(server).filter((method) => method !== probe)).toEqual([
        "initialize",
        "notifications/initialized"
      ])
      expect(server.connections()).toEqual({ made: signal._tag === "Closed" ? 2 : 1, open: 1 })
      expect(notices).toMatchObject([{ _tag: "LegacyFallback", peer: "p", protocolVersion: legacy[0], signal }])
    })
  )
})

describe("the allowlist", () => {
  it.effect.each(["true", 1, "*", {}])("is not granted by %j", (allowLegacy) =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "legacy" })
      expect((yield* failure(server, { allowLegacy }))._tag).toBe("Ambiguous")
      expect(methodsOf(server)).toEqual([probe])
    })
  )

  it.effect("belongs to one peer, even where another leads to the same server", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "legacy" })
      const host = yield* hostOf({ a: server.peer(allowed), b: server.peer() }, allowed)
      expect((yield* host.ready).peers).toMatchObject([
        { era: "legacy" },
        { era: "unknown", error: { _tag: "Ambiguous" } }
      ])
      yield* advance("10 minutes")
      expect(server.received("initialize")).toHaveLength(1)
    })
  )
})

describe("an unanswered probe", () => {
  it.effect("is sent once more after 2 s with a new id, and is cut off at 15 s", () =>
    Effect.gen(function* () {
      const server = answering(Reply.silence)
      const fiber = yield* Effect.forkChild(Effect.flip(connect(server)))
      const ids = () => server.received().map(({ message }) => message.id)
      yield* advance(1999)
      expect(ids()).toEqual([1])
      yield* advance(1)
      expect(ids()).toEqual([1, 2])
      yield* advance(12_999)
      expect(fiber.pollUnsafe()).toBeUndefined()
      expect((yield* during(1, Fiber.join(fiber)))._tag).toBe("Ambiguous")
      expect(ids()).toEqual([1, 2])
    })
  )

  it.effect.each([1, 2])("stays pending, so that a reply to probe %i counts", (id) =>
    Effect.gen(function* () {
      const server = answering(Reply.silence, { era: "modern" })
      const fiber = yield* Effect.forkChild(connect(server))
      yield* advance("14 seconds")
      yield* server.send(line({ id, result: discovered }))
      expect((yield* Fiber.join(fiber)).era).toBe("modern")
      expect(methodsOf(server)).toEqual([probe, probe])
    })
  )

  it.effect.each([
    ["is not sent again over HTTP", "http", {}, 1, 15_000],
    [
      "follows a Schedule of the caller's",
      "stdio",
      { probeSchedule: Schedule.spaced(1000), probeTimeout: 4500 },
      5,
      4500
    ],
    ["is sent once under an empty Schedule", "stdio", { probeSchedule: Schedule.recurs(0) }, 1, 15_000]
  ])("%s", ([, kind, options, probes, afterMs]) =>
    Effect.gen(function* () {
      const server = answering(Reply.silence, { kind })
      expect((yield* during(afterMs, Effect.flip(connect(server, options)))).signal).toEqual({
        _tag: "Silence",
        afterMs
      })
      expect(methodsOf(server)).toHaveLength(probes)
    })
  )
})
