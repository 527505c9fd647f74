/** A chat service for many users: streamed answers, a token for each user, and approval in a later request. */
import { Console, Context, Effect, Layer, Redacted, Schema, Stream } from "effect"
import { AuthContext, McpHost, Policy, Wire } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { ScriptedServer } from "effect-mcp-host/testing"
import { Chat, LanguageModel, Prompt, type Response } from "effect/ai"
import { HttpRouter, HttpServerRequest, HttpServerResponse } from "effect/http"
import { KeyValueStore } from "effect/persistence"

/** The application's own authentication. It gives the user's key and their token for the mail server. */
export class Sessions extends Context.Service<
  Sessions,
  { readonly find: (authorization: string | undefined) => Effect.Effect<AuthContext.AuthContext | undefined> }
>()("Sessions") {}

export const Rules = Policy.layer({
  decide: ({ tool }) => Effect.succeed(tool.name === "inbox" ? Policy.allow : Policy.ask("it acts in your name"))
})

/** A new message, or the answers to the requests for approval, by their ids. */
const Body = Schema.Union([
  Schema.Struct({ message: Schema.String }),
  Schema.Struct({ answers: Schema.Record(Schema.String, Schema.Boolean) })
])

export const Routes = HttpRouter.use(
  Effect.fnUntraced(function* (router) {
    const services = yield* Effect.context<McpHost.McpHost | LanguageModel.LanguageModel>()
    const sessions = yield* Sessions
    const store = yield* KeyValueStore.KeyValueStore
    const toolkit = McpToolkit.make({ approvals: store })

    /** The events of one request. The chat stays on the server, under its user's key. */
    const reply = Effect.fnUntraced(function* (key: string, body: typeof Body.Type) {
      const { instructions, approvalRequest } = yield* toolkit
      const saved = yield* store.get(key)
      const system = `You help with mail.\n\n${instructions}`
      const chat = yield* saved ? Chat.fromJson(saved) : Chat.fromPrompt([{ role: "system", content: system }])
      const prompt = "message" in body ? Prompt.make(body.message) : McpToolkit.answer(body.answers)

      const calls = new Map<string, { name: string; params: unknown }>()
      const toEvents = Effect.fnUntraced(function* (part: Response.AnyPart): Effect.fn.Return<Array<object>> {
        if (part.type === "text-delta") return [{ text: part.delta }]
        if (part.type === "tool-call") calls.set(part.id, part)
        if (part.type !== "tool-approval-request") return []
        const call = calls.get(part.toolCallId)
        const asked = call && (yield* approvalRequest(call))
        return [{ approve: part.approvalId, tool: asked?.tool.name, arguments: asked?.arguments, why: asked?.reasons }]
      })
      const save = Effect.orDie(Effect.flatMap(chat.exportJson, (json) => store.set(key, json)))
      return chat.streamText({ prompt, toolkit, maxSteps: 10 }).pipe(
        Stream.mapEffect(toEvents),
        Stream.flattenIterable,
        Stream.tapError(Effect.logError),
        Stream.catch(() => Stream.make({ error: "The model could not answer." })),
        Stream.ensuring(save)
      )
    }, Stream.unwrap)

    yield* router.add(
      "POST",
      "/chats/:id",
      Effect.gen(function* () {
        const user = yield* sessions.find((yield* HttpServerRequest.HttpServerRequest).headers["authorization"])
        if (user === undefined) return HttpServerResponse.empty({ status: 401 })
        const key = `chat-${JSON.stringify([user.key, (yield* HttpRouter.params)["id"]])}`
        // The body of a response runs after its handler has ended, so the Stream gets the user's context.
        const events = reply(key, yield* HttpServerRequest.schemaBodyJson(Body)).pipe(AuthContext.provide(user))
        const lines = Stream.map(Stream.provideContext(events, services), (event) => `${Wire.stringify(event)}\n`)
        return HttpServerResponse.stream(Stream.encodeText(lines), { contentType: "application/x-ndjson" })
      })
    )
  })
)

// The rest stands in for a provider's model, a mail server, a database and a browser.

const finish = (reason: Response.FinishReason) =>
  ({ type: "finish", reason, usage: { inputTokens: {}, outputTokens: {} } }) as const

/** Sends the user's message as a mail, and then repeats what the tool said. */
export const Model = Layer.effect(
  LanguageModel.LanguageModel,
  LanguageModel.make({
    generateText: () => Effect.succeed([]),
    streamText: ({ prompt }): Stream.Stream<Response.StreamPartEncoded> => {
      const [part] = prompt.content.at(-1)?.content ?? []
      if (typeof part === "object" && part.type === "text") {
        const params = { text: part.text }
        return Stream.make({ type: "tool-call", id: crypto.randomUUID(), name: "send", params }, finish("tool-calls"))
      }
      const result = typeof part === "object" && part.type === "tool-result" ? part : undefined
      const said = result?.modelOutput
        ? Prompt.toolModelOutputToText(result.modelOutput)
        : JSON.stringify(result?.result)
      const deltas = ["The tool said: ", said].map((delta) => ({ type: "text-delta", id: "0", delta }) as const)
      return Stream.make({ type: "text-start", id: "0" }, ...deltas, { type: "text-end", id: "0" }, finish("stop"))
    }
  })
)

const mail = ScriptedServer.make({ kind: "http", tools: ["inbox", "send"] }).peer()
const Host = McpHost.layer({ multiUser: true, peers: { mail } }).pipe(Layer.provide(Rules))
const Ann = Layer.succeed(Sessions, {
  find: () => Effect.succeed({ key: "ann", credentials: { mail: Redacted.make("token-of-ann") } })
})

const App = Layer.provide(Routes, [Host, Model, Ann, KeyValueStore.layerMemory])
const { handler, dispose } = HttpRouter.toWebHandler(App, { disableLogger: true })
const post = async (body: typeof Body.Type): Promise<string> => {
  const request = new Request("http://localhost/chats/1", { method: "POST", body: JSON.stringify(body) })
  const events = await (await handler(request)).text()
  await Effect.runPromise(Console.log(events))
  return events
}

const { approve } = JSON.parse(await post({ message: "Lunch at noon?" })) as { approve: string }
await post({ answers: { [approve]: true } })
await dispose()
