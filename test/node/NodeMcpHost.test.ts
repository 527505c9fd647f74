/** What is provided to `NodeMcpHost` is used in place of its defaults. */
import * as NodeServices from "@effect/platform-node/NodeServices"
import { afterEach, expect, it, vi } from "@effect/vitest"
import { Auth, McpHost, Peer } from "effect-mcp-host"
import { NodeMcpHost, NodeSpawner, NodeTokenStore } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as Layer from "effect/Layer"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import type { Command } from "effect/process/ChildProcess"
import * as ChildProcessSpawner from "effect/process/ChildProcessSpawner"
import { readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { folder, person, storedText } from "../auth/Driver.ts"
import * as Site from "../auth/Site.ts"
import { serverWith } from "../fixtures/stdio/support.ts"

afterEach(() => vi.unstubAllEnvs())

/** A protected server, and an empty folder for the default store. */
const setUp = Effect.gen(function* () {
  const state = yield* folder
  vi.stubEnv("XDG_STATE_HOME", state).stubEnv("LOCALAPPDATA", state)
  const site = yield* Site.make
  const docs = Peer.http({ url: site.url, auth: Auth.oauth() })
  return { site, state, docs, Mcp: Layer.provide(NodeMcpHost.layer({ peers: { docs } }), person) }
})

const whoami = McpHost.McpHost.use((host) => host.callTool("docs/whoami")).pipe(
  Effect.map(({ content }) => (content[0] as { text: string }).text)
)

it.live.each(["layer", "layerConfigFile"])("%s uses a given store, and puts nothing on disk", (kind) =>
  Effect.gen(function* () {
    const { Mcp, site, state } = yield* setUp
    const path = join(yield* folder, "mcp.json")
    writeFileSync(path, JSON.stringify({ mcpServers: { docs: { url: site.url } } }))
    const host = kind === "layer" ? Mcp : Layer.provide(NodeMcpHost.layerConfigFile(path), person)
    const [token, stored] = yield* Effect.provide(
      Effect.all([whoami, storedText]),
      Layer.provideMerge(host, KeyValueStore.layerMemory)
    )
    expect(stored).toContain(token)
    expect(readdirSync(state)).toEqual([])
  })
)

it.live("two hosts in one program each use the store that they were given", () =>
  Effect.gen(function* () {
    const { site } = yield* setUp
    const signIn = () =>
      Layer.effectDiscard(whoami).pipe(
        Layer.provide(NodeMcpHost.layer({ peers: { docs: Peer.http({ url: site.url, auth: Auth.oauth() }) } })),
        Layer.provide([person, Layer.fresh(KeyValueStore.layerMemory)])
      )
    yield* Layer.build(Layer.provide(signIn(), signIn()))
    expect(site.as.logins()).toHaveLength(2)
  })
)

it.live("a peer's own store wins over the host's", () =>
  Effect.gen(function* () {
    const { docs, state } = yield* setUp
    const own = yield* Layer.build(KeyValueStore.layerMemory)
    const host = NodeMcpHost.layer({ peers: { docs: Layer.provide(docs, Layer.succeedContext(own)) } })
    const token = yield* Effect.provide(whoami, Layer.provide(host, person))
    expect(yield* Effect.provide(storedText, own)).toContain(token)
    expect(readdirSync(state)).toEqual([])
  })
)

it.live("a given HTTP client and lock are used", () =>
  Effect.gen(function* () {
    const { Mcp, site } = yield* setUp
    const client = HttpClient.mapRequest(
      yield* Effect.provide(HttpClient.HttpClient, FetchHttpClient.layer),
      HttpClientRequest.setHeader("x-client", "given")
    )
    const lock = vi.fn(() => Effect.void)
    const given = [Layer.succeed(HttpClient.HttpClient, client), Layer.succeed(Auth.TokenLock, lock)] as const
    yield* Effect.provide(whoami, Layer.provide(Mcp, [...given]))
    const requests = [...site.mcp.seen, ...site.as.to("/token")]
    expect(new Set(requests.map(({ headers }) => headers["x-client"]))).toEqual(new Set(["given"]))
    expect(lock).toHaveBeenCalled()
  })
)

it.live("a logout through another Layer on the default folder reaches the host at once", () =>
  Effect.gen(function* () {
    const { Mcp, site } = yield* setUp
    const logout = Effect.provide(Auth.logout(site), NodeTokenStore.layer())
    const [before, , after] = yield* Effect.provide(Effect.all([whoami, logout, whoami]), Mcp)
    expect(after).not.toBe(before)
  })
)

it.live("a given spawner is used, with the orphan guard", () =>
  Effect.gen(function* () {
    const { options } = yield* serverWith()
    const before = process.listenerCount("exit")
    const listenersWith = (spawner: ChildProcessSpawner.ChildProcessSpawner["Service"]) =>
      McpHost.McpHost.use((host) => host.ready).pipe(
        Effect.map(() => process.listenerCount("exit")),
        Effect.provide(NodeMcpHost.layer({ peers: { local: Peer.stdio(options) } })),
        Effect.provideService(ChildProcessSpawner.ChildProcessSpawner, spawner)
      )
    for (const layer of [NodeServices.layer, NodeSpawner.layer]) {
      const spawner = yield* Effect.provide(ChildProcessSpawner.ChildProcessSpawner, layer)
      const spawn = vi.fn((command: Command) => spawner.spawn(command))
      expect(yield* listenersWith(ChildProcessSpawner.make(spawn))).toBeGreaterThan(before)
      expect(spawn).toHaveBeenCalledOnce()
      expect(process.listenerCount("exit")).toBe(before)
    }
  })
)
