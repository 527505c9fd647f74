/** Reads metadata documents from their well-known addresses (RFC 9728, RFC 8414, OpenID Connect Discovery). */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Decode from "../../internal/Decode.ts"
import { quote } from "../../internal/Text.ts"
import { AuthFailure, failed, isTransient } from "./AuthFailure.ts"
import { type OAuthHttp, shown } from "./OAuthHttp.ts"

const Text = Schema.optionalKey(Schema.String)
const Texts = Schema.optionalKey(Schema.Array(Schema.String))
const Flag = Schema.optionalKey(Schema.Boolean)

const Resource = Schema.Struct({
  resource: Schema.String,
  authorization_servers: Schema.NonEmptyArray(Schema.String),
  scopes_supported: Texts,
  dpop_signing_alg_values_supported: Texts,
  dpop_bound_access_tokens_required: Flag
})

/** What an MCP server publishes. */
export type Resource = typeof Resource.Type

/** The part of an authorization server's metadata that is needed once a login has begun, and is stored with it. */
export const TokenServer = Schema.Struct({
  issuer: Schema.String,
  token_endpoint: Schema.String,
  revocation_endpoint: Text,
  token_endpoint_auth_methods_supported: Texts,
  authorization_response_iss_parameter_supported: Flag
})
export type TokenServer = typeof TokenServer.Type

/** Only that part. A whole document can be large. */
export const tokenServerOf: (server: TokenServer) => TokenServer = Schema.decodeSync(TokenServer)

const Server = Schema.Struct({
  ...TokenServer.fields,
  authorization_endpoint: Text,
  device_authorization_endpoint: Text,
  registration_endpoint: Text,
  scopes_supported: Texts,
  code_challenge_methods_supported: Texts,
  dpop_signing_alg_values_supported: Texts,
  client_id_metadata_document_supported: Flag
})

/** What an authorization server publishes. */
export type Server = typeof Server.Type

/** The `code` of a failure that only says that no such document is published. */
export const notPublished = "not-published"

/** The statuses of a server that has no such page, or that wants a token for every page. */
const absent = [401, 404, 405]

/** A URL or a path without its final slash. */
export const withoutSlash = (text: string): string => text.replace(/\/$/, "")

/** Whether two issuers are the same. A final slash is no difference. */
export const isSameIssuer = (a: string, b: string): boolean => withoutSlash(a) === withoutSlash(b)

/** One failure for several attempts. It is transient if any was. */
export const combine = (failures: ReadonlyArray<AuthFailure>): AuthFailure =>
  new AuthFailure({
    reason: failures.find(({ reason }) => isTransient(reason))?.reason ?? "failed",
    detail: [...new Set(failures.map(({ detail }) => detail))].join("; "),
    remedy: failures.find(({ remedy }) => remedy !== undefined)?.remedy,
    code: failures.every(({ code }) => code === notPublished) ? notPublished : undefined
  })

interface Search<A> {
  readonly what: string
  readonly addresses: ReadonlyArray<string>
  readonly decode: Decode.Decoder<A>
  /** Why a document will not do, if it will not. */
  readonly check?: (document: A) => AuthFailure | undefined
  /** Whether a failure makes the later addresses pointless. */
  readonly stopsAt: (failure: AuthFailure) => boolean
}

const documentAt = Effect.fnUntraced(function* <A>(
  http: OAuthHttp,
  { check, decode, what }: Search<A>,
  address: string
): Effect.fn.Return<A, AuthFailure> {
  const { json, ok, status } = yield* http.send(address, what)
  const where = `${what} at ${shown(new URL(address))}`
  if (!ok || !Predicate.isObject(json)) {
    return yield* new AuthFailure({
      reason: status === 500 ? "busy" : "failed",
      detail: `${where} answered HTTP ${status}${ok ? " with no JSON object" : ""}`,
      code: ok || absent.includes(status) ? notPublished : undefined
    })
  }
  const decoded = decode(json)
  if (Result.isFailure(decoded)) return yield* failed(`${where} is malformed (${decoded.failure})`)
  return yield* check?.(decoded.success) ?? Effect.succeed(decoded.success)
})

/** The first document that will do. The error says what each address gave. */
const first = Effect.fnUntraced(function* <A>(http: OAuthHttp, search: Search<A>): Effect.fn.Return<A, AuthFailure> {
  const failures: Array<AuthFailure> = []
  for (const address of new Set(search.addresses)) {
    const result = yield* Effect.result(documentAt(http, search, address))
    if (Result.isSuccess(result)) return result.success
    failures.push(result.failure)
    if (search.stopsAt(result.failure)) break
  }
  return yield* combine(failures)
})

const [decodeResource, decodeServer] = [Decode.make(Resource), Decode.make(Server)]

/** The metadata of an MCP server, from the address that it has named or else from a well-known one. */
export const ofResource = (
  http: OAuthHttp,
  url: URL,
  named: string | undefined
): Effect.Effect<Resource, AuthFailure> => {
  const wellKnown = `${url.origin}/.well-known/oauth-protected-resource`
  return first(http, {
    what: "the resource metadata",
    addresses: [...(named === undefined ? [] : [named]), wellKnown + withoutSlash(url.pathname), wellKnown],
    decode: decodeResource,
    // A later document may be for a wider resource, and an outage must not replace a login with one for that.
    stopsAt: ({ reason }) => isTransient(reason)
  })
}

/** The metadata that is published under `location`, which must name `issuer`. */
export const ofServer = Effect.fnUntraced(function* (
  http: OAuthHttp,
  location: string,
  issuer: string = location
): Effect.fn.Return<Server, AuthFailure> {
  const { origin, pathname } = yield* http.check(location, "the authorization server")
  const path = withoutSlash(pathname)
  return yield* first(http, {
    what: "the authorization server's metadata",
    addresses: [
      `${origin}/.well-known/oauth-authorization-server${path}`,
      `${origin}/.well-known/openid-configuration${path}`,
      `${origin}${path}/.well-known/openid-configuration`
    ],
    decode: decodeServer,
    check: ({ issuer: claimed }) =>
      isSameIssuer(claimed, issuer)
        ? undefined
        : failed(
            `the metadata of ${quote(location)} names the issuer ${quote(claimed)}, and not ${quote(issuer)}; if you trust that one, set "issuer": ${quote(claimed)}`
          ),
    stopsAt: ({ reason }) => reason === "unreachable"
  })
})
