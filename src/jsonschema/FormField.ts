/** Checks a value against one field of a form. A form's schemas are flat and few, so no validator is compiled. */
import * as Predicate from "effect/Predicate"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"
import { branchesOf, listAt } from "./Parameters.ts"

const isDate = (text: string): boolean =>
  /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) && new Date(text).toISOString().startsWith(text)

const formats = new Map<unknown, (text: string) => boolean>([
  ["email", (text) => /^[^\s@]+@[^\s@]+$/.test(text)],
  ["uri", (text) => URL.canParse(text)],
  ["date", isDate],
  [
    "date-time",
    (text) => isDate(text.slice(0, 10)) && /^[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(text.slice(10))
  ]
])

const numberOf = (value: unknown): LargeNumber.Numeric | undefined => {
  if (typeof value === "bigint") return LargeNumber.fromLiteral(String(value))
  return LargeNumber.is(value) || Number.isFinite(value) ? (value as LargeNumber.Numeric) : undefined
}

const types = new Map<unknown, (value: unknown) => boolean>([
  ["string", Predicate.isString],
  ["boolean", Predicate.isBoolean],
  ["array", Array.isArray],
  ["number", (value) => numberOf(value) !== undefined],
  ["integer", (value) => LargeNumber.isInteger(numberOf(value) ?? 0.5)]
])

const outside = (
  field: Json.JsonObject,
  size: LargeNumber.Numeric,
  least: string,
  most: string
): string | undefined => {
  const exceeds = (key: string, sign: number): boolean => {
    const bound = field[key]
    return LargeNumber.isNumeric(bound) && Math.sign(LargeNumber.compare(size, bound)) === sign
  }
  const broken = exceeds(least, -1) ? least : exceeds(most, 1) ? most : undefined
  return broken && `breaks its ${broken} of ${String(field[broken])}`
}

/** What is wrong with a value, as a phrase that never repeats it. */
export const findFlaw = (field: Json.JsonObject, value: unknown): string | undefined => {
  if (types.get(field.type)?.(value) === false) return `is not of the type ${String(field.type)}`
  const constants = branchesOf(field).map((branch) => Json.at(branch, ["const"]))
  const choices = [...listAt(field, "enum"), ...(constants.includes(undefined) ? [] : constants)]
  if (choices.length > 0 && !choices.some((choice) => Json.equals(choice, numberOf(value) ?? value)))
    return "is none of its choices"
  if (Array.isArray(value)) {
    const items = Json.isObject(field.items) ? field.items : {}
    const flaw = value.map((item) => (Array.isArray(item) ? "is a list" : findFlaw(items, item))).find(Boolean)
    return flaw === undefined ? outside(field, value.length, "minItems", "maxItems") : `has an item that ${flaw}`
  }
  if (Predicate.isString(value)) {
    if (formats.get(field.format)?.(value) === false) return `is not in the format ${String(field.format)}`
    return outside(field, Array.from(value).length, "minLength", "maxLength")
  }
  const number = numberOf(value)
  return number === undefined ? undefined : outside(field, number, "minimum", "maximum")
}
