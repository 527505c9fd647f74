/** The toolkit from plain `async` code, for any provider's SDK. */
import { Effect, ManagedRuntime, type Schema, Stream } from "effect"
import { McpHost } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { ScriptedServer } from "effect-mcp-host/testing"
import { Prompt, Tool } from "effect/ai"

const Host = McpHost.layer({ peers: { docs: ScriptedServer.make({ tools: ["search"] }).peer() } })

const runtime = ManagedRuntime.make(Host)

const toolkit = await runtime.runPromise(McpToolkit.all)
const definitions = Object.values(toolkit.tools).map((tool) => ({
  name: tool.name,
  description: tool.description,
  parameters: Tool.getJsonSchema(tool)
}))

const callTool = async (name: string, args: Schema.Json): Promise<string> => {
  const [outcome] = await runtime.runPromise(Effect.flatMap(toolkit.handle(name, args), Stream.runCollect))
  const { modelOutput, encodedResult } = outcome ?? {}
  return modelOutput ? Prompt.toolModelOutputToText(modelOutput) : JSON.stringify(encodedResult)
}

console.log(definitions, await callTool("search", { query: "Layer" }))
await runtime.dispose()
