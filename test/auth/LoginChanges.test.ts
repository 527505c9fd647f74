/** When the credentials of a connection count as another login's. */
import { expect } from "@effect/vitest"
import { Auth } from "effect-mcp-host"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Credentials from "../../src/auth/Credentials.ts"
import { inAnotherProcess, once, open, scenario, withPerson } from "./Driver.ts"

const oauth = Auth.oauth()

/** A connection whose `hasChanged` says whether the count has grown since it was last read. */
const watch = Effect.fnUntraced(function* <R>(auth: Auth.Auth<R>, url: string) {
  const { call, currentLogin } = yield* open(Credentials.orElse(auth), url)
  let last = yield* currentLogin!
  const hasChanged = Effect.map(currentLogin!, (count) => {
    expect(count).toBeGreaterThanOrEqual(last)
    return last < (last = count)
  })
  return { call, hasChanged }
})

scenario("a fixed token and no credentials have no count", function* ({ url }) {
  for (const auth of [Auth.bearer(Redacted.make("fixed")), undefined]) {
    expect((yield* open(Credentials.orElse(auth), url)).currentLogin).toBeUndefined()
  }
})

scenario("a bearer Effect: another token, even if only a request saw it, or a failure", function* ({ as, url }) {
  as.access.set("a", "").set("b", "")
  let token: string | undefined = "a"
  const source = Effect.suspend(() => (token ? Effect.succeed(Redacted.make(token)) : Effect.fail("no token")))
  const { call, hasChanged } = yield* watch(Auth.bearer(source), url)
  yield* call
  expect(yield* hasChanged).toBe(false)
  token = "b"
  expect([yield* hasChanged, yield* hasChanged]).toEqual([true, false])
  token = "a"
  yield* call
  token = "b"
  expect(yield* hasChanged).toBe(true)
  token = undefined
  expect(yield* hasChanged).toBe(true)
})

scenario("OAuth: a login, a step-up and a logout, but no refresh", function* (site) {
  const { call, hasChanged } = yield* withPerson(watch(oauth, site.url))
  yield* call
  expect(yield* hasChanged).toBe(true)

  site.as.access.clear()
  yield* call
  site.as.access.clear()
  expect(yield* inAnotherProcess(once(oauth, site.url))).toBe(yield* call)
  yield* Auth.logout({ url: site.url, peer: "another" })
  expect(yield* hasChanged).toBe(false)

  site.needs = "write"
  yield* call
  expect(yield* hasChanged).toBe(true)
  yield* Auth.logout(site)
  expect([yield* hasChanged, yield* hasChanged]).toEqual([true, false])
})

scenario("OAuth: another process's login or logout, once the token is refused", function* (site) {
  yield* withPerson(once(oauth, site.url))
  const { call, hasChanged } = yield* watch(oauth, site.url)
  site.as.access.clear()
  const token = yield* inAnotherProcess(Effect.andThen(Auth.logout(site), withPerson(once(oauth, site.url))))
  expect([yield* call, yield* hasChanged]).toEqual([token, true])

  site.as.access.clear()
  yield* inAnotherProcess(Auth.logout(site))
  yield* Effect.flip(call)
  expect(yield* hasChanged).toBe(true)
})

scenario("client credentials: a step-up, which the next connection does not need again", function* (site) {
  const auth = Auth.clientCredentials({ clientId: "the-job", clientSecret: Redacted.make("secret") })
  const first = yield* watch(auth, site.url)
  site.needs = "read"
  yield* first.call
  site.as.access.clear()
  yield* first.call
  expect(yield* first.hasChanged).toBe(false)
  site.needs = "write"
  yield* first.call
  expect(yield* first.hasChanged).toBe(true)

  site.needs = "read"
  expect(site.as.access.get(yield* once(auth, site.url))).toBe("read write")
})
