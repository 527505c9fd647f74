import { expect, it } from "@effect/vitest"
import * as Canonical from "../../src/internal/Canonical.ts"
import * as ExactJson from "../../src/internal/ExactJson.ts"
import * as Json from "../../src/internal/Json.ts"
import * as LargeNumber from "../../src/internal/LargeNumber.ts"
import * as Incoming from "../../src/protocol/Incoming.ts"
import { defaults } from "../../src/protocol/Limits.ts"

const id = "1234567890123456789"

it.each(["9007199254740992", "-9007199254740993", "100000000000000000000", "1e400", "-1.5E+400", `${id}.0`, `${id}.5`])(
  "keeps %s as it was written",
  (literal) => {
    const value = ExactJson.parse(literal)
    expect([LargeNumber.is(value), String(value), ExactJson.stringify(value)]).toEqual([true, literal, literal])
  }
)

it.each([
  "9007199254740991",
  "-0",
  "6.02214076e23",
  "6.0221407599999999e+23",
  "1e16",
  "0.12345678901234567890",
  "1e-400"
])("reads %s as JSON.parse does, also beside a large number", (literal) =>
  expect(ExactJson.parse(`[${literal},${id}]`)[0]).toBe(JSON.parse(literal))
)

it("leaves strings and keys alone, and follows JSON.parse on repeated keys and __proto__", () => {
  const text = `{"${id}":"${id}","a\\\\":${id},"b":"\\"${id}","__proto__":[-${id},5e-324,"5e-324",${id}]}`
  expect(ExactJson.stringify(ExactJson.parse(text))).toBe(text)
  expect(ExactJson.parse(`{"a":${id},"a":"x","b":1,"b":${id}}`)).toEqual({ a: "x", b: ExactJson.parse(id) })
})

it("finds a large number at any depth", () => {
  let value = ExactJson.parse(`${"[".repeat(1e5)}${id}${"]".repeat(1e5)}`)
  while (Array.isArray(value)) value = value[0]
  expect(String(value)).toBe(id)
})

it("writes all else as JSON.stringify does", () => {
  const rest = { date: new Date(0), gone: undefined, list: [undefined, NaN, -0, () => 1], own: { toJSON: () => 7 } }
  expect(ExactJson.stringify({ ...rest, n: 5n }, 2)).toBe(JSON.stringify({ ...rest, n: 5 }, undefined, 2))
  const cycle = { n: 1n }
  expect(() => ExactJson.stringify(Object.assign(cycle, { cycle }))).toThrow(TypeError)
})

it("orders numbers by their exact values, however they are written", () => {
  const ascending = ExactJson.parse(`[-1e401,-1e400,-${id}.5,-${id},0,9007199254740991,9007199254740992,
    9007199254740993,${id},${id}.5,1e20,100000000000000000001,1.7976931348623157e308,1e400,1.1e400]`)
  for (const [i, a] of ascending.entries()) {
    expect(ascending.map((b) => LargeNumber.compare(a, b) || 0)).toEqual(ascending.map((_, j) => Math.sign(i - j)))
  }
  for (const pair of [`[${id},${id}.00]`, "[1e21,1000000000000000000000]", "[1e400,10e399]", "[0,-0]"]) {
    const [a, b] = ExactJson.parse(pair)
    expect([Json.equals(a, b), Canonical.key(a)]).toEqual([true, Canonical.key(b)])
  }
  expect(Json.equals(ExactJson.parse(id), { text: id })).toBe(false)
})

it("reads hostile numbers in linear time, and counts them against the limit on containers", () => {
  const reply = (numbers) => `{"jsonrpc":"2.0","id":1,"result":{"a":[${numbers}]}}`
  for (const numbers of [`${id},`.repeat(200_000) + id, `1${"0".repeat(4e6)}1`, `1.${"0".repeat(4e6)}1e99`]) {
    const [message] = Incoming.read(reply(numbers), defaults)
    expect(ExactJson.stringify(message.reply) === reply(numbers)).toBe(true)
  }
  const read = (count) => Incoming.read(reply(Array(count).fill(id)), { ...defaults, containers: 5 })[0]
  expect([read(5)._tag, read(6)]).toEqual(["Reply", { _tag: "Unparsed", limit: "containers" }])
})
