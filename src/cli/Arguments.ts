/** Turns what was typed into a call's arguments. The schema decides each type, and no integer is rounded. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Suggest from "../internal/Suggest.ts"
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"
import * as Text from "../internal/Text.ts"
import { UsageError } from "./Failure.ts"
import * as Parameters from "../jsonschema/Parameters.ts"

/** A value, or the end of a sentence that says why there is none. */
type Parsed<A = unknown> = Result.Result<A, string>

const decimal = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i
const maxDepth = 1000

/** A number as a person may type it, such as `+007` or `.5`, in JSON's syntax. */
const toLiteral = (text: string): string | undefined => {
  const match = decimal.exec(text)
  if (match === null) return undefined
  const [, sign, whole = "", fraction, exponent = ""] = match
  return `${sign === "-" ? sign : ""}${whole.replace(/^0+/, "") || "0"}${fraction ? `.${fraction}` : ""}${exponent}`
}

const parse = (text: string): Parsed =>
  Result.try({ try: () => ExactJson.parse(text), catch: (cause) => `is not JSON (${Text.reasonOf(cause)})` })

/** Refuses a parsed value that nests too deeply, or in whose text is a number that would be sent as 0. */
const sendable = (text: string, value: unknown): Parsed => {
  if (Json.isDeeperThan(value, maxDepth)) return Result.fail("nests too deeply")
  let tiny: string | undefined
  ExactJson.replaceNumbers(text, (literal) => {
    if (Number(literal) === 0 && LargeNumber.toDecimal(literal).digits !== "") tiny ??= literal
    return undefined
  })
  return tiny === undefined
    ? Result.succeed(value)
    : Result.fail(`has the number ${Text.excerpt(tiny, 40)}, which is too small to send exactly`)
}

const json = (text: string): Parsed => Result.flatMap(parse(text), (value) => sendable(text, value))

/** The value that a text stands for. Where a string is allowed, the text is that string, untouched. */
export const typed = (shapes: ReadonlyArray<Parameters.Shape>, text: string): Parsed => {
  const allows = (type: Parameters.Shape["type"]): boolean => shapes.some((shape) => shape.type === type)
  const literals = shapes.flatMap((shape) => (shape.type === "literal" ? [shape.value] : []))
  if (allows("string") || literals.includes(text)) return Result.succeed(text)

  const numeral = toLiteral(text)
  if (numeral !== undefined) {
    const number = LargeNumber.fromLiteral(numeral)
    if (allows("number") || (allows("integer") && LargeNumber.isInteger(number))) return sendable(numeral, number)
  }
  const parsed = parse(text)
  if (Result.isSuccess(parsed)) {
    const value = parsed.success
    const fits =
      allows("any") ||
      literals.some((literal) => Json.equals(literal, value)) ||
      (allows("boolean") && Predicate.isBoolean(value)) ||
      (allows("null") && value === null) ||
      (allows("array") && Array.isArray(value)) ||
      (allows("object") && Json.isObject(value))
    if (fits) return sendable(text, value)
  } else if (allows("any")) return Result.succeed(text)
  else if (text.startsWith("[") ? allows("array") : text.startsWith("{") && allows("object")) return parsed

  const items = shapes.flatMap((shape) => (shape.type === "array" ? shape.items : []))
  if (items.length > 0) return Result.map(typed(items, text), (item) => [item])
  return Result.fail(`takes ${Parameters.describe(shapes)}, not ${Text.quote(text)}`)
}

const usage = (message: string): Result.Result<never, UsageError> => Result.fail(new UsageError({ message }))

/** The object that `--args` gives. */
export const object = (text: string): Result.Result<Json.JsonObject, UsageError> => {
  const read = json(text)
  if (Result.isFailure(read)) return usage(`--args ${read.failure}.`)
  return Json.isObject(read.success)
    ? Result.succeed(read.success)
    : usage(`--args takes a JSON object, such as '{"query": "layers"}'.`)
}

/** One `key=value` or `key:=json`. */
export interface Pair {
  readonly key: string
  readonly text: string
}

/** Splits at the first `=`. The key of `key:=json` keeps its colon until the schema is known. */
export const pair = (word: string): Result.Result<Pair, UsageError> => {
  const at = word.indexOf("=")
  return at > 0
    ? Result.succeed({ key: word.slice(0, at), text: word.slice(at + 1) })
    : usage(`Expected key=value, not ${Text.quote(word)}. Put quotes around a value that has spaces.`)
}

const unknownParameter = (key: string, names: ReadonlyArray<string>): Result.Result<never, UsageError> => {
  const near = Suggest.near(key, names)
  const advice =
    near.length > 0
      ? `Did you mean ${Text.some(near, Text.quote)}?`
      : `It takes ${Text.some(names, Text.quote, 20) || "none"}.`
  return usage(`There is no parameter ${Text.quote(key)}. ${advice}`)
}

/** The arguments: `base` as it is, with each pair overriding its field. A key that is repeated adds to its array. */
export const build = (
  { named, others }: Parameters.Parameters,
  base: Json.JsonObject,
  pairs: ReadonlyArray<Pair>
): Result.Result<Json.JsonObject, UsageError> => {
  const shapesByName = new Map(named.map(({ name, shapes }) => [name, shapes]))
  const given = new Map<string, unknown>()
  for (const { key, text } of pairs) {
    const isJson = key.endsWith(":") && !shapesByName.has(key)
    const name = isJson ? key.slice(0, -1) : key
    const shapes = shapesByName.get(name) ?? others
    if (shapes.length === 0) return unknownParameter(name, [...shapesByName.keys()])
    const read = isJson ? json(text) : typed(shapes, text)
    if (Result.isFailure(read)) return usage(`The parameter ${Text.quote(name)} ${read.failure}.`)
    if (!given.has(name)) given.set(name, read.success)
    else if (shapes.some(({ type }) => type === "array")) given.set(name, [given.get(name), read.success].flat())
    else return usage(`The parameter ${Text.quote(name)} is given twice, and takes one value.`)
  }
  const args = { ...base, ...Object.fromEntries(given) }
  const missing = named.filter(({ name, required }) => required && !Object.hasOwn(args, name))
  if (missing.length === 0) return Result.succeed(args)
  const undeclared = Object.keys(args).filter((key) => !shapesByName.has(key))
  const misspelt = undeclared.find((key) => missing.some(({ name }) => Suggest.near(key, [name]).length > 0))
  if (misspelt !== undefined) return unknownParameter(misspelt, [...shapesByName.keys()])
  const list = Text.some(missing, ({ name, shapes }) => `${Text.quote(name)} (${Parameters.describe(shapes)})`, 20)
  return usage(`Missing ${list}. Give key=value, or JSON with --args (--args - reads it from stdin).`)
}
