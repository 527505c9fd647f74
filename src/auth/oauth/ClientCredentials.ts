/** The credentials of a client that acts for itself. Its tokens are cheap to get again, so they stay in memory. */
import * as Effect from "effect/Effect"
import { HttpClient } from "effect/http/HttpClient"
import type * as Redacted from "effect/Redacted"
import type { Authorizer, Headers, Target } from "../../transport/http/Authorizer.ts"
import { failed, rejected } from "./AuthFailure.ts"
import * as Bearer from "../Bearer.ts"
import type { Algorithm } from "./ClientAuthentication.ts"
import * as Delivery from "./Delivery.ts"
import * as Discovery from "./Discovery.ts"
import * as Endpoint from "./Endpoint.ts"
import * as ChallengeHandler from "./ChallengeHandler.ts"

/** Settings for a client that acts for itself. Give either `clientSecret` or `privateKey`. */
export interface Options {
  readonly clientId: string
  readonly clientSecret?: Redacted.Redacted | undefined
  /** A PKCS #8 key in PEM form, which signs a JWT for each token request. */
  readonly privateKey?: Redacted.Redacted | undefined
  /** What `privateKey` signs with. Default `ES256`. */
  readonly algorithm?: Algorithm | undefined
  /** The `kid` of the signed JWT. */
  readonly keyId?: string | undefined
  /** Asked for beside the scopes that the server demands, in place of those that it publishes. */
  readonly scopes?: ReadonlyArray<string> | undefined
  /** The only authorization server that may see the credentials. By default, the first that accepts them. */
  readonly issuer?: string | undefined
}

/** Makes the authorizers of one configured client, which between them remember its issuer and its scopes. */
export const make = (options: Options): ((target: Target) => Effect.Effect<Authorizer, never, HttpClient>) => {
  const { algorithm, clientId: id, clientSecret: secret, keyId, privateKey } = options
  let issuer = options.issuer
  /** By URL. The host reconnects after a step-up, and the new connection must not need the same one again. */
  const afterStepUp = new Map<string, ReadonlyArray<string>>()

  return Effect.fnUntraced(function* ({ peer, url }) {
    const http = Delivery.make(yield* HttpClient, [url.href, options.issuer])
    let headers: Headers = {}
    let asked: ReadonlyArray<string> | undefined
    let stepUps = 0

    const renew = Effect.fnUntraced(function* (refusal: ChallengeHandler.Refusal) {
      if ((secret === undefined) === (privateKey === undefined)) {
        return yield* failed("client credentials need either clientSecret or privateKey, and not both")
      }
      if (refusal.again && !refusal.stepUp) return yield* rejected(`${refusal.detail} to a new token`)
      yield* ChallengeHandler.mustWiden(refusal, asked)
      const authority = yield* Discovery.discover(http, url, refusal.resourceMetadata, issuer)
      const scopes = ChallengeHandler.scopesFor({
        before: ChallengeHandler.union(asked, afterStepUp.get(url.href)),
        configured: options.scopes,
        demanded: refusal.scopes,
        published: authority.scopes
      })
      const { accessToken } = yield* Endpoint.tokens(
        http,
        authority,
        { id, secret, privateKey, algorithm, keyId },
        { grant_type: "client_credentials", ...(scopes.length > 0 && { scope: scopes.join(" ") }) }
      )
      issuer = authority.server.issuer
      if (asked !== undefined && scopes.length > asked.length) {
        stepUps++
        afterStepUp.set(url.href, scopes)
      }
      asked = scopes
      headers = Bearer.headersOf(accessToken)
    })

    return {
      headers: Effect.sync(() => headers),
      challenged: ChallengeHandler.make(peer, () => headers, renew),
      currentLogin: Effect.sync(() => stepUps),
      loginId: Effect.sync(() => JSON.stringify([id, options.issuer, options.scopes, afterStepUp.get(url.href)]))
    }
  })
}
