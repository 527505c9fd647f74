import { expect, it } from "@effect/vitest"
import { Effect, Random } from "effect"
import * as Lines from "../../../src/transport/stdio/Lines.ts"

const encode = (text: string) => new TextEncoder().encode(text)
const reader = (maxBytes = Infinity) => {
  const lines: Array<string> = []
  return { lines, feed: Lines.make(maxBytes, (line) => lines.push(line)) }
}

const messages = [{ text: "é€😀" }, { text: "a\u2028b\u2029c\u0085d" }, { text: "\ufeff\r\n" }, {}]

it.effect.each([1, 2, 3, 4, 5])(
  "any chunking gives the same messages, with a BOM and either line end (seed %i)",
  (seed) =>
    Effect.gen(function* () {
      const bytes = encode(
        `\ufeff${messages.map((message, i) => JSON.stringify(message) + (i % 2 ? "\n" : "\r\n")).join("")}`
      )
      for (let longest = 1; longest <= bytes.length; longest++) {
        const { lines, feed } = reader()
        for (let at = 0; at < bytes.length;) feed(bytes.slice(at, (at += yield* Random.nextIntBetween(0, longest))))
        expect(lines.map((line) => JSON.parse(line))).toEqual(messages)
      }
    }).pipe(Random.withSeed(seed))
)

it("holds a line until it ends, and lets bytes that are not UTF-8 spoil only their own line", () => {
  const { lines, feed } = reader()
  feed(Uint8Array.of(0xf0, 0x9f, 0x0a, 0x61))
  expect(lines).toEqual(["\ufffd"])
  feed(encode("b\n\n"))
  expect(lines).toEqual(["\ufffd", "ab", ""])
})

it("limits the bytes of one line, not those of a chunk or of the stream", () => {
  const { lines, feed } = reader(4)
  expect(["abcd\néé\nab", "cd", "\n", "éé", "a"].map((text) => feed(encode(text)))).toEqual([
    true,
    true,
    true,
    true,
    false
  ])
  expect(lines).toEqual(["abcd", "éé", "abcd"])
})

// Copying or scanning what is held for each chunk would touch a terabyte here.
it("reads 16 MiB that come in chunks of 128 bytes", () => {
  const { lines, feed } = reader()
  const chunk = encode("x".repeat(128))
  for (let i = 0; i < 2 ** 17; i++) feed(chunk)
  feed(encode("\n"))
  expect(lines.map(({ length }) => length)).toEqual([2 ** 24])
})
