/**
 * Replaces a refused token with no person present.
 *
 * A refresh token may be good for one use, and a second use may revoke the login. So it is taken out of the store
 * before it is sent, and put back only if the server certainly did not spend it. After a crash, a pause or a failed
 * write there is then no old token for any process to send.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { AuthFailure, isTransient } from "./AuthFailure.ts"
import type { Authority } from "./Discovery.ts"
import * as Endpoint from "./Endpoint.ts"
import * as Login from "./Login.ts"
import type { OAuthHttp } from "./OAuthHttp.ts"
import type { Grant } from "./Records.ts"
import type { Transaction } from "./Slot.ts"
import type { TokenStore } from "./TokenStore.ts"

/** How long a process that lost the lock in mid-refresh is given to store its tokens. */
const otherRefreshWait = "500 millis"

/** The errors that say that this refresh token will never work. */
const final: ReadonlySet<string> = new Set([
  "invalid_grant",
  "invalid_client",
  "invalid_request",
  "invalid_scope",
  "invalid_target",
  "unauthorized_client",
  "unsupported_grant_type"
])

/** What a refresh needs. */
interface Request {
  readonly http: OAuthHttp
  readonly authority: Authority
  readonly options: Login.Options
  readonly store: TokenStore
}

/** Whether a grant has an access token that has not expired and is not the refused one. */
export const isWorthTrying = (grant: Grant, refused: Grant | undefined): Effect.Effect<boolean> =>
  Effect.map(
    Clock.currentTimeMillis,
    (now) =>
      (grant.expiresAt ?? Infinity) > now &&
      (refused === undefined || Redacted.value(grant.accessToken) !== Redacted.value(refused.accessToken))
  )

/** Trades the refresh token, and leaves in the record what is still of use. Undefined when only a login will do. */
const exchange = Effect.fnUntraced(function* (
  { authority, http, options }: Request,
  { set, withdraw }: Transaction<Grant>,
  grant: Grant,
  refreshToken: Redacted.Redacted
) {
  const { client } = grant
  const withoutToken = { ...grant, refreshToken: undefined }
  yield* withdraw({ ...withoutToken, refreshId: crypto.randomUUID() }, { orRemove: true })
  const form = { grant_type: "refresh_token", refresh_token: Redacted.value(refreshToken) }
  const result = yield* Effect.result(Endpoint.tokens(http, authority, Login.identityOf(client, options), form))
  if (Result.isSuccess(result)) {
    const renewed: Grant = { ...grant, ...result.success, refreshToken: result.success.refreshToken ?? refreshToken }
    set(renewed)
    return renewed
  }

  const { code, detail, mayHaveRun, reason } = result.failure
  if (mayHaveRun) {
    set(withoutToken)
    return yield* new AuthFailure({ reason, detail: `${detail}; the refresh token may be spent, so sign in again` })
  }
  // A mistyped secret is fixed in the options, and must not cost the login.
  const isMisconfigured = code === "invalid_client" && client.kind === "configured"
  if (code === undefined || isTransient(reason) || isMisconfigured) {
    set(grant)
    return yield* result.failure
  }
  // A server that forgot the token may have forgotten the client too, so the next login registers anew. A code of the
  // server's own may mean the same, and a login must be possible then, but the token may yet work.
  set(final.has(code) ? { ...withoutToken, client: { ...client, redirectUri: undefined } } : grant)
  return undefined
})

/** The successor of a stale grant: another process's if there is one by now. Undefined when only a login will do. */
export const run = Effect.fnUntraced(function* (
  request: Request,
  stale: Grant
): Effect.fn.Return<Grant | undefined, AuthFailure> {
  const { store } = request
  const attempt = store.withLock((check) =>
    store.grant.transact(
      check,
      Effect.fnUntraced(function* (transaction) {
        const grant = transaction.current
        if (grant?.issuer !== stale.issuer || grant.resource !== stale.resource) return undefined
        if (yield* isWorthTrying(grant, stale)) return grant
        if (grant.refreshToken === undefined) return grant.refreshId === undefined ? undefined : ("taken" as const)
        return yield* exchange(request, transaction, grant, grant.refreshToken)
      })
    )
  )
  const first = yield* attempt
  const last = first === "taken" ? yield* Effect.delay(attempt, otherRefreshWait) : first
  return last === "taken" ? undefined : last
})
