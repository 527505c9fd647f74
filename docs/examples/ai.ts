import { Console, Effect, Layer, Schema, Stream } from "effect"
import { AuthContext, McpHost } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { ScriptedServer } from "effect-mcp-host/testing"
import { Chat, LanguageModel, Tool, Toolkit } from "effect/ai"

const once = LanguageModel.generateText({ prompt: "What is a Layer?", toolkit: McpToolkit.all })

const docsOnly = McpToolkit.make({ filter: (tool) => tool.peer === "docs" })

const Own = Toolkit.make(Tool.make("locale", { success: Schema.String }))
const toolkit = McpToolkit.withOwn(Own, docsOnly)

const agent = Effect.gen(function* () {
  const chat = yield* Chat.empty
  let response = yield* chat.generateText({ prompt: "What is a Layer?", toolkit })
  for (let turn = 1; turn < 10 && response.toolCalls.length > 0; turn++) {
    response = yield* chat.generateText({ prompt: [], toolkit })
  }
  return response.text
})

const tailored = McpToolkit.make({
  visible: (tool, user) => tool.peer !== "billing" || user === "ann",
  transform: ({ peer, localName }) =>
    peer === "docs" && localName === "search"
      ? { name: "search_docs", supply: { reader: AuthContext.Current.useSync(({ key }) => key) } }
      : undefined
})

// An application provides a provider's model. This one searches once, then answers.
const Model = Layer.effect(
  LanguageModel.LanguageModel,
  LanguageModel.make({
    generateText: ({ prompt }) =>
      Effect.succeed(
        prompt.content.at(-1)?.role === "tool"
          ? [{ type: "text", text: "A recipe for a service." }]
          : [{ type: "tool-call", id: "1", name: "search", params: { query: "Layer" } }]
      ),
    streamText: () => Stream.empty
  })
)

const Mcp = McpHost.layer({ peers: { docs: ScriptedServer.make({ tools: ["search"] }).peer() } })

await Effect.gen(function* () {
  yield* Console.log((yield* once).toolResults.map(({ result }) => JSON.stringify(result)))
  yield* Console.log(yield* agent)
  yield* Console.log([...(yield* tailored).catalog.keys()])
}).pipe(Effect.provide([Mcp, Model, Own.toLayer({ locale: () => Effect.succeed("en-GB") })]), Effect.runPromise)
