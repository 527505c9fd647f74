/** Our own versions of the keywords for which Ajv's are quadratic, call methods of the data, or round. */
import * as BigDecimal from "effect/BigDecimal"
import * as Predicate from "effect/Predicate"
import * as Canonical from "../internal/Canonical.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"

type Numeric = LargeNumber.Numeric

/** One keyword. `compile` throws if the keyword's value in the schema is unusable. */
export interface Keyword {
  readonly name: string
  /** The only type of value that it applies to. */
  readonly type?: "array" | "number"
  readonly message: (declared: unknown) => string
  readonly compile: (declared: unknown) => (value: never) => boolean
}

const lengthOf = (value: Numeric): number => (LargeNumber.is(value) ? value.text.length : 0)

const bounds: ReadonlyArray<readonly [name: string, operator: string, holds: (order: number) => boolean]> = [
  ["maximum", "<=", (order) => order <= 0],
  ["minimum", ">=", (order) => order >= 0],
  ["exclusiveMaximum", "<", (order) => order < 0],
  ["exclusiveMinimum", ">", (order) => order > 0]
]

/** The keywords, which report their work to `spend`. */
export const make = (spend: (steps: number) => void): ReadonlyArray<Keyword> => {
  const keyOf = (value: unknown): string => {
    const key = Canonical.key(value)
    spend(LargeNumber.is(value) ? 100 + value.text.length : key.length)
    return key
  }

  const needsKey = (value: unknown): boolean =>
    Predicate.isObjectOrArray(value) || (typeof value === "number" && !LargeNumber.isSafe(value))

  const isAmong = (allowed: unknown): ((value: unknown) => boolean) => {
    if (!Array.isArray(allowed)) throw new Error("enum must be an array")
    const plain = new Set<unknown>(allowed)
    const keys = new Set(allowed.filter(needsKey).map(keyOf))
    return (value) => (needsKey(value) ? keys.size > 0 && keys.has(keyOf(value)) : plain.has(value))
  }

  const isUnique = (items: ReadonlyArray<unknown>): boolean => new Set(items.map(keyOf)).size === items.length

  const toBigDecimal = (value: Numeric): BigDecimal.BigDecimal => {
    spend(50 + lengthOf(value))
    const { sign, digits, exponent } = LargeNumber.toDecimal(value)
    // Division is quadratic in the digits, which `1e999999999` has too.
    if (LargeNumber.is(value)) spend((digits.length + Math.abs(exponent)) ** 2 / 10)
    return BigDecimal.make(BigInt(sign + (digits || "0")), -exponent)
  }

  /** Decimal arithmetic, in which 19.99 is a multiple of 0.01. */
  const isMultipleOf = (step: unknown): ((value: Numeric) => boolean) => {
    if (!LargeNumber.isNumeric(step) || LargeNumber.compare(step, 0) <= 0) {
      throw new Error("multipleOf must be a positive number")
    }
    return (value) =>
      Number.isSafeInteger(value) && Number.isSafeInteger(step)
        ? Number(value) % Number(step) === 0
        : BigDecimal.isZero(BigDecimal.remainderUnsafe(toBigDecimal(value), toBigDecimal(step)))
  }

  return [
    { name: "const", message: () => "must be the declared constant", compile: (constant) => isAmong([constant]) },
    { name: "enum", message: () => "must be one of the allowed values", compile: isAmong },
    {
      name: "uniqueItems",
      type: "array",
      message: () => "must not repeat an item",
      compile: (isOn) => (isOn === true ? isUnique : () => true)
    },
    ...bounds.map(([name, operator, holds]): Keyword => ({
      name,
      type: "number",
      message: (limit) => `must be ${operator} ${String(limit)}`,
      compile: (limit) => {
        if (!LargeNumber.isNumeric(limit)) throw new Error(`${name} must be a number`)
        return (value: Numeric) => {
          spend(lengthOf(value) + lengthOf(limit))
          return holds(LargeNumber.compare(value, limit))
        }
      }
    })),
    {
      name: "multipleOf",
      type: "number",
      message: () => "must be a multiple of the declared step",
      compile: isMultipleOf
    }
  ]
}
