/** Deadlines that are paused while the process is suspended. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

const stepMs = 1000

/** Sleeps in steps, and repeats a step that took far too long. */
const sleep = Effect.fnUntraced(function* (clock: Clock.Clock, duration: Duration.Duration) {
  let leftMs = Duration.toMillis(duration)
  do {
    const ms = Math.min(leftMs, stepMs)
    const start = clock.currentTimeMillisUnsafe()
    yield* clock.sleep(Duration.millis(ms))
    if (clock.currentTimeMillisUnsafe() - start < ms + stepMs) leftMs -= ms
  } while (leftMs > 0)
})

/** A process that resumes runs its timers before it reads its sockets, and would time out on a reply that is waiting. */
export const only = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.updateService(effect, Clock.Clock, (clock) => ({
    currentTimeMillis: clock.currentTimeMillis,
    currentTimeMillisUnsafe: () => clock.currentTimeMillisUnsafe(),
    currentTimeNanos: clock.currentTimeNanos,
    currentTimeNanosUnsafe: () => clock.currentTimeNanosUnsafe(),
    monotonicTimeNanos: clock.monotonicTimeNanos,
    monotonicTimeNanosUnsafe: () => clock.monotonicTimeNanosUnsafe(),
    sleep: (duration) => sleep(clock, duration)
  }))
