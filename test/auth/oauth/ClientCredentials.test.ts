import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { generateKeyPairSync, verify } from "node:crypto"
import { inspect } from "node:util"
import * as Auth from "../../../src/auth/Auth.ts"
import { connect, once, scenario } from "../Driver.ts"
import * as Site from "../Site.ts"

const client = { clientId: "the-job", clientSecret: Redacted.make("secret: a+b") }

scenario("concurrent calls share a token, and get another when it expires", function* ({ as, url }) {
  const call = yield* connect(Auth.clientCredentials({ ...client, scopes: ["read"] }), url)
  const tokens = yield* Effect.all([call, call, call], { concurrency: "unbounded" })
  expect(new Set(tokens).size).toBe(1)
  as.access.clear()
  expect(yield* call).not.toBe(tokens[0])
  const form = { grant_type: "client_credentials", scope: "read", resource: url }
  expect(as.grants("client_credentials").map((sent) => Object.fromEntries(sent))).toEqual([form, form])
  expect(as.to("/token")[0]!.headers.authorization).toBe(`Basic ${btoa("the-job:secret%3A+a%2Bb")}`)
})

scenario("the secret goes in the form where the server takes it only there", function* ({ as, url }) {
  as.metadata.token_endpoint_auth_methods_supported = ["client_secret_post"]
  yield* once(Auth.clientCredentials(client), url)
  expect(as.grants("client_credentials")[0]!.get("client_secret")).toBe("secret: a+b")
  expect(as.to("/token")[0]!.headers.authorization).toBeUndefined()
})

scenario("a private key signs an assertion for the issuer", function* ({ as, url }) {
  const pair = generateKeyPairSync("ec", { namedCurve: "P-256" })
  const privateKey = Redacted.make(pair.privateKey.export({ type: "pkcs8", format: "pem" }).toString())
  yield* once(Auth.clientCredentials({ clientId: "the-job", privateKey, keyId: "k1" }), url)
  const [header, claims, signature] = as.grants("client_credentials")[0]!.get("client_assertion")!.split(".")
  const part = (text: string | undefined) => Buffer.from(text!, "base64url")
  const key = { key: pair.publicKey, dsaEncoding: "ieee-p1363" } as const
  expect(verify("sha256", Buffer.from(`${header}.${claims}`), key, part(signature))).toBe(true)
  expect(JSON.parse(part(header).toString())).toMatchObject({ alg: "ES256", kid: "k1" })
  expect(JSON.parse(part(claims).toString())).toMatchObject({ iss: "the-job", sub: "the-job", aud: as.origin })

  const error = yield* Effect.flip(once(Auth.clientCredentials({ clientId: "x", privateKey, algorithm: "RS256" }), url))
  expect(error.message).toContain("for the algorithm RS256")
})

scenario("the secret never goes to a second issuer", function* (site) {
  const auth = Auth.clientCredentials(client)
  const first = site.as.origin
  yield* once(auth, site.url)
  site.as = yield* Site.issuer
  for (const bound of [auth, Auth.clientCredentials({ ...client, issuer: first })]) {
    expect((yield* Effect.flip(once(bound, site.url))).message).toContain(`belong to the issuer "${first}"`)
  }
  expect(site.as.seen.filter(({ url }) => !url.pathname.startsWith("/.well-known/"))).toEqual([])
})

scenario("an error that echoes the secret is blanked", function* ({ as, url }) {
  as.routes["/token"] = ({ headers }, response) =>
    Site.json(response, { error: "invalid_client", error_description: `secret: a+b ${headers.authorization}` }, 401)
  const error = yield* Effect.flip(once(Auth.clientCredentials(client), url))
  expect(error.message).toContain("invalid_client (<redacted> Basic <redacted>)")
  expect(inspect(error)).not.toContain("a+b")
})

scenario("a new token that is refused ends the call", function* (site) {
  site.refusesAll = true
  expect(yield* Effect.flip(once(Auth.clientCredentials(client), site.url))).toMatchObject({ reason: "rejected" })
  expect(site.as.to("/token")).toHaveLength(1)
})

scenario("a client with no proof is told what it needs", function* ({ url }) {
  const error = yield* Effect.flip(once(Auth.clientCredentials({ clientId: "x" }), url))
  expect(error.message).toContain("either clientSecret or privateKey")
})
