/** Answers a server's questions with the application's handlers. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Decode from "../internal/Decode.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import { InputFailed } from "../protocol/RequestError.ts"
import * as Text from "../internal/Text.ts"
import * as Wire from "../protocol/Wire.ts"
import type { Asker, FormAnswer, Handlers } from "./Handlers.ts"
import type { Settings } from "../core/Options.ts"

/** The client capabilities to declare: those that have a handler, and the operator's extensions. */
export const capabilities = ({ form, url, sampling, roots }: Handlers, { extensions }: Settings): JsonObject => ({
  ...((form ?? url) && { elicitation: { ...(form && { form: {} }), ...(url && { url: {} }) } }),
  ...(sampling && { sampling: {} }),
  ...(roots && { roots: {} }),
  ...(extensions && { extensions })
})

/** Only the fields that were asked for are sent, with the form's defaults for those that were left out. */
const filledIn = ({ requestedSchema }: Wire.FormRequest, answer: FormAnswer): Effect.Effect<object, string> => {
  if (answer.action !== "accept") return Effect.succeed({ action: answer.action })
  const fields = Object.entries(requestedSchema.properties)
    .map(([name, field]) => [name, Json.at(answer.content, [name]) ?? field.default] as const)
    .filter(([, value]) => value !== undefined && value !== null)
  const content = Object.fromEntries(fields)
  const missing = requestedSchema.required?.find((name) => name in requestedSchema.properties && !(name in content))
  return missing === undefined
    ? Effect.succeed({ action: "accept", content })
    : Effect.fail(`it accepted the form without the required field ${Text.quote(missing)}`)
}

const decodeForm = Decode.make(Wire.FormRequest)
const decodeUrl = Decode.make(Wire.UrlRequest)
const decodeSampling = Decode.make(Wire.SamplingRequest)

/** Runs the handler for one question, and gives the result to send back. */
export const answer = (
  { form, url, sampling, roots }: Handlers,
  asker: Asker,
  method: string,
  params: JsonObject = {}
): Effect.Effect<object, InputFailed> => {
  const fail = (reason: InputFailed["reason"], detail: string, cause?: unknown) =>
    Effect.fail(new InputFailed({ peer: asker.peer, method, reason, detail, cause }))

  const ask = <Q>(decode: Decode.Decoder<Q>, handle: (question: Q) => Effect.Effect<object, unknown>) =>
    Result.match(decode(params), {
      onFailure: (flaw) => fail("invalid", `the question is malformed: ${flaw}`),
      onSuccess: (question) =>
        Effect.catchCause(
          Effect.suspend(() => handle(question)),
          (cause) => {
            const error = Cause.squash(cause)
            return fail("failed", `the handler failed: ${Text.reasonOf(error)}`, error)
          }
        )
    })

  const mode = method === "elicitation/create" ? (params.mode ?? "form") : undefined
  if (mode === "form" && form)
    return ask(decodeForm, (request) => Effect.flatMap(form(request, asker), (given) => filledIn(request, given)))
  if (mode === "url" && url) return ask(decodeUrl, (request) => url(request, asker))
  if (method === "sampling/createMessage" && sampling) return ask(decodeSampling, (request) => sampling(request, asker))
  if (method === "roots/list" && roots)
    return ask(Result.succeed, () => Effect.map(roots(asker), (list) => ({ roots: list })))
  return fail("unsupported", "there is no handler for it")
}
