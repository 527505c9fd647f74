import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Logger, Stream } from "effect"
import { McpHost, Peer } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, hostOf, settle } from "../support.ts"
import { begin, collect, eras, gate, names, noticed, row, serve, text } from "./world.ts"

describe.each(eras)("the capability table (%s)", (era) => {
  it.effect("holds a row for each peer, whatever its state, and waits for none", () =>
    Effect.gen(function* () {
      const host = yield* hostOf({
        up: ScriptedServer.make({ era, name: "u", tools: ["a", "b"] }).peer({ allowLegacy: true, trust: "trusted" }),
        slow: ScriptedServer.make({ era, on: { "server/discover": Reply.silence } }).peer(),
        off: Peer.disabled(),
        gone: ScriptedServer.make({ refuse: "cannot-start" }).peer()
      })
      yield* settle
      expect((yield* host.status).peers).toMatchObject([
        { name: "gone", state: "unavailable", era: "unknown", trust: "untrusted", error: { _tag: "TransportError" } },
        { name: "off", state: "disabled" },
        { name: "slow", state: "connecting", capabilities: {} },
        {
          name: "up",
          state: "ready",
          era,
          protocolVersion: era === "modern" ? "2026-07-28" : "2025-11-25",
          serverInfo: { name: "u" },
          capabilities: { tools: { listChanged: true } },
          trust: "trusted",
          tools: 2
        }
      ])
    })
  )

  it.effect("answers for features, sub-features and extensions", () =>
    Effect.gen(function* () {
      const capabilities = { tools: {}, resources: { subscribe: false }, extensions: { "com.example/x": {} }, odd: {} }
      const { host } = yield* serve({ era, capabilities })
      const asked = ["tools", "resources", "resources.subscribe", "prompts", "com.example/x", "odd", "constructor"]
      const declared = yield* Effect.filter(asked, (capability) => host.has("p", capability))
      expect(declared).toEqual(["tools", "resources", "com.example/x", "odd"])
      expect(yield* host.has("nobody", "tools")).toBe(false)
    })
  )

  it.effect("streams each change of state and of the catalog", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era })
      const tables = yield* collect(
        Stream.changes(Stream.map(host.changes, ({ peers: [p] }) => `${p.state} ${p.tools}`))
      )
      yield* server.update({ tools: ["a", "b"] })
      yield* settle
      yield* server.crash
      yield* advance("1 second")
      expect(tables.filter((table) => table !== "connecting 0")).toEqual([
        "ready 1",
        "ready 2",
        "unavailable 0",
        "ready 2"
      ])
    })
  )

  it.effect("lets a slow consumer of changes skip to the latest", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era })
      const [door, seen] = [gate(), []]
      yield* begin(Stream.runForEach(host.changes, ({ peers }) => (seen.push(peers[0].tools), door.wait)))
      for (const tools of [["a", "b"], [], ["a", "b", "c"]])
        yield* Effect.andThen(server.update({ tools }), advance(1000))
      yield* door.open
      expect(seen).toEqual([1, 3])
    })
  )

  it.effect("makes a peer that lacks what it `requires` unavailable, and lists nothing of it", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve({ era }, { requires: ["tools", "resources"] })
      expect(yield* row(host)).toMatchObject({
        state: "unavailable",
        error: { _tag: "MissingCapability", capability: "resources" }
      })
      expect(yield* host.tools).toEqual([])
      expect(sent("tools/list")).toEqual([])
    })
  )

  it.effect("fails the Layer only for a `required` peer", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era })
      const error = yield* Effect.flip(
        hostOf({ p: server.peer({ allowLegacy: true, required: true, requires: ["prompts"] }) })
      )
      expect(error).toMatchObject({ _tag: "PeerUnavailable", peer: "p", reason: { _tag: "MissingCapability" } })
    })
  )

  it.effect("reports what a peer `wants` in the table, on the stream and in the log, once", () =>
    Effect.gen(function* () {
      const logged = []
      const server = ScriptedServer.make({ era, tools: ["echo"] })
      const host = yield* McpHost.make({ peers: { p: server.peer({ allowLegacy: true, wants: ["resources"] }) } }).pipe(
        Effect.provideService(Logger.CurrentLoggers, new Set([Logger.make(({ message }) => logged.push(...message))]))
      )
      const streamed = yield* collect(Stream.filter(host.notices, ({ _tag }) => _tag === "CapabilityMissing"))
      yield* host.refresh()
      yield* server.crash
      yield* advance("1 second")
      expect((yield* row(host)).state).toBe("ready")
      expect(streamed).toMatchObject([{ peer: "p", capability: "resources" }])
      expect(yield* noticed(host, "CapabilityMissing")).toEqual(streamed)
      expect(logged.filter((line) => line === streamed[0].message)).toHaveLength(1)
    })
  )

  it.effect("runs a fallback, with a notice, only where the capability is missing", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({ era })
      const either = { use: Effect.succeed("used"), fallback: text(host.callTool("echo")) }
      expect(yield* host.withCapability("p", "tools", either)).toBe("used")
      expect(yield* noticed(host, "FallbackUsed")).toEqual([])
      expect(yield* host.withCapability("p", "resources", either)).toBe("p:echo")
      expect(yield* noticed(host, "FallbackUsed")).toMatchObject([{ peer: "p", capability: "resources" }])
      expect(yield* Effect.flip(host.withCapability("q", "tools", either))).toMatchObject({ _tag: "UnknownPeer" })
    })
  )

  it.effect("keeps a peer whose declared list fails, and lists again by itself", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era, resources: ["r:1"], on: { "tools/list": Reply.error(-32603) } })
      expect(yield* row(host)).toMatchObject({ state: "ready", tools: 0, error: { _tag: "ServerError" } })
      expect(yield* noticed(host, "ListFailed")).toMatchObject([{ list: "tools" }])
      expect(yield* names(host.resources("p"))).toEqual(["r:1"])
      yield* server.update({ on: {} })
      yield* advance("1 second")
      expect(yield* row(host)).toMatchObject({ tools: 1, error: undefined })
    })
  )

  it.effect("lists again on refresh, on the same connection", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ era, ttlMs: 60_000 })
      yield* server.update({ tools: ["new"] }, { quietly: true })
      expect(yield* names(host.tools)).toEqual(["echo"])
      yield* host.refresh("p")
      expect(yield* text(host.callTool("new"))).toBe("p:new")
      expect(server.connections().made).toBe(1)
      expect(sent("initialize")).toHaveLength(era === "legacy" ? 1 : 0)
      expect(sent("server/discover")).toHaveLength(era === "legacy" ? 1 : 2)
    })
  )
})

describe("discovery", () => {
  const discovered = (capabilities, more = {}) => ({
    "server/discover": Reply.result({ supportedVersions: ["2026-07-28"], capabilities, ...more })
  })

  it.effect.each([
    { kind: "stdio", ttlMs: 1000, lasts: 1000 },
    { kind: "http", ttlMs: 1000, lasts: 1000 },
    { kind: "http", ttlMs: 0, lasts: 300_000 },
    { kind: "http", ttlMs: undefined, lasts: 300_000 }
  ])("on $kind with ttlMs $ttlMs is fresh for $lasts ms", ({ kind, ttlMs, lasts }) =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({
        kind,
        on: discovered({ tools: {} }, { ttlMs, instructions: "Be kind." })
      })
      expect((yield* row(host)).instructions).toBe("Be kind.")
      yield* server.update({ on: discovered({ tools: {}, prompts: {} }) })
      yield* advance(lasts - 1)
      expect(yield* host.has("p", "prompts")).toBe(false)
      yield* advance(1)
      expect(yield* host.has("p", "prompts")).toBe(true)
    })
  )

  it.effect("lasts as long as a process that gives no hint, and no call waits for it", () =>
    Effect.gen(function* () {
      const lasting = yield* serve({})
      const brief = yield* serve({ on: discovered({ tools: {} }, { ttlMs: 1 }) })
      yield* advance("1 day")
      yield* lasting.host.status
      yield* brief.host.callTool("echo")
      expect([lasting, brief].map(({ sent }) => sent("server/discover").length)).toEqual([1, 1])
    })
  )

  it.effect("is asked for once by concurrent readers", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve({ kind: "http" })
      yield* advance("5 minutes")
      yield* Effect.all([host.status, host.tools, host.has("p", "tools")], { concurrency: 3 })
      expect(sent("server/discover")).toHaveLength(2)
    })
  )

  it.effect("that hangs is not queued up by those who poll, and does not freeze the catalog", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ kind: "http" })
      yield* server.update({ tools: ["new"], on: { "server/discover": Reply.silence } }, { quietly: true })
      yield* advance("5 minutes")
      yield* begin(Effect.replicateEffect(host.status, 20, { concurrency: 20 }))
      const tools = yield* begin(names(host.tools))
      for (let minute = 0; minute < 4; minute++) yield* advance("1 minute")
      expect(yield* Fiber.join(tools)).toEqual(["new"])
      expect(sent("server/discover")).toHaveLength(2)
    })
  )

  it.effect("never reopens the era when a refresh fails", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({})
      yield* server.update({ on: { "server/discover": Reply.error(-32601) } })
      yield* host.refresh()
      expect(yield* row(host)).toMatchObject({ state: "ready", era: "modern" })
      expect(yield* noticed(host, "Stale")).toMatchObject([{ what: "discovery" }])
      expect(sent("initialize")).toEqual([])
    })
  )

  it.effect("takes a capability that is withdrawn out of use", () =>
    Effect.gen(function* () {
      const optional = yield* serve({})
      const required = yield* serve({}, { requires: ["tools"] })
      for (const { host, server } of [optional, required]) {
        yield* server.update({ capabilities: {} })
        yield* host.refresh()
        expect((yield* Effect.flip(host.callTool("echo"))).outcome).toBe("not-sent")
        expect(yield* host.tools).toEqual([])
      }
      expect((yield* row(optional.host)).state).toBe("ready")
      expect(yield* row(required.host)).toMatchObject({ state: "unavailable", error: { _tag: "MissingCapability" } })
    })
  )

  it.effect("is finished even if the caller of the refresh is interrupted", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({})
      const door = gate()
      yield* server.update({ prompts: ["hello"], on: { "server/discover": () => door.wait } })
      yield* Fiber.interrupt(yield* begin(host.refresh()))
      yield* door.open
      expect(yield* names(host.prompts)).toEqual(["hello"])
    })
  )
})
