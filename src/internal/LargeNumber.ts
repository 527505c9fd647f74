/** JSON numbers past 2^53, kept as text so that no digit is lost. */

const { rawJSON } = JSON as { readonly rawJSON?: (text: string) => unknown }

/** A JSON number that is too large for a `number` to hold exactly. `String` gives it as it was written. */
export class LargeNumber {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }

  toString(): string {
    return this.text
  }

  /** `JSON.stringify` writes a number where the runtime has `JSON.rawJSON`, and a string of the digits elsewhere. */
  toJSON(): unknown {
    return rawJSON?.(this.text) ?? this.text
  }
}

/** Any JSON number. A `number` stands for the decimal that it prints as. */
export type Numeric = number | LargeNumber

/** Whether a value is a `LargeNumber`. */
export const is = (value: unknown): value is LargeNumber => value instanceof LargeNumber

/** Whether a value is a JSON number of any size. */
export const isNumeric = (value: unknown): value is Numeric => typeof value === "number" || is(value)

/** Whether a `number` is in the range where no integer is rounded. `NaN` is not. */
export const isSafe = (value: number): boolean => Math.abs(value) <= Number.MAX_SAFE_INTEGER

/** Whether a text is a number in JSON's syntax. */
export const isLiteral = (text: string): boolean => /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i.test(text)

/** The value `sign digits × 10^exponent`, with no zero at either end of `digits`. Zero has no digits. */
export interface Decimal {
  readonly sign: "" | "-"
  readonly digits: string
  readonly exponent: number
}

/** Splits a finite number, or its text. It does no arithmetic on the digits, so it takes linear time. */
export const toDecimal = (value: Numeric | string): Decimal => {
  const [mantissa = "", power = "0"] = String(value).split(/e/i)
  const [whole = "", fraction = ""] = mantissa.split(".")
  const padded = (whole + fraction).replace(/^-?0*/, "")
  let end = padded.length
  while (padded[end - 1] === "0") end--
  return {
    sign: whole.startsWith("-") ? "-" : "",
    digits: padded.slice(0, end),
    exponent: Number(power) - fraction.length + padded.length - end
  }
}

/** Whether a text could be this `number` as some language prints a float: in its shortest form, or in up to 17 digits. */
const isFloatText = (text: string, value: number): boolean => {
  if (!Number.isFinite(value)) return false
  const { digits } = toDecimal(text)
  if (digits.length <= 15) return true
  return digits.length <= 17 && [value, value.toPrecision(digits.length)].some((it) => toDecimal(it).digits === digits)
}

/** Whether a JSON literal is past 2^53 and needs its text kept. A float such as `6.02e23` does not. */
export const isLarge = (literal: string): boolean => {
  const value = Number(literal)
  return !isSafe(value) && !(/[.e]/i.test(literal) && isFloatText(literal, value))
}

/** The value of a JSON literal. */
export const fromLiteral = (literal: string): Numeric => (isLarge(literal) ? new LargeNumber(literal) : Number(literal))

/** The nearest finite `number`. */
export const toNumber = ({ text }: LargeNumber): number =>
  Math.max(-Number.MAX_VALUE, Math.min(Number(text), Number.MAX_VALUE))

/** Whether it has no fraction. */
export const isInteger = (value: Numeric): boolean =>
  is(value) ? toDecimal(value).exponent >= 0 : Number.isInteger(value)

/** Converting digits takes more than linear time, and a short literal such as `1e999999999` stands for many. */
const maxBigIntDigits = 10_000
const maxAddedDigits = 400

/** The `bigint` for a safe or large integer of a reasonable length, and `undefined` for any other value. */
export const toBigInt = (value: unknown): bigint | undefined => {
  if (!is(value)) return typeof value === "number" && Number.isSafeInteger(value) ? BigInt(value) : undefined
  const { sign, digits, exponent } = toDecimal(value)
  const fits =
    exponent >= 0 && digits.length + exponent <= Math.min(maxBigIntDigits, value.text.length + maxAddedDigits)
  return fits ? BigInt(sign + digits + "0".repeat(exponent)) : undefined
}

const order = <A extends number | string>(a: A, b: A): number => (a < b ? -1 : a > b ? 1 : 0)

/** Negative, zero or positive as `a` is less than, equal to or greater than `b`. */
export const compare = (a: Numeric, b: Numeric): number => {
  const rounded = order(is(a) ? toNumber(a) : a, is(b) ? toNumber(b) : b)
  if (rounded !== 0 || !(is(a) || is(b))) return rounded
  const [x, y] = [toDecimal(a), toDecimal(b)]
  const magnitude = order(x.digits.length + x.exponent, y.digits.length + y.exponent) || order(x.digits, y.digits)
  return x.sign === "-" ? -magnitude : magnitude
}

/** The `number` that prints as the same value, as 10^20 does, if there is one. */
export const toSameNumber = (value: LargeNumber): number | undefined => {
  const nearest = toNumber(value)
  return compare(value, nearest) === 0 ? nearest : undefined
}
