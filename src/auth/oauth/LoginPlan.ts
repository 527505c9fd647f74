/** What the two flows of a login share: the scopes, the client, and the grant at the end. */
import * as Effect from "effect/Effect"
import { quote } from "../../internal/Text.ts"
import * as Revision from "../../protocol/Revision.ts"
import * as Account from "./Account.ts"
import { type AuthFailure, failed } from "./AuthFailure.ts"
import * as Discovery from "./Discovery.ts"
import type { Form } from "./Endpoint.ts"
import type { Client, Grant, Intent } from "./Records.ts"
import * as Registrations from "./Registrations.ts"
import * as Scopes from "./Scopes.ts"
import * as Tokens from "./Tokens.ts"

/** A login that is about to begin. */
export interface LoginPlan {
  readonly account: Account.Account
  readonly authority: Discovery.Authority
  /** The scopes for the MCP server. */
  readonly scopes: Scopes.Scopes
  /** The same, with `offline_access` where that is added. */
  readonly allScopes: Scopes.Scopes
  /** What the authorization request says in either flow. */
  readonly parameters: Form
}

/** The parameters that keep a login safe, or that an option of their own sets. */
const reserved =
  /^(response_(type|mode)|client_(id|secret)|redirect_uri|state|scope|resource|code_challenge(_method)?|request(_uri)?)$/

/** Decides what to ask for. */
export const make = Effect.fnUntraced(function* (
  account: Account.Account,
  authority: Discovery.Authority,
  demanded: Scopes.Scopes
): Effect.fn.Return<LoginPlan, AuthFailure> {
  const { options } = account
  const taken = Object.keys(options.authorizationParams ?? {}).find((name) => reserved.test(name))
  if (taken !== undefined) return yield* failed(`authorizationParams cannot set ${quote(taken)}`)
  const before = (yield* Account.find(account, authority))?.scopes
  const scopes = Scopes.choose({ before, configured: options.scopes, demanded, published: authority.scopes })
  // Naming no scope gets the server's defaults, and naming only `offline_access` would forgo them.
  const addsOffline =
    options.scopes === undefined &&
    scopes.length > 0 &&
    authority.server.scopes_supported?.includes("offline_access") === true
  const allScopes = Scopes.union(scopes, addsOffline ? ["offline_access"] : [])
  const parameters = {
    ...Scopes.parameter(allScopes),
    ...Tokens.resourceParameter(authority.resource, options),
    // OpenID Connect ignores `offline_access` without this.
    ...(addsOffline && { prompt: "consent" }),
    ...options.authorizationParams
  }
  return { account, authority, scopes, allScopes, parameters }
})

/** The client to sign in as, in the specification's order of preference. The device flow has no `redirectUri`. */
const clientFor = Effect.fnUntraced(function* (
  { account: { http, options, store }, allScopes: scopes, authority: { isAssumed, server } }: LoginPlan,
  redirectUri: string | undefined
): Effect.fn.Return<Client, AuthFailure> {
  const { clientId, clientMetadataUrl, clientName: name = Revision.library.name } = options
  if (clientId !== undefined) return { kind: "configured", id: clientId, method: (yield* store.readBinding())?.method }
  if (options.clientSecret !== undefined) return yield* failed("clientSecret is set, and clientId is not")
  if (clientMetadataUrl !== undefined) {
    if (!/^https:\/\/[^/?#@]+\/[^?#][^#]*$/.test(clientMetadataUrl)) {
      return yield* failed("clientMetadataUrl must be an HTTPS URL with a path")
    }
    if (server.client_id_metadata_document_supported) return { kind: "document", id: clientMetadataUrl }
  }
  return yield* Effect.mapError(Registrations.obtain(store, http, { server, name, redirectUri, scopes }), (failure) =>
    isAssumed === true && failure.reason === "failed" ? Discovery.noMetadata(` (${failure.detail})`) : failure
  )
})

/** Chooses the client, and gives all that the end of the login needs. */
export const intentOf = (plan: LoginPlan, redirectUri: string | undefined): Effect.Effect<Intent, AuthFailure> => {
  const { dpop, resource, resourceMetadata, server } = plan.authority
  const asked = { server, resource, resourceMetadata, dpop, scopes: plan.scopes }
  return Effect.map(clientFor(plan, redirectUri), (client) => ({ ...asked, client }))
}

/** Trades what the person has granted for tokens. */
export const redeem = Effect.fnUntraced(function* (
  account: Account.Account,
  { client, dpop, resource, resourceMetadata, scopes, server }: Intent,
  form: Form
): Effect.fn.Return<Grant, AuthFailure> {
  const { http, options, store } = account
  const dpopKey = yield* Tokens.newKeyIf(dpop)
  const { method, value: tokens } = yield* Effect.tapError(
    Tokens.request({ http, server, client: Account.identityOf(account, client), resource, options, dpopKey }, form),
    (failure) => Registrations.forgetIfRefused(store, client, failure)
  )
  return {
    ...tokens,
    loginId: crypto.randomUUID(),
    issuer: server.issuer,
    server,
    resource,
    resourceMetadata,
    client: { ...client, method },
    scopes,
    isRefreshable: tokens.refreshToken !== undefined
  }
})
