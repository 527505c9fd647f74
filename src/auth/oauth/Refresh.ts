/** Replaces a refused token with no person present, and spends a refresh token once however many share the store. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { type AuthFailure, isTransient } from "./AuthFailure.ts"
import type { Authority } from "./Discovery.ts"
import * as Endpoint from "./Endpoint.ts"
import * as Login from "./Login.ts"
import type { Grant, Logins, Slot } from "./TokenStore.ts"
import * as TokenStore from "./TokenStore.ts"
import type { OAuthHttp } from "./OAuthHttp.ts"

/** How long a rival that got past the lock is given to store what it won. */
const rivalWait = "500 millis"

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

/** Whether a grant has an access token that has not expired and is not the refused one. */
export const isWorthTrying = (grant: Grant, refused: Grant | undefined): Effect.Effect<boolean> =>
  Effect.map(
    Clock.currentTimeMillis,
    (now) =>
      (grant.expiresAt ?? Infinity) > now &&
      (refused === undefined || Redacted.value(grant.accessToken) !== Redacted.value(refused.accessToken))
  )

/** The successor of a stale grant: somebody else's if there is one by now. Undefined when only a login will do. */
export const run = (
  {
    authority,
    options,
    http
  }: { readonly http: OAuthHttp; readonly authority: Authority; readonly options: Login.Options },
  slot: Slot<Logins>,
  stale: Grant
): Effect.Effect<Grant | undefined, AuthFailure> => {
  const find = (record: Logins): Grant | undefined => record.grants.find((other) => TokenStore.isSame(other, stale))
  return slot.locked(
    // Once the request is out, the old refresh token may be spent, and stopping would lose the new one.
    Effect.fnUntraced(function* (record, write) {
      const grant = find(record)
      if (grant === undefined || (yield* isWorthTrying(grant, stale))) return grant
      const { client, refreshToken } = grant
      if (refreshToken === undefined) return undefined
      const form = { grant_type: "refresh_token", refresh_token: Redacted.value(refreshToken) }
      const result = yield* Effect.result(Endpoint.tokens(http, authority, Login.identityOf(client, options), form))
      if (Result.isSuccess(result)) {
        const renewed = { ...grant, ...result.success, refreshToken: result.success.refreshToken ?? refreshToken }
        // A demand that this token meets must not open a browser later.
        const isMet = record.pending?.scopes.every((scope) => grant.scopes.includes(scope))
        yield* write({ ...TokenStore.withGrant(record, renewed), ...(isMet && { pending: undefined }) })
        return renewed
      }
      const { code, reason } = result.failure
      // A mistyped secret is mended in the options, and must not cost the login.
      const misconfigured = code === "invalid_client" && client.kind === "configured"
      if (code === undefined || isTransient(reason) || misconfigured) return yield* result.failure
      // Servers have codes of their own for a dead token. A login must be possible then, but the token may yet work.
      if (!final.has(code)) return undefined

      yield* Effect.sleep(rivalWait)
      const latest = yield* slot.read
      const rival = find(latest)
      if (rival === undefined || (yield* isWorthTrying(rival, grant))) return rival
      // A server that forgot the token may have forgotten the client too, so the next login registers anew.
      const spent = { ...rival, refreshToken: undefined, client: { ...rival.client, redirectUri: undefined } }
      yield* write(TokenStore.withGrant(latest, spent))
      return undefined
    }, Effect.uninterruptible)
  )
}
