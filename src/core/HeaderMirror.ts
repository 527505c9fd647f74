/** Mirrors parts of a modern request into HTTP headers, so that gateways can route without reading the body. */
import * as Base64 from "effect/encoding/Base64"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"

/** A parameter that a tool marked with `x-mcp-header`. */
export interface Mirrored {
  readonly header: string
  readonly path: ReadonlyArray<string>
}

/** Whether a text is a legal name for an HTTP header. */
export const isHeaderName = (name: string): boolean => /^[\w!#$%&'*+.^`|~-]+$/.test(name)

/** Any text as exactly one header value: as it is where that is safe, and in the Base64 form where not. */
export const encode = (text: string): string =>
  /[^ -~]|^ | $/.test(text) || (text.startsWith("=?base64?") && text.endsWith("?="))
    ? `=?base64?${Base64.encode(text)}?=`
    : text

const dataKeywords = new Set(["const", "default", "enum", "examples"])
const schemaMaps = new Set([
  "properties",
  "patternProperties",
  "dependentSchemas",
  "dependencies",
  "$defs",
  "definitions"
])
const mirrorableTypes = new Set<unknown>(["string", "integer", "boolean"])

/** Visits each annotated subschema. `path` is absent once the way there took anything but `properties`. */
const visitAnnotated = (
  schema: unknown,
  path: ReadonlyArray<string> | undefined,
  visit: (schema: JsonObject, path: ReadonlyArray<string> | undefined) => void
): void => {
  if (Array.isArray(schema)) for (const member of schema) visitAnnotated(member, undefined, visit)
  if (!Predicate.isObject(schema)) return
  if ("x-mcp-header" in schema) visit(schema, path)
  for (const keyword in schema) {
    const value = schema[keyword]
    if (schemaMaps.has(keyword) && Predicate.isObject(value)) {
      const reachable = keyword === "properties" ? path : undefined
      for (const name in value) visitAnnotated(value[name], reachable && [...reachable, name], visit)
    } else if (!dataKeywords.has(keyword)) visitAnnotated(value, undefined, visit)
  }
}

type Plan = Result.Result<ReadonlyArray<Mirrored>, string>

const makePlan = (inputSchema: JsonObject): Plan => {
  const found = new Map<string, Mirrored>()
  let fault: string | undefined
  visitAnnotated(inputSchema, [], (schema, path) => {
    const name = schema["x-mcp-header"]
    const header = Predicate.isString(name) && isHeaderName(name) ? `mcp-param-${name.toLowerCase()}` : undefined
    const types = [schema.type].flat().filter((type) => type !== "null")
    if (header === undefined) fault = "is not a header name"
    else if (path === undefined || path.length === 0) fault = "is not on a plain property"
    else if (types.length === 0 || !types.every((type) => mirrorableTypes.has(type))) {
      fault = "is not on a string, integer or boolean"
    } else if (found.has(header)) fault = "is used twice"
    else found.set(header, { header, path })
  })
  return fault === undefined ? Result.succeed([...found.values()]) : Result.fail(`an x-mcp-header ${fault}`)
}

/** The mirrored parameters of an input schema, or why its annotations make the tool invalid. */
export const plan: (inputSchema: JsonObject) => Plan = memoize(makePlan)

/** Why a schema's annotations make its tool invalid, if they do. Few tools have any, so most need no plan. */
export const faultOf = (inputSchema: JsonObject): string | undefined =>
  Json.hasKey(inputSchema, "x-mcp-header") ? Result.getOrUndefined(Result.flip(plan(inputSchema))) : undefined

const namedBy = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"]
])

/** The headers of one modern request. */
export const headers = (
  version: string,
  method: string,
  params: JsonObject,
  mirrored: ReadonlyArray<Mirrored> = []
): Record<string, string> => {
  const all: Record<string, string> = { "mcp-protocol-version": version, "mcp-method": encode(method) }
  const key = namedBy.get(method)
  const name = key && params[key]
  if (Predicate.isString(name)) all["mcp-name"] = encode(name)
  for (const { header, path } of mirrored) {
    const value = Json.at(params.arguments, path)
    const isNumber = Number.isFinite(value) || Predicate.isBigInt(value) || LargeNumber.is(value)
    if (isNumber || Predicate.isString(value) || Predicate.isBoolean(value)) all[header] = encode(String(value))
  }
  return all
}

/** The text that a header value stands for, unless it is malformed. */
const decode = (value: string): string | undefined => {
  if (/[^\t -~]/.test(value)) return undefined
  const encoded = /^=\?base64\?(.*)\?=$/.exec(value)?.[1]
  return encoded === undefined ? value : Result.getOrUndefined(Base64.decodeString(encoded))
}

/** The first header that a server must refuse a modern request for, because it is missing or differs from the body. */
export const findMismatch = (
  given: Readonly<Record<string, string | undefined>>,
  ...request: Parameters<typeof headers>
): string | undefined => {
  const [, , params, mirrored = []] = request
  const expected = headers(...request)
  const isSame = (name: string, text = given[name], wanted = expected[name]): boolean => {
    if (text === wanted || text === undefined || wanted === undefined) return text === wanted
    const value = Json.at(params.arguments, mirrored.find(({ header }) => header === name)?.path ?? [""])
    return typeof value === "number" ? text !== "" && Number(decode(text)) === value : decode(text) === decode(wanted)
  }
  return [...Object.keys(expected), ...mirrored.map(({ header }) => header)].find((name) => !isSame(name))
}
