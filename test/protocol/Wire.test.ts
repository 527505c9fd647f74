import { expect, it } from "@effect/vitest"
import { Equal, Result, Schema } from "effect"
import * as Decode from "../../src/internal/Decode.ts"
import * as Wire from "../../src/protocol/Wire.ts"

const decode = Decode.make(Wire.CallToolResult)

it("passes a valid value on without copying it, with its unknown fields and content", () => {
  const content = [{ type: "text", text: "a", vendor: 1 }, { type: "hologram" }, { type: "text", text: "b" }]
  const result = { content, vendor: null }
  expect(Result.getOrThrow(decode(result))).toBe(result)
  expect(Wire.textOf(content)).toBe("a\nb")
})

it("drops the nulls of optional protocol fields at any depth, and no others, from a copy", () => {
  const own = { structuredContent: { isError: null }, _meta: { a: null } }
  const sent = {
    ...own,
    isError: null,
    content: [{ type: "resource", resource: { uri: "r:1", text: "", blob: null } }]
  }
  expect(Result.getOrThrow(decode(sent))).toStrictEqual({
    ...own,
    content: [{ type: "resource", resource: { uri: "r:1", text: "" } }]
  })
  expect(sent.isError).toBeNull()
})

it.each([{ type: "text" }, { type: "text", text: null }, { type: "image", data: "" }, {}, null])(
  "refuses the block %j, in one line that says where",
  (block) => {
    expect(Result.getOrThrow(Result.flip(decode({ content: [block] })))).toMatch(/^.*\["content"\]\[0\].*$/)
  }
)

const id = "1234567890123456789"
const extra = `"vendor":{"id":${id},"list":[1e400,null]},"big":-${id}`
const text = `{"type":"text","text":"a",${extra}}`

/** As RPC and HttpApi send a value: through the JSON codec, and native JSON. */
const transfer = (schema, value) => {
  const codec = Schema.toCodecJson(schema)
  return Schema.decodeUnknownSync(codec)(JSON.parse(JSON.stringify(Schema.encodeUnknownSync(codec)(value))))
}

it.each([
  ["Implementation", `{"name":"a","_meta":{${extra}},${extra}}`],
  ["Tool", `{"name":"a","inputSchema":{"maximum":${id}},"annotations":{${extra}},"execution":{${extra}},${extra}}`],
  ["Prompt", `{"name":"a","arguments":[{"name":"b",${extra}}],${extra}}`],
  ["Resource", `{"uri":"a","size":1,${extra}}`],
  ["CallToolResult", `{"content":[${text},{"type":"hologram",${extra}}],"structuredContent":${id},${extra}}`],
  ["GetPromptResult", `{"messages":[{"role":"user","content":${text},${extra}}],${extra}}`],
  ["ReadResourceResult", `{"contents":[{"uri":"a",${extra}}],${extra}}`],
  ["FormRequest", `{"message":"a","requestedSchema":{"type":"object","properties":{"a":{${extra}}}}}`],
  ["AnyObject", `{"$number":"${id}"}`],
  ["AnyValue", `[{"$number":"1"},{"$$number":${id}},{"$number":1,"a":2},{"__proto__":${id}},"${id}",null]`],
  ["LargeNumber", id]
])("%s loses nothing when it is decoded, encoded or transferred", (name, json) => {
  const [schema, value] = [Reflect.get(Wire, name), Wire.parse(json)]
  expect(Schema.decodeUnknownSync(schema)(value)).toStrictEqual(value)
  expect(Schema.encodeUnknownSync(schema)(value)).toStrictEqual(value)
  expect(transfer(schema, value)).toStrictEqual(value)
  expect(Schema.toJsonSchemaDocument(schema).schema).toBeDefined()
})

it("transfers a bigint as a number, and leaves out what is undefined", () => {
  const sent = { name: "a", gone: undefined, _meta: { gone: undefined, small: 1n, large: BigInt(id) } }
  expect(transfer(Wire.Implementation, sent)).toStrictEqual(
    Wire.parse(`{"name":"a","_meta":{"small":1,"large":${id}}}`)
  )
  const Optional = Schema.Struct({ data: Schema.optional(Wire.AnyValue) })
  expect(transfer(Optional, { data: undefined }).data).toBeUndefined()
})

it("reads an integer of any size as a bigint, and nothing else", () => {
  const read = Schema.decodeUnknownResult(Wire.Integer)
  const good = Wire.parse(`[7,${id},-${id}.0,1e400]`).map((value) => Result.getOrThrow(read(value)))
  expect(good).toEqual([7n, BigInt(id), -BigInt(id), 10n ** 400n])
  expect(good.map((value) => transfer(Wire.Integer, value))).toEqual(good)
  for (const bad of [...Wire.parse(`[1.5,"7",${id}.5,1e999999999]`), 2 ** 60]) expect(read(bad)._tag).toBe("Failure")
})

it("compares large numbers with Equal", () => {
  const [a, b, c] = Wire.parse(`[${id},${id},${id}0]`)
  expect([Equal.equals(a, b), Equal.equals(a, c)]).toEqual([true, false])
})

it("does not take a large number for an object", () => {
  expect(decode(Wire.parse(`{"content":[],"_meta":${id}}`))._tag).toBe("Failure")
})
