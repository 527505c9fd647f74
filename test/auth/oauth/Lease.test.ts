import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import * as Random from "effect/Random"
import * as TestClock from "effect/testing/TestClock"
import { acquire } from "../../../src/auth/oauth/Lease.ts"
import { slowed, withVirtualTime } from "../SlowStore.ts"

const withStore = (body: (store: KeyValueStore.KeyValueStore) => Effect.gen.Return<void, unknown, any>) => () =>
  KeyValueStore.KeyValueStore.use((store) => Effect.gen(() => body(store))).pipe(
    Effect.provide(KeyValueStore.layerMemory)
  )

for (const maxMs of [5, 300, 4000]) {
  it.effect(
    `one holder at a time and a turn for each, when an operation takes up to ${maxMs} ms`,
    withStore(function* (store) {
      let [inside, turns] = [0, 0]
      const hold = Effect.gen(function* () {
        yield* Effect.sleep(yield* Random.nextIntBetween(0, maxMs * 4))
        const { isHeld } = yield* acquire(slowed(store, maxMs), "key")
        expect(++inside).toBe(1)
        yield* Effect.sleep(yield* Random.nextIntBetween(0, maxMs * 8))
        expect(yield* isHeld).toBe(true)
        inside--
        turns++
      }).pipe(Effect.scoped)
      const givesUp = Effect.flatMap(Random.nextIntBetween(0, maxMs * 6), (ms) =>
        Effect.timeoutOption(Effect.scoped(acquire(slowed(store, maxMs), "key")), ms)
      )
      const round = Effect.all([hold, hold, hold, hold, givesUp], { concurrency: "unbounded" })
      yield* withVirtualTime(Random.withSeed(Effect.replicateEffect(round, 40), maxMs))
      expect(turns).toBe(160)
    })
  )
}

it.effect(
  "with no contest it neither waits nor lists the store, and leaves nothing",
  withStore(function* (store) {
    yield* Effect.scoped(acquire({ ...store, keys: Effect.die("listed") }, "key"))
    expect(yield* store.keys).toEqual([])
  })
)

it.effect(
  "a living holder keeps it for as long as it needs",
  withStore(function* (store) {
    const { isHeld } = yield* acquire(store, "key")
    const next = yield* Effect.forkChild(Effect.scoped(acquire(store, "key")))
    yield* TestClock.adjust("70 seconds")
    expect([next.pollUnsafe(), yield* isHeld]).toEqual([undefined, true])
  })
)

it.effect(
  "a silent holder loses it after a minute, can tell, and leaves nothing",
  withStore(function* (store) {
    let isSilent = false
    const set: typeof store.set = (key, value) => (isSilent ? Effect.void : store.set(key, value))
    const { isHeld } = yield* acquire({ ...store, set }, "key")
    isSilent = true
    const next = yield* Effect.forkChild(Effect.scoped(acquire(store, "key")))
    yield* TestClock.adjust("59 seconds")
    expect(next.pollUnsafe()).toBeUndefined()
    yield* TestClock.adjust("2 seconds")
    yield* Fiber.join(next)
    expect([yield* isHeld, yield* store.keys]).toEqual([false, []])
  })
)
