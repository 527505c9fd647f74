/** Tests a host against a server that hangs on its first call, with no process and no real waiting. */
import { McpHost } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/testing/TestClock"

const server = ScriptedServer.make({
  tools: ["search"],
  on: { "tools/call": ({ count }) => (count === 1 ? Reply.silence : Reply.text("found")) }
})

const test = Effect.gen(function* () {
  const host = yield* McpHost.make({ peers: { docs: server.peer({ callTimeout: "30 seconds" }) } })
  yield* host.ready

  const hanging = yield* Effect.forkChild(Effect.flip(host.callTool("docs/search")), { startImmediately: true })
  yield* TestClock.adjust("30 seconds")
  const error = yield* Fiber.join(hanging) // RequestTimeout
  const result = yield* host.callTool("docs/search") // "found"

  yield* Console.log(error._tag, result.content, server.received("notifications/cancelled").length)
})

await Effect.runPromise(test.pipe(Effect.scoped, Effect.provide(TestClock.layer())))
