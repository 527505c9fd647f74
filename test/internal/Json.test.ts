import { expect, it } from "@effect/vitest"
import * as Json from "../../src/internal/Json.ts"
import * as Incoming from "../../src/protocol/Incoming.ts"
import * as JsonRpc from "../../src/protocol/JsonRpc.ts"
import * as Limits from "../../src/protocol/Limits.ts"

it("measures depth through objects and arrays, without following all of it", () => {
  expect([2, 3].map((depth) => Json.isDeeperThan({ a: 1, b: [{}] }, depth))).toEqual([true, false])
  expect(Json.isDeeperThan(JSON.parse("[".repeat(1e5) + "]".repeat(1e5)), 256)).toBe(true)
})

it.each([
  [{ a: 1, b: [null] }, { b: [null], a: 1 }, true],
  [{ a: 1 }, { a: 1, b: 2 }, false],
  [[1, 2], [2, 1], false],
  [[], {}, false],
  [null, {}, false],
  [JSON.parse(`{"__proto__":{}}`), { a: {} }, false]
])("compares %j with %j", (a, b, same) => {
  expect([Json.equals(a, b), Json.equals(b, a)]).toEqual([same, same])
})

it("follows own keys only", () => {
  expect([["a", "b"], ["a", "b", "c"], ["constructor"]].map((path) => Json.at({ a: { b: 0 } }, path))).toEqual([
    0,
    undefined,
    undefined
  ])
})

it("reads an echoed id as ours only if it is the same integer", () => {
  expect([7, "7"].map(JsonRpc.ownId)).toEqual([7, 7])
  for (const other of ["07", "7.0", " 7", "", "0x7", null, true, [7]]) expect(JsonRpc.ownId(other)).toBeUndefined()
})

it("finds a result only in a JSON-RPC 2.0 reply with no error", () => {
  expect(JsonRpc.resultOf({ jsonrpc: "2.0", result: { a: 1 }, error: null })).toEqual({ a: 1 })
  for (const flaw of [{ jsonrpc: "1.0" }, { error: "no" }, { result: [] }]) {
    expect(JsonRpc.resultOf({ jsonrpc: "2.0", result: {}, ...flaw })).toBeUndefined()
  }
})

it("counts opening brackets of both kinds, also those in strings", () => {
  expect([3, 4].map((most) => Json.hasMoreBrackets(`{"a":[{}],"b":"["}`, most))).toEqual([true, false])
})

it("finds the request of a long reply that is too deep, unless parsing it would cost too much", () => {
  const read = (depth: number) => {
    const result = `{"a":"${"x".repeat(3e6)}","b":${"[".repeat(depth)}${"]".repeat(depth)}}`
    return Incoming.read(`{"jsonrpc":"2.0","id":7,"result":${result}}`, Limits.defaults)
  }
  expect(read(300).map((each) => each._tag === "Reply" && [each.reply.id, each.isTooDeep])).toEqual([[7, true]])
  expect(read(2e6)).toEqual([{ _tag: "Unparsed", limit: "depth" }])
})
