import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Schedule } from "effect"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, during, hostOf, settle } from "../support.ts"
import { line, methodsOf } from "../peer/connect.ts"
import { allowed, answering, connect, discovered, failure, initialized, legacy, modern, probe } from "./probing.ts"

describe("the legacy probe", () => {
  it.effect.each(legacy)("reaches a server of revision %s, whose requests carry no modern metadata", (version) =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "legacy", versions: [version], tools: ["t"] })
      const client = yield* connect(server, allowed)
      yield* client.callTool("t")
      expect(client).toMatchObject({ era: "legacy", protocolVersion: version })
      expect(methodsOf(server)).toEqual([probe, "initialize", "notifications/initialized", "tools/list", "tools/call"])
      const [, handshake, ...rest] = server.received()
      const clientInfo = { name: "effect-mcp-host", version: expect.any(String) }
      expect(handshake.message.params).toEqual({ protocolVersion: legacy[0], capabilities: {}, clientInfo })
      for (const { text } of rest) expect(text).not.toContain("io.modelcontextprotocol/")
    })
  )

  const but = (changes) => Reply.result({ ...initialized, ...changes })
  const envelope =
    (changes) =>
    ({ id }) =>
      Reply.raw(line({ id, result: initialized, ...changes }))
  it.effect.each([
    ["another JSON-RPC version", envelope({ jsonrpc: "1.0" }), "Malformed"],
    ["no JSON-RPC version", envelope({ jsonrpc: undefined }), "Malformed"],
    ["its id as a string", envelope({ id: "2" }), "Malformed"],
    ["no id", envelope({ id: undefined }), "Malformed"],
    ["another id", envelope({ id: 99 }), "Silence"],
    ["a result beside an error", envelope({ error: { code: 1 } }), "ErrorCode"],
    ["an error", Reply.error(-32603), "ErrorCode"],
    ["an unknown revision", but({ protocolVersion: "2023-01-01" }), "Malformed"],
    ["a modern revision", but({ protocolVersion: modern }), "Malformed"],
    ["a revision that is not configured", but({ protocolVersion: "2024-11-05" }), "Malformed"],
    ["a list for capabilities", but({ capabilities: [] }), "Malformed"],
    ["an empty name", but({ serverInfo: { name: "", version: "1" } }), "Malformed"],
    ["no version", but({ serverInfo: { name: "old" } }), "Malformed"],
    ["a close", Reply.crash(), "Closed"],
    ["silence", Reply.silence, "Silence"]
  ])("answered by %s leaves the era unknown", ([, initialize, signal]) =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "legacy", tools: ["t"], on: { initialize } })
      const options = { ...allowed, legacyVersions: [legacy[0]], reconnectSchedule: Schedule.recurs(0) }
      const host = yield* hostOf({ p: server.peer(options) })
      const { peers, notices } = yield* during("10 seconds", host.ready)
      const error = { _tag: "LegacyProbeFailed", peer: "p", signal: { _tag: signal } }
      expect(peers).toMatchObject([{ state: "unavailable", era: "unknown", error }])
      expect(notices.map(({ _tag }) => _tag)).toEqual(["PeerDown"])
      expect(methodsOf(server)).toEqual([probe, "initialize"])
      expect(server.connections().open).toBe(0)
    })
  )
})

describe("late modern evidence", () => {
  /** Holds everything on its first connection, as a slow starter does, and is a dual-era server afterwards. */
  const slowStarter = (later?) => {
    const hold =
      (otherwise) =>
      ({ connection }) =>
        connection === 1 ? Reply.silence : otherwise
    return ScriptedServer.make({ era: "dual", tools: ["t"], on: { [probe]: hold(later), initialize: hold(undefined) } })
  }
  const [first, second] = [1, 2].map((id) => line({ id, result: discovered }))
  const handshake = line({ id: 3, result: initialized })
  const early = [
    ["before the initialize result", [first]],
    ["for the second probe only", [second]],
    ["as a modern error", [line({ id: 1, error: { code: -32022, data: { supported: [modern] } } })]],
    ["in one read with the initialize result, before it", [first, second, handshake]],
    ["in one read with the initialize result, after it", [handshake, first, second]],
    ...[-32020, -32021, -32022].map((code) => [
      `as initialize refused with ${code}`,
      [line({ id: 3, error: { code } })]
    ])
  ]

  it.effect.each<[string, Array<string>]>(early)("wins %s", ([, lines]) =>
    Effect.gen(function* () {
      const [server, notices] = [slowStarter(), []]
      const fiber = yield* Effect.forkChild(connect(server, allowed, notices))
      yield* advance("15 seconds")
      yield* server.send(...lines)
      expect((yield* Fiber.join(fiber)).era).toBe("modern")
      expect([methodsOf(server, 1), methodsOf(server, 2)]).toEqual([[probe, probe, "initialize"], [probe]])
      expect([server.connections(), notices]).toEqual([{ made: 2, open: 1 }, []])
    })
  )

  it.effect("wins after the handshake is complete, with a notice of the change", () =>
    Effect.gen(function* () {
      const server = slowStarter()
      const host = yield* hostOf({ p: server.peer(allowed) })
      yield* advance("15 seconds")
      yield* server.send(handshake)
      expect((yield* host.ready).peers[0].era).toBe("legacy")
      yield* server.send(first)
      yield* advance("1 second")
      const { peers, notices } = yield* host.status
      expect(peers).toMatchObject([{ state: "ready", era: "modern" }])
      expect(notices).toContainEqual(expect.objectContaining({ _tag: "EraChanged", from: "legacy", to: "modern" }))
      expect(methodsOf(server, 2)).toEqual([probe, "tools/list"])
      expect(server.connections()).toEqual({ made: 2, open: 1 })
    })
  )

  it.effect("gives the new connection both deadlines, and no legacy probe", () =>
    Effect.gen(function* () {
      const server = slowStarter(Reply.silence)
      const fiber = yield* Effect.forkChild(Effect.flip(connect(server, allowed)))
      yield* advance("15 seconds")
      yield* server.send(first)
      yield* advance(24_999)
      expect(fiber.pollUnsafe()).toBeUndefined()
      expect(yield* during(1, Fiber.join(fiber))).toMatchObject({ _tag: "Ambiguous", signal: { afterMs: 25_000 } })
      expect(methodsOf(server, 2)).toEqual([probe, probe])
    })
  )

  it.effect("is not what a late -32601 is: that server stays on its connection", () =>
    Effect.gen(function* () {
      const server = slowStarter()
      const fiber = yield* Effect.forkChild(connect(server, allowed))
      yield* advance("15 seconds")
      yield* server.send(...[1, 2].map((id) => line({ id, error: { code: -32601 } })), handshake)
      expect((yield* Fiber.join(fiber)).era).toBe("legacy")
      yield* settle
      expect(server.connections()).toEqual({ made: 1, open: 1 })
    })
  )
})

describe("the pin", () => {
  it.effect("is named by the error of a server that knows only legacy revisions, and is the way in", () =>
    Effect.gen(function* () {
      const refusal = Reply.error(-32022, "No", { supported: ["2025-03-26", "2025-06-18"] })
      expect((yield* failure(answering(refusal), allowed)).message).toContain(`"protocolVersion": "2025-06-18"`)

      const [server, notices] = [answering(refusal), []]
      const client = yield* connect(server, { ...allowed, protocolVersion: "2025-06-18" }, notices)
      expect(client).toMatchObject({ era: "legacy", protocolVersion: "2025-06-18" })
      expect(methodsOf(server)).toEqual(["initialize", "notifications/initialized"])
      expect(notices).toMatchObject([{ _tag: "LegacyFallback", message: expect.stringContaining("pinned") }])
    })
  )

  it.effect("skips none of the checks", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "legacy", name: "" })
      expect((yield* failure(server, { ...allowed, protocolVersion: legacy[0] }))._tag).toBe("LegacyProbeFailed")
      expect(methodsOf(server)).toEqual(["initialize"])
    })
  )

  it.effect.each([{ protocolVersion: legacy[0] }, { ...allowed, protocolVersion: modern }])(
    "is refused as %j before anything starts",
    (options) =>
      Effect.gen(function* () {
        const server = ScriptedServer.make({ era: "legacy" })
        expect(yield* failure(server, options)).toMatchObject({ _tag: "InvalidConfig", key: "protocolVersion" })
        expect(server.connections().made).toBe(0)
      })
  )
})
