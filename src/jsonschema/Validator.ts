/**
 * Checks a tool's structured content against the JSON Schema that its server declared. The schema is outside input:
 * it can neither stall the host nor make it fetch anything, and what cannot be checked is never called invalid.
 */
import type { ErrorObject, ValidateFunction } from "ajv"
import * as Effect from "effect/Effect"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import * as Dialect from "./Dialect.ts"
import * as Meter from "./Meter.ts"
import type { Patterns } from "./Patterns.ts"

/** The outcome of a check. `detail` gives the path and the rule, and none of the values. */
export type Finding =
  | { readonly _tag: "Valid" }
  | { readonly _tag: "Invalid"; readonly detail: string }
  | { readonly _tag: "Unchecked"; readonly reason: string }

/** A compiled schema. It never throws, and leaves the value as it was. */
export type Check = (value: unknown) => Finding

const maxSize = 250_000
const maxDepth = 128

const valid: Finding = { _tag: "Valid" }
const unchecked = (reason: string): Finding => ({ _tag: "Unchecked", reason })

/** The last error is the outermost: any before it are a union's failed branches. */
const invalid = (errors: ReadonlyArray<ErrorObject> | null | undefined): Finding => {
  const { instancePath = "", keyword = "", message = "", params = {} } = errors?.at(-1) ?? {}
  const extra: unknown = Json.at(params, ["additionalProperty"]) ?? Json.at(params, ["unevaluatedProperty"])
  const path = typeof extra === "string" ? `${instancePath}/${extra}` : instancePath
  return { _tag: "Invalid", detail: `${Text.excerpt(path, 200) || "the value"}: ${Text.excerpt(message)} (${keyword})` }
}

const run = (validate: ValidateFunction, meter: Meter.Meter, value: unknown, passed: Finding): Finding => {
  try {
    return validate(meter.start(value)) ? passed : invalid(validate.errors)
  } catch (cause) {
    return unchecked(cause instanceof RangeError ? "its references nest without end" : Text.reasonOf(cause))
  }
}

const build = (schema: Json.JsonObject, dialect: Dialect.Dialect, patterns: Patterns | undefined): Check => {
  const { schema: copy, skipped } = Dialect.translate(schema, dialect, (source) => !!patterns?.(source))
  const meter = Meter.make()
  // One validator a schema, so that no `$id` is seen by another and nothing outlives the check.
  const validate = meter.install(dialect, patterns).compile(copy)
  const passed = skipped.length === 0 ? valid : unchecked(`all was checked except ${Text.some(skipped, String, 3)}`)
  return (value) => {
    const finding = run(validate, meter, value, passed)
    meter.start(undefined)
    return finding
  }
}

/** Compiles a schema in its own dialect. One that cannot be used gives a check that always says why. */
export const compile = (schema: Json.JsonObject): Effect.Effect<Check> =>
  Effect.gen(function* () {
    if (Json.isDeeperThan(schema, maxDepth) || Meter.sizeOf(schema) > maxSize) {
      return yield* Effect.fail("the schema is too large or nests too deeply")
    }
    const dialect = Dialect.of(schema)
    if (dialect === undefined) {
      return yield* Effect.fail(`the dialect ${Text.excerpt(JSON.stringify(schema["$schema"]))} is not supported`)
    }
    const patterns = /"pattern(?:Properties)?":/.test(JSON.stringify(schema))
      ? (yield* Effect.tryPromise({ try: () => import("./Patterns.ts"), catch: Text.reasonOf })).make()
      : undefined
    return yield* Effect.try({
      try: () => build(schema, dialect, patterns),
      catch: (cause) => `the schema does not compile: ${Text.reasonOf(cause)}`
    })
  }).pipe(Effect.catch((reason) => Effect.succeed<Check>(() => unchecked(reason))))
