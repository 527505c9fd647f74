import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import * as TestClock from "effect/testing/TestClock"
import * as Auth from "../../../src/auth/Auth.ts"
import { acquire as lease } from "../../../src/auth/oauth/Lease.ts"
import { barrier, connect, inAnotherProcess, once, scenario, untilStored, withPerson } from "../Driver.ts"
import { json, type Route, serve } from "../Site.ts"
import { slowed, withVirtualTime } from "../SlowStore.ts"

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
  const replica = Effect.provideService(inAnotherProcess(once(oauth, url)), Auth.TokenLock, lease)
  expect(new Set(yield* Effect.replicateEffect(replica, 4, concurrently)).size).toBe(1)
  expect(as.grants("refresh_token")).toHaveLength(1)
})

scenario("connections of one process refresh once, even if the lock excludes nobody", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const call = Effect.provideService(once(oauth, url), Auth.TokenLock, () => Effect.void)
  expect(new Set(yield* Effect.replicateEffect(call, 2, concurrently)).size).toBe(1)
  expect(as.grants("refresh_token")).toHaveLength(1)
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

scenario("a server that has forgotten the client gets a new registration", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const working = as.routes["/token"]!
  as.routes["/token"] = (request, response) =>
    request.body.includes("refresh_token")
      ? json(response, { error: "invalid_client" }, 401)
      : working(request, response)
  expect([as.access.has(yield* withPerson(once(oauth, url))), as.to("/register").length]).toEqual([true, 2])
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
  expect(yield* Effect.flip(once(oauth, url))).toMatchObject({ reason: "needs-login" })
  expect(as.grants("refresh_token")).toHaveLength(1)
})

const lostReplies: Record<string, Route> = {
  "a dropped connection": (_, response) => response.destroy(),
  "a body that breaks off": (_, response) => response.writeHead(200).write("{", () => response.destroy()),
  "a gateway's 502": (_, response) => response.writeHead(502).end(),
  "a gateway's 504": (_, response) => response.writeHead(504).end(),
  "a reply that cannot be used": (_, response) => response.end("<html>")
}

for (const [name, route] of Object.entries(lostReplies)) {
  scenario(`after ${name}, no process sends the refresh token again`, function* ({ as, url }) {
    yield* withPerson(once(oauth, url))
    as.access.clear()
    const working = as.routes["/token"]!
    as.routes["/token"] = route
    const call = yield* connect(oauth, url)
    expect((yield* Effect.flip(call)).message).toContain("may be spent")
    as.routes["/token"] = working
    expect(yield* Effect.flip(call)).toMatchObject({ reason: "needs-login" })
    expect(as.access.has(yield* inAnotherProcess(withPerson(once(oauth, url))))).toBe(true)
    expect(as.grants("refresh_token")).toHaveLength(1)
  })
}

scenario("a token endpoint that refuses the connection costs no login", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  as.metadata.token_endpoint = (yield* Effect.scoped(serve)).origin
  expect(yield* Effect.flip(once(oauth, url))).toMatchObject({ reason: "unreachable" })
  as.metadata.token_endpoint = `${as.origin}/token`
  expect(as.access.has(yield* inAnotherProcess(once(oauth, url)))).toBe(true)
})

/** A lock that passes at once to whoever asks, as any does when its holder has been suspended for long enough. */
const expiringLock = () => {
  let holders = 0
  return Effect.provideService(Auth.TokenLock, () =>
    Effect.sync(() => {
      const me = ++holders
      return { isHeld: Effect.sync(() => holders === me) }
    })
  )
}

scenario("a process that loses the lock while it waits for the reply still stores it", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  as.access.clear()
  const withLock = expiringLock()
  const [spent, resumed] = [barrier(2), barrier(2)]
  as.beforeReply = () => spent().then(resumed)
  const first = yield* Effect.forkChild(withLock(once(oauth, url)))
  yield* Effect.promise(spent)
  const second = withLock(inAnotherProcess(once(oauth, url)))
  expect(yield* Effect.flip(second)).toMatchObject({ reason: "needs-login" })
  yield* Effect.promise(resumed)
  const token = yield* Fiber.join(first)
  yield* untilStored(token)
  expect(yield* second).toBe(token)
  expect(as.grants("refresh_token")).toHaveLength(1)
})

for (const [method, outcome] of [
  ["get", "Success"],
  ["set", "Failure"]
] as const) {
  scenario(`a process that is suspended in the store's ${method} does not send what another has`, function* (site) {
    yield* withPerson(once(oauth, site.url))
    site.as.access.clear()
    const store = yield* KeyValueStore
    const withLock = expiringLock()
    const second = yield* withLock(inAnotherProcess(connect(oauth, site.url)))
    let isLocked = false
    const pause = yield* Effect.cached(Effect.orDie(second))
    const pauseIfLocked = Effect.suspend(() => (isLocked ? pause : Effect.void))
    const suspended: Partial<KeyValueStore> = {
      get: (key) => Effect.tap(store.get(key), pauseIfLocked),
      set: (key, value) => Effect.andThen(pauseIfLocked, store.set(key, value))
    }
    const lock = yield* withLock(Auth.TokenLock)
    const first = once(oauth, site.url).pipe(
      Effect.provideService(KeyValueStore, { ...store, [method]: suspended[method] }),
      Effect.provideService(Auth.TokenLock, (...args) => ((isLocked = true), lock(...args)))
    )
    expect((yield* Effect.result(first))._tag).toBe(outcome)
    expect(site.as.grants("refresh_token")).toHaveLength(1)
  })
}

scenario("replicas refresh once and all go on, when each operation of the store takes up to 2 s", function* (site) {
  yield* withPerson(once(oauth, site.url))
  const store = yield* KeyValueStore
  // The network takes real time, in which the deadline of an exchange would pass on this clock.
  const metadata = { resource: site.url, authorization_servers: [site.as.origin] }
  const spent: Array<string | null> = []
  const client = HttpClient.make((request, { pathname }) => {
    const form = new URLSearchParams(
      request.body._tag === "Uint8Array" ? Buffer.from(request.body.body).toString() : ""
    )
    const count = pathname === "/token" && spent.push(form.get("refresh_token"))
    const tokens = { access_token: `access-${count}`, refresh_token: `refresh-${count}` }
    const body = count ? tokens : pathname.includes("protected-resource") ? metadata : site.as.metadata
    return Effect.succeed(HttpClientResponse.fromWeb(request, Response.json(body)))
  })
  const replicas = yield* Effect.replicateEffect(
    oauth({ peer: "docs", url: new URL(site.url) }).pipe(
      Effect.provideServiceEffect(
        KeyValueStore,
        Effect.sync(() => slowed(store, 2000))
      ),
      Effect.provideService(HttpClient.HttpClient, client),
      Effect.provideService(Auth.TokenLock, lease),
      withVirtualTime
    ),
    4
  )
  const refused = Effect.fnUntraced(function* ({ challenged, headers }: Auth.Authorizer) {
    yield* challenged({ status: 401, wwwAuthenticate: undefined, sent: yield* headers, attempt: 1 })
    return (yield* headers).authorization
  })
  const rounds = yield* withVirtualTime(Effect.replicateEffect(Effect.forEach(replicas, refused, concurrently), 10))
  expect(rounds).toEqual(rounds.map((_, round) => replicas.map(() => `Bearer access-${round + 1}`)))
  expect([spent.length, new Set(spent).size]).toEqual([10, 10])
})
