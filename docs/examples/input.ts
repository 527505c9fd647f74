/** Answers a server's form. */
import { Input, McpHost } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

const server = ScriptedServer.make({
  tools: ["deploy"],
  on: {
    "tools/call": ({ ask }) =>
      ask("elicitation/create", {
        message: "Where to?",
        requestedSchema: { type: "object", properties: { target: { type: "string", default: "staging" } } }
      }).pipe(Effect.map((answer) => Reply.text(JSON.stringify(answer))))
  }
})

const Handlers = Input.layer({
  form: ({ message }, { peer }) => Effect.as(Console.log(`${peer} asks: ${message}`), { action: "accept" } as const),
  roots: () => Effect.succeed([{ uri: "file:///srv/project" }])
})
const Host = McpHost.layer({ peers: { ops: server.peer() } }).pipe(Layer.provide(Handlers))

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  yield* Console.log(yield* host.callTool("ops/deploy"))
})

await Effect.runPromise(Effect.provide(program, Host))
