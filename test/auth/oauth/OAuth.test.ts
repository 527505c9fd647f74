import { describe, expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Redacted from "effect/Redacted"
import * as Auth from "../../../src/auth/Auth.ts"
import * as AuthContext from "../../../src/auth/AuthContext.ts"
import { Foreground } from "../../../src/transport/http/Authorizer.ts"
import { connect, once, scenario, withPerson } from "../Driver.ts"
import * as Site from "../Site.ts"

const oauth = Auth.oauth()
const together = <A, E, R>(call: Effect.Effect<A, E, R>) =>
  Effect.replicateEffect(call, 8, { concurrency: "unbounded" })
const stored = KeyValueStore.use((store) => Effect.flatMap(store.keys, Effect.forEach(store.get)))

describe("login", () => {
  scenario("a server with no login costs no request and no write", function* (site) {
    site.open = ["tools/call"]
    yield* withPerson(once(oauth, site.url))
    expect(site.mcp.seen).toHaveLength(1)
    expect(yield* stored).toEqual([])
  })

  scenario("concurrent calls share one, and the next connection needs none", function* ({ as, mcp, url }) {
    const tokens = yield* withPerson(together(yield* connect(oauth, url)))
    expect(new Set(tokens).size).toBe(1)
    expect(as.logins().map((query) => query.get("resource"))).toEqual([url])
    expect(as.grants("authorization_code")[0]!.get("resource")).toBe(url)
    expect(JSON.parse(as.to("/register")[0]!.body)).toMatchObject({ application_type: "native" })

    const before = mcp.seen.length + as.seen.length
    expect(yield* once(oauth, url)).toBe(tokens[0])
    expect(mcp.seen.length + as.seen.length).toBe(before + 1)
  })

  scenario("concurrent calls share a refusal too", function* ({ as, url }) {
    as.callback = (query) => query.set("error", "access_denied")
    const errors = yield* withPerson(together(Effect.flip(yield* connect(oauth, url))))
    for (const error of errors) expect(error.message).toContain("access_denied")
    expect(as.logins()).toHaveLength(1)
  })

  scenario("none begins without a browser, or in the background", function* ({ as, url }) {
    const call = yield* connect(oauth, url)
    const inBackground = withPerson(Effect.provideService(call, Foreground, false))
    for (const attempt of [call, inBackground]) {
      expect(yield* Effect.flip(attempt)).toMatchObject({ _tag: "Unauthorized", reason: "needs-login" })
    }
    expect([...as.logins(), ...as.to("/register")]).toEqual([])
  })

  scenario("a demand that nobody could meet is met by the next connection that can", function* (site) {
    site.needs = "read"
    yield* withPerson(once(oauth, site.url))
    site.needs = "write"
    expect(yield* Effect.flip(once(oauth, site.url))).toMatchObject({ reason: "needs-login" })
    yield* Effect.asVoid(withPerson(connect(oauth, site.url)))
    yield* Effect.asVoid(withPerson(connect(oauth, site.url)))
    expect(site.as.logins().map((query) => query.get("scope"))).toEqual(["read", "read write"])
    expect(site.as.access.get(yield* once(oauth, site.url))).toBe("read write")
  })

  scenario("a demand outlasts an authorization server that is down", function* (site) {
    expect(yield* Effect.flip(once(oauth, site.url))).toMatchObject({ reason: "needs-login" })
    site.open = ["tools/call"]
    const path = "/.well-known/oauth-authorization-server"
    const working = site.as.routes[path]!
    site.as.routes[path] = (_, response) => Site.json(response, {}, 503)
    expect(yield* Effect.flip(withPerson(once(oauth, site.url)))).toMatchObject({ reason: "busy" })
    site.as.routes[path] = working
    expect(site.as.access.has(yield* withPerson(once(oauth, site.url)))).toBe(true)
  })

  scenario("one that was futile can be tried again after a logout", function* (site) {
    site.refusesAll = true
    const call = yield* withPerson(connect(oauth, site.url))
    expect(yield* Effect.flip(call)).toMatchObject({ reason: "rejected" })
    site.refusesAll = false
    yield* Auth.logout(site)
    expect(site.as.access.has(yield* call)).toBe(true)
  })

  scenario("endless 401s cost one login and end each call", function* (site) {
    site.refusesAll = true
    const call = yield* withPerson(connect(oauth, site.url))
    for (let round = 0; round < 3; round++) expect(yield* Effect.flip(call)).toMatchObject({ reason: "rejected" })
    expect(site.as.logins()).toHaveLength(1)
    expect(site.mcp.to("/mcp")).toHaveLength(6)
  })

  scenario("the connection that replaces one whose login was refused begins no other", function* (site) {
    site.refusesAll = true
    for (let round = 0; round < 2; round++) {
      expect(yield* Effect.flip(withPerson(once(oauth, site.url)))).toMatchObject({ reason: "rejected" })
    }
    expect(site.as.logins()).toHaveLength(1)
  })

  scenario("a 403 that names no scope begins none", function* ({ as, mcp, url }) {
    mcp.routes["/mcp"] = (_, response) => response.writeHead(403).end()
    expect(yield* Effect.flip(withPerson(once(oauth, url)))).toMatchObject({ reason: "rejected", status: 403 })
    expect(as.seen).toEqual([])
  })

  scenario("a server without PKCE is refused", function* ({ as, url }) {
    delete as.metadata.code_challenge_methods_supported
    expect((yield* Effect.flip(withPerson(once(oauth, url)))).message).toContain("PKCE")
    expect(as.logins()).toEqual([])
  })

  scenario("a callback from another issuer is neither redeemed nor shown", function* ({ as, url }) {
    for (const iss of [`${as.origin}/`, ""]) {
      as.callback = (query) => {
        query.set("iss", iss)
        query.set("error", "call_this_number")
      }
      const { message } = yield* Effect.flip(withPerson(once(oauth, url)))
      expect(message).toContain('"iss"')
      expect(message).not.toContain("call_this_number")
    }
    expect(as.to("/token")).toEqual([])
  })
})

describe("services", () => {
  scenario("the store, lock and browser that a connection was made with win over a caller's", function* ({ as, url }) {
    const call = yield* withPerson(connect(oauth, url))
    const unused = () => Effect.die("the caller's service was used")
    const withCallersOwn = call.pipe(
      Effect.provideService(Auth.Browser, { begin: unused }),
      Effect.provideService(Auth.TokenLock, unused),
      Effect.provideService(KeyValueStore, { ...(yield* KeyValueStore), get: unused, set: unused })
    )
    yield* withCallersOwn
    as.access.clear()
    const refreshed = yield* withCallersOwn
    expect((yield* stored).join()).toContain(refreshed)
  })
})

describe("two peers on one URL", () => {
  scenario("each have their own login, and refresh it", function* ({ as, url }) {
    const both = Effect.all([once(oauth, url, "work"), once(oauth, url, "home")])
    const [work, home] = yield* withPerson(both)
    expect(work).not.toBe(home)
    as.access.delete(work)
    const after = yield* both
    expect([work, home]).not.toContain(after[0])
    expect(after[1]).toBe(home)
    expect(as.logins()).toHaveLength(2)
  })

  scenario("are signed out one by one, or together", function* ({ url }) {
    const calls = yield* Effect.forEach(["a", "b", "c"], (peer) => connect(oauth, url, peer))
    yield* withPerson(Effect.all(calls))
    const signedIn = Effect.forEach(calls, Effect.isSuccess)
    expect(yield* Auth.logout({ url, peer: "b" })).toBe(true)
    expect(yield* signedIn).toEqual([true, false, true])
    expect(yield* Auth.logout({ url, peer: "b" })).toBe(false)
    expect(yield* Auth.logout({ url })).toBe(true)
    expect(yield* stored).toEqual([])
    expect(yield* signedIn).toEqual([false, false, false])
  })
})

describe("scopes", () => {
  scenario(
    "are those demanded, else those published, with offline_access unless they are configured",
    function* (site) {
      site.resource = { scopes_supported: ["a", "b"] }
      site.as.metadata.scopes_supported = ["a", "offline_access"]
      const fresh = (auth: typeof oauth) => Effect.andThen(Auth.logout(site), withPerson(once(auth, site.url)))
      yield* fresh(oauth)
      yield* fresh(Auth.oauth({ scopes: ["mine"] }))
      site.needs = "c"
      yield* fresh(oauth)
      expect(site.as.logins().map((query) => query.get("scope"))).toEqual([
        "a b offline_access",
        "mine",
        "c offline_access"
      ])
    }
  )

  scenario("a step-up keeps the old ones, registers them all, and is not repeated in vain", function* (site) {
    const call = yield* withPerson(connect(oauth, site.url))
    site.needs = "read"
    yield* call
    site.needs = "write"
    site.as.access.set(yield* call, "read")
    expect((yield* Effect.flip(call)).message).toContain("wants the scope write")
    expect(site.as.logins().map((query) => query.get("scope"))).toEqual(["read", "read write"])
    expect(site.as.to("/register").map(({ body }) => JSON.parse(body).scope)).toEqual(["read", "read write"])
  })
})

describe("clients", () => {
  scenario("a configured one comes before a metadata document, which comes before registration", function* (site) {
    site.as.metadata.client_id_metadata_document_supported = true
    const clientMetadataUrl = "https://app.example/client.json"
    yield* withPerson(once(Auth.oauth({ clientId: "mine", clientMetadataUrl }), site.url))
    yield* withPerson(once(Auth.oauth({ clientMetadataUrl }), site.url))
    expect(site.as.logins().map((query) => query.get("client_id"))).toEqual(["mine", clientMetadataUrl])
    expect(site.as.to("/register")).toEqual([])
  })

  scenario("a new issuer sees no old registration and no old token", function* (site) {
    const call = yield* withPerson(connect(oauth, site.url))
    yield* call
    const oldClient = site.as.logins()[0]!.get("client_id")!
    site.as = yield* Site.issuer
    yield* call
    expect(site.as.to("/register")).toHaveLength(1)
    expect(site.as.grants("refresh_token")).toEqual([])
    expect(site.as.logins()[0]!.get("client_id")).not.toBe(oldClient)
  })

  scenario("a configured secret is not stored, and stays with its issuer in every context", function* (site) {
    const auth = Auth.oauth({ clientId: "mine", clientSecret: Redacted.make("hunter2-hunter2") })
    yield* withPerson(once(auth, site.url))
    expect((yield* stored).join()).not.toContain("hunter2")
    yield* Auth.logout(site)
    site.as = yield* Site.issuer
    const error = yield* Effect.flip(withPerson(once(auth, site.url))).pipe(AuthContext.provide({ key: "bob" }))
    expect(error.message).toContain(`set "issuer": "${site.as.origin}"`)
    expect([...site.as.logins(), ...site.as.to("/token")]).toEqual([])
  })
})

describe("the store", () => {
  scenario("keeps contexts apart, and a logout reaches open connections", function* (site) {
    const ann = AuthContext.provide({ key: "ann" })
    const bob = AuthContext.provide({ key: "bob" })
    const annsToken = yield* ann(withPerson(once(oauth, site.url)))
    expect(yield* Effect.flip(bob(once(oauth, site.url)))).toMatchObject({ reason: "needs-login" })
    expect(yield* bob(Auth.logout(site))).toBe(false)

    const call = yield* ann(connect(oauth, site.url))
    expect(yield* call).toBe(annsToken)
    expect(yield* ann(Auth.logout(site))).toBe(true)
    expect(yield* Effect.flip(call)).toMatchObject({ reason: "needs-login" })
    expect((yield* stored).join()).not.toContain("secret-")
  })

  scenario("never overwrites a record that it cannot read", function* (site) {
    yield* withPerson(once(oauth, site.url))
    const store = yield* KeyValueStore
    const key = (yield* store.keys).find((each) => each.startsWith("mcp-login-"))
    for (const [record, says] of [
      ['{"version":3,"token":"hunter2"}', "has format version 3"],
      ['{"version":2,"accessToken":"hunter2', "is damaged"]
    ] as const) {
      yield* store.set(key!, record)
      const { message } = yield* Effect.flip(withPerson(once(oauth, site.url)))
      expect(message).toContain(says)
      expect(message).not.toContain("hunter2")
      expect(yield* store.get(key!)).toBe(record)
    }
    site.open = ["tools/call"]
    expect(yield* once(oauth, site.url)).toBe("")
  })
})
