/** What a model is told of a call's result or failure. */
import * as Prompt from "effect/ai/Prompt"
import * as Base64 from "effect/encoding/Base64"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { ToolCallError } from "../protocol/RoutingError.ts"
import * as ExactJson from "../internal/ExactJson.ts"
import { quote } from "../internal/Text.ts"
import type * as Wire from "../protocol/Wire.ts"

/** A failed call, as the model reads it. `_tag` is the host's error, or `ToolFailed` for a result with `isError`. */
export const Failure = Schema.Struct({
  _tag: Schema.String,
  outcome: Schema.Literals(["not-sent", "refused", "may-have-run"]),
  message: Schema.String
})

/** A failed call, as the model reads it. */
export type Failure = typeof Failure.Type

/** A provider refuses the whole request over one file of a type that it does not take. */
const portable = new Set(["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"])

const text = (value: string): Prompt.TextPart => Prompt.makePart("text", { text: value })

/** As bytes, since a provider may take a string for a URL to fetch. */
const file = (mediaType: string, base64: string): Prompt.ToolModelOutputPart => {
  const data = portable.has(mediaType) ? Result.getOrUndefined(Base64.decode(base64)) : undefined
  return data === undefined
    ? text(`[${quote(mediaType)} content omitted]`)
    : Prompt.makePart("file", { mediaType, data })
}

const partOf = (block: Wire.Content): Prompt.ToolModelOutputPart => {
  switch (block.type) {
    case "text":
      return text(block.text)
    case "image":
    case "audio":
      return file(block.mimeType, block.data)
    case "resource": {
      const { uri, mimeType = "application/octet-stream", blob, text: body = "" } = block.resource
      return blob === undefined ? text(`Resource ${uri}:\n${body}`) : file(mimeType, blob)
    }
    case "resource_link": {
      const { uri, name, description } = block
      return text(`Link to a resource: ${JSON.stringify({ uri, name, description })}`)
    }
    default:
      return text(`[${quote(block.type)} content omitted]`)
  }
}

/** The content of a result, and its structured content if there is no text block. `_meta` is not for the model. */
export const parts = ({ content, structuredContent }: Wire.CallToolResult): Array<Prompt.ToolModelOutputPart> => {
  // Some providers refuse empty text.
  const blocks = content.filter((block) => block.type !== "text" || block.text !== "")
  const shown = blocks.map(partOf)
  if (structuredContent !== undefined && !blocks.some((block) => block.type === "text")) {
    shown.push(text(ExactJson.stringify(structuredContent)))
  }
  return shown.length === 0 ? [text("The tool returned no content.")] : shown
}

const asText = (result: Wire.CallToolResult): string => Prompt.toolModelOutputToText(parts(result))

/** A result with `isError`, in the tool's own words. */
export const toolFailure = (result: Wire.CallToolResult): Failure => ({
  _tag: "ToolFailed",
  outcome: "may-have-run",
  message: asText(result)
})

/** Some messages are for the operator. They hold stderr, addresses or other tools' names, which stay in the host. */
const explain = (error: ToolCallError): string => {
  switch (error._tag) {
    case "UnknownTool":
      return "This tool is no longer offered."
    case "UncertainName":
    case "PeerUnavailable":
    case "TransportError":
      return "The tool's server is unavailable."
    case "Unauthorized":
      return "The tool's server did not authorize the call."
    case "OutcomeUnknown":
      return "The call was sent, and its answer was lost."
    case "InputFailed":
      return "The tool asked for input that could not be given."
    default:
      return error.message
  }
}

/** An error of the host, with a warning where calling again could repeat an effect. */
export const hostFailure = (error: ToolCallError): Failure => {
  const { _tag, outcome } = error
  if (error._tag === "InvalidOutput") {
    const message = `The tool ran, but its output breaks its schema (${error.detail}). It returned:\n${asText(error.result)}`
    return { _tag, outcome, message }
  }
  const warning = outcome === "may-have-run" ? " The tool may have run: check its effect before you call it again." : ""
  return { _tag, outcome, message: explain(error) + warning }
}
