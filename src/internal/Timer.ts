/** Time for deadlines. All of it comes from `Clock`. */
import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import type { Fork } from "./Fork.ts"

/** Milliseconds on a clock that never jumps. */
export const now = (clock: Clock.Clock): number => Number(clock.monotonicTimeNanosUnsafe()) / 1e6

const maxCatchUpMs = 1000

/** Gives the time of waking. A late timer shows that this process was paused, so input that waited is read first. */
const sleepUntil = (clock: Clock.Clock, at: number): Effect.Effect<number> => {
  const delayMs = Math.max(1, Math.ceil(at - now(clock)))
  const expectedAt = now(clock) + delayMs
  return Effect.flatMap(Effect.sleep(delayMs), () => {
    const wokeAt = now(clock)
    const lateMs = wokeAt - expectedAt
    return lateMs < 1 ? Effect.succeed(wokeAt) : Effect.as(Effect.sleep(Math.min(lateMs, maxCatchUpMs)), wokeAt)
  })
}

/**
 * One timer for any number of deadlines, because a timer for each request would double what a call costs. Returns the
 * function that asks for `onDue` to run at a given time or before. `onDue` returns the next such time.
 */
export const make = (clock: Clock.Clock, fork: Fork, onDue: (now: number) => number): ((at: number) => void) => {
  let setFor = Infinity
  let timer: Fiber.Fiber<void> | undefined

  const fire = (at: number): void => {
    setFor = Infinity
    timer = undefined
    set(onDue(at))
  }

  const set = (at: number): void => {
    if (at >= setFor) return
    setFor = at
    timer?.interruptUnsafe()
    timer = fork(Effect.map(sleepUntil(clock, at), fire))
  }
  return set
}
