import { expect, it } from "vitest"
import { Chunks } from "../../src/internal/Chunks.ts"

it.each([1, 7, 20_000])("gives back pieces of %i bytes in order, and starts afresh", (length) => {
  const chunks = new Chunks()
  for (const count of [1000, 0, 1, 256, 300]) {
    const pieces = Array.from({ length: count }, (_, at) => Buffer.alloc(length, at))
    for (const piece of pieces) chunks.add(piece)
    expect(chunks.size).toBe(count * length)
    expect(Buffer.concat([...pieces, Buffer.of(1)]).equals(chunks.take(Buffer.of(1)))).toBe(true)
    expect(chunks.take()).toHaveLength(0)
  }
})

it("does not hold on to many small pieces, or to the buffer that they were cut from", () => {
  const [chunks, source] = [new Chunks(), Buffer.alloc(100_000, 1)]
  for (let at = 0; at < source.length; at++) chunks.add(source.subarray(at, at + 1))
  source.fill(0)
  expect(chunks.take().filter((byte) => byte === 0).length).toBeLessThan(256)
})
