import { describe, expect, it } from "@effect/vitest"
import { Ajv2020 } from "ajv/dist/2020.js"
import { Result } from "effect"
import { z } from "zod"
import * as Parameters from "../../src/jsonschema/Parameters.ts"
import * as ProviderSchema from "../../src/jsonschema/ProviderSchema.ts"
import { objectionsTo } from "../ai/providers.mjs"

const rewrite = (schema, hidden?) => Result.getOrThrow(ProviderSchema.of(schema, hidden))
const withField = (a, rest = {}) => ({ type: "object", properties: { a }, ...rest })
const ajv = new Ajv2020({ strict: false })
const [string, integer] = [{ type: "string" }, { type: "integer" }]

const shape = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("circle"), radius: z.number() }),
  z.object({ kind: z.literal("box"), width: z.number(), height: z.number().optional() })
])
const tree = {
  type: "object",
  properties: { label: string, children: { type: "array", items: { $ref: "#/$defs/Tree" } } }
}

describe("ProviderSchema", () => {
  it("leaves a schema that providers accept as it is", () => {
    const a = { type: ["string", "null"], pattern: "^a", default: null, "x-hint": "b", description: "A." }
    const schema = withField({ anyOf: [a, { enum: [1] }] }, { required: ["a"], additionalProperties: false })
    expect(rewrite(schema).schema).toEqual(schema)
  })

  it.each([
    ["nothing", {}, {}, undefined],
    ["a list for properties", { type: "object", properties: [], required: null }, {}, undefined],
    ["a union at the root", z.toJSONSchema(shape), { kind: "box", width: 1 }, { kind: "star" }],
    [
      "allOf at the root",
      { allOf: [withField(integer), withField({ minimum: 1 }), { required: ["a"] }] },
      { a: 1 },
      { a: 0 }
    ],
    ["not at the root", withField(string, { not: { required: ["b"] } }), { a: "" }, { a: 1 }],
    ["a reference at the root", { $ref: "#/$defs/a%20b", $defs: { "a b": withField(string) } }, { a: "" }, { a: 1 }],
    [
      "a reference with siblings",
      withField({ $ref: "#/$defs/n", maximum: 9 }, { $defs: { n: { maximum: 5 } } }),
      { a: 5 },
      { a: 6 }
    ],
    ["a remote reference", withField({ not: { $ref: "https://example.com/a" }, type: "string" }), { a: "" }, { a: 1 }],
    [
      "recursion",
      withField({ $ref: "#/$defs/Tree", title: "T" }, { $defs: { Tree: tree } }),
      { a: { children: [{}] } },
      { a: { children: [1] } }
    ],
    ["an array without items", withField({ type: ["array", "null"] }), { a: [1] }, { a: 1 }],
    [
      "a tuple of draft 7",
      withField({ type: "array", items: [string], additionalItems: false }),
      { a: [""] },
      { a: ["", ""] }
    ],
    ["a bound of draft 4", withField({ minimum: 0, exclusiveMinimum: true }), { a: 1 }, { a: 0 }],
    ["required of draft 3", withField({ type: "string", required: true }), { a: "" }, {}],
    ["OpenAPI's nullable", withField({ type: "STRING", enum: ["a"], nullable: true }), { a: null }, { a: "b" }],
    ["Python's types", withField({ type: "int", description: null, minimum: "1", enum: [] }), { a: 0 }, { a: "" }],
    ["a pattern of another language", withField({ type: "string", pattern: "(?i)^a\\Z" }), { a: "A" }, { a: 1 }]
  ])("rewrites %s, and keeps its meaning", (_, original, valid, invalid) => {
    expect(objectionsTo("tool", original)).not.toEqual([])
    const { schema } = rewrite(original)
    expect(objectionsTo("tool", schema)).toEqual([])
    expect([ajv.validate(schema, valid), ajv.validate(schema, invalid)]).toEqual([true, false])
  })

  it("says in words what a flat schema cannot", () => {
    expect(rewrite(z.toJSONSchema(shape)).schema).toMatchObject({
      required: ["kind"],
      description: [
        "The arguments must have one of these forms:",
        '- { kind: "circle", radius: number }',
        '- { kind: "box", width: number, height?: number }'
      ].join("\n")
    })
    expect(rewrite({ not: { required: ["b"] } }).schema.description).toContain('{"not":{"required":["b"]}}')
    expect(rewrite(withField({ pattern: "\\p{L}" })).schema.properties.a).toEqual({
      description: "It must match the pattern \\p{L}"
    })
  })

  it("renames a parameter without taking another's name, and hides one", () => {
    const properties = { "filter[id]": string, filter_id: string, 名前: string, tenant: string }
    const { schema, originalNames } = rewrite({ properties, required: ["filter[id]", "tenant"] }, ["tenant"])
    expect([Object.keys(schema.properties), schema.required]).toEqual([
      ["filter_id_2", "filter_id", "parameter"],
      ["filter_id_2"]
    ])
    expect(Object.fromEntries(originalNames)).toEqual({ filter_id_2: "filter[id]", parameter: "名前" })
  })

  it("writes out only as many levels of references as fit", () => {
    const level = (n) => Object.fromEntries("abcdefgh".split("").map((key) => [key, { $ref: `#/$defs/${n + 1}` }]))
    const $defs = Object.fromEntries(
      Array.from({ length: 30 }, (_, n) => [n, { type: "object", properties: level(n) }])
    )
    const { schema } = rewrite({ $ref: "#/$defs/0", $defs })
    expect(schema.properties.h.properties.h.type).toBe("object")
    expect(JSON.stringify(schema).length).toBeLessThan(150_000)
    const wide = { type: "object", properties: { a: { description: "a".repeat(20_000) } } }
    expect(rewrite({ properties: level(0), $defs: { 1: wide } }).schema.properties.h).toEqual({
      type: "object",
      properties: {}
    })
  })

  it("reads the types of a schema whose references fan out, and gives up on the later ones", () => {
    const fields = (count, $ref) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`p${at}`, { $ref }]))
    const $defs = { wide: { type: "object", properties: fields(3000, "#/$defs/wide") } }
    const { named } = Parameters.of({ properties: fields(1000, "#/$defs/wide"), $defs })
    expect([named[0], named.at(-1)].map(({ shapes }) => shapes[0].type)).toEqual(["object", "any"])
  })

  it.each([
    [string, "takes no object"],
    [{ anyOf: [string, integer] }, "takes no object"],
    [{ $ref: "https://example.com/a" }, "cannot be followed"],
    [withField({ description: "a".repeat(200_000) }), "too large"],
    [Array.from({ length: 100 }).reduce((inner) => withField(inner), {}), "too deeply"]
  ])("says why it cannot rewrite %#", (schema, reason) => {
    expect(ProviderSchema.of(schema).failure).toContain(reason)
  })

  it("gives a schema that providers accept, or a reason, for any JSON", () => {
    let seed = 1
    const pick = (items) => items[(seed = (seed * 48_271) % 2_147_483_647) % items.length]
    const keywords =
      `type properties required items prefixItems additionalItems additionalProperties allOf anyOf oneOf not
      if then enum const $ref $defs $id pattern patternProperties dependencies minimum exclusiveMinimum minLength
      description default nullable format examples __proto__ toString a b[]`.split(/\s+/)
    const leaves = [null, true, false, -1, 2, "", "object", "array", "string", "#", "#/properties/a", "(", ["a"], []]
    const object = (depth) => Object.fromEntries([0, 1, 2].map(() => [pick(keywords), value(depth)]))
    const value = (depth) =>
      depth === 0
        ? pick(leaves)
        : pick([() => pick(leaves), () => object(depth - 1), () => [object(depth - 1), value(0)]])()
    const made = Array.from({ length: 2000 }, () => ProviderSchema.of(object(3))).filter(Result.isSuccess)
    expect(made.length).toBeGreaterThan(1000)
    expect(made.filter(({ success }) => objectionsTo("tool", success.schema).length > 0)).toEqual([])
  })
})
