/** Turns text, from a person or a model, into the type that a schema asks for. No integer is rounded. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"
import * as Text from "../internal/Text.ts"
import * as Parameters from "./Parameters.ts"

/** A value, or the end of a sentence that says why there is none. */
export type Parsed = Result.Result<unknown, string>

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

/** The value of a JSON text, if it can be sent exactly. */
export const json = (text: string): Parsed => Result.flatMap(parse(text), (value) => sendable(text, value))

/** The value that a text stands for, if it is of one of these shapes. Where a string is allowed, it is that string. */
export const fromText = (shapes: ReadonlyArray<Parameters.Shape>, text: string): Parsed | undefined => {
  const allows = (type: Parameters.Shape["type"]): boolean => Parameters.allows(shapes, type)
  const literals = shapes.flatMap((shape) => (shape.type === "literal" ? [shape.value] : []))
  if (allows("string") || literals.includes(text)) return Result.succeed(text)

  const numeral = toLiteral(text)
  if (numeral !== undefined) {
    const number = LargeNumber.fromLiteral(numeral)
    if (allows("number") || (allows("integer") && LargeNumber.isInteger(number))) return sendable(numeral, number)
  }
  const parsed = parse(text)
  if (Result.isFailure(parsed)) {
    if (allows("any")) return Result.succeed(text)
    return (text.startsWith("[") ? allows("array") : text.startsWith("{") && allows("object")) ? parsed : undefined
  }
  const value = parsed.success
  const fits =
    allows("any") ||
    literals.some((literal) => Json.equals(literal, value)) ||
    (allows("boolean") && Predicate.isBoolean(value)) ||
    (allows("null") && value === null) ||
    (allows("array") && Array.isArray(value)) ||
    (allows("object") && Json.isObject(value))
  return fits ? sendable(text, value) : undefined
}
