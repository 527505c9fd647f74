/** Authorization servers that depart from the specification in the ways that people report. */
import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Auth from "../../../src/auth/Auth.ts"
import { once, scenario, withPerson } from "../Driver.ts"
import { json, type Seen, type Site } from "../Site.ts"

const signIn = (url: string, options?: Auth.OAuthOptions) => withPerson(once(Auth.oauth(options), url))
const messageOf = (url: string, options?: Auth.OAuthOptions) =>
  Effect.map(Effect.flip(signIn(url, options)), ({ message }) => message)

/** Puts a check before a route. It gives the error to answer with, if any. */
const guard = ({ as }: Site, path: string, check: (form: URLSearchParams, request: Seen) => unknown) => {
  const route = as.routes[path]!
  as.routes[path] = (request, response) => {
    const error = check(new URLSearchParams(request.body), request)
    return error ? json(response, { error }, 400) : route(request, response)
  }
}

scenario("the scopes are registered, and a refresh names those that were granted", function* (site) {
  site.resource = { scopes_supported: ["a", "b"] }
  site.as.metadata.scopes_supported = ["offline_access"]
  site.as.reply = { scope: "a" }
  yield* signIn(site.url)
  site.as.access.clear()
  yield* once(Auth.oauth(), site.url)
  expect(JSON.parse(site.as.to("/register")[0]!.body).scope).toBe("a b offline_access")
  expect(site.as.grants("refresh_token").map((form) => form.get("scope"))).toEqual(["a"])
})

scenario("a server that refuses scopes at registration or refresh is asked without them", function* (site) {
  site.needs = "read"
  guard(site, "/register", (_, { body }) => body.includes('"scope"') && "invalid_client_metadata")
  guard(site, "/token", (form) => form.has("scope") && "invalid_request")
  yield* signIn(site.url)
  site.as.access.clear()
  expect(site.as.access.get(yield* once(Auth.oauth(), site.url))).toBe("read")
})

scenario("configured scopes get no added scope and no prompt, and the error names them", function* ({ as, url }) {
  as.metadata.scopes_supported = ["offline_access"]
  as.callback = (query) => query.set("error", "invalid_scope")
  expect(yield* messageOf(url, { scopes: ["a"] })).toContain('set "scopes"')
  expect([as.logins()[0]!.get("scope"), as.logins()[0]!.has("prompt")]).toEqual(["a", false])
})

for (const [kind, options] of [
  ["registered as public", {}],
  ["configured", { clientId: "mine", clientSecret: Redacted.make("the-secret") }]
] as const) {
  scenario(`a client that is ${kind} finds how its secret is taken, and remembers it`, function* (site) {
    const { as, url } = site
    as.metadata.token_endpoint_auth_methods_supported = ["none"]
    as.routes["/register"] = (_, response) => json(response, { client_id: "c", client_secret: "the-secret" })
    guard(site, "/token", (form) => form.get("client_secret") !== "the-secret" && "invalid_client")
    yield* signIn(url, options)
    as.access.clear()
    yield* signIn(url, options)
    for (const tokens of [as.access, as.refresh]) tokens.clear()
    yield* signIn(url, options)
    expect(as.to("/token").map(({ body }) => body.includes("client_secret"))).toEqual([false, true, true, true, true])
  })
}

scenario(
  "a server that looks for the client only in the form, as the Python SDK does, gets it there",
  function* (site) {
    const { as, url } = site
    as.metadata.token_endpoint_auth_methods_supported = ["client_secret_post", "client_secret_basic"]
    as.routes["/register"] = (_, response) => json(response, { client_id: "c", client_secret: "the-secret" })
    guard(site, "/token", (form) => !form.has("client_id") && "unauthorized_client")
    yield* signIn(url)
    expect(as.to("/token")).toHaveLength(1)
    expect(as.access.has(yield* signIn(url, { clientId: "c", clientSecret: Redacted.make("the-secret") }))).toBe(true)
  }
)

scenario("a server that takes Basic, and misses client_id in the form, gets both", function* (site) {
  const token = site.as.routes["/token"]!
  site.as.routes["/token"] = (request, response) => {
    const refuse = (why: string) => json(response, { error: "unauthorized_client", error_description: why }, 401)
    if (!new URLSearchParams(request.body).has("client_id")) return refuse("Missing client_id")
    return request.headers.authorization === undefined ? refuse("Missing Basic") : token(request, response)
  }
  const issued = yield* signIn(site.url, { clientId: "c", clientSecret: Redacted.make("the-secret") })
  expect([site.as.access.has(issued), site.as.to("/token").length]).toEqual([true, 2])
})

scenario("a wrong secret is tried in two ways, and costs no login", function* (site) {
  const client = (secret: string) => ({ clientId: "mine", clientSecret: Redacted.make(secret) })
  yield* signIn(site.url, client("right"))
  site.as.access.clear()
  guard(site, "/token", (form, { headers }) =>
    form.has("client_secret")
      ? "invalid_request"
      : headers.authorization !== `Basic ${btoa("mine:right")}` && "invalid_client"
  )
  expect(yield* messageOf(site.url, client("wrong"))).toContain("invalid_client")
  expect(site.as.grants("refresh_token")).toHaveLength(2)
  expect(site.as.access.has(yield* once(Auth.oauth(client("right")), site.url))).toBe(true)
})

scenario("PKCE that is not advertised takes assumePkce, and is sent", function* ({ as, url }) {
  delete as.metadata.code_challenge_methods_supported
  expect(yield* messageOf(url)).toContain('set "assumePkce": true')
  yield* signIn(url, { assumePkce: true })
  expect(as.logins().map((query) => query.get("code_challenge_method"))).toEqual(["S256"])
})

scenario("a refused resource parameter takes resource: false", function* (site) {
  guard(site, "/token", (form) => form.has("resource") && "invalid_target")
  expect(yield* messageOf(site.url)).toContain('set "resource": false')
  yield* signIn(site.url, { resource: false })
  site.as.access.clear()
  yield* once(Auth.oauth({ resource: false }), site.url)
  expect(site.as.logins().map((query) => query.has("resource"))).toEqual([true, false])
})

scenario("authorizationParams reach the page, but cannot replace what keeps a login safe", function* (site) {
  for (const name of ["state", "redirect_uri", "code_challenge_method"]) {
    expect(yield* messageOf(site.url, { authorizationParams: { [name]: "x" } })).toContain(`cannot set "${name}"`)
  }
  site.as.reply = { refresh_token: undefined }
  yield* signIn(site.url, { authorizationParams: { access_type: "a&b" } })
  expect(site.as.logins().map((query) => query.get("access_type"))).toEqual(["a&b"])
  site.as.access.clear()
  expect((yield* Effect.flip(once(Auth.oauth(), site.url))).message).toContain("authorizationParams")
})

for (const token_type of ["user", undefined]) {
  scenario(`a token of the type ${token_type} is a bearer token`, function* (site) {
    site.as.reply = { token_type }
    expect(site.as.access.has(yield* signIn(site.url))).toBe(true)
  })
}

scenario("a login is found again whichever way issuer spells its final slash", function* ({ as, url }) {
  const options = { issuer: `${as.origin}/` }
  expect(yield* signIn(url, options)).toBe(yield* once(Auth.oauth(options), url))
})

scenario("a server with no metadata is asked at the default endpoints of 2025-03-26", function* ({ as, mcp, url }) {
  const usual = mcp.routes["/mcp"]!
  delete mcp.routes["/.well-known/oauth-protected-resource/mcp"]
  mcp.routes["/mcp"] = (request, response) =>
    request.headers.authorization === undefined ? response.writeHead(401).end() : usual(request, response)
  expect(yield* messageOf(url)).toMatch(/refused the request: it wants credentials, and publishes no OAuth.*HTTP 404/)
  expect(yield* Effect.flip(once(Auth.oauth(), url))).toMatchObject({ reason: "rejected" })

  for (const path of ["/authorize", "/token", "/register"]) mcp.routes[path] = as.routes[path]!
  as.callback = (query) => query.delete("iss")
  expect(as.access.has(yield* signIn(url))).toBe(true)
  const machine = (issuer?: string) =>
    once(Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("secret"), issuer }), url)
  expect((yield* Effect.flip(machine())).message).toContain('set "issuer"')
  expect(as.access.has(yield* machine(mcp.origin))).toBe(true)
})
