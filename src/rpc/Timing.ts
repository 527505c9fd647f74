/** Time for deadlines and back-off. All of it comes from `Clock`. */
import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import { TransportError } from "../protocol/RequestError.ts"
import type { Fork } from "../internal/Fork.ts"

/** Milliseconds on a clock that never jumps. */
export const now = (clock: Clock.Clock): number => Number(clock.monotonicTimeNanosUnsafe()) / 1e6

/**
 * One timer for any number of deadlines, because a timer for each request would double what a call costs. Returns the
 * function that asks for `ring` to run no later than a given time. `ring` answers with the next such time.
 */
export const alarm = (clock: Clock.Clock, fork: Fork, ring: (now: number) => number): ((at: number) => void) => {
  let setFor = Infinity
  let timer: Fiber.Fiber<void> | undefined
  const set = (at: number): void => {
    if (at >= setFor) return
    setFor = at
    timer?.interruptUnsafe()
    timer = fork(
      Effect.map(Effect.sleep(Math.max(1, Math.ceil(at - now(clock)))), () => {
        setFor = Infinity
        timer = undefined
        set(ring(now(clock)))
      })
    )
  }
  return set
}

/** How long something must have worked for its back-off to start afresh. A crash loop never gets there. */
const realUptimeMs = 30_000

/** The delay before the next try, given what ended the last and how long it worked. `Infinity` means never. */
export type BackOff<E> = (error: E, uptimeMs?: number) => Effect.Effect<number>

/** Steps through a Schedule, and starts it again after real uptime. No delay is shorter than a server's `Retry-After`. */
export const backOff = <E>(schedule: Schedule.Schedule<unknown, E>): BackOff<E> => {
  let step: Effect.Success<ReturnType<typeof Schedule.toStep<unknown, E, never, never>>> | undefined
  return Effect.fnUntraced(function* (error: E, uptimeMs = 0) {
    if (step === undefined || uptimeMs >= realUptimeMs) step = yield* Schedule.toStep(schedule)
    const at = yield* Effect.clockWith((clock) => clock.currentTimeMillis)
    return yield* Effect.match(step(at, error), {
      onFailure: () => Infinity,
      onSuccess: ([, delay]) => Math.max(Duration.toMillis(delay), retryAfterMs(error))
    })
  })
}

/** How long a server asked to be left alone. */
export const retryAfterMs = (error: unknown): number =>
  error instanceof TransportError ? (error.retryAfterMs ?? 0) : 0
