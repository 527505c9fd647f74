import { describe, expect, it } from "@effect/vitest"
import { Result, Schema } from "effect"
import { validateHeaderValue } from "node:http"
import * as HeaderMirror from "../../src/core/HeaderMirror.ts"
import * as ExactJson from "../../src/internal/ExactJson.ts"

const decode = (value: string) => {
  const base64 = /^=\?base64\?(.*)\?=$/.exec(value)?.[1]
  return base64 === undefined ? value : Buffer.from(base64, "base64").toString()
}
const marked = (name: unknown, type: unknown = "string") => ({ type, "x-mcp-header": name })
const object = (properties: object, more = {}) => ({ type: "object", properties, ...more })

describe("encode", () => {
  it.each([
    ["us-west1", "us-west1"],
    ["two words", "two words"],
    ["", ""],
    ["Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="],
    [" padded ", "=?base64?IHBhZGRlZCA=?="],
    ["line1\nline2", "=?base64?bGluZTEKbGluZTI=?="],
    ["=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="],
    ["=?BASE64?literal?=", "=?BASE64?literal?="]
  ])("%j is %j", (text, value) => expect(HeaderMirror.encode(text)).toBe(value))

  const Awkward = Schema.Literals([
    "\r\n",
    "\n",
    "\0",
    "\t",
    " ",
    "\x7f",
    "é",
    "😀",
    "\uFEFF",
    "\ud800",
    "=?base64?",
    "?="
  ])
  it.prop(
    "any text becomes one legal header value, and decodes back",
    [Schema.Array(Schema.Union([Awkward, Schema.String]))],
    ([parts]) => {
      const text = parts.join("")
      const value = HeaderMirror.encode(text)
      validateHeaderValue("mcp-name", value)
      expect(value).toMatch(/^[ -~]*$/)
      expect(new Headers({ name: value }).get("name")).toBe(value)
      // UTF-8 has no form for half a surrogate pair.
      expect(decode(value)).toBe(text.toWellFormed())
    },
    { arbitrary: { seed: 20_260_728, runs: 1000 } }
  )
})

describe("plan", () => {
  it("finds plain and nested properties, whatever they are called", () => {
    const schema = object({
      default: marked("A"),
      properties: object({ "x-mcp-header": marked("B", "integer") }),
      maybe: marked("C", ["boolean", "null"])
    })
    expect(Result.getOrThrow(HeaderMirror.plan(schema))).toEqual([
      { header: "mcp-param-a", path: ["default"] },
      { header: "mcp-param-b", path: ["properties", "x-mcp-header"] },
      { header: "mcp-param-c", path: ["maybe"] }
    ])
  })

  it("does not take data for an annotation", () => {
    const schema = object({ a: { default: marked(""), const: marked(""), enum: [marked("")], examples: [marked("")] } })
    expect(HeaderMirror.plan(schema)).toEqual(Result.succeed([]))
    expect(HeaderMirror.faultOf(schema)).toBeUndefined()
  })

  it.each<[string, object]>([
    ...["", "a b", "a:b", "a\r\nb", "a\n", "é", 1, null].map((name) => [
      "is not a header name",
      object({ a: marked(name) })
    ]),
    ...["number", "object", "array", "null", [], ["string", "array"]].map((type) => [
      "is not on a string, integer or boolean",
      object({ a: marked("A", type) })
    ]),
    ["is used twice", object({ a: marked("Region"), b: object({ c: marked("REGION") }) })],
    ["is not on a plain property", marked("A")],
    ["is not on a plain property", object({ a: { type: "array", items: marked("A") } })],
    ["is not on a plain property", object({ a: { anyOf: [marked("A")] } })],
    ["is not on a plain property", object({}, { allOf: [object({ a: marked("A") })] })],
    ["is not on a plain property", object({ a: { $ref: "#/$defs/a" } }, { $defs: { a: marked("A") } })],
    ["is not on a plain property", object({}, { additionalProperties: marked("A") })]
  ])("an annotation that %s: %j", (fault, schema) => {
    expect(HeaderMirror.plan(schema)).toEqual(Result.fail(`an x-mcp-header ${fault}`))
    expect(HeaderMirror.faultOf(schema)).toBe(`an x-mcp-header ${fault}`)
  })
})

describe("headers", () => {
  it.each([
    ["tools/call", "n"],
    ["prompts/get", "n"],
    ["resources/read", "u:"],
    ["tools/list", undefined]
  ])("%s is named %s", (method, name) => {
    expect(HeaderMirror.headers("v", method, { name: "n", uri: "u:" })).toEqual({
      "mcp-protocol-version": "v",
      "mcp-method": method,
      "mcp-name": name
    })
  })

  it("an extension's method is never named by a parameter", () => {
    expect(HeaderMirror.headers("v", "vendor/do", { "": "x", name: "n" })).not.toHaveProperty("mcp-name")
  })

  it.each([
    [{ b: "eu" }, "eu"],
    [{ b: 0 }, "0"],
    [{ b: -7 }, "-7"],
    [{ b: false }, "false"],
    [{ b: null }, undefined],
    [{ b: {} }, undefined],
    [{}, undefined],
    [null, undefined]
  ])("the argument %j is mirrored as %j", (a, value) => {
    const all = HeaderMirror.headers("v", "tools/call", { arguments: { a } }, [{ header: "h", path: ["a", "b"] }])
    expect(all.h).toBe(value)
  })
})

it("mirrors all the digits of a large integer or a bigint", () => {
  const id = "1234567890123456789"
  for (const value of [ExactJson.parse(id), BigInt(id)]) {
    const mirrored = [{ header: "mcp-param-id", path: ["id"] }]
    expect(HeaderMirror.headers("v", "tools/call", { arguments: { id: value } }, mirrored)["mcp-param-id"]).toBe(id)
  }
})
