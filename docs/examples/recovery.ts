/** Loses a write to a crash, reports progress on a read, and replaces a peer. */
import { McpHost } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"

const server = ScriptedServer.make({
  tools: ["pay", "is_paid", "report"],
  on: {
    "tools/call": ({ params, progress }) =>
      params.name === "pay" ? Reply.crash() : progress({ progress: 1, total: 1 })
  }
})

const Host = McpHost.layer({ peers: { bank: server.peer() } })

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  yield* host
    .callTool("bank/pay", { invoice: 7 })
    .pipe(Effect.catchTag("OutcomeUnknown", () => host.callTool("bank/is_paid", { invoice: 7 }, { idempotent: true })))

  yield* host.callTool(
    "bank/report",
    {},
    {
      callTimeout: "30 seconds",
      totalTimeout: "5 minutes",
      onProgress: ({ progress, total }) => Console.log(`${progress} of ${total}`)
    }
  )

  yield* host.setPeer("bank", ScriptedServer.make({ tools: ["pay"] }).peer())
})

await Effect.runPromise(Effect.provide(program, Host))
