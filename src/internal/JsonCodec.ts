/**
 * Schemas that lose nothing of a JSON value. `Schema.toCodecJson` has to give plain JSON, which the other side parses
 * natively, so there a large number is written as `{ "$number": "<digits>" }`.
 */
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import * as SchemaGetter from "effect/SchemaGetter"
import * as Json from "./Json.ts"
import * as LargeNumber from "./LargeNumber.ts"

/** Data that has a key like the tag gets one more `$` on it, so that it is never taken for the tag. */
const tagLike = /^\$+number$/

const tag = (value: unknown): unknown => {
  if (typeof value === "bigint" || LargeNumber.is(value)) return { $number: String(value) }
  if (Array.isArray(value)) return value.map(tag)
  if (!Json.isObject(value)) return value
  if (typeof value.toJSON === "function") return tag(value.toJSON())
  const copy = {}
  for (const key of Object.keys(value)) {
    const member = value[key]
    if (member !== undefined) Record.assignProperty(copy, tagLike.test(key) ? `$${key}` : key, tag(member))
  }
  return copy
}

const untag = (value: unknown): unknown => {
  if (Array.isArray(value)) return value.map(untag)
  if (!Json.isObject(value)) return value
  const { $number: literal } = value
  const members = Object.entries(value)
  if (members.length === 1 && typeof literal === "string" && LargeNumber.isLiteral(literal)) {
    return LargeNumber.fromLiteral(literal)
  }
  return Object.fromEntries(members.map(([key, member]) => [key.replace(/^\$(?=\$+number$)/, ""), untag(member)]))
}

/** Both sides of the link are validated after these getters have run, which is what makes the casts safe. */
const tagged = <A, Encoded>(json: Schema.Codec<Encoded>): SchemaAST.Link =>
  Schema.link<A>()(json, {
    decode: SchemaGetter.transform((value) => untag(value) as A),
    // A field that is `undefined` is left out, as `JSON.stringify` leaves it out.
    encode: SchemaGetter.transformOptional(Option.flatMap((value) => Option.fromUndefinedOr(tag(value) as Encoded)))
  })

const guardKey = "~effect-mcp-host/guard"

/** A Schema for the JSON values that pass a guard, taken as they are. `json` is the shape of their tagged form. */
export const declare = <A, Encoded>(
  is: (value: unknown) => value is A,
  expected: string,
  json: Schema.Codec<Encoded>
): Schema.Codec<A> => Schema.declare(is, { expected, [guardKey]: is, toCodecJson: () => tagged<A, Encoded>(json) })

/** The guard that a node was declared with, if `declare` made it. */
export const guardOf = (ast: SchemaAST.AST): ((value: unknown) => boolean) | undefined =>
  ast.annotations?.[guardKey] as ((value: unknown) => boolean) | undefined

const anyValue = "a JSON value"

/** Any JSON value, taken as it is. */
export const AnyValue: Schema.Codec<unknown> = declare((_value): _value is unknown => true, anyValue, Schema.Json)

/** Whether a node is `AnyValue`, which leaves a check nothing to do. */
export const isAnyValue = (ast: SchemaAST.AST): boolean =>
  ast._tag === "Declaration" && ast.annotations?.expected === anyValue && ast.checks === undefined

/** A struct that keeps unknown fields. Its type names only the known ones, so a misspelt field does not compile. */
export interface OpenStruct<Fields extends Schema.Struct.Fields> extends Schema.Codec<
  Schema.Struct.Type<Fields>,
  Schema.Struct.Encoded<Fields>
> {
  readonly fields: Fields
}

const otherFields = Schema.Record(Schema.String, AnyValue)

/** Makes an `OpenStruct`. */
export const openStruct = <const Fields extends Schema.Struct.Fields>(fields: Fields): OpenStruct<Fields> =>
  Schema.make(Schema.StructWithRest(Schema.Struct(fields), [otherFields]).ast, { fields })
