/** The two endpoints of an authorization server that give out secrets: tokens, and registration. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Decode from "../../internal/Decode.ts"
import { at } from "../../internal/Json.ts"
import { excerpt, withoutSecrets } from "../../internal/Text.ts"
import { AuthFailure, failed } from "./AuthFailure.ts"
import * as Bearer from "../Bearer.ts"
import * as ClientAuthentication from "./ClientAuthentication.ts"
import type { Authority } from "./Discovery.ts"
import type { Client } from "./Records.ts"
import type { Reply, OAuthHttp } from "./OAuthHttp.ts"
import { isLoopback } from "../../transport/Address.ts"

const TokenReply = Schema.Struct({
  access_token: Schema.String.check(Schema.isPattern(Bearer.legal)),
  token_type: Schema.String.check(Schema.isPattern(/^bearer$/i)),
  refresh_token: Schema.optionalKey(Schema.String),
  expires_in: Schema.optionalKey(Schema.Union([Schema.Number, Schema.String]))
})

const RegistrationReply = Schema.Struct({
  client_id: Schema.NonEmptyString,
  client_secret: Schema.optionalKey(Schema.String),
  client_secret_expires_at: Schema.optionalKey(Schema.Number),
  token_endpoint_auth_method: Schema.optionalKey(Schema.String)
})

/** What a token endpoint gave. */
interface Tokens {
  readonly accessToken: Redacted.Redacted
  readonly refreshToken: Redacted.Redacted | undefined
  readonly expiresAt: number | undefined
}

const secretOf = (text: string | undefined): Redacted.Redacted | undefined => (text ? Redacted.make(text) : undefined)

/** An OAuth error code with its description, as a phrase without the secrets that the server may echo. */
export const explain = (code: string, description: unknown, secrets: ReadonlyArray<string>): string =>
  excerpt(withoutSecrets(typeof description === "string" ? `${code} (${description})` : code, secrets))

const read = <A>(
  { json, ok, status }: Reply,
  what: string,
  schema: Schema.Codec<A, unknown>,
  secrets: ReadonlyArray<string>
): Effect.Effect<A, AuthFailure> => {
  const decoded = Decode.make(schema)(json)
  if (ok && Result.isSuccess(decoded)) return Effect.succeed(decoded.success)
  const code = at(json, ["error"])
  const reason = status >= 500 || code === "temporarily_unavailable" || code === "server_error" ? "busy" : "failed"
  if (typeof code === "string") {
    const detail = `${what} answered ${explain(code, at(json, ["error_description"]), secrets)}`
    return Effect.fail(new AuthFailure({ reason, code, detail }))
  }
  // The decoding error is left out, since it would quote the body.
  const detail = ok ? `${what} sent a reply that cannot be used` : `${what} answered HTTP ${status}`
  return Effect.fail(
    new AuthFailure({ reason, code: ok ? undefined : String(status), detail, mayHaveRun: status < 400 })
  )
}

/** Trades a grant for tokens that are good for the authority's resource. */
export const tokens = Effect.fnUntraced(function* (
  http: OAuthHttp,
  authority: Authority,
  client: ClientAuthentication.Identity,
  grant: Readonly<Record<string, string>>
): Effect.fn.Return<Tokens, AuthFailure> {
  const { issuer, token_endpoint } = authority.server
  const form = new URLSearchParams({ ...grant, resource: authority.resource })
  const headers = new Headers()
  const authenticate = yield* ClientAuthentication.choose(authority, client)
  yield* Effect.tryPromise({
    try: async () => authenticate({ issuer }, { client_id: client.id }, form, headers),
    catch: () => failed("privateKey cannot sign a client assertion; an RSA key needs 2048 bits or more")
  })
  const secrets = [
    ...["code", "code_verifier", "refresh_token", "client_assertion"].flatMap((name) => form.getAll(name)),
    client.secret === undefined ? "" : Redacted.value(client.secret),
    headers.get("authorization")?.slice("Basic ".length) ?? ""
  ].flatMap((secret) => [secret, ClientAuthentication.formEncoded(secret)])

  const what = "the token endpoint"
  const now = yield* Clock.currentTimeMillis
  const reply = yield* http.send(token_endpoint, what, {
    body: form.toString(),
    contentType: "application/x-www-form-urlencoded",
    headers: Object.fromEntries(headers)
  })
  const issued = yield* read(reply, what, TokenReply, secrets)
  const expiresAt = now + Number(issued.expires_in) * 1000
  return {
    accessToken: Redacted.make(issued.access_token),
    refreshToken: secretOf(issued.refresh_token),
    expiresAt: Number.isFinite(expiresAt) ? expiresAt : undefined
  }
})

/** Registers a client (RFC 7591): a public one, where the server allows that. */
export const register = Effect.fnUntraced(function* (
  http: OAuthHttp,
  authority: Authority,
  wanted: { readonly name: string; readonly redirectUri: string }
): Effect.fn.Return<Client, AuthFailure> {
  const { issuer, registration_endpoint } = authority.server
  if (registration_endpoint === undefined) {
    return yield* failed(`${excerpt(issuer)} does not register clients itself, so register one there and set clientId`)
  }
  const offered = ClientAuthentication.methodsOf(authority)
  const method = ["none", "client_secret_basic", "client_secret_post"].find((name) => offered.includes(name)) ?? "none"
  const { redirectUri } = wanted
  const what = "the registration endpoint"
  const reply = yield* http.send(registration_endpoint, what, {
    contentType: "application/json",
    body: JSON.stringify({
      client_name: wanted.name,
      application_type: redirectUri.startsWith("https:") && !isLoopback(redirectUri) ? "web" : "native",
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: method
    })
  })
  const registered = yield* read(reply, what, RegistrationReply, [])
  return {
    kind: "registered",
    id: registered.client_id,
    secret: secretOf(registered.client_secret),
    method: registered.token_endpoint_auth_method ?? method,
    expiresAt: registered.client_secret_expires_at ? registered.client_secret_expires_at * 1000 : undefined,
    redirectUri
  }
})
