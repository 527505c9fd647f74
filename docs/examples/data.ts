import { Console, Effect, Schema } from "effect"
import { McpHost, Wire } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  const { id } = yield* host.callToolAs(Schema.Struct({ id: Schema.BigInt }), "orders/latest")
  const result = yield* host.callTool("orders/cancel", { id })
  yield* Console.log(Wire.stringify(result))
})

const orders = ScriptedServer.make({
  tools: ["latest", "cancel"],
  on: { "tools/call": Reply.text('{"id":1234567890123456789}') }
})

await Effect.runPromise(Effect.provide(program, McpHost.layer({ peers: { orders: orders.peer() } })))
