/** Merges two servers that share a tool name, and calls each owner. */
import { McpHost } from "effect-mcp-host"
import { ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"

const docs = ScriptedServer.make({ name: "docs", tools: ["search", "fetch"] }).peer()
const wiki = ScriptedServer.make({ name: "wiki", tools: ["search", "edit"] }).peer({ excludeTools: ["edit"] })

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const tools = yield* host.tools // fetch, search, wiki/search
  const fromDocs = yield* host.callTool("docs/search", { query: "layers" })
  const fromWiki = yield* host.callTool("wiki/search", { query: "layers" })
  const nearby = yield* host
    .tool("serach")
    .pipe(Effect.catchTag("UnknownTool", (error) => Effect.succeed(error.suggestions)))
  return { names: tools.map((tool) => tool.name), fromDocs, fromWiki, nearby }
}).pipe(Effect.provide(McpHost.layer({ peers: { docs, wiki }, collisions: "prefix" })))

await Effect.runPromise(Effect.flatMap(program, Console.log))
