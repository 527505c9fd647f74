/** Finds the authorization server of an MCP server (RFC 9728, RFC 8414, OpenID Connect Discovery). */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Decode from "../../internal/Decode.ts"
import { quote, some } from "../../internal/Text.ts"
import { AuthFailure, failed, rejected } from "./AuthFailure.ts"
import type { OAuthHttp } from "./OAuthHttp.ts"
import { shown } from "./OAuthHttp.ts"

const Strings = Schema.optionalKey(Schema.Array(Schema.String))

const ResourceMetadata = Schema.Struct({
  resource: Schema.String,
  authorization_servers: Schema.NonEmptyArray(Schema.String),
  scopes_supported: Strings
})

const ServerMetadata = Schema.Struct({
  issuer: Schema.String,
  token_endpoint: Schema.String,
  authorization_endpoint: Schema.optionalKey(Schema.String),
  registration_endpoint: Schema.optionalKey(Schema.String),
  scopes_supported: Strings,
  code_challenge_methods_supported: Strings,
  token_endpoint_auth_methods_supported: Strings,
  client_id_metadata_document_supported: Schema.optionalKey(Schema.Boolean),
  authorization_response_iss_parameter_supported: Schema.optionalKey(Schema.Boolean)
})

/** Who issues tokens for an MCP server, and what to ask them for. */
export interface Authority {
  /** The resource indicator (RFC 8707). */
  readonly resource: string
  /** The scopes that the MCP server publishes. */
  readonly scopes: ReadonlyArray<string>
  /** The authorization server's metadata, whose `issuer` has been checked. */
  readonly server: typeof ServerMetadata.Type
}

const withoutSlash = (text: string): string => text.replace(/\/$/, "")

/** The first of some addresses that serves a JSON object. Many sites answer any path with a page, so others are skipped. */
const firstDocument = Effect.fnUntraced(function* <A>(
  http: OAuthHttp,
  addresses: ReadonlyArray<string>,
  what: string,
  schema: Schema.Codec<A, unknown>
) {
  for (const address of new Set(addresses)) {
    const { json, ok, status } = yield* http.send(address, what)
    const where = `${what} at ${shown(new URL(address))}`
    if (status === 500) return yield* new AuthFailure({ reason: "busy", detail: `${where} answered HTTP 500` })
    if (!ok || !Predicate.isObject(json)) continue
    const decoded = Decode.make(schema)(json)
    return Result.isSuccess(decoded) ? decoded.success : yield* failed(`${where} is malformed (${decoded.failure})`)
  }
  return undefined
})

/** Whether a resource identifier names a server: its own address, or a folder above it. */
const covers = (resource: string, url: URL): boolean => {
  if (!URL.canParse(resource)) return false
  const { hash, origin, pathname } = new URL(resource)
  return origin === url.origin && hash === "" && `${url.pathname}/`.startsWith(`${withoutSlash(pathname)}/`)
}

const serverMetadata = Effect.fnUntraced(function* (http: OAuthHttp, issuer: string) {
  const { origin, pathname } = yield* http.check(issuer, "the authorization server")
  const path = withoutSlash(pathname)
  const addresses = [
    `${origin}/.well-known/oauth-authorization-server${path}`,
    `${origin}/.well-known/openid-configuration${path}`,
    `${origin}${path}/.well-known/openid-configuration`
  ]
  return yield* firstDocument(http, addresses, "the authorization server's metadata", ServerMetadata)
})

/** Reads both metadata documents afresh. A `pinned` issuer is the only one that will do. */
export const discover = Effect.fnUntraced(function* (
  http: OAuthHttp,
  url: URL,
  resourceMetadata: string | undefined,
  pinned: string | undefined
): Effect.fn.Return<Authority, AuthFailure> {
  yield* http.check(url.href, "the MCP server")
  const path = withoutSlash(url.pathname)
  const wellKnown = `${url.origin}/.well-known/oauth-protected-resource`
  const addresses = resourceMetadata === undefined ? [wellKnown + path, wellKnown] : [resourceMetadata]
  const published = yield* firstDocument(http, addresses, "the resource metadata", ResourceMetadata)

  if (published === undefined) {
    if (resourceMetadata !== undefined) {
      return yield* failed(`there is no resource metadata at ${shown(new URL(resourceMetadata))}`)
    }
    // Under revision 2025-03-26 a server publishes no resource metadata, and its own origin issues the tokens.
    const issuers = pinned === undefined ? [url.origin, `${url.origin}/`] : [pinned]
    const server = yield* serverMetadata(http, pinned ?? url.origin)
    if (server === undefined) return yield* rejected("it wants credentials, and publishes no OAuth metadata")
    if (!issuers.includes(server.issuer)) return yield* issuerMismatch(pinned ?? url.origin, server.issuer)
    return { resource: url.origin + path, scopes: [], server }
  }

  const { authorization_servers: listed, resource, scopes_supported: scopes = [] } = published
  if (!covers(resource, url)) {
    const other = URL.canParse(resource) ? shown(new URL(resource)) : "something that is not a URL"
    return yield* failed(`its resource metadata is for ${other === shown(url) ? "another path than its url's" : other}`)
  }
  if (pinned !== undefined && !listed.map(withoutSlash).includes(withoutSlash(pinned))) {
    return yield* failed(
      `its credentials belong to the issuer ${quote(pinned)}, and it names ${some(listed, quote)}; if that is right, set issuer`
    )
  }
  const issuer = pinned ?? listed[0]
  const server = yield* serverMetadata(http, issuer)
  if (server === undefined) return yield* failed(`the authorization server ${quote(issuer)} publishes no metadata`)
  if (server.issuer !== issuer) return yield* issuerMismatch(issuer, server.issuer)
  return { resource, scopes, server }
})

const issuerMismatch = (expected: string, claimed: string): AuthFailure =>
  failed(`the metadata of the authorization server ${quote(expected)} names another issuer, ${quote(claimed)}`)
