import { expect, it } from "@effect/vitest"
import { Result } from "effect"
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
