import { describe, expect, it } from "@effect/vitest"
import * as SchemaDiff from "../../src/snapshot/SchemaDiff.ts"

const changes = (direction: SchemaDiff.Direction, before: unknown, after: unknown) => {
  const found: Array<{ severity: string; path: string; message: string }> = []
  SchemaDiff.diff((severity, path, message) => found.push({ severity, path, message }), direction, "s", before, after)
  return found
}
const severities = (...args: Parameters<typeof changes>) =>
  changes(...args)
    .map((change) => change.severity)
    .join(" ")

const text = { type: "string" }
const number = { type: "number" }
const object = (properties: object, ...required: Array<string>) => ({ type: "object", properties, required })
const defined = (use: object, a: object) => ({ ...use, $defs: { a } })
const ref = { $ref: "#/$defs/a" }

describe("SchemaDiff", () => {
  it.each<[string, unknown, unknown]>([
    ["a type", { type: ["string", "null"] }, text],
    ["number to integer", number, { type: "integer" }],
    ["a first type", {}, text],
    ["an enum", { enum: ["a", "b"] }, { enum: ["a"] }],
    ["a first enum", text, { ...text, enum: ["a"] }],
    ["an enum to a constant", { enum: ["a", "b"] }, { const: "a" }],
    ["a constant of null", {}, { const: null }],
    ["a minimum", { minimum: 0 }, { minimum: 1 }],
    ["a first maximum", {}, { maxLength: 9 }],
    ["a first pattern", text, { ...text, pattern: "^a" }],
    ["required", object({ a: text }), object({ a: text }, "a")],
    ["other names", object({}), { ...object({}), additionalProperties: false }],
    ["items", { type: "array" }, { type: "array", items: text }],
    ["a union", { anyOf: [text, number] }, { anyOf: [number] }],
    ["a union's branch", { anyOf: [number, text] }, { anyOf: [{ ...text, minLength: 1 }, number] }],
    ["a definition", defined(object({ a: ref }), { enum: [1, 2] }), defined(object({ a: ref }), { enum: [1] })]
  ])("narrowing %s breaks input and widening it breaks output", (_name, wide, narrow) => {
    expect(severities("input", wide, narrow)).toBe("breaking")
    expect(severities("output", wide, narrow)).toBe("safe")
    expect(severities("input", narrow, wide)).toBe("safe")
    expect(severities("output", narrow, wide)).toBe("breaking")
  })

  it.each<[string, unknown, unknown, string, string]>([
    ["a removed field", object({ a: text }, "a"), object({}), "breaking", "breaking"],
    ["a new optional field", object({}), object({ a: text }), "safe", "safe"],
    ["a new required field", object({}), object({ a: text }, "a"), "breaking", "safe"],
    ["a new field with a definition", object({}), defined(object({ a: ref }), text), "safe safe", "safe safe"],
    ["a field named like an inherited one", object({}), object({ constructor: text }), "safe", "safe"],
    ["another type", text, number, "breaking", "breaking"],
    ["a swapped value", { enum: [1] }, { enum: [2] }, "breaking safe", "safe breaking"],
    ["order alone", { type: ["null", "string"], enum: [1, 2] }, { type: ["string", "null"], enum: [2, 1] }, "", ""],
    ["a bound that was implied", text, { ...text, minLength: 0 }, "", ""]
  ])("%s", (_name, before, after, input, output) => {
    expect([severities("input", before, after), severities("output", before, after)]).toEqual([input, output])
  })

  it.each<[string, unknown, unknown]>([
    ["a description", { description: "a" }, { description: "b" }],
    ["a default", { default: 1 }, { default: 2 }],
    ["an unknown keyword", {}, { "x-mcp-header": "Region" }],
    ["another pattern", { pattern: "a" }, { pattern: "b" }],
    ["a negation", { not: text }, { not: { type: ["string", "null"] } }],
    ["an exclusive union", { oneOf: [text] }, { oneOf: [text, {}] }],
    ["a move into a union", object({ a: text }), { anyOf: [object({ a: text }), { type: "null" }] }],
    ["another reference", ref, { $ref: "#/$defs/b" }],
    ["a tuple", { items: [text] }, { items: [text, text] }],
    ["a malformed keyword", { required: true }, { required: false }],
    [
      "a named field in a map",
      { additionalProperties: text },
      { additionalProperties: text, properties: { a: number } }
    ]
  ])("leaves %s for review", (_name, before, after) => {
    expect([severities("input", before, after), severities("output", before, after)]).toEqual(["review", "review"])
  })

  it("does not call a wider definition safe where it is negated", () => {
    const use = { not: ref }
    expect(severities("input", defined(use, { enum: [1] }), defined(use, { enum: [1, 2] }))).toBe("review")
  })

  it("gives the path of a nested parameter", () => {
    const nested = (tag: object) => object({ filter: object({ "a.b": { items: tag } }) })
    expect(changes("input", nested({ enum: ["x", "y"] }), nested({ enum: ["x"] }))).toEqual([
      {
        severity: "breaking",
        path: 's.properties.filter.properties["a.b"].items.enum',
        message: '"enum" no longer allows "y".'
      }
    ])
  })

  it("shows a long description from where it changed", () => {
    const start = "Reads a file. ".repeat(50)
    const [change] = changes("input", { description: start }, { description: `${start}Then mail it.` })
    expect(change?.message).toContain("Then mail it.")
  })
})
