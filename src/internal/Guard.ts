/**
 * `Schema.is` for parsed JSON, as plain functions. Before V8 has compiled it, Effect's interpreter takes a fifth of a
 * tool call's time, and Effect's compiler takes as long to load as hundreds of calls. Rarer kinds of schema go to `Schema.is`.
 */
import { constTrue } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as SchemaAST from "effect/SchemaAST"
import * as JsonCodec from "./JsonCodec.ts"

/** Whether a value matches a schema. */
export type Guard = (value: unknown) => boolean

const ofStruct = ({ propertySignatures }: SchemaAST.Objects): Guard => {
  const fields = new Map(
    propertySignatures.map(({ name, type }) => [name, { is: make(type), isRequired: !type.context?.isOptional }])
  )
  const required = [...fields.values()].filter(({ isRequired }) => isRequired).length
  // Most optional fields are absent, so it is quicker to go through those that the value has.
  return (value) => {
    if (!Predicate.isObject(value)) return false
    let missing = required
    for (const key in value) {
      const field = fields.get(key)
      if (field === undefined) continue
      if (!field.is(value[key])) return false
      if (field.isRequired) missing--
    }
    return missing === 0
  }
}

const ofType = (ast: SchemaAST.AST): Guard | undefined => {
  switch (ast._tag) {
    case "Unknown":
      return constTrue
    case "String":
      return Predicate.isString
    case "Number":
      return Predicate.isNumber
    case "Boolean":
      return Predicate.isBoolean
    case "Literal":
      return (value) => value === ast.literal
    case "Declaration":
      return JsonCodec.guardOf(ast)
    case "Union": {
      const members = ast.types.map(make)
      return ast.options?.mode === "oneOf" ? undefined : (value) => members.some((is) => is(value))
    }
    case "Arrays": {
      const [is, ...others] = ast.rest.map(make)
      if (is === undefined || others.length + ast.elements.length > 0) return undefined
      // `every` would skip the holes of an array.
      return (value) => Array.isArray(value) && value.findIndex((item) => !is(item)) === -1
    }
    case "Objects":
      return ast.propertySignatures.length > 0 && ast.indexSignatures.length === 0 ? ofStruct(ast) : undefined
    default:
      return undefined
  }
}

const both =
  (first: Guard, second: Guard): Guard =>
  (value) =>
    first(value) && second(value)

const ofCheck = (check: SchemaAST.Check<unknown>, ast: SchemaAST.AST): Guard =>
  check._tag === "FilterGroup"
    ? check.checks.map((each) => ofCheck(each, ast)).reduce(both)
    : (value) => check.run(value, ast, {}) === undefined

/** The guard of a schema's decoded type. */
export const make = (ast: SchemaAST.AST): Guard => {
  const is = ofType(ast)
  if (is === undefined) return Schema.is(Schema.make<Schema.Codec<unknown>>(ast))
  return ast.checks?.map((check) => ofCheck(check, ast)).reduce(both, is) ?? is
}
