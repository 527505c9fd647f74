import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Logger } from "effect"
import { Input, McpHost, Peer } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, hostOf, settle } from "../support.ts"
import { connectTo, methodsOf } from "./connect.ts"

const meta = (version, capabilities, clientInfo) => ({
  "io.modelcontextprotocol/protocolVersion": version,
  "io.modelcontextprotocol/clientCapabilities": capabilities,
  "io.modelcontextprotocol/clientInfo": clientInfo
})

describe("modern metadata", () => {
  const clientInfo = { name: "app", version: "2" }

  it.effect("is on every request", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ tools: ["t", "u"], pageSize: 1, prompts: ["p"], resources: ["r:1"] })
      const client = yield* connectTo(server.peer({ clientInfo, extensions: { "com.example/x": {} } }))
      yield* Effect.all([
        client.callTool("t"),
        client.prompts,
        client.getPrompt("p"),
        client.resources,
        client.resourceTemplates,
        client.readResource("r:1")
      ])
      expect(new Set(server.received().map(({ method }) => method)).size).toBe(9)
      for (const { text } of server.received()) {
        expect(JSON.parse(text).params._meta).toMatchObject(
          meta("2026-07-28", { extensions: { "com.example/x": {} } }, clientInfo)
        )
      }
    })
  )

  it.effect("keeps a caller's own keys for that call, and lets them replace none of the three", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ tools: ["t"] })
      const client = yield* connectTo(server.peer({ clientInfo }))
      yield* client.callTool(
        "t",
        {},
        { meta: { trace: "abc", ...meta("2024-11-05", { roots: {} }, { name: "other" }) } }
      )
      yield* client.callTool("t")
      const own = { ...meta("2026-07-28", {}, clientInfo), progressToken: expect.anything() }
      expect(server.received("tools/call").map(({ message }) => message.params._meta)).toEqual([
        { ...own, trace: "abc" },
        own
      ])
    })
  )
})

describe("a peer without a host", () => {
  it.effect("has negotiation's errors in the error channel", () =>
    Effect.gen(function* () {
      const caught = connectTo(ScriptedServer.make({ era: "legacy" }).peer({ name: "old" })).pipe(
        Effect.catchTag("Ambiguous", ({ peer, signal }) => Effect.succeed([peer, signal._tag]))
      )
      expect(yield* caught).toEqual(["old", "ErrorCode"])
    })
  )

  it.effect("refuses locally an unknown tool and a method that the server did not declare", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ tools: ["search"] })
      const client = yield* connectTo(server.peer())
      expect(yield* Effect.flip(client.callTool("serach"))).toMatchObject({
        _tag: "UnknownTool",
        suggestions: ["search"]
      })
      expect(yield* Effect.flip(client.resources)).toMatchObject({ _tag: "MissingCapability", capability: "resources" })
      expect(methodsOf(server)).toEqual(["server/discover", "tools/list"])
    })
  )

  it.effect("ends its connection with its scope, and when it is interrupted in the handshake", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "legacy" })
      yield* Effect.scoped(connectTo(server.peer({ allowLegacy: true })))
      yield* server.update({ on: { initialize: Reply.silence } })
      const fiber = yield* Effect.forkChild(connectTo(server.peer({ allowLegacy: true })))
      yield* Effect.andThen(settle, Fiber.interrupt(fiber))
      expect(server.connections()).toEqual({ made: 2, open: 0 })
      expect(methodsOf(server, 2)).toEqual(["server/discover", "initialize"])
    })
  )

  it.effect.each([
    [{ probeTimeout: 0 }, "probeTimeout"],
    [{ callTimeout: "soon" }, "callTimeout"],
    [{ legacyProbeTimeout: NaN }, "legacyProbeTimeout"],
    [{ modernVersions: [] }, "modernVersions"],
    [{ limits: { depth: -1 } }, "limits.depth"]
  ])("names the option in %j", ([options, key]) =>
    Effect.gen(function* () {
      expect(yield* Effect.flip(connectTo(ScriptedServer.make().peer(options)))).toMatchObject({
        _tag: "InvalidConfig",
        key
      })
    })
  )
})

describe("one constant peer Layer over two transports", () => {
  const shared = Peer.layer()
  const [a, b] = ["a", "b"].map((name) => Layer.provide(shared, ScriptedServer.make({ name }).layer))

  it.effect("reaches both in a host", () =>
    Effect.gen(function* () {
      const { peers } = yield* McpHost.McpHost.use((host) => host.ready).pipe(
        Effect.provide(McpHost.layer({ peers: { a, b } }))
      )
      expect(peers.map(({ serverInfo }) => serverInfo.name)).toEqual(["a", "b"])
    })
  )

  it.effect("reaches both where one is provided inside the other", () =>
    Effect.gen(function* () {
      const clients = yield* Effect.provide(Effect.all([Peer.connect(), Effect.provide(Peer.connect(), b)]), a)
      expect(clients.map(({ serverInfo }) => serverInfo.name)).toEqual(["a", "b"])
    })
  )
})

describe("peers in a host", () => {
  it.effect("start together and fail alone", () =>
    Effect.gen(function* () {
      const slow = () => ScriptedServer.make({ on: { "server/discover": () => Effect.sleep("1 second") } }).peer()
      const host = yield* hostOf(
        {
          a: slow(),
          b: slow(),
          broken: Layer.effect(Peer.Peer, Effect.fail(new Error("no such secret"))),
          missing: ScriptedServer.make({ refuse: "cannot-start" }).peer(),
          old: ScriptedServer.make({ era: "legacy" }).peer(),
          off: Peer.disabled()
        },
        { defaults: { required: false } }
      )
      yield* advance("1 second")
      expect((yield* host.status).peers.map(({ name, state, error }) => [name, state, error?._tag])).toEqual([
        ["a", "ready", undefined],
        ["b", "ready", undefined],
        ["broken", "unavailable", "InvalidConfig"],
        ["missing", "unavailable", "TransportError"],
        ["off", "disabled", undefined],
        ["old", "unavailable", "Ambiguous"]
      ])
    })
  )

  it.effect("fail the Layer only if required, and then nothing stays connected", () =>
    Effect.gen(function* () {
      const good = ScriptedServer.make()
      const peers = { good: good.peer(), old: ScriptedServer.make({ era: "legacy" }).peer({ required: true }) }
      const error = yield* Effect.void.pipe(
        Effect.provide(McpHost.layer({ peers })),
        Effect.provide(Logger.layer([])),
        Effect.flip
      )
      expect(error).toMatchObject({ _tag: "PeerUnavailable", peer: "old", reason: { _tag: "Ambiguous" } })
      expect(good.connections()).toEqual({ made: 1, open: 0 })
    })
  )
})

it.effect("a call whose connection ends between two rounds says that it may have run", () =>
  Effect.gen(function* () {
    const ask = ({ ask }) => Effect.asVoid(ask("roots/list"))
    const server = ScriptedServer.make({ tools: ["echo"], on: { "tools/call": ask } })
    const handlers = Input.layer({ roots: () => Effect.as(Effect.andThen(server.crash, settle), []) })
    const client = yield* connectTo(Layer.provide(server.peer(), handlers))
    expect(yield* Effect.flip(client.callTool("echo"))).toMatchObject({
      _tag: "TransportError",
      outcome: "may-have-run"
    })
  })
)
