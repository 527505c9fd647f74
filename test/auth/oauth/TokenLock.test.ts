import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import * as TestClock from "effect/testing/TestClock"
import { lease } from "../../../src/auth/oauth/TokenLock.ts"

it.effect("one holder at a time, on a store whose writes are slow", () =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore.KeyValueStore
    const events: Array<string> = []
    const hold = (delay: number) =>
      lease({ ...store, set: (key, value) => Effect.delay(store.set(key, value), delay) }, "key").pipe(
        Effect.andThen(Effect.sync(() => events.push("in"))),
        Effect.andThen(Effect.sleep("1 second")),
        Effect.andThen(Effect.sync(() => events.push("out"))),
        Effect.scoped
      )
    const all = yield* Effect.forkChild(Effect.forEach([10, 80, 150], hold, { concurrency: "unbounded" }))
    yield* TestClock.adjust("10 seconds")
    yield* Fiber.join(all)
    expect(events).toEqual(["in", "out", "in", "out", "in", "out"])
    expect(yield* store.keys).toEqual([])
  }).pipe(Effect.provide(KeyValueStore.layerMemory))
)

it.effect("a lease that is never given back runs out", () =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore.KeyValueStore
    const first = yield* Effect.forkChild(lease(store, "key"))
    yield* TestClock.adjust("1 second")
    const next = yield* Effect.forkChild(lease(store, "key"))
    yield* TestClock.adjust("58 seconds")
    expect(next.pollUnsafe()).toBeUndefined()
    yield* TestClock.adjust("2 seconds")
    expect(next.pollUnsafe()?._tag).toBe("Success")
    expect(yield* (yield* Fiber.join(first))!.isHeld).toBe(false)
  }).pipe(Effect.provide(KeyValueStore.layerMemory))
)
