import { expect, it } from "@effect/vitest"
import { Config, ConfigProvider, Context, Effect, Layer, Redacted } from "effect"
import { Peer } from "effect-mcp-host"
import { NodeSpawner } from "effect-mcp-host/node"
import { inspect } from "node:util"
import { inMemory } from "../fixtures/http/Network.ts"
import { serverWith } from "../fixtures/stdio/support.ts"
import { connectTo } from "../peer/connect.ts"

const env = { URL: "https://mcp.example/mcp", KEY: "key-5ecret", PLAIN: "plain-text" }
const configured = (peer, client = inMemory()) =>
  Layer.provide(peer, [client.layer, NodeSpawner.layer, ConfigProvider.layer(ConfigProvider.fromEnv({ env }))])
const transportOf = (peer) =>
  Effect.map(Layer.build(configured(peer)), (built) => Context.get(built, Peer.Peer).transport)

it.effect.each([Config.String, Config.Redacted, Config.URL])("a URL and headers come from Configs (%#)", (read) =>
  Effect.gen(function* () {
    const client = inMemory()
    const peer = Peer.http({ url: read("URL"), headers: { a: Config.Redacted("KEY"), b: Config.String("PLAIN") } })
    yield* connectTo(configured(peer, client))
    expect(client.seen[0]).toMatchObject({ url: env.URL, headers: { a: env.KEY, b: env.PLAIN } })
    expect((yield* transportOf(peer)).url.href).toBe(env.URL)
  })
)

it.live("args and env come from Configs, and only the Redacted ones are blanked", () =>
  Effect.gen(function* () {
    const { options } = yield* serverWith(Config.String("PLAIN"), Config.URL("URL"))
    const peer = Peer.stdio({ ...options, env: { TOKEN: Config.Redacted("KEY") } })
    const client = yield* connectTo(configured(peer))
    const { structuredContent } = yield* client.callTool("process")
    expect(structuredContent).toMatchObject({ argv: [env.PLAIN, env.URL], env: { TOKEN: env.KEY } })
    const error = yield* Effect.flip(client.callTool("exit", { stderr: `${env.KEY} ${env.PLAIN}` }))
    expect(error.stderr).toBe("<redacted> plain-text")
    expect((yield* transportOf(peer)).command).toBe(options.command)
  })
)

const throwing = Config.map(Config.String("KEY"), (key) => Redacted.make(new URL(key).href))

it.effect.each([
  ["url", Peer.http({ url: Config.String("UNSET") }), '"UNSET"'],
  ["url", Peer.http({ url: Config.URL("KEY") }), '"KEY"'],
  ["url", Peer.http({ url: throwing }), "threw"],
  ["headers", Peer.http({ url: env.URL, headers: { a: Config.nested(Config.Redacted("B"), "A") } }), '"A_B"'],
  ["args", Peer.stdio({ command: "never-run", args: [Config.String("UNSET")] }), '"UNSET"'],
  ["env", Peer.stdio({ command: "never-run", env: { A: Config.Redacted("UNSET") } }), '"UNSET"']
])("a Config for %s that fails does not fail the Layer, but each connection (%#)", ([key, peer, says]) =>
  Effect.gen(function* () {
    const built = yield* Layer.build(configured(peer))
    for (let n = 0; n < 2; n++) {
      const error = yield* Effect.flip(Effect.provide(Peer.connect(), built))
      expect(error).toMatchObject({ _tag: "InvalidConfig", key, message: expect.stringContaining(says) })
      expect(inspect(error, { depth: 9 })).not.toContain("5ecret")
    }
  })
)
