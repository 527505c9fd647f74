import { Console, Effect, Schema } from "effect"
import { McpHost, Task } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"

const video = ScriptedServer.make({
  kind: "http",
  tasks: true,
  tools: ["render"],
  on: { "tools/call": Reply.task({ steps: ["Encoding"], result: Reply.text("Rendered") }) }
})

const StoredHandle = Schema.fromJsonString(Task.Handle)

const begin = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const handle = yield* host.startTask("video/render", { scene: 7 })
  return yield* Schema.encodeEffect(StoredHandle)(handle)
})

const later = Effect.fn(function* (stored: string) {
  const host = yield* McpHost.McpHost
  const handle = yield* Schema.decodeEffect(StoredHandle)(stored)
  yield* Console.log((yield* host.taskStatus(handle)).state)
  return yield* host.awaitTask(handle, { totalTimeout: "1 hour" })
})

const inNewHost = <A, E>(program: Effect.Effect<A, E, McpHost.McpHost>) =>
  Effect.runPromise(Effect.provide(program, McpHost.layer({ peers: { video: video.peer() } })))

await inNewHost(later(await inNewHost(begin)))
