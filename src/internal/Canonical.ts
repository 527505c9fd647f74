/** JSON text that does not depend on the order of keys. */
import * as ExactJson from "./ExactJson.ts"
import * as Json from "./Json.ts"
import * as LargeNumber from "./LargeNumber.ts"

const sortKeys = (value: unknown): unknown =>
  Json.isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value

/** JSON text with sorted keys. A large number stays as it was written. */
export const stringify = (value: unknown, indent?: number): string => ExactJson.stringifyWith(value, sortKeys, indent)

const normalize = (value: unknown): unknown => {
  if (!LargeNumber.is(value)) return sortKeys(value)
  const { sign, digits, exponent } = LargeNumber.toDecimal(value)
  return LargeNumber.toSameNumber(value) ?? new LargeNumber.LargeNumber(`${sign}${digits}e${exponent}`)
}

/** A text that equal values share and no others do, however their numbers were written. */
export const key = (value: unknown): string =>
  typeof value === "object" ? ExactJson.stringifyWith(value, normalize) : JSON.stringify(value)
