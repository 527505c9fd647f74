/** Workload identity and enterprise-managed authorization. */
import { expect } from "@effect/vitest"
import { Auth, AuthContext, McpHost, Peer, Wire } from "effect-mcp-host"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { inspect } from "node:util"
import { connect, once, scenario } from "../Driver.ts"
import * as Site from "../Site.ts"

const jwtBearer = "urn:ietf:params:oauth:grant-type:jwt-bearer"
const jwt = (claims: object) => `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.signature`
const forms = (as: Site.Site["as"]) => as.to("/token").map(({ body }) => Object.fromEntries(new URLSearchParams(body)))
const loginIdOf = (auth: Auth.Auth, url: string) =>
  Effect.flatMap(auth({ peer: "docs", url: new URL(url) }), ({ loginId }) => loginId!)

scenario("a workload presents its present JWT, and no client", function* ({ as, url }) {
  let serial = 0
  const tokenOf = (jti: number) => jwt({ sub: "pod", aud: [`${as.origin}/token`], jti })
  const assertion = Effect.sync(() => Redacted.make(tokenOf(++serial)))
  const call = yield* connect(Auth.workloadIdentity({ assertion }), url)
  expect(yield* call).toBe(yield* call)
  as.access.clear()
  yield* call
  expect(forms(as)).toEqual([1, 2].map((jti) => ({ grant_type: jwtBearer, assertion: tokenOf(jti), resource: url })))
})

scenario("its JWT goes only to its audience, or to the configured issuer", function* ({ as, url }) {
  const assertion = Redacted.make(jwt({ sub: "pod", aud: "https://login.example" }))
  const { message } = yield* Effect.flip(once(Auth.workloadIdentity({ assertion }), url))
  expect([message, forms(as)]).toEqual([expect.stringContaining(`set "issuer": "${as.origin}"`), []])
  yield* once(Auth.workloadIdentity({ assertion, issuer: as.origin, clientId: "job" }), url)
  expect(forms(as)).toMatchObject([{ client_id: "job" }])
})

scenario("a JWT that is refused is sent once, and is in no error", function* ({ as, url }) {
  const token = jwt({ aud: as.origin })
  as.routes["/token"] = (_, response) => Site.json(response, { error: "invalid_grant", error_description: token }, 400)
  const error = yield* Effect.flip(once(Auth.workloadIdentity({ assertion: Redacted.make(token) }), url))
  expect([error.message, forms(as).length]).toEqual([expect.stringContaining("invalid_grant (<redacted>)"), 1])
  const failing = Auth.workloadIdentity({ assertion: Effect.fail(new Error(token)) })
  expect(inspect(yield* Effect.flip(once(failing, url)))).not.toContain(token)
})

scenario("a workload's login is named by its subject, with no request", function* ({ as, mcp, url }) {
  const ids = yield* Effect.forEach([{ sub: "a", jti: 1 }, { sub: "a", jti: 2 }, { sub: "b" }], (claims) =>
    loginIdOf(Auth.workloadIdentity({ assertion: Redacted.make(jwt(claims)) }), url)
  )
  expect([ids[0] === ids[1], ids[0] === ids[2], as.seen, mcp.seen]).toEqual([true, false, [], []])
})

/** An identity provider whose grants say whom they are for, and an `Auth` that uses it. */
const enterprise = Effect.fnUntraced(function* (subjectToken: Auth.EnterpriseOptions["subjectToken"]) {
  const idp = yield* Site.issuer
  idp.routes["/token"] = ({ body }, response) =>
    Site.json(response, {
      access_token: `grant-for-${new URLSearchParams(body).get("subject_token")!.slice(-3)}`,
      issued_token_type: "urn:ietf:params:oauth:token-type:id-jag",
      token_type: "N_A"
    })
  const auth = Auth.enterprise({
    clientId: "at-server",
    clientSecret: Redacted.make("server-secret"),
    identityProvider: { issuer: idp.origin, clientId: "at-idp", clientSecret: Redacted.make("idp-secret") },
    subjectToken
  })
  return { idp, auth }
})

scenario("each user's ID token becomes a grant, and each secret stays with its server", function* (site) {
  const { as, mcp, url } = site
  site.needs = "read"
  const { auth, idp } = yield* enterprise(AuthContext.Current.useSync(({ key }) => Redacted.make(`id-token-${key}`)))
  const host = yield* McpHost.make({ multiUser: true, start: "onDemand", peers: { docs: Peer.http({ url, auth }) } })
  const scopesOf = (key: string) =>
    Effect.map(AuthContext.provide({ key })(host.callTool("docs/whoami")), ({ content }) =>
      as.access.get(Wire.textOf(content))
    )
  expect(yield* scopesOf("ann")).toBe("read")
  expect(forms(idp)).toEqual([
    {
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      requested_token_type: "urn:ietf:params:oauth:token-type:id-jag",
      subject_token: "id-token-ann",
      subject_token_type: "urn:ietf:params:oauth:token-type:id_token",
      audience: as.origin,
      resource: url,
      scope: "read"
    }
  ])
  expect(forms(as)).toEqual([{ grant_type: jwtBearer, assertion: "grant-for-ann", resource: url, scope: "read" }])
  expect([idp, as].map(({ to }) => atob(to("/token")[0]!.headers.authorization!.slice(6)))).toEqual([
    "at-idp:idp-secret",
    "at-server:server-secret"
  ])

  site.needs = "write"
  expect(yield* scopesOf("ann")).toBe("read write")
  site.needs = "read"
  expect([yield* scopesOf("ann"), yield* scopesOf("bob")]).toEqual(["read write", "read"])
  expect(forms(as).at(-1)!.assertion).toBe("grant-for-bob")
  expect(JSON.stringify([as.seen, mcp.seen])).not.toContain("id-token")
})

scenario("another person's ID token ends the use of the access token", function* ({ url }) {
  let sub: string | undefined = "ann"
  const { auth } = yield* enterprise(
    Effect.suspend(() => (sub ? Effect.succeed(Redacted.make(jwt({ sub }))) : Effect.fail("signed out")))
  )
  const call = yield* connect(auth, url)
  const [first, again, annsId] = [yield* call, yield* call, yield* loginIdOf(auth, url)]
  sub = "bob"
  expect([again === first, (yield* call) === first, (yield* loginIdOf(auth, url)) === annsId]).toEqual([
    true,
    false,
    false
  ])
  sub = undefined
  expect((yield* Effect.flip(call)).message).toContain("the Effect that gives its subjectToken failed")
})

scenario("a token of another kind from the identity provider is not passed on", function* ({ as, url }) {
  const { auth, idp } = yield* enterprise(Redacted.make("id-token"))
  idp.routes["/token"] = (_, response) => Site.json(response, { access_token: "the-idps-own", token_type: "Bearer" })
  expect((yield* Effect.flip(once(auth, url))).message).toContain("the identity provider sent a reply that cannot")
  expect(forms(as)).toEqual([])
})
