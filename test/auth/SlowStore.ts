/** A store whose operations take time, and a clock on which that time costs nothing. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Random from "effect/Random"

/** Each operation takes up to `maxMs`, and has its effect at some moment of that time. */
export const slowed = (store: KeyValueStore, maxMs: number): KeyValueStore => {
  const pause = Effect.flatMap(Random.next, (share) => Effect.sleep((share ** 3 * maxMs) / 2))
  const slow = <A, E>(operation: Effect.Effect<A, E>) =>
    Effect.uninterruptible(Effect.tap(Effect.andThen(pause, operation), pause))
  return {
    ...store,
    get: (key) => slow(store.get(key)),
    set: (key, value) => slow(store.set(key, value)),
    remove: (key) => slow(store.remove(key)),
    keys: slow(store.keys)
  }
}

/** Runs on a clock that jumps to the next sleeper in each turn of the event loop. */
export const withVirtualTime = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Clock.clockWith((outer) => {
    let now = outer.currentTimeMillisUnsafe()
    const sleepers = new Set<{ at: number; wake: () => void }>()
    let isScheduled = false
    const schedule = () => {
      if (isScheduled || sleepers.size === 0) return
      isScheduled = true
      setImmediate(() => {
        isScheduled = false
        const [first] = [...sleepers].sort((a, b) => a.at - b.at)
        if (first === undefined) return
        sleepers.delete(first)
        now = first.at
        first.wake()
        schedule()
      })
    }
    const nanos = () => BigInt(Math.round(now * 1e6))
    return Effect.provideService(effect, Clock.Clock, {
      currentTimeMillisUnsafe: () => now,
      currentTimeMillis: Effect.sync(() => now),
      currentTimeNanosUnsafe: nanos,
      currentTimeNanos: Effect.sync(nanos),
      monotonicTimeNanosUnsafe: nanos,
      monotonicTimeNanos: Effect.sync(nanos),
      sleep: (duration) =>
        Effect.callback((resume) => {
          const sleeper = { at: now + Duration.toMillis(duration), wake: () => resume(Effect.void) }
          sleepers.add(sleeper)
          schedule()
          return Effect.sync(() => void sleepers.delete(sleeper))
        })
    })
  })
