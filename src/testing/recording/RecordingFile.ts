/** The file that holds a recording: for each peer, its requests and what followed each. */
import * as Data from "effect/Data"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { byCodePoint } from "../../core/Naming.ts"
import * as Decode from "../../internal/Decode.ts"
import * as ExactJson from "../../internal/ExactJson.ts"
import type { JsonObject } from "../../internal/Json.ts"
import * as Text from "../../internal/Text.ts"
import * as VersionedJson from "../../internal/VersionedJson.ts"
import { DeliveryError, RequestTimeout } from "../../protocol/RequestError.ts"
import { AnyObject } from "../../protocol/Wire.ts"

const format = "effect-mcp-host/recording"
const version = 1

/** How a request ends without a reply. */
const Failure = Schema.Union([...DeliveryError.members, RequestTimeout])
export type Failure = typeof Failure.Type

/** An error as it is stored. Its cause is an object of the machine that recorded it, and is left out. */
export const storeError = (error: Failure): JsonObject => {
  const { peer: _peer, cause: _cause, ...fields }: JsonObject = Schema.encodeSync(Failure)(error)
  return fields
}

/** The error that a checked `failed` event holds. */
export const readFailure = (stored: JsonObject, peer: string): Failure =>
  Schema.decodeUnknownSync(Failure)({ ...stored, peer })

/** The error that a checked `closed` or `retired` event holds. */
export const readEnd = (stored: JsonObject, peer: string): DeliveryError =>
  Schema.decodeUnknownSync(DeliveryError)({ ...stored, peer })

const storedError = (schema: Schema.Codec<unknown, unknown>) =>
  AnyObject.check(
    Schema.makeFilter((stored) => Result.isSuccess(Schema.decodeUnknownResult(schema)({ ...stored, peer: "" })), {
      expected: "an error of the transport"
    })
  )

const Message = Schema.Struct({ method: Schema.String, params: Schema.optionalKey(AnyObject) })

/** A notification or a question of the server. */
export type Message = typeof Message.Type

const Request = Schema.Struct({ ...Message.fields, user: Schema.optionalKey(Schema.String) })

/** A request without what differs from run to run. `user` is the key of its authorization context. */
export type Request = typeof Request.Type

/** Stands for the request's id where a server echoed it as a string. */
export const idAsString = "$id"

/** One thing that happened during a request, or after it and before the next. */
export type Event =
  /** It has an `id` only if the server did not echo the request's. */
  | { readonly reply: JsonObject }
  /** `subscription` is the filter of the modern subscription that it was sent to. */
  | { readonly notification: Message; readonly subscription?: JsonObject }
  /** A legacy server's own request. Those of one exchange are numbered from 1. */
  | { readonly question: Message; readonly number: number }
  | { readonly answer: JsonObject; readonly number: number }
  /** The server has cancelled the question with this number. */
  | { readonly withdrawn: number }
  /** The server turned the request down, and the next try of it, which the transport made by itself, was not sent. */
  | { readonly seen: true }
  | { readonly failed: JsonObject }
  | { readonly retired: JsonObject }
  | { readonly closed: JsonObject }

const optional = Schema.optionalKey

const kinds = {
  reply: optional(AnyObject),
  notification: optional(Message),
  question: optional(Message),
  answer: optional(AnyObject),
  withdrawn: optional(Schema.Int),
  seen: optional(Schema.Literal(true)),
  failed: optional(storedError(Failure)),
  retired: optional(storedError(DeliveryError)),
  closed: optional(storedError(DeliveryError))
}

const isOfOneKind = <A extends object>(event: A): event is A & Event =>
  Object.keys(kinds).filter((kind) => kind in event).length === 1 &&
  ("question" in event || "answer" in event) === "number" in event

/** A union of structs would leave a second kind in one event unchecked, and report a fault once for every kind. */
const Event: Schema.Codec<Event, unknown> = Schema.Struct({
  ...kinds,
  subscription: optional(AnyObject),
  number: optional(Schema.Int)
}).pipe(Schema.refine(isOfOneKind, { expected: "one kind of event, with a number if it is a question or an answer" }))

/** Whether an event ends its request. */
export const isOutcome = (event: Event): boolean => "reply" in event || "failed" in event || "closed" in event

/** Whether an event tells that a subscription is open. */
export const isAcknowledgement = (event: Event): boolean =>
  "notification" in event && event.notification.method === "notifications/subscriptions/acknowledged"

/** The event that answers a request, if there is one, without what came before or after it. */
export const answerIn = (events: ReadonlyArray<Event>): ReadonlyArray<Event> =>
  events.filter((event) => isOutcome(event) || isAcknowledgement(event)).slice(0, 1)

const Exchange = Schema.Struct({ request: Request, events: Schema.Array(Event) })

/** A request and its events. */
export type Exchange = typeof Exchange.Type

/** An exchange with each value changed. The names of the format's own fields stay, so it keeps its shape. */
export const mapValues = ({ request, events }: Exchange, change: (value: unknown) => unknown): Exchange => {
  const inFields = <A extends object>(fields: A): A =>
    Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, change(value)])) as A
  return { request: inFields(request), events: events.map(inFields) }
}

/** `mapValues`, except for what describes a server and its tools. That must stay equal to its pins. */
export const mapData = (exchange: Exchange, change: (value: unknown) => unknown): Exchange => {
  const isDescription = ["server/discover", "initialize", "tools/list"].includes(exchange.request.method)
  const replies = new Set<unknown>(exchange.events.flatMap((event) => ("reply" in event ? [event.reply] : [])))
  const { method } = exchange.request
  const { request, events } = mapValues(exchange, (value) =>
    isDescription && replies.has(value) ? value : change(value)
  )
  return { request: { ...request, method }, events }
}

/** The exchanges of each peer, by its name. */
export type Peers = ReadonlyMap<string, ReadonlyArray<Exchange>>

/** A recording cannot be used. */
export class InvalidRecording extends Data.TaggedError("InvalidRecording")<{
  readonly file: string
  /** `newer`: a later version of this library wrote it. `options`: the fault is in how it was asked for. */
  readonly reason: "missing" | "unreadable" | "malformed" | "newer" | "options"
  readonly detail: string
}> {
  override get message(): string {
    const remedy = {
      missing: "Run the test once with MCP_RECORD=1, and commit the file.",
      unreadable: "Check the path and its permissions.",
      malformed: "Record it again with MCP_RECORD=1.",
      newer: "Upgrade effect-mcp-host.",
      options: "Correct that."
    }[this.reason]
    return Text.printable(`Cannot use the recording "${this.file}": ${this.detail}. ${remedy}`)
  }
}

/** Indented JSON with escaped control codes. What a server sent keeps its order of keys. */
export const encode = (peers: Peers): string => {
  const sorted = Object.fromEntries([...peers].sort(([a], [b]) => byCodePoint(a, b)))
  return `${Text.printable(ExactJson.stringify({ format, formatVersion: version, peers: sorted }, 2))}\n`
}

const decodeBody = Decode.make(Schema.Struct({ peers: Schema.Record(Schema.String, Schema.Array(Exchange)) }))

/** Reads what `encode` wrote. `file` is for the error's message. */
export const decode = (text: string, file: string): Result.Result<Peers, InvalidRecording> =>
  VersionedJson.parse(text, format, version).pipe(
    Result.flatMap((json) => Result.mapError(decodeBody(json), VersionedJson.malformed)),
    Result.mapBoth({
      onSuccess: ({ peers }) => new Map(Object.entries(peers)),
      onFailure: (fault) => new InvalidRecording({ ...fault, file })
    })
  )
