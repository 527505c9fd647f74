/** A tool's input schema as every model provider accepts it: one plain object at the root, with plain names. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import * as Canonical from "../internal/Canonical.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import * as Parameters from "./Parameters.ts"
import * as Portable from "./Portable.ts"

/** A schema for a model, and the way back. */
export interface ProviderSchema {
  readonly schema: JsonObject
  /** Its length as JSON. */
  readonly length: number
  /** The server's name for each parameter that the model knows by another. */
  readonly originalNames: ReadonlyMap<string, string>
}

/** What an object's schema says of its properties, whatever it is composed of. */
interface Fields {
  readonly properties: ReadonlyArray<readonly [name: string, schema: unknown]>
  readonly required: ReadonlyArray<string>
}

const maxLength = 150_000
const acceptedName = /^[A-Za-z0-9_.-]{1,64}$/

/** Rules that a provider refuses at the root, or that speak of properties by the server's names. */
const rulesInWords = ["not", "enum", "const", "if", "then", "else"]

const allowsObject = ({ type = "object" }: JsonObject): boolean => [type].flat().includes("object")

const alternativesOf = (part: JsonObject): Array<JsonObject> =>
  Parameters.branchesOf(part).filter(Json.isObject).filter(allowsObject)

const groupByName = (properties: Fields["properties"]): Array<[string, Array<unknown>]> => {
  const groups = new Map<string, Map<string, unknown>>()
  for (const [name, schema] of properties)
    groups.set(name, (groups.get(name) ?? new Map()).set(Canonical.key(schema), schema))
  return Array.from(groups, ([name, versions]) => [name, [...versions.values()]])
}

/** One schema for a property that several declare. */
const merge = (properties: Fields["properties"], keyword: "allOf" | "anyOf"): Fields["properties"] =>
  groupByName(properties).map(([name, all]) => {
    // An empty schema is there only because its name is required.
    const versions = all.filter((schema) => !Json.equals(schema, {}))
    return [name, versions.length > 1 ? { [keyword]: versions } : (versions[0] ?? {})]
  })

const fieldsOf = (schema: JsonObject): Fields => {
  const each = Parameters.partsOf(undefined, schema).flatMap((part): Array<Fields> => {
    const alternatives = alternativesOf(part).map(fieldsOf)
    const conditional = [part.then, part.else].filter(Json.isObject).map(fieldsOf)
    const own = Parameters.propertiesOf(part)
    const optional = [...alternatives, ...conditional].flatMap(({ properties }) => properties)
    const declared = new Set(own.flatMap(([name, field]) => (Json.equals(field, {}) ? [] : name)))
    const common = alternatives[0]?.required.filter((name) =>
      alternatives.every(({ required }) => required.includes(name))
    )
    return [
      { properties: own, required: Parameters.listAt(part, "required").filter(Predicate.isString) },
      {
        properties: merge(
          optional.filter(([name]) => !declared.has(name)),
          "anyOf"
        ),
        required: common ?? []
      }
    ]
  })
  const required = [...new Set(each.flatMap((fields) => fields.required))]
  const properties = [...each.flatMap((fields) => fields.properties), ...required.map((name) => [name, {}] as const)]
  return { properties: merge(properties, "allOf"), required }
}

/** A name that providers accept for each of these, with none the same. */
const acceptedNames = (names: ReadonlyArray<string>): Map<string, string> => {
  const taken = new Set(names)
  let count = 1
  const rename = (name: string): string => {
    const stem =
      name
        .replace(/[^A-Za-z0-9_.-]+/g, "_")
        .replace(/^_|_$/g, "")
        .slice(0, 58) || "parameter"
    let free = stem
    while (taken.has(free)) free = `${stem}_${++count}`
    taken.add(free)
    return free
  }
  return new Map(names.map((name) => [name, acceptedName.test(name) ? name : rename(name)]))
}

/** One alternative in TypeScript's notation. */
const describeAlternative = (alternative: JsonObject, names: ReadonlyMap<string, string>): string => {
  const { properties, required } = fieldsOf(alternative)
  const { named } = Parameters.of({ properties: Object.fromEntries(properties) })
  const fields = named.flatMap(({ name, shapes }) => {
    const type = Parameters.allows(shapes, "any") ? "" : `: ${Parameters.describe(shapes)}`
    return names.has(name) ? `${names.get(name)}${required.includes(name) ? "" : "?"}${type}` : []
  })
  const { description } = alternative
  return `- { ${fields.join(", ")} }${Predicate.isString(description) ? ` ${Text.excerpt(description)}` : ""}`
}

/** What the flat schema no longer says, in words. */
const notesOf = (root: JsonObject, names: ReadonlyMap<string, string>): Array<string> =>
  Parameters.partsOf(undefined, root).flatMap((part) => {
    const forms = alternativesOf(part).map((alternative) => describeAlternative(alternative, names))
    const rules = JSON.stringify(Struct.pick(part, rulesInWords))
    return [
      ...(forms.length > 1 ? [`The arguments must have one of these forms:\n${forms.join("\n")}`] : []),
      ...(rules === "{}" ? [] : [`The arguments must also satisfy this JSON Schema: ${rules}`])
    ]
  })

const flatten = (root: JsonObject, hidden: ReadonlyArray<string>): ProviderSchema => {
  const { properties, required } = fieldsOf(root)
  const shown = properties.filter(([name]) => !hidden.includes(name))
  const names = acceptedNames(shown.map(([name]) => name))
  const renamed = shown.map(([name, field]) => {
    const accepted = names.get(name) ?? name
    const isSame = accepted === name || !Json.isObject(field)
    return [accepted, isSame ? field : Portable.withNote(field, `Also known as ${Text.quote(name)}.`)]
  })
  const flat = {
    ...Struct.omit(root, ["allOf", "anyOf", "oneOf", ...rulesInWords]),
    type: "object",
    properties: Object.fromEntries(renamed),
    ...((required.length > 0 || "required" in root) && { required: required.flatMap((name) => names.get(name) ?? []) })
  }
  const schema = notesOf(root, names).reduce<JsonObject>(Portable.withNote, flat)
  return {
    schema,
    length: JSON.stringify(schema).length,
    originalNames: new Map([...names].flatMap(([name, accepted]) => (name === accepted ? [] : [[accepted, name]])))
  }
}

/** Rewrites a schema without its `hidden` parameters, or says why that cannot be done. */
export const of = (schema: JsonObject, hidden: ReadonlyArray<string> = []): Result.Result<ProviderSchema, string> => {
  const tooLarge = Result.fail("its input schema is too large or nests too deeply")
  if (schema.$ref !== undefined && Parameters.resolve(schema, schema.$ref) === undefined)
    return Result.fail("its input schema is a reference that cannot be followed")
  const root = Portable.of(schema)
  if (root === undefined) return tooLarge
  const isObject = (part: JsonObject) =>
    allowsObject(part) && (Parameters.branchesOf(part).length === 0 || alternativesOf(part).length > 0)
  if (!Parameters.partsOf(undefined, root).every(isObject)) return Result.fail("its input schema takes no object")
  const flat = flatten(root, hidden)
  return flat.length > maxLength ? tooLarge : Result.succeed(flat)
}
