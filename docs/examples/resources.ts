/** Reads and watches a resource, fills in a prompt and completes an argument. */
import { McpHost } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

const server = ScriptedServer.make({
  prompts: ["review"],
  capabilities: { resources: { subscribe: true }, prompts: {}, completions: {} },
  on: { "completion/complete": Reply.result({ completion: { values: ["TypeScript"] } }) }
})

const Host = McpHost.layer({ peers: { docs: server.peer() } })

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  const versions = host
    .subscribe("docs", "docs:guide")
    .pipe(Stream.mapEffect(() => host.readResource("docs", "docs:guide")))
  yield* Stream.runForEach(Stream.take(versions, 1), Console.log)

  const { values } = yield* host.complete("docs", {
    ref: { type: "ref/prompt", name: "review" },
    argument: { name: "language", value: "Ty" }
  })
  const prompt = yield* host.getPrompt("docs/review", { language: values[0] ?? "C" })
  yield* Console.log(prompt.messages)
})

await Effect.runPromise(Effect.provide(program, Host))
