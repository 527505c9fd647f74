/** `prompts/list`, `prompts/get` and `completion/complete`. */
import * as Effect from "effect/Effect"
import { defaultWaitMs } from "../ai/Available.ts"
import type { Prompt } from "../host/Host.ts"
import * as Json from "../internal/Json.ts"
import * as ClientRelay from "./ClientRelay.ts"
import * as ErrorReply from "./ErrorReply.ts"
import * as Names from "./Names.ts"
import { type Method, type Request, withArguments } from "./Request.ts"
import * as Resources from "./Resources.ts"
import * as Results from "./Results.ts"
import * as Rounds from "./Rounds.ts"

const catalogOf = ({ gateway }: Request): Effect.Effect<ReadonlyArray<Prompt>> =>
  gateway.internals.promptsWithin(defaultWaitMs)

/** Lists the merged prompts. */
export const list: Method = Effect.fnUntraced(function* (request) {
  const catalog = (request.client.listVersions.prompts = yield* catalogOf(request))
  const nameOf = yield* Names.of(catalog)
  return { prompts: catalog.map((prompt) => Names.definition(prompt, nameOf(prompt))) }
})

/** Fills in a prompt. */
export const get: Method = withArguments(
  Effect.fnUntraced(function* (request, args) {
    const { host, internals } = request.gateway
    const name = yield* Names.requested(request, () => catalogOf(request))
    const { peer } = yield* internals.routePrompt(name)
    return yield* Rounds.serve(
      request,
      Effect.fnUntraced(function* (relay) {
        const result = yield* host.getPrompt(name, args as Record<string, string>, relay.options)
        const links = Results.linking(
          request,
          peer,
          result.messages.map(({ content }) => content)
        )
        if (links === undefined) return result
        const link = yield* links
        return {
          ...result,
          messages: result.messages.map((message) => ({ ...message, content: link(message.content) }))
        }
      })
    )
  })
)

/** The peer that a reference leads to, and the reference in that peer's own terms. */
const route = Effect.fnUntraced(function* (request: Request, ref: Json.JsonObject) {
  if (ref.type === "ref/resource" && typeof ref.uri === "string") {
    const { peer, uri } = yield* Resources.locate(request, ref.uri)
    return { peer, ref: { ...ref, uri } }
  }
  if (ref.type !== "ref/prompt" || typeof ref.name !== "string")
    return yield* Effect.fail(
      ErrorReply.invalidParams('The parameter "ref" must name a prompt or a resource template.')
    )
  const name = yield* Names.resolve(ref.name, () => catalogOf(request))
  const { peer, localName } = yield* request.gateway.internals.routePrompt(name)
  return { peer, ref: { ...ref, name: localName } }
})

/** Suggests values for an argument. A server that has no completion suggests none. */
export const complete: Method = Effect.fnUntraced(function* (request) {
  const { _meta, ref: given, ...rest } = request.params
  const { peer, ref } = yield* route(request, Json.isObject(given) ? given : {})
  const completing = request.gateway.internals.complete(peer, { ...rest, ref }, { meta: ClientRelay.metaOf(request) })
  return yield* Effect.catchTag(completing, "MissingCapability", () => Effect.succeed({ completion: { values: [] } }))
})
