/** What a model is shown of a result's content: all that is meant for it, once, and no Base64 as text. */
import * as Prompt from "effect/ai/Prompt"
import * as Base64 from "effect/encoding/Base64"
import * as Result from "effect/Result"
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import { quote, wellFormed } from "../internal/Text.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import * as Wire from "../protocol/Wire.ts"

/** A piece of what a model is shown. */
export type Part = Prompt.ToolModelOutputPart

/** A provider refuses the whole request over one file of a type that it does not take, or one that is too large. */
const portable = new Set(["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"])
const maxFileLength = 5_000_000
const maxFilesLength = 15_000_000
const maxFiles = 20

/** A shorter run may be a cursor or a token, which the model has to pass on. */
const minBase64Length = 4096

/** A part that is text. */
export const text = (value: string): Prompt.TextPart => Prompt.makePart("text", { text: wellFormed(value) })

/** Whether a block or a resource is for the model. It is unless its server says that it is only for others. */
export const isForModel = (item: object): boolean => {
  const audience = Json.at(item, ["annotations", "audience"])
  return !Array.isArray(audience) || audience.length === 0 || audience.includes("assistant")
}

const base64Of = (block: Wire.Content): string | undefined =>
  block.type === "image" || block.type === "audio"
    ? block.data
    : block.type === "resource"
      ? block.resource.blob
      : undefined

const omitted = (base64: string): string => `[${base64.length} characters of Base64 omitted]`

/** Makes the parts for files, within one result's limits. They hold bytes: a provider may take a string for a URL. */
const makeFiles = (): ((mediaType: string, base64: string) => Part) => {
  let [files, length] = [0, 0]
  return (mediaType, base64) => {
    if (files === maxFiles || base64.length > Math.min(maxFileLength, maxFilesLength - length))
      return text(`[${quote(mediaType)} content omitted: too large]`)
    const data = portable.has(mediaType) ? Result.getOrUndefined(Base64.decode(base64)) : undefined
    if (data === undefined || data.length === 0) return text(`[${quote(mediaType)} content omitted]`)
    ;[files, length] = [files + 1, length + base64.length]
    return Prompt.makePart("file", { mediaType, data })
  }
}

const partOf = (block: Wire.Content, file: ReturnType<typeof makeFiles>): Part => {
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

/** Whether the content holds this value already: as JSON, as text, or as one block for each of its items. */
const holds = (content: ReadonlyArray<Wire.Content>, value: unknown): boolean => {
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []))
  const says = (said: string, meant: unknown) => said === meant || Json.equals(JsonRpc.parse(said), meant)
  if (texts.some((said) => says(said, value))) return true
  if (!Array.isArray(value)) return value !== "" && value === Wire.textOf(content)
  const isSaid = value.length === texts.length && texts.every((said, at) => says(said, value[at]))
  return value.length > 0 && (isSaid || Json.equals(content, value))
}

/** SDKs wrap a value that is not an object under one of these keys. Any other key says something itself. */
const unwrap = (value: unknown): unknown => {
  const [only, ...others] = Json.isObject(value) ? Object.entries(value) : []
  return only !== undefined && others.length === 0 && /^(?:result|content)$/.test(only[0]) ? only[1] : undefined
}

/** The structured content as text, unless the content says the same. */
const structuredText = ({ content, structuredContent }: Wire.CallToolResult): string | undefined => {
  if (structuredContent === undefined) return undefined
  if ([structuredContent, unwrap(structuredContent)].some((value) => value !== undefined && holds(content, value)))
    return undefined
  const replacements = new Map<unknown, string>()
  for (const block of content) {
    const base64 = base64Of(block)
    const own = block.type === "text" ? block.text : block.type === "resource" ? block.resource.text : undefined
    if (base64) replacements.set(base64, omitted(base64))
    if (own && !isForModel(block)) replacements.set(own, "[for the user only]")
  }
  const shown =
    replacements.size === 0
      ? structuredContent
      : Json.mapLeaves(structuredContent, (leaf) => replacements.get(leaf) ?? leaf)
  return ExactJson.stringify(shown)
}

const fullLine = "[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{12})?"
const lineBreak = String.raw`(?:\r?\n|(?:\\r)?\\n) *`
/** A short line with no padding may be a word, and so is never taken for the last one. */
const lastLine = String.raw`(?:${fullLine}|(?:[A-Za-z0-9+/]{4}){0,18}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)(?![^\r\n"\\])`
/** Lines as MIME and PEM wrap them, also indented or within JSON text. Without a bound, megabytes overflow the stack. */
const wrappedRun = new RegExp(
  String.raw`(?:(?<![A-Za-z0-9+/\\])|(?<=\\n))(?:${fullLine}${lineBreak}){1,10000}${lastLine}`,
  "g"
)
/** In either alphabet: the one for URLs has `-` and `_`. In JSON, PHP escapes `/`, and .NET `+`. */
const longRun = /(?<![\w+/-])[\w+/-]{64}[\w+/-]*(?:\\(?:\/|u002B)[\w+/-]*){0,10000}=*/g
const base64Run = /(?<=;base64,)[A-Za-z0-9+/]+=*|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{64}[A-Za-z0-9+/]*=*/g

/** A run that lacks digits or either case is more likely hexadecimal, or a sequence such as a gene's. */
const omitIfLong = (run: string, at: number, whole: string): string => {
  if (run.length < minBase64Length) return run
  // In JSON text, the run's first characters may be the end of an escape.
  const [escape = ""] = (whole[at - 1] === "\\" && /^(?:[bfnrt/]|u[\dA-Fa-f]{4})/.exec(run)) || []
  const rest = run.slice(escape.length)
  const signs = rest.replace(/\\(?:[rn]|u002B)/g, "")
  return [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(signs)) ? escape + omitted(rest) : run
}

const sampleLength = minBase64Length / 2
const sampleOfRun = new RegExp(String.raw`[\w+/=\\\r\n -]{${sampleLength}}`, "y")

/** A long run covers at least one whole sample. In other text, each sample fails within a sentence. */
const mayHoldLongRun = (value: string): boolean => {
  for (let at = 0; at + sampleLength <= value.length; at += sampleLength) {
    sampleOfRun.lastIndex = at
    if (sampleOfRun.test(value)) return true
  }
  return false
}

/** Omits wrapped runs, files and other long runs. Each search is slow, so it runs only where it can find something. */
const withoutBase64 = (value: string, files: ReadonlySet<string>): string => {
  const searchLong = (from: string, runs: RegExp) => (mayHoldLongRun(from) ? from.replace(runs, omitIfLong) : from)
  const omitIfFile = (run: string, at: number, whole: string): string =>
    (run.length >= 64 && whole.endsWith(";base64,", at)) || files.has(run) ? omitted(run) : run
  const rest = searchLong(value, wrappedRun)
  return searchLong(files.size > 0 || rest.includes(";base64,") ? rest.replace(base64Run, omitIfFile) : rest, longRun)
}

/** The parts for a result. `_meta` is not for the model. */
export const parts = (result: Wire.CallToolResult): Array<Part> => {
  const file = makeFiles()
  // Some providers refuse empty text.
  const blocks = result.content.filter((block) => block.type !== "text" || block.text !== "")
  const shown = blocks.filter(isForModel).map((block) => partOf(block, file))
  const structured = structuredText(result)
  if (structured !== undefined) shown.push(text(structured))
  if (shown.length === 0)
    return [text(blocks.length === 0 ? "The tool returned no content." : "The tool's result is for the user only.")]
  const files = new Set(blocks.map(base64Of).filter((base64) => base64 !== undefined))
  return shown.map((part) => {
    if (part.type !== "text") return part
    const shortened = withoutBase64(part.text, files)
    return shortened === part.text ? part : text(shortened)
  })
}
