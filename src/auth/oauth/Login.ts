/** One person's login: the authorization code flow with PKCE. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import * as Revision from "../../protocol/Revision.ts"
import { quote, reasonOf } from "../../internal/Text.ts"
import { AuthFailure, failed } from "./AuthFailure.ts"
import type { Browser } from "./Browser.ts"
import type { Identity } from "./ClientAuthentication.ts"
import type { Authority } from "./Discovery.ts"
import * as Endpoint from "./Endpoint.ts"
import * as Primitives from "./Primitives.ts"
import * as ChallengeHandler from "./ChallengeHandler.ts"
import type { Client, Grant } from "./Records.ts"
import type { OAuthHttp } from "./OAuthHttp.ts"
import { isLoopback } from "../../transport/Address.ts"

/** Settings for signing a person in. With none, the client registers itself. */
export interface Options {
  /** A client that is already registered with the authorization server. */
  readonly clientId?: string | undefined
  /** The secret of `clientId`, if it has one. It is never stored. */
  readonly clientSecret?: Redacted.Redacted | undefined
  /** The HTTPS address of this client's metadata document, used as its id where the server supports that. */
  readonly clientMetadataUrl?: string | undefined
  /** The name under which the client registers itself, which the person sees. */
  readonly clientName?: string | undefined
  /** The redirect URI that the client is registered with. By default the `Browser` chooses. */
  readonly redirectUri?: string | undefined
  /** Asked for beside the scopes that the server demands, in place of those that it publishes. */
  readonly scopes?: ReadonlyArray<string> | undefined
  /** The only authorization server to use. By default, a `clientId` stays with the first that accepts it. */
  readonly issuer?: string | undefined
}

/** What a login needs. */
interface Request {
  readonly peer: string
  readonly http: OAuthHttp
  readonly browser: Browser["Service"]
  readonly authority: Authority
  readonly options: Options
  readonly scopes: ReadonlyArray<string>
  /** The client of an earlier login with the same issuer. */
  readonly known: Client | undefined
}

/** A stored client, with the configured secret where it is the configured client. */
export const identityOf = (client: Client, options: Options): Identity =>
  client.kind === "configured" ? { id: client.id, secret: options.clientSecret } : client

/** The client to sign in as, in the specification's order of preference. */
const clientFor = Effect.fnUntraced(function* (
  { authority, known, options, http }: Request,
  redirectUri: string
): Effect.fn.Return<Client, AuthFailure> {
  const { clientId, clientMetadataUrl, clientName = Revision.library.name } = options
  if (clientId !== undefined) return { kind: "configured", id: clientId }
  if (options.clientSecret !== undefined) return yield* failed("clientSecret is set, and clientId is not")
  if (clientMetadataUrl !== undefined) {
    if (!/^https:\/\/[^/?#@]+\/[^?#][^#]*$/.test(clientMetadataUrl)) {
      return yield* failed("clientMetadataUrl must be an HTTPS URL with a path")
    }
    if (authority.server.client_id_metadata_document_supported) return { kind: "document", id: clientMetadataUrl }
  }
  const now = yield* Clock.currentTimeMillis
  if (known?.redirectUri === redirectUri && (known.expiresAt ?? Infinity) > now) return known
  return yield* Endpoint.register(http, authority, { name: clientName, redirectUri })
})

/** The code in a callback. Its state and issuer are checked first, so another server's error is never shown. */
const codeOf = Effect.fnUntraced(function* (
  { server }: Authority,
  client: Client,
  query: URLSearchParams,
  state: string
) {
  const oauth = yield* Primitives.load
  const expected = {
    issuer: server.issuer,
    authorization_response_iss_parameter_supported: server.authorization_response_iss_parameter_supported === true
  }
  const checked = yield* Effect.try({
    try: () => oauth.validateAuthResponse(expected, { client_id: client.id }, query, state),
    catch: (error) =>
      error instanceof oauth.AuthorizationResponseError
        ? failed(`the login ended with ${Endpoint.explain(error.error, error.error_description, query.getAll("code"))}`)
        : failed(`the login's callback was refused (${reasonOf(error)})`)
  })
  return checked.get("code") || (yield* failed("the login's callback held no code"))
})

/** Sends the person to the authorization server, and trades what comes back for tokens. */
export const run = Effect.fnUntraced(
  function* (request: Request) {
    const { authority, browser, known, options, peer, scopes, http } = request
    const { resource, server } = authority
    if (server.authorization_endpoint === undefined || !server.code_challenge_methods_supported?.includes("S256")) {
      return yield* failed(`the authorization server ${quote(server.issuer)} offers no login with PKCE (S256)`)
    }
    const page = yield* http.check(server.authorization_endpoint, "the login page")
    yield* http.check(server.token_endpoint, "the token endpoint")

    const { open, redirectUri } = yield* browser.begin({ peer, redirectUri: options.redirectUri ?? known?.redirectUri })
    if (options.redirectUri !== undefined && redirectUri !== options.redirectUri) {
      return yield* failed(`the browser cannot receive on redirectUri ${quote(options.redirectUri)}; is its port free?`)
    }
    if (!redirectUri.startsWith("https://") && !isLoopback(redirectUri)) {
      return yield* failed(`the redirect URI ${quote(redirectUri)} is neither HTTPS nor on this machine`)
    }
    const client = yield* clientFor(request, redirectUri)

    const oauth = yield* Primitives.load
    const verifier = oauth.generateRandomCodeVerifier()
    const state = oauth.generateRandomState()
    // Naming no scope gets the server's defaults, and naming only `offline_access` would forgo them.
    const offline = scopes.length > 0 && server.scopes_supported?.includes("offline_access") === true
    const query = {
      response_type: "code",
      client_id: client.id,
      redirect_uri: redirectUri,
      resource,
      state,
      code_challenge: yield* Effect.promise(() => oauth.calculatePKCECodeChallenge(verifier)),
      code_challenge_method: "S256",
      ...(scopes.length > 0 && { scope: ChallengeHandler.union(scopes, offline ? ["offline_access"] : []).join(" ") }),
      // OpenID Connect ignores `offline_access` without this.
      ...(offline && { prompt: "consent" })
    }
    for (const [name, value] of Object.entries(query)) page.searchParams.set(name, value)

    const code = yield* codeOf(authority, client, yield* open(page), state)
    const tokens = yield* Endpoint.tokens(http, authority, identityOf(client, options), {
      grant_type: "authorization_code",
      code,
      code_verifier: verifier,
      redirect_uri: redirectUri
    })
    return { issuer: server.issuer, resource, client, scopes, ...tokens, loginId: crypto.randomUUID() } satisfies Grant
  },
  Effect.scoped,
  Effect.catchTag("BrowserError", ({ message }) =>
    Effect.fail(new AuthFailure({ reason: "needs-login", detail: message }))
  )
)
