/** Checks wire data against a schema in place: a valid value is not copied. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as Guard from "./Guard.ts"
import * as Json from "./Json.ts"
import * as JsonCodec from "./JsonCodec.ts"
import * as LargeNumber from "./LargeNumber.ts"
import * as Text from "./Text.ts"

type AST = SchemaAST.AST

/** A check that gives the value, or one line on what is wrong with it. */
export type Decoder<A> = (value: unknown) => Result.Result<A, string>

/** The same check, without visiting unknown fields and others that accept anything. */
const namedFieldsOnly = (ast: AST): AST => {
  const common = [ast.annotations, ast.checks, ast.encoding, ast.context] as const
  if (JsonCodec.isAnyValue(ast)) return new SchemaAST.Unknown(...common)
  switch (ast._tag) {
    case "Union":
      return new SchemaAST.Union(ast.types.map(namedFieldsOnly), ast.options, ...common)
    case "Arrays":
      return new SchemaAST.Arrays(ast.isMutable, ast.elements, ast.rest.map(namedFieldsOnly), ...common)
    case "Objects":
      return new SchemaAST.Objects(
        ast.propertySignatures.map(({ name, type }) => new SchemaAST.PropertySignature(name, namedFieldsOnly(type))),
        // With neither fields nor a record, a struct would accept more than objects.
        ast.indexSignatures.filter(({ type }) => ast.propertySignatures.length === 0 || !JsonCodec.isAnyValue(type)),
        ...common
      )
    default:
      return ast
  }
}

/** Each schema that a value may have to match, once, with unions and recursive references opened. */
const alternatives = (asts: ReadonlyArray<AST>): Array<AST> => {
  const all = new Set(asts)
  for (const ast of all) {
    if (ast._tag === "Union") for (const member of ast.types) all.add(member)
    else if (ast._tag === "Suspend") all.add(ast.thunk())
  }
  return [...all]
}

const itemSchemas = (ast: AST, index: number): ReadonlyArray<AST> => {
  if (ast._tag !== "Arrays") return []
  return index < ast.elements.length ? ast.elements.slice(index, index + 1) : ast.rest
}

const fieldSchemas = (ast: AST, key: string): ReadonlyArray<AST> => {
  if (ast._tag !== "Objects") return []
  const named = ast.propertySignatures.filter(({ name }) => name === key)
  return (named.length > 0 ? named : ast.indexSignatures).map(({ type }) => type)
}

/** Converts a leaf, given the schemas that may apply to it. `undefined` drops a field. */
type Convert = (leaf: unknown, expected: ReadonlyArray<AST>) => unknown

/** Converts each leaf that the schemas describe. Only the objects and arrays in which something changes are copied. */
const convertLeaves = (asts: ReadonlyArray<AST>, value: unknown, convert: Convert): unknown => {
  if (asts.length === 0) return value
  const expected = alternatives(asts)
  const child = (member: unknown, schemasOf: (ast: AST) => ReadonlyArray<AST>): unknown =>
    convertLeaves(expected.flatMap(schemasOf), member, convert)
  if (Array.isArray(value)) {
    const items = value.map((item, index) => child(item, (ast) => itemSchemas(ast, index)))
    return items.every((item, index) => item === value[index]) ? value : items
  }
  if (!Json.isObject(value)) return convert(value, expected)
  const fields = Object.keys(value).map((key) => [key, child(value[key], (ast) => fieldSchemas(ast, key))] as const)
  if (fields.every(([key, member]) => member === value[key])) return value
  return Object.fromEntries(fields.filter(([, member]) => member !== undefined))
}

const expects = (expected: ReadonlyArray<AST>, tag: AST["_tag"]): boolean => expected.some(({ _tag }) => _tag === tag)

/** What is forgiven in the fields that a protocol names. User data is not named, so it stays as it is. */
const lenient: Convert = (leaf, expected) => {
  if (LargeNumber.is(leaf) && expects(expected, "Number")) return LargeNumber.toNumber(leaf)
  const isOptional = expected.some(({ _tag, context }) => context?.isOptional === true && _tag !== "Unknown")
  return leaf === null && isOptional ? undefined : leaf
}

const checkOf = <A>(schema: Schema.Codec<A, unknown>) => {
  const ast = namedFieldsOnly(schema.ast)
  return { check: Schema.make<Schema.Codec<A, unknown>>(ast), is: Guard.make(ast) }
}

/**
 * The decoder of a schema that transforms nothing. A `null` in an optional field reads as absent, and a large number
 * in a `number` field as the nearest `number`.
 */
export const make = <A>(schema: Schema.Codec<A, unknown>): Decoder<A> => {
  let made: ReturnType<typeof checkOf<A>> | undefined
  return (value) => {
    const { check, is } = (made ??= checkOf(schema))
    if (is(value)) return Result.succeed(value as A)
    const cleaned = convertLeaves([check.ast], value, lenient)
    return Result.mapBoth(Schema.decodeUnknownResult(check)(cleaned), {
      onSuccess: () => cleaned as A,
      onFailure: (error) => Text.excerpt(error.message)
    })
  }
}

const lossless: Convert = (leaf, expected) => {
  const number = LargeNumber.is(leaf) ? LargeNumber.toSameNumber(leaf) : leaf
  if (typeof number === "number" && expects(expected, "Number")) return number
  return expects(expected, "BigInt") ? (LargeNumber.toBigInt(leaf) ?? leaf) : leaf
}

/** The value with each integer as the `bigint` or `number` that a schema expects, where no digit is lost. */
export const withExpectedNumbers = (schema: Schema.Constraint, value: unknown): unknown =>
  convertLeaves([SchemaAST.toEncoded(schema.ast)], value, lossless)
