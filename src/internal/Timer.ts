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

/** One timer for any number of deadlines, because a timer for each request would double what a call costs. */
export class Timer {
  readonly #clock: Clock.Clock
  readonly #fork: Fork
  readonly #onDue: (now: number) => number
  #setFor = Infinity
  #fiber: Fiber.Fiber<void> | undefined

  /** `onDue` returns the next time at which it is to run. */
  constructor(clock: Clock.Clock, fork: Fork, onDue: (now: number) => number) {
    this.#clock = clock
    this.#fork = fork
    this.#onDue = onDue
  }

  /** Asks for `onDue` to run at this time or before. */
  wakeBy(at: number): void {
    if (at >= this.#setFor) return
    this.#setFor = at
    this.#fiber?.interruptUnsafe()
    this.#fiber = this.#fork(Effect.map(sleepUntil(this.#clock, at), (wokeAt) => this.#fire(wokeAt)))
  }

  #fire(now: number): void {
    this.#setFor = Infinity
    this.#fiber = undefined
    this.wakeBy(this.#onDue(now))
  }
}
