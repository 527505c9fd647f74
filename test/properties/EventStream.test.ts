import { expect, it } from "@effect/vitest"
import { Schema } from "effect"
import * as Sse from "effect/encoding/Sse"
import { EventStream } from "../../src/transport/http/EventStream.ts"
import { Choice, choose, seeded } from "./support.ts"

const starts = ["data:", "data: ", "data", "event: ", "id:", "retry: ", ": ", "other:", "", "", "", "\ufeffdata:"]
const values = ["", "", " a", "é😀", "12", "a:b", "\0", "\ufeff"]
const ends = ["\n", "\n", "\r\n", "\r", ""]

const read = (chunks, maxBytes = 10_000) => {
  const events = []
  const stream = new EventStream(maxBytes, (event) => events.push(event))
  return { fits: chunks.every((chunk) => stream.feed(chunk)), events }
}

it.prop(
  "gives the events that Effect's parser does, however the bytes are cut",
  [Schema.Array(Schema.Tuple([Choice, Choice, Choice])).check(Schema.isMinLength(12)), Schema.Array(Choice)],
  ([lines, cuts]) => {
    const text = lines
      .map(([start, value, end]) => choose(starts, start) + choose(values, value) + choose(ends, end))
      .join("")
    const events = []
    Sse.makeParser((event) => events.push(event)).feed(text)

    const bytes = new TextEncoder().encode(text)
    const offsets = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).toSorted((a, b) => a - b)]
    expect(read(offsets.map((from, at) => bytes.subarray(from, offsets[at + 1])))).toEqual({ fits: true, events })
    expect(read([...bytes].map((byte) => Buffer.of(byte)))).toEqual({ fits: true, events })
  },
  seeded(1000)
)

it.each([
  ["a line that never ends", "data: ", "x"],
  ["data lines with no blank line", "", "data: x\n"],
  ["empty data lines", "", "data\n"],
  ["comments in the middle of an event", "data: x\n", ": padding\n"]
])("refuses %s", (_, first, repeated) => {
  const chunks = [first, ...Array(2000).fill(repeated)].map((text) => Buffer.from(text))
  expect(read(chunks, 100)).toEqual({ fits: false, events: [] })
  expect(read([Buffer.concat([...chunks, Buffer.from("\n\n")])], 100)).toEqual({ fits: false, events: [] })
})

it("limits each event's data in bytes, and not the stream", () => {
  const event = (data) => Buffer.from(`: ${"ping".repeat(100)}\ndata: ${data}\n\n`)
  expect(read(Array(50).fill(event("é".repeat(50))), 100)).toMatchObject({ fits: true, events: { length: 50 } })
  expect(read([Buffer.concat([event("a"), event("é".repeat(51)), event("b")])], 100)).toMatchObject({
    fits: false,
    events: [{ data: "a" }]
  })
})
