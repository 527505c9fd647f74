/**
 * What servers send. Every schema is open: it names the fields that a client acts on, and keeps all others when it
 * decodes or encodes.
 */
import * as Schema from "effect/Schema"
import * as SchemaGetter from "effect/SchemaGetter"
import * as Json from "../internal/Json.ts"
import * as JsonCodec from "../internal/JsonCodec.ts"
import * as Large from "../internal/LargeNumber.ts"

export { parse, stringify } from "../internal/ExactJson.ts"
export type { OpenStruct } from "../internal/JsonCodec.ts"

const optional = Schema.optionalKey
const struct = JsonCodec.openStruct

/** Any JSON value, taken as it is. */
export const AnyValue: Schema.Codec<unknown> = JsonCodec.AnyValue

/** Any JSON object, taken as it is. */
export const AnyObject: Schema.Codec<Json.JsonObject> = JsonCodec.declare(
  Json.isObject,
  "an object",
  Schema.Record(Schema.String, Schema.Json)
)

const TaggedNumber = Schema.Struct({ $number: Schema.String })

/** A JSON number that is too large for a `number` to hold exactly. `String` gives it as it was written. */
export const LargeNumber: Schema.Codec<LargeNumber> = JsonCodec.declare(Large.is, "a large number", TaggedNumber)
export type LargeNumber = Large.LargeNumber

/** A JSON integer of any size, decoded to a `bigint`. */
export const Integer: Schema.Codec<bigint, number | LargeNumber> = JsonCodec.declare(
  (value): value is Large.Numeric => Large.toBigInt(value) !== undefined,
  "an integer",
  Schema.Union([Schema.Int, TaggedNumber])
).pipe(
  Schema.decodeTo(Schema.BigInt, {
    decode: SchemaGetter.transform((value) => Large.toBigInt(value) as bigint),
    encode: SchemaGetter.transform((value) => Large.fromLiteral(String(value)))
  })
)

const described = { title: optional(Schema.String), description: optional(Schema.String), _meta: optional(AnyObject) }

/** The name and version that a client or server gives itself. Nothing verifies it. */
export const Implementation = struct({ name: Schema.String, version: optional(Schema.String), ...described })
export type Implementation = typeof Implementation.Type

/** A tool, as its server lists it. */
export const Tool = struct({
  name: Schema.NonEmptyString,
  ...described,
  inputSchema: AnyObject,
  outputSchema: optional(AnyObject),
  annotations: optional(
    struct({
      title: optional(Schema.String),
      readOnlyHint: optional(Schema.Boolean),
      destructiveHint: optional(Schema.Boolean),
      idempotentHint: optional(Schema.Boolean),
      openWorldHint: optional(Schema.Boolean)
    })
  ),
  execution: optional(struct({ taskSupport: optional(Schema.String) }))
})
export type Tool = typeof Tool.Type

/** A prompt, as its server lists it. */
export const Prompt = struct({
  name: Schema.NonEmptyString,
  ...described,
  arguments: optional(Schema.Array(struct({ name: Schema.String, ...described, required: optional(Schema.Boolean) })))
})
export type Prompt = typeof Prompt.Type

const addressed = { name: optional(Schema.String), ...described, mimeType: optional(Schema.String) }

/** A resource, as its server lists it. */
export const Resource = struct({ uri: Schema.String, ...addressed, size: optional(Schema.Number) })
export type Resource = typeof Resource.Type

/** A family of resources, described by a URI template. */
export const ResourceTemplate = struct({ uriTemplate: Schema.String, ...addressed })
export type ResourceTemplate = typeof ResourceTemplate.Type

/** A skill, as its server lists it: the URI of its `SKILL.md`, that file's frontmatter, and all its files. */
export const Skill = struct({
  uri: Schema.String,
  frontmatter: struct({ name: Schema.String, description: Schema.String }),
  resources: Schema.Union([
    Schema.Array(struct({ uri: Schema.String, digest: Schema.String, size: Schema.Number })),
    Schema.Literal("dynamic")
  ])
})
export type Skill = typeof Skill.Type

/** The content of a resource: `text`, or Base64 in `blob`. */
export const ResourceContents = struct({
  uri: Schema.String,
  mimeType: optional(Schema.String),
  text: optional(Schema.String),
  blob: optional(Schema.String),
  _meta: optional(AnyObject)
})
export type ResourceContents = typeof ResourceContents.Type

const block = { annotations: optional(AnyObject), _meta: optional(AnyObject) }

const KnownContent = Schema.Union([
  struct({ type: Schema.Literal("text"), text: Schema.String, ...block }),
  struct({ type: Schema.Literals(["image", "audio"]), data: Schema.String, mimeType: Schema.String, ...block }),
  struct({ type: Schema.Literal("resource"), resource: ResourceContents, ...block }),
  struct({ type: Schema.Literal("resource_link"), ...Resource.fields, ...block })
])

const knownTypes = new Set(["text", "image", "audio", "resource", "resource_link"])

/**
 * Stands for any `type` that this library does not know. Plain `string` would stop `block.type === "text"` from
 * narrowing; to test for a newer type, compare `String(block.type)`.
 */
export type OtherContentType = `${string}(other)`

const isOtherType = (type: string): type is OtherContentType => !knownTypes.has(type)

/** One piece of a result or a message. Content of an unknown type is passed on, not refused. */
export const Content = Schema.Union([
  ...KnownContent.members,
  struct({ type: Schema.String.pipe(Schema.refine(isOtherType, { expected: "a block that fits its type" })) })
])
export type Content = typeof Content.Type

/** The text blocks of some content, one to a line. */
export const textOf = (content: ReadonlyArray<Content>): string =>
  content.flatMap((piece) => (piece.type === "text" ? [piece.text] : [])).join("\n")

/** What a tool returned. A failure that a model should see is `isError`, not an error in the Effect. */
export const CallToolResult = struct({
  content: Schema.Array(Content),
  structuredContent: optional(AnyValue),
  isError: optional(Schema.Boolean),
  _meta: optional(AnyObject)
})
export type CallToolResult = typeof CallToolResult.Type

/** A prompt with its arguments filled in. */
export const GetPromptResult = struct({
  ...described,
  messages: Schema.Array(struct({ role: Schema.String, content: Content }))
})
export type GetPromptResult = typeof GetPromptResult.Type

/** What reading a resource returned. */
export const ReadResourceResult = struct({
  contents: Schema.Array(ResourceContents),
  _meta: optional(AnyObject)
})
export type ReadResourceResult = typeof ReadResourceResult.Type

/** Suggestions for the value of an argument. */
export const Completion = struct({
  values: Schema.Array(Schema.String),
  total: optional(Schema.Number),
  hasMore: optional(Schema.Boolean)
})
export type Completion = typeof Completion.Type

/** How far a request has come. */
export const Progress = struct({
  progress: Schema.Number,
  total: optional(Schema.Number),
  message: optional(Schema.String)
})
export type Progress = typeof Progress.Type

/** The severities of a server's log, least first. */
export const LogLevel = Schema.Literals([
  "debug",
  "info",
  "notice",
  "warning",
  "error",
  "critical",
  "alert",
  "emergency"
])
export type LogLevel = typeof LogLevel.Type

/** One entry of a server's log. */
export const LogMessage = struct({
  level: Schema.String,
  logger: optional(Schema.String),
  data: optional(AnyValue)
})
export type LogMessage = typeof LogMessage.Type

/** A request for a person to fill in a flat form. */
export const FormRequest = struct({
  message: Schema.String,
  requestedSchema: struct({
    properties: Schema.Record(Schema.String, AnyObject),
    required: optional(Schema.Array(Schema.String))
  })
})
export type FormRequest = typeof FormRequest.Type

/** A request for a person to visit a page. */
export const UrlRequest = struct({
  message: Schema.String,
  url: Schema.String.check(Schema.isPattern(/^https?:\/\//i))
})
export type UrlRequest = typeof UrlRequest.Type

/** A request for a language model's completion. */
export const SamplingRequest = struct({
  messages: Schema.Array(struct({ role: Schema.String, content: Schema.Union([Content, Schema.Array(Content)]) })),
  maxTokens: Schema.Number,
  systemPrompt: optional(Schema.String),
  temperature: optional(Schema.Number),
  stopSequences: optional(Schema.Array(Schema.String)),
  modelPreferences: optional(AnyObject),
  /** Only for a handler with `samplingTools`. */
  tools: optional(Schema.Array(Tool)),
  toolChoice: optional(AnyObject)
})
export type SamplingRequest = typeof SamplingRequest.Type

/** A modern server's answer that it needs something from the client first. */
export const InputRequired = struct({
  inputRequests: optional(Schema.Record(Schema.String, struct({ method: Schema.String, params: optional(AnyObject) }))),
  requestState: optional(Schema.String)
})
