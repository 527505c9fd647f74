import { expect, it } from "vitest"
import * as Outbox from "../../../src/transport/stdio/Outbox.ts"

it("writes at once while lines come one at a time, and together while they come in bursts", async () => {
  const outbox = Outbox.make(1000)
  const writes = []
  const next = () =>
    outbox.take((text) => {
      writes.push(text)
      next()
    })
  next()
  /** Gives what was written during a turn, and what after it. */
  const turn = async (...lines) => {
    for (const line of lines) outbox.offer(line)
    const during = writes.splice(0)
    await new Promise(setImmediate)
    return [during, writes.splice(0)]
  }
  expect(await turn("a")).toEqual([[], ["a\n"]])
  expect(await turn("b")).toEqual([["b\n"], []])
  expect(await turn("c", "d", "e")).toEqual([["c\n"], ["d\ne\n"]])
  expect(await turn("f", "g")).toEqual([[], ["f\ng\n"]])
})
