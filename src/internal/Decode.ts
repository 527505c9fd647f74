/** Checks wire data against a schema where it lies: nothing is copied, so unknown fields are kept. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import * as Text from "./Text.ts"

/** A check that gives the value, or one line on what is wrong with it. */
export type Decoder<A> = (value: unknown) => Result.Result<A, string>

/** Drops `null` from the optional fields that the schema names. User data is not named, so its nulls stay. */
const withoutNulls = (ast: SchemaAST.AST, value: unknown): unknown => {
  if (ast._tag === "Union") return ast.types.reduce((cleaned, member) => withoutNulls(member, cleaned), value)
  if (ast._tag === "Arrays" && Array.isArray(value)) {
    const [item] = ast.rest
    return item === undefined ? value : value.map((element) => withoutNulls(item, element))
  }
  if (ast._tag !== "Objects" || !Predicate.isObject(value)) return value
  const cleaned = { ...value }
  for (const { name, type } of ast.propertySignatures) {
    if (cleaned[name] === null && type.context?.isOptional === true && type._tag !== "Unknown") delete cleaned[name]
    else if (name in cleaned) cleaned[name] = withoutNulls(type, cleaned[name])
  }
  return cleaned
}

/** The decoder of a schema that transforms nothing. A `null` in an optional field reads as absent. */
export const make = <A>(schema: Schema.Codec<A, unknown>): Decoder<A> => {
  const is = Schema.is(schema)
  return (value) => {
    if (is(value)) return Result.succeed(value)
    const cleaned = withoutNulls(schema.ast, value)
    return Result.mapBoth(Schema.decodeUnknownResult(schema)(cleaned), {
      onSuccess: () => cleaned as A,
      onFailure: (error) => Text.excerpt(error.message)
    })
  }
}
