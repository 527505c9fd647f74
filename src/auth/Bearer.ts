/** Tokens as headers, and the credentials of a peer whose token comes from elsewhere. */
import * as Effect from "effect/Effect"
import * as Base64Url from "effect/encoding/Base64Url"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { Unauthorized } from "../protocol/RequestError.ts"
import { excerpt } from "../internal/Text.ts"
import type { Authorizer, Challenge, Headers, Target } from "../transport/http/Authorizer.ts"
import { bind } from "./Services.ts"
import * as WwwAuthenticate from "./WwwAuthenticate.ts"

/** What a token must look like to stay one header value. */
export const legal = /^[\x21-\x7e]+$/

/** The header that carries a legal token. */
export const headersOf = (token: Redacted.Redacted): Headers => ({ authorization: `Bearer ${Redacted.value(token)}` })

/** What the server answered, as a phrase. Its free text is left out, since that may echo the token. */
export const describe = ({ status, wwwAuthenticate }: Challenge): string => {
  const { error, scopes } = WwwAuthenticate.parse(wwwAuthenticate)
  return error === "insufficient_scope" && scopes.length > 0
    ? `it answered HTTP ${status} and wants the scope ${excerpt(scopes.join(" "))}`
    : `it answered HTTP ${status}`
}

/** The error of a refusal that no other token can answer. */
export const rejection = (peer: string, challenge: Challenge): Unauthorized =>
  new Unauthorized({ peer, reason: "rejected", detail: describe(challenge), status: challenge.status })

const failed = (peer: string, detail: string): Unauthorized => new Unauthorized({ peer, reason: "failed", detail })

const checked = (peer: string, token: Redacted.Redacted): Effect.Effect<Headers, Unauthorized> =>
  legal.test(Redacted.value(token))
    ? Effect.succeed(headersOf(token))
    : Effect.fail(
        failed(peer, "its bearer token is empty, or holds a space, a line break or a character outside ASCII")
      )

/** The credentials of a token that never changes. */
export const fixed = ({ peer }: Target, token: Redacted.Redacted): Authorizer => ({
  headers: checked(peer, token),
  loginId: Effect.sync(() => loginIdOf(headersOf(token))),
  challenged: (challenge) => Effect.fail(rejection(peer, challenge))
})

/** What a token says about its login. */
export interface Identity {
  /** Empty unless it is a JWT. */
  readonly subject: string
  /** The token, or a JWT's claims without those that differ each time it is issued. */
  readonly rest: string
}

/** Reads a token. It verifies nothing. */
export const identityOf = (token: string): Identity => {
  const claims = Base64Url.decodeString(token.split(".")[1] ?? "").pipe(
    Result.flatMap((text) => Result.try(() => JSON.parse(text) as unknown)),
    Result.getOrUndefined
  )
  if (!Predicate.isObject(claims) || claims.sub === undefined) return { subject: "", rest: token }
  const rest = JSON.stringify({ ...claims, iat: 0, nbf: 0, exp: 0, jti: 0 })
  return { subject: JSON.stringify([claims.iss, claims.sub]), rest }
}

/** Anybody can write a JWT with another's claims, so only the whole token names a login to a store. */
const loginIdOf = ({ authorization }: Headers): string | undefined => authorization

/** The Effect runs for each request, so it decides how long a token is kept. */
export const fromEffect = Effect.fnUntraced(function* <R>(
  { peer }: Target,
  token: Effect.Effect<Redacted.Redacted, unknown, R>
): Effect.fn.Return<Authorizer, never, R> {
  let last: (Identity & { readonly token: string }) | undefined
  /** Failures and new subjects always count. Other changes do not while every token is used only once. */
  let [certain, likely, hasRepeated] = [0, 0, false]
  const note = ({ authorization: token = "" }: Headers): void => {
    const next = token === last?.token ? last : { token, ...identityOf(token) }
    if (next.rest === last?.rest) hasRepeated = true
    else if (last !== undefined && next.subject === last.subject) likely++
    else if (last !== undefined) certain++
    last = next
  }
  const headers = bind(yield* Effect.context<R>(), () => token)().pipe(
    // Only the tag is repeated: the error of whatever fetches secrets may well hold one.
    Effect.mapError((error) => {
      const tag = Predicate.hasProperty(error, "_tag") ? ` with ${excerpt(String(error._tag))}` : ""
      return failed(peer, `the Effect that gives its bearer token failed${tag}`)
    }),
    Effect.flatMap((value) => checked(peer, value)),
    Effect.tapError(() => Effect.sync(() => certain++)),
    Effect.tap((next) => Effect.sync(() => note(next)))
  )
  return {
    headers,
    challenged: Effect.fnUntraced(function* (challenge) {
      if (challenge.attempt === 1 && (yield* headers).authorization !== challenge.sent.authorization) return
      return yield* rejection(peer, challenge)
    }),
    loginId: Effect.match(headers, { onSuccess: loginIdOf, onFailure: () => undefined }),
    currentLogin: Effect.map(Effect.exit(headers), () => certain + (hasRepeated ? likely : 0))
  }
})
