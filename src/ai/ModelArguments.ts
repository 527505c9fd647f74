/**
 * The arguments to send for those that a model gave. Models write `"5"` for 5, and a provider's client rounds a large
 * number that is not written as a string, so text becomes the type that the schema asks for.
 */
import * as Result from "effect/Result"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"
import * as Text from "../internal/Text.ts"
import * as Coercion from "../jsonschema/Coercion.ts"
import * as Parameters from "../jsonschema/Parameters.ts"

type Shapes = ReadonlyArray<Parameters.Shape>

const { allows } = Parameters
const maxDepth = 256

/** Text stays text where the schema may mean it so, and where it fits no type: the server says what is wrong. */
const fromText = (shapes: Shapes, text: string): unknown => {
  const read = shapes.length === 0 || allows(shapes, "any") ? undefined : Coercion.fromText(shapes, text)
  return read !== undefined && Result.isSuccess(read) ? read.success : text
}

/** A `number` from 10^21 up prints with an exponent, and is taken for a float unless it has to be an integer. */
const mayBeRounded = (shapes: Shapes, value: number): boolean =>
  !LargeNumber.isSafe(value) && (Math.abs(value) < 1e21 || (allows(shapes, "integer") && !allows(shapes, "number")))

const fieldShapes = (shapes: Shapes, key: string): Shapes =>
  shapes
    .flatMap((shape) => (shape.type === "object" ? shape.fields : []))
    .flatMap((field) => (field.name === key ? field.shapes : []))

/** The object that a model gave, also as JSON text or as nothing. */
export const object = (params: unknown): Result.Result<Json.JsonObject, string> => {
  const given = typeof params === "string" ? fromText([{ type: "object", fields: [] }], params) : (params ?? {})
  if (!Json.isObject(given)) return Result.fail("The arguments must be a JSON object.")
  return Json.isDeeperThan(given, maxDepth) ? Result.fail("The arguments nest too deeply.") : Result.succeed(given)
}

/** The arguments under the server's names and in its types, or a message that tells the model what to change. */
export const read = (
  { named, others }: Parameters.Parameters,
  params: unknown,
  originalNames?: ReadonlyMap<string, string>
): Result.Result<Json.JsonObject, string> =>
  Result.flatMap(object(params), (given) => {
    const rounded = new Set<string>()
    const convert = (written: unknown, shapes: Shapes, key: string, wasText = false): unknown => {
      const value = typeof written === "string" ? fromText(shapes, written) : written
      const isExact = wasText || typeof written === "string"
      if (!isExact && typeof value === "number" && mayBeRounded(shapes, value)) rounded.add(key)
      if (Array.isArray(value)) return value.map((item) => convert(item, Parameters.itemsOf(shapes), key, isExact))
      if (!Json.isObject(value)) return value
      return Object.fromEntries(
        Object.entries(value).map(([name, field]) => [name, convert(field, fieldShapes(shapes, name), name, isExact)])
      )
    }
    const args = Object.entries(given).map(([key, value]) => {
      const name = originalNames?.get(key) ?? key
      const shapes = named.find((parameter) => parameter.name === name)?.shapes ?? others
      return [name, convert(value, shapes, key, typeof params === "string")]
    })
    if (rounded.size === 0) return Result.succeed(Object.fromEntries(args))
    return Result.fail(
      `A number in ${Text.some([...rounded], Text.quote)} is too large to arrive exactly. Call the tool again with all its digits in a string.`
    )
  })
