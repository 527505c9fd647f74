/** The delays of a Schedule, for retries that are driven by events and so cannot be an `Effect.retry`. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { retryAfterMs } from "../core/Replay.ts"

/** How long something must have worked for its backoff to start afresh. A crash loop never gets there. */
const stableUptimeMs = 30_000

/** The delay before the next try, given what ended the last and how long it worked. `Infinity` means never. */
export type Backoff<E> = (error: E, uptimeMs?: number) => Effect.Effect<number>

/** Steps through a Schedule, and starts it again after a stable uptime. No delay is shorter than `Retry-After`. */
export const make = <E>(schedule: Schedule.Schedule<unknown, E>): Backoff<E> => {
  let step: Effect.Success<ReturnType<typeof Schedule.toStep<unknown, E, never, never>>> | undefined
  return (error, uptimeMs = 0) =>
    Effect.gen(function* () {
      if (step === undefined || uptimeMs >= stableUptimeMs) step = yield* Schedule.toStep(schedule)
      return yield* Effect.match(step(yield* Clock.currentTimeMillis, error), {
        onFailure: () => Infinity,
        onSuccess: ([, delay]) => Math.max(Duration.toMillis(delay), retryAfterMs(error))
      })
    }).pipe(Effect.catchDefect((defect) => Effect.as(Effect.logError("A Schedule threw.", defect), Infinity)))
}
