import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import * as TestClock from "effect/testing/TestClock"
import * as Auth from "../../../src/auth/Auth.ts"
import { lease } from "../../../src/auth/oauth/TokenLock.ts"
import { barrier, connect, once, scenario, withPerson } from "../Driver.ts"
import { json, type Route } from "../Site.ts"

const oauth = Auth.oauth()
const concurrently = { concurrency: "unbounded" } as const

scenario("concurrent 401s share one refresh", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const tokens = yield* Effect.replicateEffect(yield* connect(oauth, url), 8, concurrently)
  expect(new Set(tokens).size).toBe(1)
  expect(as.grants("refresh_token").map((form) => form.get("resource"))).toEqual([url])
})

scenario("a reply with no new refresh token leaves the old one in use", function* ({ as, url }) {
  as.rotates = false
  yield* withPerson(once(oauth, url))
  for (let round = 0; round < 2; round++) {
    as.access.clear()
    yield* once(oauth, url)
  }
  const [only] = as.refresh.keys()
  expect(as.grants("refresh_token").map((form) => form.get("refresh_token"))).toEqual([only, only])
})

scenario("replicas that share any store refresh once, under the default lock", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const replica = Effect.provideService(once(oauth, url), Auth.TokenLock, lease)
  expect(new Set(yield* Effect.replicateEffect(replica, 4, concurrently)).size).toBe(1)
  expect(as.grants("refresh_token")).toHaveLength(1)
})

scenario("where the lock fails, the loser takes the winner's token from the store", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  as.beforeToken = barrier(2)
  const replica = Effect.provideService(once(oauth, url), Auth.TokenLock, () => Effect.void)
  expect(new Set(yield* Effect.replicateEffect(replica, 2, concurrently)).size).toBe(1)
  expect(as.grants("refresh_token")).toHaveLength(2)
})

scenario("an interrupted call still stores the token that its refresh won", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const [spent, interrupted] = [barrier(2), barrier(2)]
  as.beforeReply = () => spent().then(interrupted)
  const fiber = yield* Effect.forkChild(once(oauth, url))
  yield* Effect.promise(spent)
  fiber.interruptUnsafe()
  yield* Effect.promise(interrupted)
  yield* Fiber.await(fiber)
  expect(as.access.has(yield* once(oauth, url))).toBe(true)
  expect(as.grants("refresh_token")).toHaveLength(1)
})

scenario("a revoked refresh token is tried once, and then needs a login", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  as.refresh.clear()
  for (let round = 0; round < 2; round++) {
    expect(yield* Effect.flip(once(oauth, url))).toMatchObject({ reason: "needs-login" })
  }
  expect(as.grants("refresh_token")).toHaveLength(1)
  expect(as.access.has(yield* withPerson(once(oauth, url)))).toBe(true)
})

scenario("an authorization server that is down costs no login", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const working = as.routes["/token"]!
  const call = yield* withPerson(connect(oauth, url))
  for (const status of [500, 503, 429]) {
    as.routes["/token"] = (_, response) => json(response, {}, status)
    expect(yield* Effect.flip(call)).toMatchObject({ _tag: "TransportError", reason: "busy", outcome: "refused" })
  }
  as.routes["/token"] = working
  expect(as.access.has(yield* call)).toBe(true)
  expect(as.logins()).toHaveLength(1)
})

scenario("a refusal in the server's own words leads to a login, and keeps the token", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  const working = as.routes["/token"]!
  const refusals = [
    [{ error: "bad_refresh_token" }, 200],
    [{ message: "Unauthorized" }, 401]
  ] as const
  for (const [body, status] of refusals) {
    const refusing: Route = (request, response) =>
      request.body.includes("refresh_token") ? json(response, body, status) : working(request, response)
    as.access.clear()
    as.routes["/token"] = refusing
    expect(yield* Effect.flip(once(oauth, url))).toMatchObject({ reason: "needs-login" })
    as.routes["/token"] = working
    expect(as.access.has(yield* once(oauth, url))).toBe(true)

    // The refresh has met the demand, so a browser stays shut until the next refusal.
    const logins = as.logins().length
    yield* withPerson(once(oauth, url))
    expect(as.logins()).toHaveLength(logins)
    as.access.clear()
    as.routes["/token"] = refusing
    expect(as.access.has(yield* withPerson(once(oauth, url)))).toBe(true)
  }
})

scenario("an error code that says to come back later costs no login", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  as.routes["/token"] = (_, response) => json(response, { error: "temporarily_unavailable" }, 400)
  expect(yield* Effect.flip(withPerson(once(oauth, url)))).toMatchObject({ _tag: "TransportError", reason: "busy" })
  expect(as.logins()).toHaveLength(1)
})

scenario("a store that fails for a moment does not lose the new refresh token", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const store = yield* KeyValueStore
  let failures = 2
  const hiccup = Effect.fail(new KeyValueStoreError({ method: "set", message: "connection reset" }))
  const set: typeof store.set = (key, value) => Effect.suspend(() => (failures-- > 0 ? hiccup : store.set(key, value)))
  yield* Effect.provideService(once(oauth, url), KeyValueStore, { ...store, set })
  as.access.clear()
  expect(as.access.has(yield* once(oauth, url))).toBe(true)
})

scenario("a refresh that gets no answer ends, although nothing can interrupt it", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const arrived = barrier(2)
  as.routes["/token"] = arrived
  const error = yield* Effect.gen(function* () {
    const fiber = yield* Effect.forkChild(Effect.flip(once(oauth, url)))
    yield* Effect.promise(arrived)
    yield* TestClock.adjust("20 seconds")
    return yield* Fiber.join(fiber)
  }).pipe(Effect.provide(TestClock.layer()))
  expect(error.message).toContain("did not answer within 20 seconds")
})
