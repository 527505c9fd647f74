/** Logins that the application drives, on a host with many users. */
import { expect } from "@effect/vitest"
import { Auth, AuthContext, McpHost, Peer, Wire } from "effect-mcp-host"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import * as Redacted from "effect/Redacted"
import * as TestClock from "effect/testing/TestClock"
import * as LoginData from "../../src/auth/LoginData.ts"
import { inAnotherProcess, scenario, storedText, unreliableStore } from "./Driver.ts"
import { json } from "./Site.ts"

const redirectUri = "https://app.example/callback"
const [ann, bob] = [AuthContext.provide({ key: "ann" }), AuthContext.provide({ key: "bob" })]

const hostAt = (url: string, options: Partial<Peer.HttpOptions> = {}) =>
  McpHost.make({ multiUser: true, peers: { docs: Peer.http({ url, auth: Auth.oauth(), ...options }) } })

/** The person agrees to the page. Gives the address that they are sent back to. */
const visit = (page: URL) =>
  Effect.promise(async () => new URL((await fetch(page, { redirect: "manual" })).headers.get("location")!))

const callbackFrom = (host: McpHost.Host) => Effect.flatMap(host.beginLogin("docs", { redirectUri }), visit)
const signIn = (host: McpHost.Host) => Effect.flatMap(callbackFrom(host), host.completeLogin)
const whoami = (host: McpHost.Host) => Effect.map(host.callTool("docs/whoami"), ({ content }) => Wire.textOf(content))
const stateOf = (host: McpHost.Host) => Effect.map(host.status, ({ peers }) => peers[0]!.state)
const refusal = (host: McpHost.Host, callback: McpHost.Callback) =>
  Effect.map(Effect.flip(host.completeLogin(callback)), (error) => `${error._tag} ${error.reason}`)

scenario("nothing but beginLogin begins a login, or waits for the authorization server", function* ({ as, url }) {
  const browser = Effect.provideService(Auth.Browser, { begin: () => Effect.die("a browser was opened") })
  const host = yield* browser(hostAt(url, { required: true }))
  expect(yield* browser(ann(host.tools))).toEqual([])
  expect(yield* Effect.flip(browser(ann(whoami(host))))).toMatchObject({ reason: { reason: "needs-login" } })
  const [row] = (yield* ann(host.status)).peers
  expect([row!.state, row!.error!.message]).toEqual([
    "needs-login",
    '"docs" needs login: nobody is signed in. Sign in to use it.'
  ])
  expect(as.seen).toEqual([])
})

scenario("a server that refuses only the listing needs login too", function* (site) {
  site.open = ["server/discover"]
  const host = yield* hostAt(site.url)
  expect((yield* ann(host.ready)).peers).toMatchObject([{ state: "needs-login" }])
})

scenario("a required peer may lack the operator's login, but not have wrong credentials", function* ({ url }) {
  const start = (options: object) => Effect.isSuccess(hostAt(url, { required: true, auth: undefined, ...options }))
  const wrong = Redacted.make("wrong")
  expect(yield* start({ headers: { "x-tenant": "a" } })).toBe(true)
  expect(yield* start({ headers: { "x-api-key": wrong } })).toBe(false)
  expect(yield* start({ auth: Auth.bearer(wrong) })).toBe(false)
  const alone = McpHost.make({ peers: { docs: Peer.http({ url, auth: Auth.oauth(), required: true }) } })
  expect(yield* Effect.isSuccess(alone)).toBe(false)
})

scenario("each user has their own login, and all share one registration", function* (site) {
  site.needs = "read"
  const host = yield* hostAt(site.url)
  yield* Effect.all([ann(callbackFrom(host)), bob(callbackFrom(host))], { concurrency: 2 })
  expect(yield* ann(signIn(host))).toEqual({ peer: "docs" })
  expect([yield* ann(stateOf(host)), yield* bob(stateOf(host))]).toEqual(["ready", "needs-login"])
  yield* bob(signIn(host))
  const tokens = [yield* ann(whoami(host)), yield* bob(whoami(host))]
  expect([new Set(tokens).size, ...tokens.map((token) => site.as.access.get(token))]).toEqual([2, "read", "read"])
  expect(site.as.to("/register").map(({ body }) => JSON.parse(body))).toMatchObject([
    { application_type: "web", redirect_uris: [redirectUri], scope: "read" }
  ])
})

scenario("metadata that only a refusal names is found, also for somebody who is signed in", function* (site) {
  const usual = new URL(site.resourceMetadata).pathname
  site.mcp.routes["/elsewhere"] = site.mcp.routes[usual]!
  delete site.mcp.routes[usual]
  site.resourceMetadata = `${site.mcp.origin}/elsewhere`
  const host = yield* hostAt(site.url)
  const [first, second] = yield* ann(Effect.replicateEffect(Effect.andThen(signIn(host), whoami(host)), 2))
  expect(first).not.toBe(second)
  expect(yield* storedText).not.toContain("registration_endpoint")
})

scenario("another replica finishes a login, and both then have it", function* ({ as, url }) {
  const [first, second] = [yield* hostAt(url), yield* inAnotherProcess(hostAt(url))]
  yield* ann(Effect.flatMap(callbackFrom(first), second.completeLogin))
  expect(yield* ann(whoami(first))).toBe(yield* ann(whoami(second)))
  yield* bob(signIn(second))
  expect(as.to("/register")).toHaveLength(1)
})

scenario("the callback may be given in any usual form", function* ({ url }) {
  const host = yield* hostAt(url)
  const forms: Array<(callback: URL) => McpHost.Callback> = [
    ({ href }) => `${href}#_`,
    ({ pathname, search }) => pathname + search,
    ({ search }) => search.slice(1),
    ({ searchParams }) => searchParams,
    ({ searchParams }) => Object.fromEntries(searchParams)
  ]
  for (const form of forms) {
    expect(yield* ann(host.completeLogin(form(yield* ann(callbackFrom(host)))))).toEqual({ peer: "docs" })
  }
})

scenario("a forged callback, or another user's, is refused and changes nothing", function* ({ as, url }) {
  const host = yield* hostAt(url)
  const callback = yield* ann(callbackFrom(host))
  yield* bob(callbackFrom(host))
  const before = yield* storedText
  const state = callback.searchParams.get("state")!
  for (const forged of ["", "code=x", "state=%00&code=x", `state=${state.slice(0, -1)}&code=x`, { state: [] }]) {
    expect(yield* ann(refusal(host, forged))).toBe("CallbackRefused unknown")
  }
  expect(yield* bob(refusal(host, callback))).toBe("CallbackRefused unknown")
  expect(yield* AuthContext.operator(refusal(host, callback))).toBe("CallbackRefused unknown")
  expect([yield* storedText, as.to("/token")]).toEqual([before, []])
  expect(yield* ann(host.completeLogin(callback))).toEqual({ peer: "docs" })
})

scenario("a callback that comes to several replicas at once is used once", function* ({ as, url }) {
  const hosts = yield* Effect.replicateEffect(inAnotherProcess(hostAt(url)), 3)
  const callback = yield* ann(callbackFrom(hosts[0]!))
  const attempts = hosts.map((host) => Effect.isSuccess(host.completeLogin(callback)))
  expect((yield* ann(Effect.all(attempts, { concurrency: 3 }))).filter(Boolean)).toHaveLength(1)
  expect(yield* ann(refusal(hosts[0]!, callback))).toBe("CallbackRefused unknown")
  expect(as.to("/token")).toHaveLength(1)
})

scenario("a late callback is refused, and a user has five logins under way at most", function* ({ as, url }) {
  yield* Effect.gen(function* () {
    const host = yield* hostAt(url)
    const [oldest, next] = yield* Effect.replicateEffect(ann(callbackFrom(host)), 6)
    expect(yield* ann(refusal(host, oldest!))).toBe("CallbackRefused unknown")
    yield* TestClock.adjust("10 minutes")
    expect(yield* ann(refusal(host, next!))).toBe("CallbackRefused expired")
  }).pipe(Effect.scoped, Effect.provide(TestClock.layer()))
  expect(as.to("/token")).toEqual([])
})

scenario("a denial, another issuer or two codes use up the login, and redeem nothing", function* ({ as, url }) {
  const host = yield* hostAt(url)
  const cases: Array<[string, (query: URLSearchParams) => void]> = [
    ["denied", (query) => query.set("error", "access_denied")],
    ["invalid", (query) => query.set("iss", "https://other.example")],
    ["invalid", (query) => query.append("code", "second")]
  ]
  for (const [reason, change] of cases) {
    as.callback = change
    const callback = yield* ann(callbackFrom(host))
    expect(yield* ann(refusal(host, callback))).toBe(`CallbackRefused ${reason}`)
    expect(yield* ann(refusal(host, callback))).toBe("CallbackRefused unknown")
  }
  expect(as.to("/token")).toEqual([])
})

scenario("beginLogin refuses an unsafe redirect URI, a peer with no login and a full store", function* ({ url }) {
  const messageOf = (host: McpHost.Host, peer: string, to = redirectUri) =>
    Effect.map(Effect.flip(ann(host.beginLogin(peer, { redirectUri: to }))), ({ message }) => message)
  const disk = yield* unreliableStore
  const host = yield* disk.provide(hostAt(url))
  for (const to of ["http://app.example/callback", "/callback", `${redirectUri}#x`, "javascript://localhost/x"]) {
    expect(yield* messageOf(host, "docs", to)).toContain("must be HTTPS")
  }
  expect(yield* messageOf(host, "doc")).toContain('Did you mean "docs"')
  expect(yield* messageOf(yield* hostAt(url, { auth: undefined }), "docs")).toContain("Auth.oauth")
  disk.failing.add("set")
  expect(yield* messageOf(host, "docs")).toContain("disk full")
})

scenario("a call that lacks a scope leaves it for the next login, which replaces the old one", function* (site) {
  site.needs = "read"
  const host = yield* hostAt(site.url)
  yield* ann(signIn(host))
  const store = yield* KeyValueStore
  const oldData = `${yield* LoginData.prefixOf(/"loginId":"(.+?)"/.exec(yield* storedText)![1]!)}lists`
  yield* store.set(oldData, "of the old login")
  site.needs = "write"
  expect((yield* Effect.flip(ann(whoami(host)))).message).toContain("needs login: it asks for more access (write)")
  yield* ann(signIn(host))
  expect(site.as.access.get(yield* ann(whoami(host)))).toBe("read write")
  expect(yield* store.has(oldData)).toBe(false)
})

scenario("a logout revokes one user's tokens, on every replica, and ends the logins begun", function* ({ as, url }) {
  const [host, replica] = [yield* hostAt(url), yield* inAnotherProcess(hostAt(url))]
  for (const user of [ann, bob]) yield* user(signIn(host))
  yield* ann(whoami(replica))
  const begun = yield* ann(callbackFrom(host))
  expect(yield* ann(host.logout("docs"))).toEqual({ removed: true, revoked: true })
  expect(yield* ann(refusal(host, begun))).toBe("CallbackRefused unknown")
  for (const each of [host, replica]) expect((yield* Effect.flip(ann(whoami(each)))).message).toContain("needs login")
  expect([[...as.access.keys()], as.refresh.size]).toEqual([[yield* bob(whoami(host))], 1])
  expect(yield* ann(host.logout("docs"))).toEqual({ removed: false, revoked: false })
})

scenario("a logout forgets the tokens even if they cannot be revoked", function* ({ as, url }) {
  const host = yield* hostAt(url)
  as.routes["/revoke"] = (_, response) => json(response, {}, 503)
  for (const endpoint of [as.metadata.revocation_endpoint, undefined]) {
    as.metadata.revocation_endpoint = endpoint
    yield* ann(signIn(host))
    expect(yield* ann(host.logout("docs"))).toEqual({ removed: true, revoked: false })
    expect(yield* storedText).not.toContain("secret-")
  }
})

scenario("a replica follows a login or a logout within ten seconds, though nothing is revoked", function* (site) {
  delete site.as.metadata.revocation_endpoint
  yield* Effect.gen(function* () {
    const disk = yield* unreliableStore
    const [host, replica] = [yield* hostAt(site.url), yield* disk.provide(hostAt(site.url))]
    const later = Effect.andThen(TestClock.adjust("10 seconds"), whoami(replica))
    yield* signIn(host)
    const first = yield* whoami(replica)
    yield* signIn(host)
    disk.failing.add("get")
    expect(yield* later).toBe(first)
    disk.failing.clear()
    const second = yield* whoami(host)
    expect([second === first, yield* later]).toEqual([false, second])
    yield* host.logout("docs")
    expect((yield* Effect.flip(later)).message).toContain("needs login")
  }).pipe(ann, Effect.scoped, Effect.provide(TestClock.layer()))
})

scenario("a logout shows a configured secret to no issuer that was configured earlier", function* ({ as, url }) {
  const client = { clientId: "app", clientSecret: Redacted.make("secret") }
  yield* ann(signIn(yield* hostAt(url, { auth: Auth.oauth(client) })))
  const moved = yield* hostAt(url, { auth: Auth.oauth({ ...client, issuer: "https://login.example" }) })
  expect([yield* ann(moved.logout("docs")), as.to("/revoke")]).toEqual([{ removed: true, revoked: false }, []])
})

scenario("a registration is kept for as long as the server knows it", function* ({ as, url }) {
  yield* Effect.gen(function* () {
    const host = yield* hostAt(url)
    const later = Effect.andThen(TestClock.adjust("1 hour"), ann(callbackFrom(host)))
    yield* ann(callbackFrom(host))
    yield* later
    expect(as.to("/register")).toHaveLength(1)
    as.routes["/token"] = (_, response) => json(response, { error: "invalid_client" }, 401)
    const callback = yield* later
    expect(as.to("/register")).toHaveLength(2)
    expect(yield* ann(refusal(host, callback))).toBe("Unauthorized failed")
    yield* ann(callbackFrom(host))
    expect(as.to("/register")).toHaveLength(3)
  }).pipe(Effect.scoped, Effect.provide(TestClock.layer()))
})

scenario("a replica that is connected with no token follows a login too", function* (site) {
  site.open = ["server/discover", "tools/list", "tools/call"]
  yield* Effect.gen(function* () {
    const [host, replica] = [yield* hostAt(site.url), yield* inAnotherProcess(hostAt(site.url))]
    expect(yield* whoami(replica)).toBe("")
    yield* signIn(host)
    yield* TestClock.adjust("10 seconds")
    expect(yield* whoami(replica)).toBe(yield* whoami(host))
  }).pipe(ann, Effect.scoped, Effect.provide(TestClock.layer()))
})

scenario("no call of a burst overtakes the check for another replica's login", function* ({ url }) {
  yield* Effect.gen(function* () {
    const store = yield* KeyValueStore
    const pause = Effect.promise(() => new Promise((resolve) => setTimeout(resolve, 2)))
    const slow = Effect.provideService(KeyValueStore, { ...store, get: (key) => Effect.andThen(pause, store.get(key)) })
    const [host, replica] = [yield* hostAt(url), yield* slow(hostAt(url))]
    yield* signIn(host)
    yield* whoami(replica)
    yield* signIn(host)
    yield* TestClock.adjust("1 minute")
    const tokens = yield* Effect.replicateEffect(whoami(replica), 3, { concurrency: 3 })
    expect(new Set(tokens)).toEqual(new Set([yield* whoami(host)]))
  }).pipe(ann, Effect.scoped, Effect.provide(TestClock.layer()))
})

scenario("a refused call does not take another login's token into its legacy session", function* (site) {
  const guarded = site.mcp.routes["/mcp"]!
  site.mcp.routes["/mcp"] = (request, response) => {
    const { id, method } = JSON.parse(request.body || "{}")
    const token = request.headers.authorization?.split(" ")[1] ?? ""
    if (id === undefined) return response.writeHead(method === undefined ? 405 : 202).end()
    if (!site.as.access.has(token) || method.startsWith("tools/")) return guarded(request, response)
    if (method !== "initialize") return json(response, { jsonrpc: "2.0", id, error: { code: -32601, message: "No" } })
    const result = {
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "a", version: "1" }
    }
    response.setHeader("mcp-session-id", token).setHeader("set-cookie", `of=${token}`)
    return json(response, { jsonrpc: "2.0", id, result })
  }
  const legacy = hostAt(site.url, { allowLegacy: true })
  const [host, replica] = [yield* legacy, yield* inAnotherProcess(legacy)]
  const lastCall = Effect.map(ann(whoami(replica)), (token) => {
    const { headers } = site.mcp.seen.findLast(({ body }) => body.includes("tools/call"))!
    return { token, session: headers["mcp-session-id"], cookie: headers.cookie }
  })
  yield* ann(signIn(host))
  const { token: first } = yield* lastCall
  site.as.access.clear()
  expect(yield* lastCall).toMatchObject({ session: first, cookie: `of=${first}` })
  site.as.access.clear()
  yield* ann(signIn(host))
  const token = yield* ann(whoami(host))
  expect(yield* lastCall).toEqual({ token, session: token, cookie: `of=${token}` })
})

scenario("after a logout the status says that a login is needed", function* ({ url }) {
  const host = yield* hostAt(url)
  yield* ann(Effect.andThen(signIn(host), host.logout("docs")))
  expect(yield* ann(stateOf(host))).toBe("needs-login")
})

scenario("a logout that the store fails can be repeated, and shows no password", function* ({ as, url }) {
  const store = yield* KeyValueStore
  const error = new KeyValueStoreError({ method: "clearPrefix", message: "postgres://app:hunter22@db is down" })
  let isDown = false
  const clearPrefix = (prefix: string) => (isDown ? Effect.fail(error) : store.clearPrefix(prefix))
  const host = yield* Effect.provideService(hostAt(url), KeyValueStore, { ...store, clearPrefix })
  yield* ann(signIn(host))
  isDown = true
  const { message } = yield* Effect.flip(ann(host.logout("docs")))
  expect([message.includes("@db is down"), message.includes("hunter22")]).toEqual([true, false])
  isDown = false
  expect([yield* ann(host.logout("docs")), as.refresh.size]).toEqual([{ removed: true, revoked: true }, 0])
})

scenario("a logout revokes the access token even if the refresh token cannot be", function* ({ as, url }) {
  const revoke = as.routes["/revoke"]!
  as.routes["/revoke"] = (request, response) =>
    request.body.includes("refresh_token") ? json(response, {}, 400) : revoke(request, response)
  const host = yield* hostAt(url)
  yield* ann(signIn(host))
  expect([yield* ann(host.logout("docs")), as.access.size]).toEqual([{ removed: true, revoked: false }, 0])
})

scenario("a required peer starts though its Effect has a token only for users", function* ({ as, url }) {
  as.access.set("anns", "")
  const token = AuthContext.Current.use(({ key }) =>
    key === "ann" ? Effect.succeed(Redacted.make("anns")) : Effect.fail("no such user")
  )
  const host = yield* hostAt(url, { required: true, auth: Auth.bearer(token) })
  expect([yield* AuthContext.operator(stateOf(host)), yield* ann(whoami(host))]).toEqual(["needs-login", "anns"])

  const starts = (auth: Auth.Auth) => Effect.isSuccess(hostAt(url, { required: true, auth }))
  const identityProvider = { issuer: as.origin, clientId: "app" }
  expect(yield* starts(Auth.enterprise({ clientId: "app", identityProvider, subjectToken: token }))).toBe(true)
  expect(yield* starts(Auth.bearer(Config.Redacted("MCP_HOST_UNSET_TOKEN")))).toBe(false)
})
