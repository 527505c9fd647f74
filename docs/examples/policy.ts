/** Asks before any call that is not a trusted read, and decodes a result. */
import { McpHost, Policy } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"

const server = ScriptedServer.make({
  tools: ["stock"],
  on: { "tools/call": Reply.result({ structuredContent: { count: 3 } }) }
})

const Rules = Policy.layer({
  decide: ({ trust, tool }) =>
    Effect.succeed(
      trust === "trusted" && tool.annotations?.readOnlyHint === true ? Policy.allow : Policy.ask("it may write")
    ),
  confirm: ({ peer, tool }, reason) => Effect.as(Console.log(`Run ${tool.name} on ${peer}? ${reason}`), true)
})
const Host = McpHost.layer({ peers: { shop: server.peer({ trust: "trusted" }) } }).pipe(Layer.provide(Rules))

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  const Stock = Schema.Struct({ count: Schema.Int })
  const { count } = yield* host.callToolAs(Stock, "shop/stock", { item: "bolt" })
  yield* Console.log(count)
})

await Effect.runPromise(Effect.provide(program, Host))
