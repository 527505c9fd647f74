/**
 * Replaces an access token with no person present.
 *
 * A refresh token may be good for one use, and a second use may revoke the login. So it is taken out of the store
 * before it is sent, and put back only if the server certainly did not spend it. After a crash, a pause or a failed
 * write there is then no old token for any process to send.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Account from "./Account.ts"
import { AuthFailure, isTransient } from "./AuthFailure.ts"
import type { TokenServer } from "./Metadata.ts"
import type { Grant } from "./Records.ts"
import * as Registrations from "./Registrations.ts"
import type { Transaction } from "./Slot.ts"
import * as Tokens from "./Tokens.ts"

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

const isBefore = (time: number | undefined): Effect.Effect<boolean> =>
  Effect.map(Clock.currentTimeMillis, (now) => now < (time ?? Infinity))

/** Whether a grant's access token has not expired. */
export const isUnexpired = (grant: Grant): Effect.Effect<boolean> => isBefore(grant.expiresAt)

/** Whether it is not even about to. */
export const isFresh = (grant: Grant): Effect.Effect<boolean> => isBefore(grant.refreshAt)

/** Some servers want the scopes again, and others refuse the parameter. A refused request has not spent the token. */
const request = (account: Account.Account, server: TokenServer, grant: Grant, refreshToken: Redacted.Redacted) => {
  const { http, options } = account
  const { client, dpopKey, grantedScope, resource, scopes } = grant
  const send = (more: { readonly scope?: string }) =>
    Tokens.request(
      { http, server, client: Account.identityOf(account, client), resource, options, dpopKey },
      { grant_type: "refresh_token", refresh_token: Redacted.value(refreshToken), ...more }
    )
  const scope = scopes.length === 0 ? "" : (grantedScope ?? scopes.join(" "))
  if (scope === "") return send({})
  return Effect.catch(send({ scope }), (failure) =>
    failure.code === "invalid_scope" || failure.code === "invalid_request" ? send({}) : Effect.fail(failure)
  )
}

/** Trades the refresh token, and leaves in the record what is still of use. Gives the refusal if a login must follow. */
const exchange = Effect.fnUntraced(function* (
  account: Account.Account,
  server: TokenServer,
  { set, setNow }: Transaction<Grant>,
  grant: Grant,
  refreshToken: Redacted.Redacted
) {
  const { client } = grant
  const withoutToken = { ...grant, refreshToken: undefined }
  yield* setNow({ ...withoutToken, refreshId: crypto.randomUUID() }, { orRemove: true })
  const result = yield* Effect.result(request(account, server, grant, refreshToken))
  if (Result.isSuccess(result)) {
    const { method, value: tokens } = result.success
    const renewed: Grant = {
      ...grant,
      ...tokens,
      server,
      client: { ...client, method },
      refreshToken: tokens.refreshToken ?? refreshToken,
      grantedScope: tokens.grantedScope ?? grant.grantedScope
    }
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
  // After a code of the server's own a login must be possible too, but the token may yet work.
  set(final.has(code) ? withoutToken : grant)
  return { client, refusal: result.failure }
})

/** The successor of a stale grant: another process's if there is one by now. Undefined when only a login will do. */
export const run = Effect.fnUntraced(function* (
  account: Account.Account,
  server: TokenServer,
  stale: Grant
): Effect.fn.Return<Grant | undefined, AuthFailure> {
  const attempt = account.store.grant.update(
    Effect.fnUntraced(function* (transaction) {
      const grant = transaction.current
      if (grant?.issuer !== stale.issuer || grant.resource !== stale.resource) return undefined
      const isReplaced = Redacted.value(grant.accessToken) !== Redacted.value(stale.accessToken)
      if (isReplaced && (yield* isUnexpired(grant))) return grant
      if (grant.refreshToken === undefined) return grant.refreshId === undefined ? undefined : ("taken" as const)
      return yield* exchange(account, server, transaction, grant, grant.refreshToken)
    })
  )
  const first = yield* attempt
  const last = first === "taken" ? yield* Effect.delay(attempt, otherRefreshWait) : first
  if (last === "taken" || last === undefined) return undefined
  if (!("refusal" in last)) return last
  // Only now, since an application's lock may be one for all keys.
  yield* Registrations.forgetIfRefused(account.store, last.client, last.refusal)
  return undefined
})
