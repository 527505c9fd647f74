/** An Ajv that counts its work, and stops when a schema costs more than the size of the value can justify. */
import { _, Ajv, type KeywordCxt, type Options } from "ajv"
import { Ajv2019 } from "ajv/dist/2019.js"
import { Ajv2020 } from "ajv/dist/2020.js"
import * as BigDecimal from "effect/BigDecimal"
import * as Predicate from "effect/Predicate"
import * as Canonical from "../internal/Canonical.ts"
import type { Dialect } from "./Dialect.ts"
import type { Patterns } from "./Patterns.ts"

/** A step is a few nanoseconds' work: one keyword on one value, or one item or character looked at. */
const freeSteps = 1_000_000
const stepsPerUnit = 50
const maxSteps = 200_000_000
const maxCompiledSteps = 10_000

/** Keywords whose work grows with the value that they are applied to. */
const scanning =
  /^(?:items|contains|(?:additional|unevaluated)(?:Items|Properties)|patternProperties|propertyNames|(?:min|max)(?:Length|Properties))$/

const widthOf = (value: unknown): number => {
  if (typeof value === "string" || Array.isArray(value)) return value.length
  return Predicate.isObject(value) ? Object.keys(value).length : 0
}

/** About the length of a value as JSON. */
export const sizeOf = (value: unknown): number => {
  if (typeof value === "string") return value.length + 3
  let size = 2
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item)
  else if (Predicate.isObject(value)) for (const key in value) size += key.length + 3 + sizeOf(value[key])
  return size
}

/** Decimal arithmetic, in which 19.99 is a multiple of 0.01. */
const isMultiple = (value: number, of: number): boolean =>
  Number.isSafeInteger(value) && Number.isSafeInteger(of)
    ? value % of === 0
    : BigDecimal.isZero(BigDecimal.remainderUnsafe(BigDecimal.fromNumberUnsafe(value), BigDecimal.fromNumberUnsafe(of)))

const options: Options = {
  strict: false,
  logger: false,
  meta: false,
  validateSchema: false,
  validateFormats: false,
  ownProperties: true,
  inlineRefs: false,
  loopRequired: 20
}

/** The budget of one schema. */
export interface Meter {
  /** A new Ajv that spends from this budget. Its validators throw when it runs out. */
  readonly install: (dialect: Dialect, patterns: Patterns | undefined) => Ajv
  /** Gives the budget for checking one value. */
  readonly start: (value: unknown) => void
}

/** Makes a meter. It counts steps and reads no clock, so a verdict does not depend on the machine's load. */
export const make = (): Meter => {
  let left = freeSteps
  let unmeasured: unknown
  let compiled = 0

  const spend = (steps: number): void => {
    if ((left -= steps) >= 0) return
    // Most values never get here, and so are never measured.
    if (unmeasured !== undefined) left += Math.min(sizeOf(unmeasured) * stepsPerUnit, maxSteps)
    unmeasured = undefined
    if (left < 0) throw new Error("checking it takes too many steps")
  }
  const scan = (steps: number, value: unknown): void => spend(steps + widthOf(value))

  /** A key that equal values share, so that a Set can find them. */
  const keyOf = (value: unknown): string => {
    const key = Canonical.stringify(value)
    spend(key.length)
    return key
  }
  const isAmong = (allowed: ReadonlyArray<unknown>): ((value: unknown) => boolean) => {
    const plain = new Set(allowed)
    const nested = new Set(allowed.filter(Predicate.isObjectOrArray).map(keyOf))
    return (value) =>
      Predicate.isObjectOrArray(value) ? nested.size > 0 && nested.has(keyOf(value)) : plain.has(value)
  }
  const isUnique = (items: ReadonlyArray<unknown>): boolean => new Set(items.map(keyOf)).size === items.length
  const meteredMultiple = (of: number): ((value: number) => boolean) => {
    if (!Number.isFinite(of) || of <= 0) throw new Error("multipleOf must be a positive number")
    return (value) => {
      spend(Number.isSafeInteger(value) && Number.isSafeInteger(of) ? 1 : 100)
      return isMultiple(value, of)
    }
  }

  const call = ({ gen }: KeywordCxt, f: unknown) => gen.scopeValue("func", { ref: f })

  /** Ajv's own versions of these are quadratic, call methods of the data, or round. */
  const replaceKeywords = (ajv: Ajv): void => {
    const replace = <S>(keyword: string, message: string, test: (schema: S) => unknown, type?: "array" | "number") =>
      ajv.removeKeyword(keyword).addKeyword({
        keyword,
        type: type ?? [],
        error: { message },
        code: (cxt) => cxt.pass(_`${call(cxt, test(cxt.schema))}(${cxt.data})`)
      })
    replace("const", "must be the declared constant", (constant) => isAmong([constant]))
    replace("enum", "must be one of the allowed values", isAmong)
    replace("uniqueItems", "must not repeat an item", (on) => (on === true ? isUnique : () => true), "array")
    replace("multipleOf", "must be a multiple of the declared step", meteredMultiple, "number")
    ajv.removeKeyword("id")
  }

  /** Keywords are metered, not schemas, so the count holds wherever a reference points. */
  const meterKeywords = (ajv: Ajv): void => {
    for (const [keyword, rule] of Object.entries(ajv.RULES.all)) {
      if (typeof rule !== "object" || !("code" in rule.definition)) continue
      const { code } = rule.definition
      rule.definition.code = (cxt, ruleType) => {
        const steps = 1 + (keyword === "enum" || typeof cxt.schema === "string" ? 0 : widthOf(cxt.schema))
        if ((compiled += steps) > maxCompiledSteps) throw new Error("it has too many rules")
        // A failed reference copies the errors so far, whose count is the generated code's `errors`.
        if (/^\$.*ref$/i.test(keyword)) cxt.gen.code(_`${call(cxt, spend)}(4 + errors)`)
        else cxt.gen.code(_`${call(cxt, scanning.test(keyword) ? scan : spend)}(${steps}, ${cxt.data})`)
        code(cxt, ruleType)
      }
    }
  }

  return {
    start: (value) => {
      left = freeSteps
      unmeasured = value
    },
    install: (dialect, patterns) => {
      const regExp = (source: string) => {
        const pattern = patterns?.(source)
        if (pattern === undefined) throw new Error("a pattern cannot be run in linear time")
        const test = (text: string): boolean => {
          spend(Math.ceil(pattern.size / 8) * (text.length + 1))
          return pattern.test(text)
        }
        // Ajv tells patterns apart by their text.
        return { test, toString: () => source }
      }
      const ajv = new (dialect === 2020 ? Ajv2020 : dialect === 2019 ? Ajv2019 : Ajv)({
        ...options,
        ignoreKeywordsWithRef: dialect <= 7,
        code: { optimize: false, regExp: Object.assign(regExp, { code: "regExp" }) }
      })
      replaceKeywords(ajv)
      meterKeywords(ajv)
      return ajv
    }
  }
}
