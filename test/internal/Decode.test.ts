import { expect, it, vi } from "vitest"
import * as Decode from "../../src/internal/Decode.ts"
import * as Wire from "../../src/protocol/Wire.ts"

it("gives the same answers once it has been compiled", async () => {
  const decode = Decode.make(Wire.CallToolResult)
  const blocks = [
    { type: "text", text: "a", more: 1 },
    { type: "text" },
    { type: "image", data: 1 },
    { type: "new" },
    null
  ]
  const values = [
    ...blocks.map((block) => ({ content: [block] })),
    { content: [], isError: null },
    { content: {} },
    [],
    7
  ]
  const before = values.map(decode)
  const compile = vi.spyOn(globalThis, "Function")
  for (let use = 0; use < 5000; use++) decode({ content: [] })
  await vi.waitFor(() => expect([values.map(decode), compile.mock.calls.length > 0]).toEqual([before, true]))
  compile.mockRestore()
  expect(new Set(before.map(({ _tag }) => _tag)).size).toBe(2)
})
