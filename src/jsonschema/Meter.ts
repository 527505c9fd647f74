/** An Ajv that counts its work, and stops when a schema costs more than the size of the value can justify. */
import { _, Ajv, type KeywordCxt, type Options } from "ajv"
import { Ajv2019 } from "ajv/dist/2019.js"
import { Ajv2020 } from "ajv/dist/2020.js"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"
import type { Dialect } from "./Dialect.ts"
import * as Keywords from "./Keywords.ts"
import type { Patterns } from "./Patterns.ts"
import * as Rounded from "./Rounded.ts"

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
  return Json.isObject(value) ? Object.keys(value).length : 0
}

/** About the length of a value as JSON. */
export const sizeOf = (value: unknown): number => {
  if (typeof value === "string") return value.length + 3
  if (LargeNumber.is(value)) return value.text.length + 1
  let size = 2
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item)
  else if (Json.isObject(value)) for (const key in value) size += key.length + 3 + sizeOf(value[key])
  return size
}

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
  /** Resets the budget for checking one value. Gives the form of it that the validators take. */
  readonly start: (value: unknown) => unknown
}

/** Makes a meter. It counts steps and reads no clock, so a verdict does not depend on the machine's load. */
export const make = (): Meter => {
  let left = freeSteps
  let unmeasured: unknown
  let compiled = 0
  let data = Rounded.of(undefined)

  const spend = (steps: number): void => {
    if ((left -= steps) >= 0) return
    // Most values never get here, and so are never measured.
    if (unmeasured !== undefined) left += Math.min(sizeOf(unmeasured) * stepsPerUnit, maxSteps)
    unmeasured = undefined
    if (left < 0) throw new Error("checking it takes too many steps")
  }
  const scan = (steps: number, value: unknown): void => spend(steps + widthOf(value))

  const call = ({ gen }: KeywordCxt, f: unknown) => gen.scopeValue("func", { ref: f })

  const replaceKeywords = (ajv: Ajv): void => {
    for (const { name, type, message, compile } of Keywords.make(spend)) {
      ajv.removeKeyword(name).addKeyword({
        keyword: name,
        type: type ?? [],
        error: { message: (cxt) => message(cxt.schema) },
        code: (cxt) => {
          const test = compile(cxt.schema)
          const exact: Rounded.Rounded["original"] = (part, parent, key) =>
            test(data.original(part, parent, key) as never)
          cxt.pass(_`${call(cxt, exact)}(${cxt.data}, ${cxt.it.parentData}, ${cxt.it.parentDataProperty})`)
        }
      })
    }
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
      data = Rounded.of(value)
      return data.value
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
