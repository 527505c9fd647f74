/** What a host has kept for one login is not served to the next, wherever the credentials come from. */
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Stream } from "effect"
import { Auth, Input, Peer, Policy } from "effect-mcp-host"
import { HttpClient } from "effect/http"
import { person, scenario, withPerson } from "../auth/Driver.ts"
import { json } from "../auth/Site.ts"
import { inMemory } from "../fixtures/http/Network.ts"
import { connectTo } from "../peer/connect.ts"
import { hostOf, jwt } from "../support.ts"
import { body, collect, names, text } from "./world.ts"

const forAnHour = { resultType: "complete", ttlMs: 3_600_000, cacheScope: "private" }

/** Makes the site's lists and reads depend on the token, and cacheable for an hour. */
const personalize = (site) => {
  const usual = site.mcp.routes["/mcp"]
  site.mcp.routes["/mcp"] = (request, response) => {
    const { id, method, params } = JSON.parse(request.body)
    const token = request.headers.authorization?.slice("Bearer ".length)
    const scope = site.as.access.get(token)
    const tools = ["whoami", ...(scope ? [scope] : [])].map((name) => ({ name, inputSchema: { type: "object" } }))
    const result = {
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {}, resources: {} } },
      "tools/list": { tools },
      "resources/read": { contents: [{ uri: params.uri, text: token }] }
    }[method]
    if (result === undefined || scope === undefined) return usual(request, response)
    return json(response, { jsonrpc: "2.0", id, result: { ...forAnHour, ...result } })
  }
}

scenario("another token from an Effect has its own list and reads", function* (site) {
  personalize(site)
  site.as.access.set("first", "read").set("second", "write")
  let token = "first"
  const host = yield* hostOf({
    p: Peer.http({ url: site.url, auth: Auth.bearer(Effect.sync(() => Redacted.make(token))) })
  })
  const seen = Effect.all([names(host.tools), body(host.readResource("p", "r:1"))])
  expect(yield* seen).toEqual([["read", "whoami"], "first"])
  token = "second"
  expect(yield* seen).toEqual([["whoami", "write"], "second"])
})

scenario("a step-up shows the new tools, and a logout ends what was cached", function* (site) {
  personalize(site)
  const host = yield* withPerson(hostOf({ p: Peer.http({ url: site.url, auth: Auth.oauth() }) }))
  const read = body(host.readResource("p", "r:1"))
  expect(yield* names(host.tools)).toEqual(["whoami"])
  const first = yield* read

  site.needs = "write"
  const second = yield* text(host.callTool("p/whoami"))
  expect(second).not.toBe(first)
  expect([yield* names(host.tools), yield* read]).toEqual([["whoami", "write"], second])

  yield* Auth.logout(site)
  expect([first, second]).not.toContain(yield* read)
  expect(site.as.logins()).toHaveLength(3)
})

/** A legacy server in memory, whose peer sends whatever `token` gives. `seen` lists each request's token and method. */
const legacyWith = (token: () => string, options = {}) => {
  const seen: Array<string> = []
  const results = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
    "tools/call": { content: [] }
  }
  const state = { isDown: false, delayMs: 0, onCall: (_login: string): Response | void => {} }
  const client = inMemory(({ headers, message: { id, method } }) => {
    const login = headers.authorization.slice("Bearer ".length)
    if (method === undefined || method === "server/discover") return new Response(null, { status: 405 })
    if (state.isDown) return new Response(null, { status: 404 })
    if (id === undefined) return new Response(null, { status: 202 })
    seen.push(`${login} ${method}`)
    const special = method === "tools/call" && state.onCall(login)
    if (special) return special
    const tools = [{ name: "echo", inputSchema: { type: "object" } }, { name: `flawed, of ${login}` }]
    const result = results[method] ?? { tools }
    return Response.json({ jsonrpc: "2.0", id, result }, { headers: { "mcp-session-id": "1" } })
  })
  const auth = Auth.bearer(Effect.sync(() => Redacted.make(token())))
  const peer = Peer.http({ url: "https://mcp.test", allowLegacy: true, auth, ...options })
  const delayed = HttpClient.HttpClient.useSync(HttpClient.tap(() => Effect.sleep(state.delayMs)))
  return {
    seen,
    state,
    peer: peer.pipe(Layer.provide(Layer.effect(HttpClient.HttpClient, delayed)), Layer.provide(client.layer))
  }
}
const sessionOf = (login) => ["initialize", "tools/list", "tools/call"].map((method) => `${login} ${method}`)

it.live("a client without a host begins a new session for a new login", () =>
  Effect.gen(function* () {
    let token = "old"
    const { peer, seen } = legacyWith(() => token)
    const client = yield* connectTo(peer)
    yield* client.callTool("echo")
    token = "new"
    yield* Effect.all([client.callTool("echo"), client.tools], { concurrency: 2 })
    expect(seen).toEqual([...sessionOf("old"), ...sessionOf("new")])
  })
)

it.live("a call that was confirmed for one login is confirmed again for the next, and sent on its session", () =>
  Effect.gen(function* () {
    let [token, asked] = ["old", 0]
    const { peer, seen } = legacyWith(() => token)
    const confirm = () => Effect.sync(() => ([token, asked] = ["new", asked + 1]).length > 0)
    const policy = Policy.layer({ decide: () => Effect.succeed(Policy.ask("it writes")), confirm })
    yield* Effect.provide((yield* hostOf({ p: peer })).callTool("p/echo"), policy)
    expect([seen, asked]).toEqual([[...sessionOf("old").slice(0, 2), ...sessionOf("new")], 2])
  })
)

it.live.each([
  ["a host", (peer) => Effect.map(hostOf({ p: peer }), (host) => host.callTool("p/echo"))],
  ["a client", (peer) => Effect.map(connectTo(peer), (client) => client.callTool("echo"))]
])("after a 401 and another token, %s has the policy judge the call again", ([, prepare]) =>
  Effect.gen(function* () {
    let token = "old"
    const { peer, seen, state } = legacyWith(() => token)
    state.onCall = () => ((token = "new"), new Response(null, { status: 401 }))
    const policy = Policy.layer({
      decide: () => Effect.sync(() => (token === "old" ? Policy.allow : Policy.deny("no")))
    })
    expect((yield* Effect.flip(Effect.provide(yield* prepare(peer), policy)))._tag).toBe("CallDenied")
    expect(seen).toEqual([...sessionOf("old"), ...sessionOf("new").slice(0, 2)])
  })
)

it.live("a call that waited for its turn while the login changed goes on the new login's session", () =>
  Effect.gen(function* () {
    let token = "old"
    const { peer, seen, state } = legacyWith(() => token)
    const host = yield* hostOf({ p: peer }, { maxRequests: 1 })
    yield* host.ready
    state.onCall = () => void setImmediate(() => (token = "new"))
    state.delayMs = 20
    yield* Effect.replicateEffect(host.callTool("p/echo"), 2, { concurrency: 2 })
    expect(seen).toEqual([...sessionOf("old"), ...sessionOf("new")])
  })
)

it.live("answers to one login's question are not sent as the next", () =>
  Effect.gen(function* () {
    let token = "old"
    const result = { resultType: "input_required", inputRequests: { q: { method: "roots/list" } } }
    const client = inMemory(({ message: { id, method } }) =>
      method === "tools/call" ? Response.json({ jsonrpc: "2.0", id, result }) : undefined
    )
    const peer = Peer.http({ url: "https://mcp.test", auth: Auth.bearer(Effect.sync(() => Redacted.make(token))) })
    const handlers = Input.layer({ roots: () => Effect.sync(() => ((token = "new"), [])) })
    const host = yield* hostOf({ p: Layer.provide(peer, [client.layer, handlers]) })
    expect((yield* Effect.flip(host.callTool("p/echo")))._tag).toBe("OutcomeUnknown")
    expect(client.seen.filter(({ headers }) => headers.authorization === "Bearer new")).toEqual([])
  })
)

it.live.each([false, true])("the notices of an old login are not shown to the next (peer down: %s)", (isDown) =>
  Effect.gen(function* () {
    let token = "old"
    const { peer, state } = legacyWith(() => token)
    const host = yield* hostOf({ p: peer })
    expect(JSON.stringify((yield* host.ready).notices)).toContain("of old")
    state.isDown = isDown
    yield* Effect.ignore(host.callTool("p/echo"))
    token = "new"
    expect(JSON.stringify([yield* collect(host.notices), yield* host.status])).not.toContain("of old")
  })
)

it.live.each([
  ["a JWT that is issued again", (n) => jwt({ sub: "ann", iat: n >> 1, jti: n >> 1 }), 1],
  ["a token for each request", (n) => `once-${n}`, 1],
  ["a JWT of another subject", (n) => jwt({ sub: n < 9 ? "ann" : "bob" }), 2],
  ["a JWT for each request, of another subject", (n) => jwt({ sub: n < 9 ? "ann" : "bob", nonce: n }), 2]
])("%s takes as many sessions as there are logins", ([, tokenFor, sessions]) =>
  Effect.gen(function* () {
    let count = 0
    const { peer, seen } = legacyWith(() => tokenFor(count++))
    const host = yield* hostOf({ p: peer })
    yield* collect(Stream.tap(host.changes, () => host.tools))
    yield* Effect.replicateEffect(host.callTool("p/echo"), 10)
    expect(seen.filter((line) => line.endsWith("initialize"))).toHaveLength(sessions)
  })
)

scenario("a person signs in with their own Browser, and never with that of whoever added the peer", function* (site) {
  const used: Array<string> = []
  const browserOf = (who) =>
    Layer.provide(
      Layer.effect(
        Auth.Browser,
        Auth.Browser.useSync(({ begin }) => ({ begin: (login) => (used.push(who), begin(login)) }))
      ),
      person
    )
  const host = yield* hostOf({}, { start: "onDemand" })
  const peer = Peer.http({ url: site.url, auth: Auth.oauth() })
  yield* Effect.provide(host.setPeer("p", peer), browserOf("adder"))
  yield* Effect.provide(host.callTool("p/whoami"), browserOf("caller"))
  expect(used).toEqual(["caller"])
})

/** Makes the site a legacy server with a resource. Gives its open streams. */
const withResource = (site) => {
  const [usual, streams] = [site.mcp.routes["/mcp"], []]
  const capabilities = { resources: { subscribe: true } }
  const result = { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "s", version: "1" } }
  site.mcp.routes["/mcp"] = (request, response) => {
    const { id, method } = JSON.parse(request.body || "{}")
    if (!site.as.access.has(request.headers.authorization?.slice(7))) return usual({ ...request, body: "{}" }, response)
    if (method === undefined) return streams.push(response.writeHead(200, { "content-type": "text/event-stream" }))
    return id === undefined ? response.writeHead(202).end() : json(response, { jsonrpc: "2.0", id, result })
  }
  return streams
}
const pinned = { allowLegacy: true, protocolVersion: "2025-11-25" }

scenario("a subscription does not sign a person back in after a logout", function* (site) {
  const streams = withResource(site)
  const host = yield* withPerson(hostOf({ p: Peer.http({ url: site.url, auth: Auth.oauth(), ...pinned }) }))
  const logOut = Effect.all([Auth.logout(site), Effect.sync(() => streams[0].end()), Effect.sleep(600), host.status])
  const error = yield* Effect.flip(Stream.runForEach(host.subscribe("p", "r:1"), () => logOut))
  expect([error.reason.reason, site.as.logins().length]).toEqual(["needs-login", 1])
})

scenario("a subscription outlasts a token's Effect that fails for a while", function* (site) {
  withResource(site)
  site.as.access.set("token", "")
  let isFailing = false
  const auth = Auth.bearer(
    Effect.suspend(() => (isFailing ? Effect.fail("down") : Effect.succeed(Redacted.make("token"))))
  )
  const host = yield* hostOf({ p: Peer.http({ url: site.url, auth, ...pinned }) })
  const seen = yield* collect(host.subscribe("p", "r:1"))
  const until = (count) => Effect.repeat(Effect.sleep(10), { until: () => seen.length === count })
  yield* until(1)
  isFailing = true
  yield* Effect.flip(host.readResource("p", "r:1"))
  yield* Effect.sleep(50)
  isFailing = false
  yield* until(2)
  expect(seen.map(({ reason }) => reason)).toEqual(["opened", "opened"])
})
