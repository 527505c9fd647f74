/**
 * Large numbers between a model and a tool. A provider's client uses native JSON, which rounds them, so they travel
 * as strings and become numbers again here.
 */
import * as Result from "effect/Result"
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"
import * as Text from "../internal/Text.ts"
import * as Parameters from "../jsonschema/Parameters.ts"

type Shapes = ReadonlyArray<Parameters.Shape>

const maxDepth = 256

const limitKeyword = /^(?:min|max|exclusiveM|multipleOf)/

/** An input schema in plain JSON. A large limit is rounded, and a value that the model may copy becomes a string. */
export const plainSchema = (schema: Json.JsonObject): Json.JsonObject =>
  ExactJson.isOrdinary(schema)
    ? schema
    : (Json.mapLeaves(schema, (leaf, keyword) => {
        if (!LargeNumber.is(leaf)) return leaf
        return limitKeyword.test(keyword) ? LargeNumber.toNumber(leaf) : leaf.text
      }) as Json.JsonObject)

const isLargeText = (value: unknown): value is string =>
  typeof value === "string" && LargeNumber.isLiteral(value) && !LargeNumber.isSafe(Number(value))

const needsReading = (value: unknown): boolean => {
  if (typeof value === "number") return !LargeNumber.isSafe(value)
  return typeof value === "object" && value !== null ? Object.values(value).some(needsReading) : isLargeText(value)
}

const allows = (shapes: Shapes, type: Parameters.Shape["type"]): boolean => shapes.some((shape) => shape.type === type)

/** The number that a string stands for, where the schema takes that number and no string. */
const fromText = (shapes: Shapes, text: string): unknown => {
  const number = LargeNumber.fromLiteral(text)
  const lists = (value: unknown): boolean =>
    shapes.some((shape) => shape.type === "literal" && Json.equals(shape.value, value))
  if (allows(shapes, "string") || lists(text)) return text
  return allows(shapes, "integer") || allows(shapes, "number") || lists(number) ? number : text
}

/** A `number` from 10^21 up prints with an exponent, and is taken for a float unless it has to be an integer. */
const mayBeRounded = (shapes: Shapes, value: number): boolean =>
  !LargeNumber.isSafe(value) && (Math.abs(value) < 1e21 || (allows(shapes, "integer") && !allows(shapes, "number")))

const fieldShapes = (shapes: Shapes, key: string): Shapes =>
  shapes
    .flatMap((shape) => (shape.type === "object" ? shape.fields : []))
    .flatMap((field) => (field.name === key ? field.shapes : []))

/** The arguments to send for those that a model gave, or a message that asks it for a number's exact digits. */
export const exactArguments = (
  schema: Json.JsonObject,
  args: Json.JsonObject
): Result.Result<Json.JsonObject, string> => {
  if (Json.isDeeperThan(args, maxDepth)) return Result.fail("The arguments nest too deeply.")
  if (!needsReading(args)) return Result.succeed(args)
  const rounded: Array<string> = []
  const readFields = (object: Json.JsonObject, shapesOf: (key: string) => Shapes): Json.JsonObject =>
    Object.fromEntries(Object.entries(object).map(([key, value]) => [key, read(value, shapesOf(key), key)]))
  const read = (value: unknown, shapes: Shapes, key: string): unknown => {
    if (typeof value === "number" && mayBeRounded(shapes, value)) rounded.push(key)
    if (isLargeText(value)) return fromText(shapes, value)
    if (Json.isObject(value)) return readFields(value, (name) => fieldShapes(shapes, name))
    if (!Array.isArray(value)) return value
    const items = shapes.flatMap((shape) => (shape.type === "array" ? shape.items : []))
    return value.map((item) => read(item, items, key))
  }
  const { named, others } = Parameters.of(schema)
  const exact = readFields(args, (key) => named.find(({ name }) => name === key)?.shapes ?? others)
  if (rounded.length === 0) return Result.succeed(exact)
  return Result.fail(
    `A number in ${Text.some([...new Set(rounded)], Text.quote)} is too large to arrive exactly. Call the tool again with all its digits in a string.`
  )
}
