/**
 * Bounds how much runs at once, fairly between keys. Waiting keys take turns, and no key gets all the permits, so one
 * whose work never ends cannot starve the others. Effect's `PartitionedSemaphore` does the first and not the second.
 */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

/** One piece of work's place in a limiter. It takes turns by its first key, and counts against each. */
export interface Permit {
  readonly limiter: Limiter
  readonly keys: readonly [unknown, ...Array<unknown>]
  /** A `Deferred` while it is waiting. */
  state: "released" | "held" | Deferred.Deferred<void>
}

/** A key may hold this many times as many permits as are free: four fifths of them, if it is alone. */
const share = 4

/** A pool of permits. */
export class Limiter {
  readonly #held = new Map<unknown, number>()
  /** In the order of their turns. */
  readonly #waiting = new Map<unknown, Set<Permit>>()
  #free: number

  constructor(capacity: number) {
    this.#free = capacity
  }

  /** A permit that is not held yet. */
  permit(...keys: Permit["keys"]): Permit {
    return { limiter: this, keys, state: "released" }
  }

  /** Takes a permit at once, or else gives the wait for it. Either way it must be released. */
  take(permit: Permit): Effect.Effect<void> | undefined {
    const [key] = permit.keys
    if (!this.#waiting.has(key) && this.#tryHold(permit)) return undefined
    permit.state = Deferred.makeUnsafe()
    this.#waiting.set(key, (this.#waiting.get(key) ?? new Set()).add(permit))
    // The yield keeps a long queue of work that fails at once from running in one turn of the event loop.
    return Effect.andThen(Deferred.await(permit.state), Effect.yieldNow)
  }

  /** Gives a permit back, or stops waiting for it. */
  release(permit: Permit): void {
    const { state, keys } = permit
    permit.state = "released"
    if (state === "held") {
      this.#count(keys, -1)
      while (this.#grantNext());
    } else if (state !== "released") {
      const queue = this.#waiting.get(keys[0])
      if (queue?.delete(permit) === true && queue.size === 0) this.#waiting.delete(keys[0])
    }
  }

  /** Runs an Effect with a permit. If it takes longer than `lease`, it goes on without. */
  lease<A, E, R>(key: unknown, lease: Duration.Input, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      const permit = this.permit(key)
      const releaseLater = Effect.andThen(
        Effect.delay(
          Effect.sync(() => this.release(permit)),
          lease
        ),
        Effect.never
      )
      return holding([permit], Effect.raceFirst(effect, releaseLater))
    })
  }

  #count(keys: Permit["keys"], change: 1 | -1): void {
    this.#free -= change
    for (const key of keys) {
      const own = (this.#held.get(key) ?? 0) + change
      if (own > 0) this.#held.set(key, own)
      else this.#held.delete(key)
    }
  }

  #tryHold(permit: Permit): boolean {
    for (const key of permit.keys) if ((this.#held.get(key) ?? 0) >= share * this.#free) return false
    this.#count(permit.keys, 1)
    permit.state = "held"
    return true
  }

  #grantNext(): boolean {
    for (const [key, queue] of this.#waiting) {
      if (this.#free <= 0) return false
      const [first] = queue
      const granted = first?.state
      if (first === undefined || typeof granted !== "object" || !this.#tryHold(first)) continue
      queue.delete(first)
      this.#waiting.delete(key)
      if (queue.size > 0) this.#waiting.set(key, queue)
      return Deferred.doneUnsafe(granted, Effect.void)
    }
    return false
  }
}

/** Takes each permit in order. Gives nothing if there is no need to wait. */
export const takeAll = (permits: ReadonlyArray<Permit>): Effect.Effect<void> | undefined => {
  for (const permit of permits) {
    const wait = permit.state === "held" ? undefined : permit.limiter.take(permit)
    if (wait !== undefined) return Effect.andThen(wait, () => takeAll(permits) ?? Effect.void)
  }
  return undefined
}

/** Releases each permit that is held or awaited. */
export const releaseAll = (permits: ReadonlyArray<Permit>): undefined => {
  for (const permit of permits) permit.limiter.release(permit)
}

/** Runs an Effect with these permits. `limit` is applied to the wait for them, if there is any, to give it a deadline. */
export const holding = <A, E, R, E2 = never>(
  permits: ReadonlyArray<Permit>,
  effect: Effect.Effect<A, E, R>,
  limit: (wait: Effect.Effect<void>) => Effect.Effect<void, E2> = (wait) => wait
): Effect.Effect<A, E | E2, R> =>
  Effect.onExitPrimitive(
    Effect.suspend((): Effect.Effect<A, E | E2, R> => {
      const wait = takeAll(permits)
      return wait === undefined ? effect : Effect.andThen(limit(wait), effect)
    }),
    () => releaseAll(permits)
  )

/** Set for work that a holder of permits is waiting for. It uses this limiter instead, or the two would deadlock. */
export const Nested = Context.Reference<Limiter | undefined>("effect-mcp-host/Nested", {
  defaultValue: () => undefined
})
