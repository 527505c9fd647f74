import { expect, it } from "@effect/vitest"
import { Clock, Context, Effect, Fiber } from "effect"
import * as Cache from "../../src/peer/Cache.ts"
import * as Call from "../../src/rpc/Call.ts"
import { begin, gate } from "../host/world.ts"

const empty = Effect.map(Clock.Clock, (clock) => {
  const cache = Cache.make({ clock, method: "resources/read", keepStale: false, onHit: () => {} })
  const put = (key, owner, answer = {}, wait = Effect.void) =>
    cache.get(
      key,
      Call.make({ settings: { name: "p", callMs: 60_000 }, clock }, Context.empty(), owner, 60_000, 60_000),
      Effect.as(wait, { value: owner, weight: 1, staleAt: 1000, isPublic: false, ...answer })
    )
  return { cache, put }
})

it.effect.each([
  { bound: "entries", count: 10_000, weight: 1 },
  { bound: "bytes", count: 4, weight: 16 * 1024 * 1024 }
])("past its bound of $bound, drops the answer used longest ago", ({ count, weight }) =>
  Effect.gen(function* () {
    const { cache, put } = yield* empty
    for (let key = 0; key < count; key++) yield* put(`${key}`, "a", { weight })
    cache.fresh("0", "a")
    yield* put("new", "a", { weight })
    expect(["0", "1", "2", "new"].map((key) => cache.fresh(key, "a"))).toEqual(["a", undefined, "a", "a"])
  })
)

it.effect("prefers a context's private answer to the public one, and forgets only that", () =>
  Effect.gen(function* () {
    const { cache, put } = yield* empty
    yield* put("k", "alice")
    yield* put("k", "bob", { isPublic: true })
    expect(["alice", "carol", "public"].map((owner) => cache.fresh("k", owner))).toEqual(["alice", "bob", "bob"])
    cache.forget("alice")
    expect(cache.fresh("k", "alice")).toBe("bob")
  })
)

it.effect("does not let a slow, overtaken fetch replace a newer answer", () =>
  Effect.gen(function* () {
    const { cache, put } = yield* empty
    const door = gate()
    const slow = yield* begin(put("k", "a", { value: "old" }, door.wait))
    cache.invalidate("k")
    yield* put("k", "a", { value: "new" })
    yield* door.open
    expect([yield* Fiber.join(slow), cache.fresh("k", "a")]).toEqual(["old", "new"])
  })
)
