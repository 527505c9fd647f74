/** Reads the host's metrics after a call. */
import { McpHost } from "effect-mcp-host"
import { ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Metric from "effect/Metric"

const server = ScriptedServer.make({ tools: ["search"] })

const Host = McpHost.layer({ peers: { docs: server.peer() } })

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  yield* host.callTool("docs/search")
  const metrics = yield* Metric.snapshot
  yield* Console.log(metrics.filter(({ id }) => id.startsWith("mcp.client.")))
})

await Effect.runPromise(Effect.provide(program, Host))
