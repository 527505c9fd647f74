/** Sorts the text that a server sends into replies, requests, notifications and noise. */
import * as Predicate from "effect/Predicate"
import * as ExactJson from "../internal/ExactJson.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as JsonRpc from "./JsonRpc.ts"
import type { Limits } from "./Limits.ts"
import * as Text from "../internal/Text.ts"

/** One message. */
export type Incoming =
  /** It may lack the `jsonrpc` member. `text` is the line that held it. */
  | { readonly _tag: "Reply"; readonly reply: JsonObject; readonly text: string; readonly isTooDeep: boolean }
  | { readonly _tag: "Request"; readonly id: unknown; readonly method: string; readonly params: JsonObject }
  | { readonly _tag: "Notification"; readonly method: string; readonly params: JsonObject }
  | { readonly _tag: "Noise" }
  /** Too costly even to parse, so the request that it answers is unknown. */
  | { readonly _tag: "Unparsed"; readonly limit: keyof Limits }

type Secrets = (() => ReadonlyArray<string>) | undefined

const withoutSecrets = (value: unknown, secrets: ReadonlyArray<string>): unknown =>
  Json.mapStrings(value, (text) => Text.withoutSecrets(text, secrets))

/** An error goes into messages and logs, and may echo credentials. Data that the client acts on must stay as it is. */
const redacted = (error: JsonRpc.ErrorObject, secrets: ReadonlyArray<string>): unknown => {
  const isActedOn = JsonRpc.isModernCode(error.code) || error.code === JsonRpc.Code.urlElicitationRequired
  const { code, message, data } = error
  return { code, message: withoutSecrets(message, secrets), data: isActedOn ? data : withoutSecrets(data, secrets) }
}

const sort = (message: unknown, text: string, isTooDeep: boolean, secrets: Secrets): Incoming => {
  if (!Predicate.isObject(message)) return { _tag: "Noise" }
  const { method, id } = message
  if (Predicate.isString(method)) {
    if (message.jsonrpc !== "2.0" || isTooDeep) return { _tag: "Noise" }
    const params = Json.isObject(message.params) ? message.params : {}
    if (method === "notifications/message" && secrets !== undefined && "data" in params)
      return { _tag: "Notification", method, params: { ...params, data: withoutSecrets(params.data, secrets()) } }
    return Predicate.isNullish(id) ? { _tag: "Notification", method, params } : { _tag: "Request", id, method, params }
  }
  // A keep-alive or a log line is no reply, even on a request's own stream.
  if (id === undefined && message.result === undefined && message.error === undefined) return { _tag: "Noise" }
  const error = JsonRpc.errorOf(message)
  if (error === undefined || secrets === undefined) return { _tag: "Reply", reply: message, text, isTooDeep }
  const reply = { jsonrpc: message.jsonrpc, id, error: isTooDeep ? { code: error.code } : redacted(error, secrets()) }
  return { _tag: "Reply", reply, text: ExactJson.stringify(reply), isTooDeep }
}

/** Parsing takes up to a hundred bytes for each bracket, so a longer text is measured first. */
const harmlessLength = 2 * 1024 * 1024

const parseRounded = (text: string): unknown => {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** The messages in one line, body or event: none if it is blank, several if it is a batch. */
export const read = (text: string, limits: Limits, secrets?: Secrets): ReadonlyArray<Incoming> => {
  // Looking first spares a banner the cost of a thrown parse error.
  if (text[0] !== "{" && !/^\s*[{[]/.test(text)) return text.trim() === "" ? [] : [{ _tag: "Noise" }]
  const { depth, containers } = limits
  const limit =
    text.length > Math.min(harmlessLength, containers) ? Json.exceededLimit(text, depth, containers) : undefined
  if (limit !== undefined) return [{ _tag: "Unparsed", limit }]
  const rounded = parseRounded(text)
  // One walk shows that most messages are neither too deep nor hold a large number.
  if (!Array.isArray(rounded) && ExactJson.isOrdinary(rounded, depth)) return [sort(rounded, text, false, secrets)]
  // A large number becomes an object, so the same limit holds for them.
  const parsed = ExactJson.restore(text, rounded, containers)
  if (parsed === undefined) return [{ _tag: "Unparsed", limit: "containers" }]
  return (Array.isArray(parsed) ? parsed : [parsed]).map((message) =>
    sort(message, text, Json.isDeeperThan(message, depth), secrets)
  )
}
