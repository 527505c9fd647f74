import { expect, it } from "@effect/vitest"
import { Schema } from "effect"
import * as Decode from "../../src/internal/Decode.ts"
import * as Guard from "../../src/internal/Guard.ts"
import * as Wire from "../../src/protocol/Wire.ts"
import { editValue, seeded, ValueEdit } from "./support.ts"

const content = [
  { type: "text", text: "a", annotations: {}, more: 1 },
  { type: "image", data: "", mimeType: "image/png" },
  { type: "resource", resource: { uri: "a:b", text: "c" } },
  { type: "resource_link", uri: "a:b", size: 3 },
  { type: "new" }
]
const tool = {
  name: "a",
  title: "A",
  inputSchema: { type: "object" },
  annotations: { readOnlyHint: true },
  execution: { taskSupport: "optional" }
}

/** Has each kind of schema that a guard leaves to Effect, and each kind of check. */
const Assorted = Schema.Struct({
  pair: Schema.Tuple([Schema.String, Schema.Number]),
  rest: Schema.TupleWithRest(Schema.Tuple([Schema.String]), [Schema.Number]),
  record: Schema.Record(Schema.String, Schema.Boolean),
  one: Schema.Union([Schema.String, Schema.Literal("both")], { mode: "oneOf" }),
  nothing: Schema.optionalKey(Schema.Null),
  empty: Schema.Struct({}),
  grouped: Schema.Number.check(Schema.isInt32()),
  short: Schema.Array(Schema.NonEmptyString).check(Schema.isMaxLength(1))
})
const assorted = { pair: ["a", 1], rest: ["a", 1], record: { a: true }, one: "a", empty: {}, grouped: 1, short: ["a"] }

const cases = {
  "a result": [Wire.CallToolResult, { content, structuredContent: null, isError: false, _meta: {} }],
  "a tool": [Wire.Tool, tool],
  "a sampling request": [Wire.SamplingRequest, { messages: [{ role: "user", content }], maxTokens: 1, tools: [tool] }],
  "assorted schemas": [Assorted, assorted]
}

for (const [name, [schema, valid]] of Object.entries(cases)) {
  const [is, expected, decode] = [Guard.make(schema.ast), Schema.is(schema), Decode.make(schema)]
  it.prop(
    `judges ${name} as Schema.is does, after any edit`,
    [ValueEdit],
    ([edit]) => {
      for (const value of [valid, JSON.parse(JSON.stringify(editValue(valid, edit))), edit.value]) {
        expect(is(value)).toBe(expected(value))
        // A value that is forgiven something is a copy.
        expect(decode(value)._tag === "Success" && decode(value).success === value).toBe(expected(value))
      }
      expect(is(valid)).toBe(true)
    },
    seeded(500)
  )
}

it("refuses an array with a hole", () => {
  expect(Guard.make(Wire.CallToolResult.ast)({ content: Array(1) })).toBe(false)
})

it("refuses what matches two members of a oneOf", () => {
  expect(Guard.make(Assorted.ast)({ ...assorted, one: "both" })).toBe(false)
})
