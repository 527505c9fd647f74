/**
 * What providers refuse in a request's tools, outside their strict modes, by their API references and error messages.
 * It shares no code with the rewriting that it checks.
 */
import { Ajv2020 } from "ajv/dist/2020.js"

const ajv = new Ajv2020()
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value)
const has = (node, type) => [node.type].flat().includes(type)

const nodesOf = (node) => {
  if (!isObject(node)) return []
  const named = ["properties", "patternProperties", "$defs", "definitions"].flatMap((key) =>
    Object.values(node[key] ?? {})
  )
  const keys = ["items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"]
  return [node, ...[...named, ...keys.flatMap((key) => node[key])].flatMap(nodesOf)]
}

const compiles = (pattern) => {
  try {
    return RegExp(pattern, "u") && !pattern.includes("\\p{")
  } catch {
    return false
  }
}

const everywhere = (holds) => (_, schema) => nodesOf(schema).every(holds)
const plainRoot = (keys) => (_, schema) => schema.type === "object" && keys.every((key) => !(key in schema))
const complete = {
  properties: everywhere((node) => !has(node, "object") || isObject(node.properties)),
  items: everywhere((node) => !has(node, "array") || isObject(node.items))
}

const rules = {
  OpenAI: {
    name: (name) => /^[A-Za-z0-9_-]{1,64}$/.test(name),
    root: plainRoot(["oneOf", "anyOf", "allOf", "enum", "not"]),
    patterns: everywhere(({ pattern = "" }) => compiles(pattern)),
    ...complete
  },
  Anthropic: {
    name: (name) => /^[A-Za-z0-9_-]{1,64}$/.test(name),
    root: plainRoot(["oneOf", "anyOf", "allOf"]),
    keys: (_, schema) => Object.keys(schema.properties ?? {}).every((key) => /^[A-Za-z0-9_.-]{1,64}$/.test(key)),
    "2020-12": (_, schema) => ajv.validate("https://json-schema.org/draft/2020-12/schema", schema)
  },
  // For its `parametersJsonSchema`.
  Gemini: {
    name: (name) => /^[A-Za-z_][A-Za-z0-9_.-]{0,63}$/.test(name),
    root: plainRoot([]),
    references: everywhere(
      (node) =>
        !("$ref" in node) ||
        (String(node.$ref).startsWith("#") && Object.keys(node).every((key) => key.startsWith("$")))
    ),
    ...complete
  }
}

/** Each rule that one tool breaks. */
export const objectionsTo = (name, schema) =>
  Object.entries(rules).flatMap(([provider, own]) =>
    Object.entries(own).flatMap(([rule, holds]) => (holds(name, schema) ? [] : `${name}: ${provider}, ${rule}`))
  )

/** Each rule that the Effect AI tools of one request break. */
export const objections = (tools) => [
  ...(tools.length > 128 ? ["OpenAI, count"] : []),
  ...tools.flatMap(({ name, jsonSchema }) => objectionsTo(name, jsonSchema))
]
