/** A host's errors, status and notices as another process gets them. */
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { McpHost, Notice } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { FetchHttpClient, HttpRouter } from "effect/http"
import { Rpc, RpcClient, RpcGroup, RpcSerialization, RpcServer } from "effect/rpc"
import { hostOf } from "../support.ts"

const Api = RpcGroup.make(
  Rpc.make("status", { success: McpHost.Status }),
  Rpc.make("notices", { success: Notice, stream: true }),
  Rpc.make("call", { payload: { name: Schema.String }, error: McpHost.ToolCallError })
)

/** A client of the API, over HTTP in memory. */
const remote = Effect.fnUntraced(function* (host) {
  const handlers = Api.toLayer({
    status: () => host.status,
    notices: () => host.notices,
    call: ({ name }) => Effect.asVoid(host.callTool(name))
  })
  const server = RpcServer.layerHttp({ group: Api, path: "/", protocol: "http" })
  const { handler, dispose } = HttpRouter.toWebHandler(
    Layer.provide(server, [handlers, RpcSerialization.layerNdjson]),
    {
      disableLogger: true
    }
  )
  yield* Effect.addFinalizer(() => Effect.promise(dispose))
  const fetch = Layer.succeed(FetchHttpClient.Fetch, (url, init) => handler(new Request(url, init)))
  const protocol = Layer.provide(RpcClient.layerProtocolHttp({ url: "http://localhost/" }), [
    RpcSerialization.layerNdjson,
    Layer.provide(FetchHttpClient.layer, fetch)
  ])
  return yield* Effect.provide(RpcClient.make(Api), yield* Layer.build(protocol))
})

const peers = () => ({
  busy: ScriptedServer.make({
    tools: ["refuse", "crash"],
    on: {
      "tools/call": ({ params }) => (params.name === "crash" ? Reply.crash() : Reply.error(-32020, "No", { a: 1 }))
    }
  }).peer(),
  old: ScriptedServer.make({ era: "legacy", tools: ["refuse"] }).peer({ allowLegacy: true }),
  stranger: ScriptedServer.make({ era: "legacy" }).peer()
})

it.live.each([
  ["busy/refuse", "HeaderMismatch"],
  ["busy/crash", "OutcomeUnknown"],
  ["busy/missing", "UnknownTool"],
  ["stranger/any", "PeerUnavailable"]
])("the error of %s crosses RPC with its class, message and outcome", ([name, tag]) =>
  Effect.gen(function* () {
    const host = yield* hostOf(peers())
    const local = yield* Effect.flip(host.callTool(name))
    const sent = yield* Effect.flip((yield* remote(host)).call({ name }))
    expect(sent).toBeInstanceOf(local.constructor)
    expect([sent._tag, sent.message, sent.outcome]).toEqual([tag, local.message, local.outcome])
    expect(sent.reason?.message).toBe(local.reason?.message)
  })
)

it.live("the status and the notices cross RPC with their messages", () =>
  Effect.gen(function* () {
    const host = yield* hostOf(peers())
    const local = yield* host.ready
    const client = yield* remote(host)
    const sent = yield* client.status()
    expect(sent).toEqual(local)
    expect(sent.peers[2].error.message).toContain("allowLegacy")
    const notices = yield* Stream.runCollect(Stream.take(client.notices(), local.notices.length))
    expect(notices.map(({ _tag }) => _tag)).toContain("LegacyFallback")
    expect(notices.map(({ message }) => message)).toEqual(local.notices.map(({ message }) => message))
  })
)
