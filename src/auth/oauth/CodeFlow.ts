/** The authorization code flow with PKCE, in two halves that need not run in one process. */
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { quote, reasonOf } from "../../internal/Text.ts"
import { CallbackRefused } from "../../protocol/LoginError.ts"
import { isLoopback } from "../../transport/Address.ts"
import { statePrefix } from "../../transport/Logins.ts"
import type { Account } from "./Account.ts"
import { type AuthFailure, failed } from "./AuthFailure.ts"
import * as Endpoint from "./Endpoint.ts"
import * as LoginPlan from "./LoginPlan.ts"
import * as Primitives from "./Primitives.ts"
import type { Attempt, Grant } from "./Records.ts"

/** The login page, once the server is known to be safe to sign in to. */
export const pageOf = Effect.fnUntraced(function* ({
  account: { http, options },
  authority: { server }
}: LoginPlan.LoginPlan): Effect.fn.Return<URL, AuthFailure> {
  const name = `the authorization server ${quote(server.issuer)}`
  if (server.authorization_endpoint === undefined) return yield* failed(`${name} has no login page`)
  if (options.assumePkce !== true && server.code_challenge_methods_supported?.includes("S256") !== true) {
    return yield* failed(
      `${name} does not advertise PKCE (S256); if you know that it checks it, set "assumePkce": true`
    )
  }
  yield* http.check(server.token_endpoint, "the token endpoint")
  return yield* http.check(server.authorization_endpoint, "the login page")
})

const isSafeRedirect = (uri: string): boolean =>
  URL.canParse(uri) &&
  !uri.includes("#") &&
  (uri.startsWith("https://") || (uri.startsWith("http://") && isLoopback(uri)))

/** The page to send the person to, and what `finish` needs when they come back. */
export const begin = Effect.fnUntraced(function* (
  plan: LoginPlan.LoginPlan,
  redirectUri: string
): Effect.fn.Return<{ readonly page: URL; readonly attempt: Attempt }, AuthFailure> {
  if (!isSafeRedirect(redirectUri)) {
    return yield* failed(`the redirect URI ${quote(redirectUri)} must be HTTPS or on this machine, with no fragment`)
  }
  const page = yield* pageOf(plan)
  const intent = yield* LoginPlan.intentOf(plan, redirectUri)
  const oauth = yield* Primitives.load
  const verifier = oauth.generateRandomCodeVerifier()
  const state = (yield* statePrefix(plan.account.peer)) + oauth.generateRandomState()
  const query = {
    response_type: "code",
    client_id: intent.client.id,
    redirect_uri: redirectUri,
    state,
    code_challenge: yield* Effect.promise(() => oauth.calculatePKCECodeChallenge(verifier)),
    code_challenge_method: "S256",
    ...plan.parameters
  }
  for (const [name, value] of Object.entries(query)) page.searchParams.set(name, value)
  return { page, attempt: { ...intent, redirectUri, state, verifier: Redacted.make(verifier) } }
})

/** The code in a callback. Its state and issuer are checked first, so another server's error is never shown. */
const codeOf = Effect.fnUntraced(function* (peer: string, { client, server, state }: Attempt, query: URLSearchParams) {
  const oauth = yield* Primitives.load
  const refuse = (reason: CallbackRefused["reason"], detail: string) => new CallbackRefused({ peer, reason, detail })
  const expected = {
    issuer: server.issuer,
    authorization_response_iss_parameter_supported: server.authorization_response_iss_parameter_supported === true
  }
  const checked = yield* Effect.try({
    try: () => oauth.validateAuthResponse(expected, { client_id: client.id }, query, state),
    catch: (error) =>
      error instanceof oauth.AuthorizationResponseError
        ? refuse(
            "denied",
            `the server answered ${Endpoint.explain(error.error, error.error_description, query.getAll("code"))}`
          )
        : refuse("invalid", `the callback is not valid (${reasonOf(error)})`)
  })
  const [code, ...more] = checked.getAll("code")
  return code && more.length === 0 ? code : yield* refuse("invalid", "the callback does not hold one code")
})

/** Checks the callback, and trades its code for tokens. */
export const finish = Effect.fnUntraced(function* (
  account: Account,
  attempt: Attempt,
  query: URLSearchParams
): Effect.fn.Return<Grant, AuthFailure | CallbackRefused> {
  return yield* LoginPlan.redeem(account, attempt, {
    grant_type: "authorization_code",
    code: yield* codeOf(account.peer, attempt, query),
    code_verifier: Redacted.value(attempt.verifier),
    redirect_uri: attempt.redirectUri
  })
})
