import { describe, expect, it, vi } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Validator from "../../src/jsonschema/Validator.ts"
import * as ExactJson from "../../src/internal/ExactJson.ts"
import type { JsonObject } from "../../src/internal/Json.ts"

const compile = (schema: JsonObject) => Effect.runPromise(Validator.compile(schema))
const verdicts = async (schema: JsonObject, ...values: Array<unknown>) => {
  const check = await compile(schema)
  return values.map((value) => check(value)._tag).join(" ")
}

const draft = (name: string) => ({ $schema: `http://json-schema.org/${name}/schema#` })
const lookahead = "^[a-z.]+@(?!\\.)[a-z]+$"
const text = { type: "string" }

type Row = [name: string, schema: JsonObject, values: Array<unknown>, expected: string]
const table = (rows: Array<Row>) =>
  it.each(rows)("%s", async (_name, schema, values, expected) => {
    expect(await verdicts(schema, ...values)).toBe(expected)
  })

describe("dialects", () => {
  const sibling = {
    definitions: { a: {} },
    properties: { a: { $ref: "#/definitions/a", type: "number", maxLength: 1 } }
  }
  table([
    ["2020-12 is the default", { prefixItems: [text] }, [["a"], [1]], "Valid Invalid"],
    ["draft-07 has no prefixItems", { ...draft("draft-07"), prefixItems: [text] }, [[1]], "Valid"],
    ["draft-07 has tuples", { ...draft("draft-07"), items: [text] }, [["a", 1], [1]], "Valid Invalid"],
    ["draft-07 hides a reference's siblings", { ...draft("draft-07"), ...sibling }, [{ a: "long" }], "Valid"],
    ["2020-12 applies them", sibling, [{ a: "long" }], "Invalid"],
    ["2019-09", { ...draft("draft/2019-09"), dependentRequired: { a: ["b"] } }, [{}, { a: 1 }], "Valid Invalid"],
    ["draft-06 has no if", { ...draft("draft-06"), if: false, else: false }, [1], "Valid"],
    ["draft-04 bounds", { ...draft("draft-04"), id: "a", minimum: 1, exclusiveMinimum: true }, [2, 1], "Valid Invalid"],
    ["any other", { ...draft("draft-03"), ...text }, [1], "Unchecked"],
    ["formats are annotations", { allOf: [{ format: "email" }, { format: "novel" }] }, ["x"], "Valid"]
  ])
})

describe("verdicts", () => {
  table([
    ["$async", { $async: true, ...text }, ["a", 1], "Valid Invalid"],
    ["nullable", { ...text, nullable: true }, [null, "a", 1], "Valid Valid Invalid"],
    ["not nullable", { ...text, nullable: false }, [null], "Invalid"],
    ["a nullable enum", { ...text, enum: ["a"], nullable: true }, [null, "a", "b"], "Valid Valid Invalid"],
    ["a nullable allOf", { allOf: [text], nullable: true }, [null, "a", 1], "Valid Valid Invalid"],
    ["a nullable anyOf", { anyOf: [text], nullable: true }, [null, "a", 1], "Valid Valid Invalid"],
    ["a nullable reference", { $defs: { text }, $ref: "#/$defs/text", nullable: true }, [null, 1], "Valid Invalid"],
    ["nullable alone", { nullable: true }, [null], "Valid"],
    ["$data", { const: { $data: "0" } }, [{ $data: "0" }, 1], "Valid Invalid"],
    ["properties named like keywords", { properties: { nullable: text, default: text } }, [{ default: 1 }], "Invalid"],
    ["inherited names", { required: ["toString"] }, [{}, { toString: 1 }], "Invalid Valid"],
    ["data that shadows methods", { enum: [{ valueOf: 1 }] }, [{ valueOf: 1 }, { valueOf: 2 }], "Valid Invalid"],
    ["decimal steps", { multipleOf: 0.01 }, [19.99, 0.07, 1e21, 0.075], "Valid Valid Valid Invalid"],
    [
      "uniqueItems ignores key order",
      { uniqueItems: true },
      [
        [1, "1"],
        [
          { a: 1, b: 2 },
          { b: 2, a: 1 }
        ]
      ],
      "Valid Invalid"
    ],
    ["two patterns", { allOf: [{ pattern: "^a" }, { pattern: "b$" }] }, ["ab", "aa"], "Valid Invalid"],
    ["ECMAScript classes", { pattern: "^\\s\\u00e9\\-$" }, ["\u00a0é-", "xé-"], "Valid Invalid"],
    ["a remote reference", { $ref: "https://schemas.example/a.json" }, [1], "Unchecked"],
    ["a malformed schema", { type: "text" }, [1], "Unchecked"],
    ["a step of zero", { multipleOf: 0 }, [1], "Unchecked"]
  ])

  it("gives the path and the rule, and no value", async () => {
    const check = await compile({ properties: { rows: { items: { properties: { pin: { maxLength: 2 } } } } } })
    expect(check({ rows: [{}, { pin: "hunter2" }] })).toEqual({
      _tag: "Invalid",
      detail: "/rows/1/pin: must NOT have more than 2 characters (maxLength)"
    })
  })

  it("changes neither schema nor value, and prints nothing", async () => {
    const warn = vi.spyOn(console, "warn")
    const schema = { ...draft("draft-07"), nullable: true, properties: { a: { default: 1, format: "novel" } } }
    const before = structuredClone(schema)
    const value = { b: "1" }
    expect(await verdicts(schema, value)).toBe("Valid")
    expect([schema, value, warn.mock.calls]).toEqual([before, { b: "1" }, []])
    warn.mockRestore()
  })

  it("keeps one schema's $id from another", async () => {
    const $id = "https://schemas.example/shared"
    expect(await verdicts({ $id, ...text }, 1)).toBe("Invalid")
    expect(await verdicts({ $id, type: "number" }, 1)).toBe("Valid")
    expect(await verdicts({ $ref: $id }, 1)).toBe("Unchecked")
  })
})

describe("a rule that cannot be run causes no false failure", () => {
  const email = { pattern: lookahead }
  table([
    ["the rest is checked", { properties: { to: email, n: text } }, [{ to: "a@b" }, { n: 1 }], "Unchecked Invalid"],
    ["under not", { not: email }, ["1"], "Unchecked"],
    ["under not, by reference", { not: { $ref: "#/$defs/e" }, $defs: { e: email } }, ["1"], "Unchecked"],
    ["under oneOf", { oneOf: [{ ...text, ...email }, { const: "1" }] }, ["1", 1], "Unchecked Invalid"],
    ["under if", { if: { not: email }, else: false }, ["1"], "Unchecked"],
    ["under contains", { contains: email, maxContains: 1 }, [["a@b", "1"]], "Unchecked"],
    [
      "for names",
      { patternProperties: { [lookahead]: text }, additionalProperties: false },
      [{ "a@b": "" }],
      "Unchecked"
    ],
    ["a back-reference", { pattern: "^(a)\\1$" }, ["aa"], "Unchecked"],
    ["another language's anchors", { pattern: "\\Aa\\Z" }, ["a"], "Unchecked"],
    ["annotations from if", { if: { properties: { a: text } }, unevaluatedProperties: false }, [{ a: "" }], "Unchecked"]
  ])
})

describe("no schema stalls the host", () => {
  const range = (length: number) => Array.from({ length }, (_, i) => i)
  const doubling = (keyword: string) => {
    const level = (i: number) => (i === 60 ? text : { [keyword]: range(2).map(() => ({ $ref: `#/levels/${i + 1}` })) })
    return { $ref: "#/levels/0", levels: range(61).map(level) }
  }

  it.each([
    ["anyOf", 1],
    ["allOf", "a"]
  ])("stops references that double through %s", async (keyword, value) => {
    const check = await compile(doubling(keyword))
    expect(check(value)).toEqual({ _tag: "Unchecked", reason: "checking it takes too many steps" })
  })

  table([
    ["backtracking", { pattern: "^(a+)+$" }, [`${"a".repeat(5000)}!`], "Invalid"],
    ["a huge repeat", { pattern: `(${"ab".repeat(500)}){1000}` }, ["a"], "Unchecked"],
    ["a cycle", { allOf: [{ $ref: "#" }] }, [1], "Unchecked"],
    ["too many rules", { anyOf: range(6000).map((minimum) => ({ minimum })) }, [1], "Unchecked"],
    ["too deep", range(5000).reduce<JsonObject>((not) => ({ not }), {}), [1], "Unchecked"],
    ["many unique objects", { uniqueItems: true }, [range(100_000).map((id) => ({ id }))], "Valid"]
  ])

  it("gives a large value a larger budget, each time", async () => {
    const schema = { items: { $ref: "#/$defs/row" }, $defs: { row: { properties: { id: { minimum: 0 } } } } }
    const rows = range(300_000).map((id) => ({ id }))
    expect(await verdicts(schema, rows, rows, [...rows, { id: -1 }])).toBe("Valid Valid Invalid")
  })
})

describe("lookaheads at the start", () => {
  const texts = ["", "a", "b", "ab", "a1", "ba1", "a.b@c.de", ".a@c.de", "a..b@c.de", "a@c", "(a", "|"]
  it.each([
    String.raw`^(?!\.)(?!.*\.\.)([\w'+\-\.]*)[\w+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$`,
    String.raw`^(?=.*\d)(?=.*[a-z]).{2,}$`,
    String.raw`^(?!a|b$)(?:.|ba1)`,
    String.raw`^(?![()|])`
  ])("%s gives JavaScript's verdicts", async (pattern) => {
    const expected = texts.map((each) => (new RegExp(pattern).test(each) ? "Valid" : "Invalid"))
    expect(await verdicts({ pattern }, ...texts)).toBe(expected.join(" "))
  })

  it.each(["^(?!a)b|a", "(?!a)b", "^(?!(a))b", "^(?!a)*b", "^(?!a)b)(c"])("%s stays unchecked", async (pattern) => {
    expect(await verdicts({ pattern }, "ab")).toBe("Unchecked")
  })
})

describe("large numbers", () => {
  const [id, next] = ["1234567890123456789", "1234567890123456790"]
  it.each([
    [`{"type":"integer"}`, `${id},1e400,${id}.5`, "Valid Valid Invalid"],
    [`{"type":"number"}`, `${id},${id}.5`, "Valid Valid"],
    [`{"type":["object","string"]}`, id, "Invalid"],
    [`{"required":["a"],"maxProperties":0}`, id, "Valid"],
    [`{"maximum":${id}}`, `${id},${next},5,1e400`, "Valid Invalid Valid Invalid"],
    [`{"minimum":${next}}`, `${id},${next},5`, "Invalid Valid Invalid"],
    [`{"exclusiveMaximum":${next},"exclusiveMinimum":0}`, `${id},${next},-${id},-0`, "Valid Invalid Invalid Invalid"],
    [
      `{"items":{"$ref":"#"},"additionalProperties":{"$ref":"#"},"maximum":${id}}`,
      `[{"a":${id}}],[1,{"a":${next}}]`,
      "Valid Invalid"
    ],
    [
      `{"$ref":"#/$defs/a","$defs":{"a":{"const":${id}}}}`,
      `${id},${id}.0,${next},"${id}"`,
      "Valid Valid Invalid Invalid"
    ],
    [`{"enum":[1e21,{"a":${id}}]}`, `1000000000000000000000,{"a":${id}},{"a":${next}}`, "Valid Valid Invalid"],
    [`{"multipleOf":10}`, `${id},${next},1e400,1e999999999`, "Invalid Valid Valid Unchecked"],
    [`{"multipleOf":${id}}`, `2469135780246913578,${next},0`, "Valid Invalid Valid"],
    [`{"uniqueItems":true}`, `[${id},${next},"${id}"],[${id},${id}.0]`, "Valid Invalid"],
    [`{"maxLength":${id},"maxItems":1e400}`, `"a",[1]`, "Valid Valid"]
  ])("%s judges %s", async (schema, values, expected) => {
    expect(await verdicts(ExactJson.parse(schema), ...ExactJson.parse(`[${values}]`))).toBe(expected)
  })
})
