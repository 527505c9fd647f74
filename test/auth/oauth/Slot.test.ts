/** What happens to tokens while the store fails. */
import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import * as Auth from "../../../src/auth/Auth.ts"
import { acquire as lease } from "../../../src/auth/oauth/Lease.ts"
import * as PeerScope from "../../../src/auth/PeerScope.ts"
import {
  connect,
  inAnotherProcess,
  once,
  scenario,
  storedText,
  unreliableStore,
  untilStored,
  withPerson
} from "../Driver.ts"
import type { Site } from "../Site.ts"

const oauth = Auth.oauth()

const expectEachSentOnce = ({ as }: Site, count: number) => {
  const sent = as.grants("refresh_token").map((form) => form.get("refresh_token"))
  expect([sent.length, new Set(sent).size]).toEqual([count, count])
}

const signInAndExpire = ({ as, url }: Site) => Effect.map(withPerson(once(oauth, url)), () => as.access.clear())

scenario("on a full disk, refreshes go on in memory, and the last is stored when there is room", function* (site) {
  yield* signInAndExpire(site)
  const disk = yield* unreliableStore
  disk.failing.add("set")
  const call = disk.provide(once(oauth, site.url))
  const first = yield* call
  expect(yield* call).toBe(first)
  expect(yield* Effect.flip(once(oauth, site.url))).toMatchObject({ reason: "needs-login" })
  site.as.access.clear()
  const second = yield* call

  disk.failing.clear()
  yield* untilStored(second)
  site.as.access.clear()
  expect(site.as.access.has(yield* once(oauth, site.url))).toBe(true)
  expectEachSentOnce(site, 3)
})

scenario("a store that goes down in mid-refresh, lease and all, loses nothing", function* (site) {
  yield* signInAndExpire(site)
  const disk = yield* unreliableStore
  site.as.beforeReply = async () => void disk.failing.add("get").add("set").add("remove")
  const call = Effect.provideService(disk.provide(once(oauth, site.url)), Auth.TokenLock, lease)
  const first = yield* call
  expect(yield* call).toBe(first)

  site.as.beforeReply = async () => {}
  disk.failing.delete("get")
  site.as.access.clear()
  const second = yield* call
  disk.failing.clear()
  yield* untilStored(second)
  expectEachSentOnce(site, 2)
})

scenario("a refresh token that cannot be taken out of the store is not sent", function* (site) {
  yield* signInAndExpire(site)
  const disk = yield* unreliableStore
  disk.failing.add("set").add("remove")
  const call = yield* disk.provide(connect(oauth, site.url))
  expect((yield* Effect.flip(call)).message).toContain("the token store failed (disk full)")
  expectEachSentOnce(site, 0)
  disk.failing.clear()
  expect(site.as.access.has(yield* call)).toBe(true)
})

scenario("a write that lands and is reported as failed does not bring a spent token back", function* (site) {
  yield* signInAndExpire(site)
  const store = yield* KeyValueStore
  const other = yield* connect(oauth, site.url)
  const refreshElsewhere = yield* Effect.cached(
    Effect.andThen(
      Effect.sync(() => site.as.access.clear()),
      Effect.forkDetach(other)
    )
  )
  const set: KeyValueStore["set"] = (key, value) =>
    Effect.tap(store.set(key, value), () =>
      String(value).includes("refreshToken")
        ? Effect.andThen(refreshElsewhere, Effect.fail(new KeyValueStoreError({ method: "set", message: "timeout" })))
        : Effect.void
    )
  yield* Effect.ignore(Effect.provideService(once(oauth, site.url), KeyValueStore, { ...store, set }))
  yield* other
  site.as.access.clear()
  expect(site.as.access.has(yield* other)).toBe(true)
  expectEachSentOnce(site, site.as.grants("refresh_token").length)
})

scenario("a login and its registration outlast a failing store, and are stored as the scope closes", function* (site) {
  const disk = yield* unreliableStore
  disk.failing.add("set")
  const call = disk.provide(withPerson(once(oauth, site.url)))
  const token = yield* Effect.gen(function* () {
    expect(yield* call).toBe(yield* call)
    site.as.access.clear()
    site.as.refresh.clear()
    return yield* Effect.ensuring(
      call,
      Effect.sync(() => disk.failing.clear())
    )
  }).pipe(Effect.scoped)
  expect(yield* storedText).toContain(token)
  expect([site.as.logins().length, site.as.to("/register").length]).toEqual([2, 1])
})

scenario("unsaved tokens are stored after the connection that won them has closed", function* (site) {
  const disk = yield* unreliableStore
  disk.failing.add("set")
  const peer = yield* Layer.build(PeerScope.layer())
  const token = yield* once(oauth, site.url).pipe(withPerson, disk.provide, Effect.scoped, Effect.provide(peer))
  disk.failing.clear()
  yield* untilStored(token)
})

scenario("a logout forgets unsaved tokens too", function* (site) {
  const disk = yield* unreliableStore
  disk.failing.add("set")
  yield* Effect.gen(function* () {
    yield* withPerson(once(oauth, site.url))
    expect(yield* Auth.logout(site)).toBe(true)
    disk.failing.clear()
    expect(yield* Effect.flip(once(oauth, site.url))).toMatchObject({ reason: "needs-login" })
  }).pipe(disk.provide, Effect.scoped)
  expect(yield* storedText).not.toContain("secret-")
})

scenario("unsaved tokens do not undo another process's logout", function* (site) {
  yield* signInAndExpire(site)
  const disk = yield* unreliableStore
  site.as.beforeReply = async () => void disk.failing.add("set")
  yield* Effect.gen(function* () {
    yield* disk.provide(once(oauth, site.url))
    expect(yield* inAnotherProcess(Auth.logout(site))).toBe(true)
    disk.failing.clear()
  }).pipe(Effect.scoped)
  expect(yield* storedText).toBe("")
})
