import { Effect } from "effect"
import { McpHost, Snapshot } from "effect-mcp-host"
import { ScriptedServer } from "effect-mcp-host/testing"

const docs = ScriptedServer.make({ tools: ["search"] }).peer()

const changes = Effect.fn(function* (pinFile: string) {
  const pins = yield* Effect.fromResult(Snapshot.decode(pinFile))
  const host = yield* McpHost.make({ peers: { docs }, pins })
  return yield* host.callTool("docs/search").pipe(
    Effect.as([]),
    Effect.catchTag("ToolWithheld", (error) => Effect.succeed(error.changes))
  )
}, Effect.scoped)

const found = await Effect.runPromise(changes(Snapshot.encode({ peers: [], tools: [] })))
if (found.length !== 1) throw new Error("A tool that is not pinned was called.")
