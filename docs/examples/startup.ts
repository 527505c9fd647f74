import { Effect, Layer } from "effect"
import { KeyValueStore } from "effect/persistence"
import { McpHost } from "effect-mcp-host"
import { ScriptedServer } from "effect-mcp-host/testing"

const docs = ScriptedServer.make({ name: "docs", tools: ["search"] })
const browser = ScriptedServer.make({ name: "browser", tools: ["open"] })

const Mcp = McpHost.layer({
  peers: { docs: docs.peer({ idleTimeout: "5 minutes" }), browser: browser.peer() },
  start: "lazy"
})

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const tools = yield* host.tools // from the second run on, this starts nothing
  const found = yield* host.callTool("search", { query: "layers" }) // starts docs alone
  return { tools, found }
})

const run = Effect.provide(program, Layer.fresh(Mcp))
await Effect.runPromise(Effect.provide(Effect.andThen(run, run), KeyValueStore.layerMemory))
if (browser.connections().made !== 1) throw new Error("The second run started a peer that it did not call.")
