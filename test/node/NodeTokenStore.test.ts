import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import { existsSync, readdirSync, statSync, utimesSync } from "node:fs"
import { join } from "node:path"
import { TokenLock } from "../../src/auth/oauth/TokenLock.ts"
import * as NodeTokenStore from "../../src/node/NodeTokenStore.ts"
import { folder } from "../auth/Driver.ts"

const open = Effect.gen(function* () {
  const directory = join(yield* folder, "tokens")
  const [store, lock] = yield* Effect.provide(
    Effect.all([KeyValueStore, TokenLock]),
    NodeTokenStore.layer({ directory })
  )
  return { directory, store, lock: lock(store, "key") }
})

it.live("makes its folder on the first write, and keeps it and its files private", () =>
  Effect.gen(function* () {
    const { directory, store } = yield* open
    expect([yield* store.get("a"), yield* store.keys, existsSync(directory)]).toEqual([undefined, [], false])
    const keys = ["", "../up", ".hidden", "a", "a.json"]
    for (const key of keys) yield* store.set(key, `of ${key}`)
    expect((yield* store.keys).toSorted()).toEqual(keys)
    expect(yield* store.get("../up")).toBe("of ../up")
    expect(statSync(directory).mode & 0o777).toBe(0o700)
    expect(readdirSync(directory).map((name) => statSync(join(directory, name)).mode & 0o777)).toEqual(
      keys.map(() => 0o600)
    )
    yield* store.clear
    expect(readdirSync(directory)).toEqual([])
  })
)

it.live("a reader sees the old value or the new, never a part", () =>
  Effect.gen(function* () {
    const { store } = yield* open
    const size = 200_000
    yield* store.set("key", "a".repeat(size))
    const writer = yield* Effect.forkChild(
      Effect.forEach("bcdefghi", (letter) => store.set("key", letter.repeat(size)))
    )
    while (writer.pollUnsafe() === undefined) expect((yield* store.get("key"))?.length).toBe(size)
    yield* Fiber.join(writer)
  })
)

it.live("of many who find a lock stale, one holds it at a time", () =>
  Effect.gen(function* () {
    const { directory, lock } = yield* open
    const { isHeld } = (yield* lock)!
    expect(yield* isHeld).toBe(true)
    const held = join(directory, readdirSync(directory)[0]!)
    utimesSync(join(held, readdirSync(held)[0]!), 0, 0)

    let inside = 0
    const hold = Effect.gen(function* () {
      yield* lock
      const others = inside++
      yield* Effect.sleep(5)
      inside--
      return others
    }).pipe(Effect.scoped)
    expect(yield* Effect.replicateEffect(hold, 6, { concurrency: "unbounded" })).toEqual([0, 0, 0, 0, 0, 0])
    expect(yield* isHeld).toBe(false)
    expect(readdirSync(directory)).toEqual([])
  })
)
