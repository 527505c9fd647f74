import { Effect, Logger, Stream } from "effect"
import { AuthContext, McpHost } from "effect-mcp-host"
import { LanguageModel, Prompt, type Tool } from "effect/ai"
import { hostOf } from "../support.ts"

export type Call = [name: string, params?: unknown, id?: string]

/** A model that makes these calls in its first turn, and what it was sent in its latest. */
export const modelOf = Effect.fnUntraced(function* (...calls: Array<Call>) {
  const sent = { tools: [] as ReadonlyArray<Tool.Any>, prompt: Prompt.empty }
  const model = yield* LanguageModel.make({
    generateText: ({ tools, prompt }) => {
      Object.assign(sent, { tools, prompt })
      return Effect.succeed(
        calls.splice(0).map(([name, params = {}, id], i) => ({ type: "tool-call", id: id ?? `${i}`, name, params }))
      )
    },
    streamText: () => Stream.empty
  })
  return { model, sent }
})

/** One turn of a model that makes these calls: the tools that it was offered, and the results in the order of the calls. */
export const turn = Effect.fnUntraced(function* (toolkit, ...calls: Array<Call>) {
  const { model, sent } = yield* modelOf(...calls)
  const response = yield* model.generateText({ prompt: "Go.", toolkit })
  const results = response.toolResults.toSorted((a, b) => Number(a.id) - Number(b.id))
  return { offered: sent.tools, response, results }
})

/** The text that a model reads for one call. */
export const said = (toolkit, ...call: Call) =>
  Effect.map(turn(toolkit, call), ({ results: [{ modelOutput, encodedResult }] }): string =>
    modelOutput ? Prompt.toolModelOutputToText(modelOutput) : encodedResult.message
  )

export const using = <A, E, R>(peers: object, body: Effect.Effect<A, E, R>, options = {}) =>
  Effect.flatMap(hostOf(peers, options), (host) => Effect.provideService(body, McpHost.McpHost, host))

export const usingUsers = <A, E, R>(peers: object, body: Effect.Effect<A, E, R>) =>
  AuthContext.operator(using(peers, body, { multiUser: true }))

export const as = (key: string) => AuthContext.provide({ key })

export const quietly = Effect.provideService(Logger.CurrentLoggers, new Set())

/** The fiber's recent notices of one kind. */
export const noticesOf = (tag: string) =>
  McpHost.McpHost.use((host) => Effect.map(host.status, ({ notices }) => notices.filter(({ _tag }) => _tag === tag)))

/** The arguments of each call that a scripted server has had. */
export const argumentsAt = (server) => server.received("tools/call").map(({ message }) => message.params.arguments)
