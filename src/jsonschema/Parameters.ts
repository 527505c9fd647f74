/** Reads the names and types of the parameters in a JSON Schema. A part that it cannot read allows any value. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"

/** One of the forms that a value may take. */
export type Shape =
  | { readonly type: "any" | "string" | "number" | "integer" | "boolean" | "null" }
  | { readonly type: "object"; readonly fields: ReadonlyArray<Parameter> }
  | { readonly type: "array"; readonly items: ReadonlyArray<Shape> }
  | { readonly type: "literal"; readonly value: unknown }

/** One named input. */
export interface Parameter {
  readonly name: string
  readonly shapes: ReadonlyArray<Shape>
  readonly required: boolean
  readonly description?: string | undefined
  readonly default?: unknown
}

/** The inputs of a tool, a prompt or a form. */
export interface Parameters {
  readonly named: ReadonlyArray<Parameter>
  /** The forms of a value under any other name. Empty if other names are not expected. */
  readonly others: ReadonlyArray<Shape>
}

const anything: ReadonlyArray<Shape> = [{ type: "any" }]
const maxParts = 200
/** How many parts, values and fields are read of one schema in all. */
const maxWork = 200_000
const plainTypes = ["string", "number", "integer", "boolean", "null"] as const

/** JSON Schema's types, and the names that other languages give them. */
const types = new Map(
  Object.entries({
    string: ["str"],
    integer: ["int", "long"],
    number: ["float", "double"],
    boolean: ["bool"],
    array: ["list"],
    object: ["dict"],
    null: []
  }).flatMap(([type, aliases]) => [type, ...aliases].map((name) => [name, type] as const))
)

/** The types that a schema names, as JSON Schema calls them. It is empty if one of them is unknown. */
export const typesOf = ({ type, nullable }: Json.JsonObject): Array<string> => {
  const named = [type].flat().map((name) => (Predicate.isString(name) ? types.get(name.toLowerCase()) : undefined))
  return named.every(Predicate.isString) && named.length > 0
    ? [...new Set([...named, ...(nullable === true ? ["null"] : [])])]
    : []
}

/** The array under a keyword, or an empty one. */
export const listAt = (schema: unknown, key: string): ReadonlyArray<unknown> => {
  const value = Json.at(schema, [key])
  return Array.isArray(value) ? value : []
}

/** What a JSON Pointer into the same document, such as `#/$defs/a`, leads to. */
export const resolve = (root: unknown, reference: unknown): unknown => {
  if (!Predicate.isString(reference) || !/^#(?:\/|$)/.test(reference)) return undefined
  const decoded = Result.getOrElse(
    Result.try(() => decodeURIComponent(reference)),
    () => reference
  )
  const path = decoded.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"))
  return Json.at(root, path.slice(1))
}

/** A schema and those that it includes by `allOf` or by a reference into the same document, each once. */
export const partsOf = (root: unknown, schema: unknown): Array<Json.JsonObject> => {
  const parts = new Set([schema])
  for (const part of parts) {
    parts.add(resolve(root, Json.at(part, ["$ref"])))
    for (const each of listAt(part, "allOf").slice(0, maxParts)) parts.add(each)
    if (parts.size > maxParts) break
  }
  return [...parts].filter(Json.isObject)
}

/** The alternatives of a schema. */
export const branchesOf = (schema: unknown): Array<unknown> => [...listAt(schema, "anyOf"), ...listAt(schema, "oneOf")]

/** The properties that a schema itself declares. */
export const propertiesOf = ({ properties }: Json.JsonObject): Array<[string, unknown]> =>
  Json.isObject(properties) ? Object.entries(properties) : []

const first = (parts: ReadonlyArray<Json.JsonObject>, key: string): unknown => parts.find((part) => key in part)?.[key]

const fieldsOf = (
  parts: ReadonlyArray<Json.JsonObject>,
  read: (schema: unknown) => ReadonlyArray<Shape>
): Array<Parameter> =>
  parts.flatMap((part) => {
    const required = new Set(listAt(part, "required"))
    return propertiesOf(part).map(([name, field]) => ({ name, shapes: read(field), required: required.has(name) }))
  })

/** What any one item may be. In a tuple, `items` is only for those after `prefixItems`. */
const itemSchemaOf = (parts: ReadonlyArray<Json.JsonObject>): unknown => {
  const [leading, rest] = [first(parts, "prefixItems"), first(parts, "items")]
  return Array.isArray(leading) ? { anyOf: [...leading, rest] } : rest
}

const widthOf = (part: Json.JsonObject): number =>
  ["enum", "required", "anyOf", "oneOf", "type"].reduce(
    (sum, key) => sum + listAt(part, key).length,
    1 + propertiesOf(part).length
  )

const shapesOf = (root: unknown, start: unknown, work: { left: number }): ReadonlyArray<Shape> => {
  // References may form cycles, or fan out without end.
  let steps = 500
  const visit = (schema: unknown, depth: number): ReadonlyArray<Shape> => {
    if (depth > 6 || steps-- <= 0 || work.left <= 0) return anything
    const parts = partsOf(root, schema)
    for (const part of parts) work.left -= widthOf(part)
    const values = parts.flatMap((part) => ("const" in part ? [part["const"]] : listAt(part, "enum")))
    if (values.length > 0) return values.map((value) => ({ type: "literal", value }))
    const branches = parts.flatMap(branchesOf).flatMap((branch) => visit(branch, depth + 1))
    if (branches.length > 0 && branches.every(({ type }) => type !== "any")) return branches
    const typed = typesOf(parts.find((part) => "type" in part) ?? {}).flatMap((type): ReadonlyArray<Shape> => {
      if (type === "array") return [{ type, items: visit(itemSchemaOf(parts), depth + 1) }]
      if (type === "object") return [{ type, fields: fieldsOf(parts, (field) => visit(field, depth + 2)) }]
      return plainTypes.filter((plain) => plain === type).map((plain) => ({ type: plain }))
    })
    return typed.length > 0 ? typed : anything
  }
  return visit(start, 0)
}

/** The parameters of an object's schema. One that only some alternatives have is optional. */
export const of = (schema: Json.JsonObject): Parameters => {
  const always = partsOf(schema, schema)
  const branches = always.flatMap(branchesOf).slice(0, maxParts)
  const parts = [...new Set([...always, ...branches.flatMap((branch) => partsOf(schema, branch))])]
  const work = { left: maxWork }
  const required = new Set(always.flatMap((part) => listAt(part, "required")).filter(Predicate.isString))
  const declared = new Map<string, Array<unknown>>()
  for (const [name, property] of parts.flatMap(propertiesOf))
    (declared.get(name) ?? declared.set(name, []).get(name))?.push(property)
  const extra = first(always, "additionalProperties") ?? declared.size === 0
  for (const name of required) if (!declared.has(name)) declared.set(name, [extra])

  const named = Array.from(declared, ([name, versions]): Parameter => {
    const own = partsOf(schema, versions[0])
    return {
      name,
      shapes: shapesOf(schema, versions.length === 1 ? versions[0] : { anyOf: versions }, work),
      required: required.has(name) && first(own, "default") === undefined,
      description: [first(own, "description"), first(own, "title")].find(Predicate.isString),
      default: first(own, "default")
    }
  })
  if (first(parts, "patternProperties") !== undefined) return { named, others: anything }
  return { named, others: extra === false ? [] : shapesOf(schema, extra, work) }
}

/** Whether one of these shapes is of this type. */
export const allows = (shapes: ReadonlyArray<Shape>, type: Shape["type"]): boolean =>
  shapes.some((shape) => shape.type === type)

/** The shapes of the items, where a value of these shapes is an array. */
export const itemsOf = (shapes: ReadonlyArray<Shape>): ReadonlyArray<Shape> =>
  shapes.flatMap((shape) => (shape.type === "array" ? shape.items : []))

const describeField = ({ name, required, shapes }: Parameter): string =>
  `${Text.excerpt(name, 60)}${required ? "" : "?"}: ${describe(shapes)}`

/** Shapes in TypeScript's notation, fit to print. */
export const describe = (shapes: ReadonlyArray<Shape>): string => {
  const names = shapes.map((shape) => {
    if (shape.type === "literal") return Text.excerpt(ExactJson.stringify(shape.value), 60)
    if (shape.type === "object" && shape.fields.length > 0) return `{ ${Text.some(shape.fields, describeField, 20)} }`
    if (shape.type !== "array") return shape.type
    return shape.items.length > 1 ? `(${describe(shape.items)})[]` : `${describe(shape.items)}[]`
  })
  const distinct = [...new Set(names)]
  return [...distinct.slice(0, 20), ...(distinct.length > 20 ? ["…"] : [])].join(" | ")
}
