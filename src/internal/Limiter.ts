/**
 * Bounds how much runs at once, fairly between keys. Waiting keys take turns, and no key gets all the permits, so one
 * whose work never ends cannot starve the others. Effect's `PartitionedSemaphore` does the first and not the second.
 */
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"

/** A pool of permits. */
export interface Limiter {
  /** Runs an Effect with a permit. `wait` is applied to the wait for one, if there is any, to put a deadline on it. */
  readonly run: <A, E, R, E2 = never>(
    key: unknown,
    effect: Effect.Effect<A, E, R>,
    wait?: (granted: Effect.Effect<void>) => Effect.Effect<void, E2>
  ) => Effect.Effect<A, E | E2, R>
  /** As `run`, but an Effect that takes longer than `lease` goes on without its permit. */
  readonly lease: <A, E, R>(
    key: unknown,
    lease: Duration.Input,
    effect: Effect.Effect<A, E, R>
  ) => Effect.Effect<A, E, R>
}

/** A key may hold this many times as many permits as are free: four fifths of them, if it is alone. */
const share = 4

/** A limiter with `capacity` permits. */
export const make = (capacity: number): Limiter => {
  const held = new Map<unknown, number>()
  /** In the order of their turns. */
  const waiting = new Map<unknown, Set<Deferred.Deferred<void>>>()
  let free = capacity

  const tryTake = (key: unknown): boolean => {
    const own = held.get(key) ?? 0
    if (own >= share * free) return false
    held.set(key, own + 1)
    free--
    return true
  }

  const grantNext = (): boolean => {
    for (const [key, queue] of waiting) {
      if (free <= 0) return false
      const [first] = queue
      if (first === undefined || !tryTake(key)) continue
      queue.delete(first)
      waiting.delete(key)
      if (queue.size > 0) waiting.set(key, queue)
      return Deferred.doneUnsafe(first, Effect.void)
    }
    return false
  }

  const release = (key: unknown): void => {
    const own = (held.get(key) ?? 0) - 1
    if (own > 0) held.set(key, own)
    else held.delete(key)
    free++
    while (grantNext());
  }

  /** `use` may release the permit before it ends. */
  const withPermit = <A, E, R, E2>(
    key: unknown,
    use: (releaseEarly: Effect.Effect<void>) => Effect.Effect<A, E, R>,
    wait: (granted: Effect.Effect<void>) => Effect.Effect<void, E2>
  ): Effect.Effect<A, E | E2, R> =>
    Effect.uninterruptibleMask((restore): Effect.Effect<A, E | E2, R> => {
      const granted = !waiting.has(key) && tryTake(key) ? undefined : Deferred.makeUnsafe<void>()
      let hasLeft = false
      const leave = Effect.sync(() => {
        if (hasLeft) return
        hasLeft = true
        const queue = waiting.get(key)
        if (granted === undefined || queue?.delete(granted) !== true) release(key)
        else if (queue.size === 0) waiting.delete(key)
      })
      if (granted === undefined) return Effect.ensuring(restore(use(leave)), leave)
      waiting.set(key, (waiting.get(key) ?? new Set()).add(granted))
      // The yield keeps a long queue of work that fails at once from running in one turn of the event loop.
      const admitted = Effect.andThen(wait(Deferred.await(granted)), Effect.yieldNow)
      return Effect.ensuring(restore(Effect.andThen(admitted, use(leave))), leave)
    })

  return {
    run: (key, effect, wait = identity) => withPermit(key, () => effect, wait),
    lease: (key, lease, effect) =>
      withPermit(
        key,
        (releaseEarly) => Effect.raceFirst(effect, Effect.andThen(Effect.delay(releaseEarly, lease), Effect.never)),
        identity
      )
  }
}
