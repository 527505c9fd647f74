import { Console, Effect } from "effect"
import { McpHost } from "effect-mcp-host"
import { ScriptedServer } from "effect-mcp-host/testing"

const github = ScriptedServer.make({ tools: ["create_pull_request", "list_issues"] }).peer()

await Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const found = yield* host.searchTools("open a pull request", { limit: 5 })
  yield* Console.log(found.map(({ name }) => name))
}).pipe(Effect.provide(McpHost.layer({ peers: { github } })), Effect.runPromise)
