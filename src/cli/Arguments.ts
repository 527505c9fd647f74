/** Turns what was typed into a call's arguments. The schema decides each type, and no integer is rounded. */
import * as Result from "effect/Result"
import * as Suggest from "../internal/Suggest.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import { UsageError } from "./Failure.ts"
import * as Coercion from "../jsonschema/Coercion.ts"
import * as Parameters from "../jsonschema/Parameters.ts"

/** The value that a text stands for. Where an array is wanted, the text may also be its one item. */
export const typed = (shapes: ReadonlyArray<Parameters.Shape>, text: string): Coercion.Parsed => {
  const read = Coercion.fromText(shapes, text)
  if (read !== undefined) return read
  const items = Parameters.itemsOf(shapes)
  if (items.length > 0) return Result.map(typed(items, text), (item) => [item])
  return Result.fail(`takes ${Parameters.describe(shapes)}, not ${Text.quote(text)}`)
}

const usage = (message: string): Result.Result<never, UsageError> => Result.fail(new UsageError({ message }))

/** The object that `--args` gives. */
export const object = (text: string): Result.Result<Json.JsonObject, UsageError> => {
  const read = Coercion.json(text)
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
    const read = isJson ? Coercion.json(text) : typed(shapes, text)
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
