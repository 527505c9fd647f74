/** What a model is told of a call's result or failure. */
import * as Prompt from "effect/ai/Prompt"
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"
import { Outcome } from "../protocol/RequestError.ts"
import * as Wire from "../protocol/Wire.ts"
import * as Explanation from "./Explanation.ts"
import * as ModelContent from "./ModelContent.ts"

/** A failed call. `_tag` is the host's error, or `ToolFailed` for a result with `isError`. */
export const Failure = Schema.Struct({
  _tag: Schema.String,
  outcome: Outcome,
  message: Schema.String,
  /** The whole result, if the tool gave one. It is for the application: the model reads the encoded form. */
  result: Schema.optionalKey(Schema.Never).pipe(
    Schema.decodeTo(Schema.optionalKey(Wire.CallToolResult), {
      decode: SchemaGetter.omit(),
      encode: SchemaGetter.omit()
    })
  )
})

/** A failed call. */
export type Failure = typeof Failure.Type

/** A call that was not made. */
export const notSent = (_tag: string, message: string): Failure => ({ _tag, outcome: "not-sent", message })

/** Parts with no more than `length` characters of text. Past that, their text becomes one part, which `cut` shortens. */
export const within = (
  parts: ReadonlyArray<ModelContent.Part>,
  length: number,
  cut: (text: string) => string
): ReadonlyArray<ModelContent.Part> => {
  const texts = parts.filter((part) => part.type === "text").map(({ text }) => text)
  if (texts.reduce((total, text) => total + text.length + 1, -1) <= length) return parts
  return [ModelContent.text(cut(texts.join("\n"))), ...parts.filter((part) => part.type !== "text")]
}

const asText = (result: Wire.CallToolResult): string => Prompt.toolModelOutputToText(ModelContent.parts(result))

/** A result with `isError`, in the tool's own words. */
export const toolFailure = (result: Wire.CallToolResult): Failure => ({
  _tag: "ToolFailed",
  outcome: "may-have-run",
  message: asText(result),
  result
})

/** An error of the host, with a warning where calling again could repeat an effect. */
export const hostFailure = (error: Explanation.HostError): Failure => {
  const { _tag } = error
  const outcome = "outcome" in error ? error.outcome : "not-sent"
  if (error._tag === "InvalidOutput") {
    const message = `The tool ran, but its output breaks its schema (${error.detail}). It returned:\n${asText(error.result)}`
    return { _tag, outcome, message, result: error.result }
  }
  return { _tag, outcome, message: Explanation.of(error) + Explanation.warning(outcome) }
}
