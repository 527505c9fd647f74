import { Effect } from "effect"
import { McpHost, Peer } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import { ScriptedServer } from "effect-mcp-host/testing"

export const Mcp = NodeMcpHost.layer({
  peers: {
    docs: Peer.http({ url: "https://docs.example/mcp" }),
    archive: Peer.stdio({ command: "archive-server", allowLegacy: true })
  }
})

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  yield* Effect.log((yield* host.tools).map((tool) => tool.name))
  return yield* host.callTool("docs/search", { query: "layers" })
})

// The same program, on a scripted server in place of the real ones.
const Scripted = McpHost.layer({ peers: { docs: ScriptedServer.make({ tools: ["search"] }).peer() } })
await Effect.runPromise(Effect.provide(program, Scripted))
