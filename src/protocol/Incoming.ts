/** Sorts the text that a server sends into replies, requests, notifications and noise. */
import * as Predicate from "effect/Predicate"
import * as ExactJson from "../internal/ExactJson.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as JsonArray from "../internal/JsonArray.ts"
import * as Redact from "../internal/Redact.ts"
import * as JsonRpc from "./JsonRpc.ts"
import type { Limits } from "./Limits.ts"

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
  Json.mapStrings(value, (text) => Redact.withoutSecrets(text, secrets))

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

/** Parsing takes up to a hundred bytes for each bracket, so a text with more of them is measured first. */
const harmlessBrackets = 1024 * 1024

/** By request id, the items that a page of a list had before. */
export type EarlierItems = (id: unknown) => ReadonlyArray<unknown> | undefined

/** The most text that a reply may have around its array to be read in two parts. A shorter reply gains nothing by it. */
const envelopeLength = 2048

/** Parses a page of a list apart from the rest of its reply, so that what is unchanged in it costs next to nothing. */
const parsePage = (text: string, depth: number, earlierItems: EarlierItems): JsonObject | undefined => {
  const [start, end] = [text.indexOf("["), text.lastIndexOf("]") + 1]
  if (start === -1 || end - start < envelopeLength || text.length - (end - start) > envelopeLength) return undefined
  // This text has one pair of brackets, so an array in its result is what was cut out.
  const reply = ExactJson.parseRounded(`${text.slice(0, start)}[]${text.slice(end)}`)
  if (!Json.isObject(reply) || !Json.isObject(reply.result) || !ExactJson.isOrdinary(reply, depth)) return undefined
  const { id, result } = reply
  const [key, earlier] = [Object.keys(result).find((name) => Array.isArray(result[name])), earlierItems(id)]
  if (key === undefined || earlier === undefined) return undefined
  const items = JsonArray.parse(text.slice(start, end), depth - 2, earlier)
  return items && { ...reply, result: { ...result, [key]: items } }
}

/** The messages in one line, body or event: none if it is blank, several if it is a batch. */
export const read = (
  text: string,
  limits: Limits,
  secrets?: Secrets,
  earlierItems?: EarlierItems
): ReadonlyArray<Incoming> => {
  // Looking first spares a banner the cost of a thrown parse error.
  if (text[0] !== "{" && !/^\s*[{[]/.test(text)) return text.trim() === "" ? [] : [{ _tag: "Noise" }]
  const { depth, containers } = limits
  const isCostly = Json.hasMoreBrackets(text, Math.min(harmlessBrackets, containers))
  const limit = isCostly ? Json.exceededLimit(text, depth, containers) : undefined
  if (limit !== undefined) return [{ _tag: "Unparsed", limit }]
  const page = earlierItems && parsePage(text, depth, earlierItems)
  if (page !== undefined) return [sort(page, text, false, secrets)]
  const rounded = ExactJson.parseRounded(text)
  // One walk shows that most messages are neither too deep nor hold a large number.
  if (!Array.isArray(rounded) && ExactJson.isOrdinary(rounded, depth)) return [sort(rounded, text, false, secrets)]
  // A large number becomes an object, so the same limit holds for them.
  const parsed = ExactJson.restore(text, rounded, containers)
  if (parsed === undefined) return [{ _tag: "Unparsed", limit: "containers" }]
  return (Array.isArray(parsed) ? parsed : [parsed]).map((message) =>
    sort(message, text, Json.isDeeperThan(message, depth), secrets)
  )
}
