import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import * as Result from "effect/Result"
import * as Arguments from "../../src/cli/Arguments.ts"
import * as Parameters from "../../src/jsonschema/Parameters.ts"
import type { JsonObject } from "../../src/internal/Json.ts"
import * as Wire from "../../src/protocol/Wire.ts"
import { controlCode } from "./support.ts"

const read = (schema: JsonObject, words: ReadonlyArray<string>, args = "{}") =>
  Result.gen(function* () {
    const pairs = yield* Result.all(words.map(Arguments.pair))
    return yield* Arguments.build(Parameters.of(schema), yield* Arguments.object(args), pairs)
  })
const outcome = (...given: Parameters<typeof read>) =>
  Result.merge(Result.mapError(read(...given), ({ message }) => message))
const withA = (a: unknown) => ({ properties: { a }, $defs: { n: { type: "integer" }, loop: { $ref: "#/$defs/loop" } } })

it.each<[unknown, string, unknown]>([
  [{ type: "string" }, "a=007", "007"],
  [{ type: "string" }, "a=", ""],
  [{ type: "string" }, 'a={"b":1}=', '{"b":1}='],
  [{ type: ["string", "null"] }, "a=null", "null"],
  [{ type: ["string", "null"] }, "a:=null", null],
  [{ type: "integer" }, "a=007", 7],
  [{ type: "integer" }, "a=9007199254740991", Number.MAX_SAFE_INTEGER],
  [{ type: "number" }, "a=6.02214076e23", 6.02214076e23],
  [{ type: "number" }, "a=0.00e5", 0],
  [{ type: "boolean" }, "a=false", false],
  [{ enum: ["1", 2] }, "a=1", "1"],
  [{ enum: ["1", 2] }, "a=2", 2],
  [{ anyOf: [{ const: "auto" }, { type: "integer" }] }, "a=3", 3],
  [{ allOf: [{ $ref: "#/$defs/n" }] }, "a=3", 3],
  [{ $ref: "#/$defs/loop" }, "a=3", 3],
  [{ type: "array", items: { type: "string" } }, "a=1,2", ["1,2"]],
  [{ type: "array", items: { type: "string" } }, "a=12", ["12"]],
  [{ type: "array", items: { type: "integer" } }, "a=[1,2]", [1, 2]],
  [{ type: "object" }, 'a={"id":"\\"12345678901234567890"}', { id: '"12345678901234567890' }],
  [{}, "a=007", "007"],
  [{}, "a=true", true]
])("%j reads %s", (schema, word, value) => expect(outcome(withA(schema), [word])).toEqual({ a: value }))

it.each<[unknown, string, string]>([
  [{ type: "integer" }, "a=1.5", 'takes integer, not "1.5"'],
  [{ type: "number" }, "a=", "takes number"],
  [{ type: "number" }, "a=0x10", "takes number"],
  [{ type: "integer" }, "a=1e-400", "too small"],
  [{ type: "object" }, 'a={"b":[1e-400]}', "too small"],
  [{ type: "integer" }, "a=9007199254740993.5", "takes integer"],
  [{ type: "object" }, "a=9007199254740993", "takes object"],
  [{ type: "number" }, "a=.", "takes number"],
  [{ type: "boolean" }, "a=no", "takes boolean"],
  [{ enum: ["x", "y"] }, "a=z", 'takes "x" | "y"'],
  [{ type: "array" }, "a=[1,", "is not JSON"],
  [{ type: "string" }, "a", "Expected key=value"]
])("%j refuses %s", (schema, word, reason) => expect(outcome(withA(schema), [word])).toContain(reason))

it.each<[unknown, string, string]>([
  [{ type: "number" }, "a=1e999", "1e999"],
  [{ type: "number" }, "a=-.5", "-0.5"],
  [{ type: "integer" }, "a=+009007199254740993.", "9007199254740993"],
  [{ type: "integer" }, "a=9.007199254740993e15", "9.007199254740993e15"],
  [{ type: "object" }, 'a={"id":-9007199254740993}', '{"id":-9007199254740993}'],
  [{ type: "string" }, "a=9007199254740993", '"9007199254740993"'],
  [{ type: "string" }, "a:=9007199254740993", "9007199254740993"],
  [{ enum: Wire.parse("[9007199254740993]") }, "a=9007199254740993", "9007199254740993"],
  [{}, "a=9007199254740993", "9007199254740993"]
])("%j sends %s as %s", (schema, word, sent) =>
  expect(Wire.stringify(outcome(withA(schema), [word]))).toBe(`{"a":${sent}}`)
)

it("describes nested parameters, also those that contain themselves", () => {
  const edit = { type: "object", properties: { old: { type: "string" }, at: { $ref: "#/$defs/n" } }, required: ["old"] }
  const shown = (a: unknown) => Parameters.describe(Parameters.of(withA(a)).named[0]!.shapes)
  expect(shown({ type: "array", items: edit })).toBe("{ old: string, at?: integer }[]")
  expect(shown({ type: "object", properties: { next: { $ref: "#/properties/a" } } })).toMatch(/^\{ next\?: .*any/)
})

const search = { properties: { query: { type: "string" }, tags: { type: "array" } }, required: ["query"] }

it("names unknown and missing parameters, with near matches", () => {
  expect(outcome(search, ["qeury=x"])).toBe('There is no parameter "qeury". Did you mean "query"?')
  expect(outcome(search, [], '{"qeury": "x"}')).toContain('Did you mean "query"?')
  expect(outcome(search, ["other=x"])).toContain('It takes "query", "tags".')
  expect(outcome(search, [])).toContain('Missing "query" (string).')
  expect(outcome({ ...search, additionalProperties: { type: "string" } }, ["query=x", "n=1"])).toMatchObject({ n: "1" })
})

it("lays pairs over --args, and repeats only arrays", () => {
  const base = '{"query": "old", "extra": 1}'
  expect(outcome(search, ["query=new", "tags=a", "tags=b"], base)).toEqual({ query: "new", tags: ["a", "b"], extra: 1 })
  expect(outcome(search, ["query=a", "query=b"])).toContain("given twice")
  expect(outcome(search, [], "[]")).toContain("takes a JSON object")
  expect(JSON.stringify(outcome({}, ["__proto__=1"]))).toBe('{"__proto__":1}')
})

const pick = <A>(items: ReadonlyArray<A>) => Effect.map(Random.next, (at) => items[Math.floor(at * items.length)] as A)
const keywords = ["type", "items", "anyOf", "allOf", "enum", "const", "$ref", "properties", "required", "a", "default"]
const leaves = ["string", "integer", "number", "array", "object", "boolean", "#", "#/properties/a", "a", 1, null, false]
const pieces = [
  '"',
  "\\",
  "[",
  "]",
  "{",
  "}",
  ":",
  "=",
  ",",
  "-",
  ".",
  "e",
  "0",
  "7",
  "9007199254740993",
  "true",
  "\x1b"
]

const anyJson: (depth: number) => Effect.Effect<unknown> = Effect.fnUntraced(function* (depth) {
  const kind = yield* pick(depth === 0 ? ["leaf"] : ["leaf", "array", "object", "object"])
  if (kind === "leaf") return yield* pick(leaves)
  if (kind === "array") return yield* Effect.replicateEffect(anyJson(depth - 1), 2)
  return Object.fromEntries(yield* Effect.replicateEffect(Effect.all([pick(keywords), anyJson(depth - 1)]), 3))
})

it.effect("any schema and any text give arguments that survive JSON, or a printable UsageError", () =>
  Effect.gen(function* () {
    const outcomes = new Set<string>()
    for (let round = 0; round < 1000; round++) {
      const text = (yield* Effect.replicateEffect(pick(pieces), round % 5)).join("")
      const schema = { properties: { a: yield* anyJson(3) }, allOf: [yield* anyJson(2)] }
      const result = read(schema, [(yield* pick(["a=", "a=", "a:=", ""])) + text])
      outcomes.add(result._tag)
      if (Result.isFailure(result)) {
        expect(result.failure._tag).toBe("UsageError")
        expect(result.failure.message).not.toMatch(controlCode)
      } else {
        const sent = Wire.stringify(result.success)
        expect(sent).not.toMatch(/9007199254740992|null/)
      }
      expect(outcome(withA({ type: "string" }), [`a=${text}`])).toEqual({ a: text })
    }
    expect(outcomes.size).toBe(2)
  }).pipe(Random.withSeed("arguments"))
)
