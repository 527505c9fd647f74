/** The device flow (RFC 8628): the person signs in on another device, and this one asks until they have. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Decode from "../../internal/Decode.ts"
import { excerpt } from "../../internal/Text.ts"
import * as Account from "./Account.ts"
import { AuthFailure, isTransient } from "./AuthFailure.ts"
import type { DevicePrompt } from "./Browser.ts"
import * as Endpoint from "./Endpoint.ts"
import * as LoginPlan from "./LoginPlan.ts"
import type { Grant, Intent } from "./Records.ts"
import * as Registrations from "./Registrations.ts"

const maxLifeMs = 30 * 60_000
const slowDownMs = 5000

const Seconds = Schema.optionalKey(Schema.Union([Schema.Number, Schema.String]))

const decode = Decode.make(
  Schema.Struct({
    device_code: Schema.NonEmptyString,
    user_code: Schema.NonEmptyString,
    verification_uri: Schema.String,
    verification_uri_complete: Schema.optionalKey(Schema.String),
    expires_in: Seconds,
    interval: Seconds
  })
)

/** A login that waits for the person. */
export interface Started {
  readonly prompt: DevicePrompt
  readonly intent: Intent
  readonly deviceCode: Redacted.Redacted
  readonly intervalMs: number
  readonly expiresAt: number
}

/** Asks for the code that the person is to enter. */
export const begin = Effect.fnUntraced(function* (
  plan: LoginPlan.LoginPlan,
  address: string
): Effect.fn.Return<Started, AuthFailure> {
  const { account, parameters } = plan
  const { http, peer } = account
  const intent = yield* LoginPlan.intentOf(plan, undefined)
  const { method, value: reply } = yield* Endpoint.post(
    { http, server: intent.server, client: Account.identityOf(account, intent.client) },
    { address, what: "the device authorization endpoint", decode },
    { ...parameters, client_id: intent.client.id }
  )
  const page = yield* http.check(reply.verification_uri_complete ?? reply.verification_uri, "the login page")
  return {
    prompt: { peer, page, code: excerpt(reply.user_code, 64) },
    intent: { ...intent, client: { ...intent.client, method } },
    deviceCode: Redacted.make(reply.device_code),
    intervalMs: Math.max(Number(reply.interval) || 5, 1) * 1000,
    expiresAt: (yield* Clock.currentTimeMillis) + Math.min(Number(reply.expires_in) * 1000 || maxLifeMs, maxLifeMs)
  }
})

/** Asks for the tokens, no more often than the server allows, until the person has decided or the code has expired. */
export const finish = Effect.fnUntraced(function* (
  account: Account.Account,
  { deviceCode, expiresAt, intent, intervalMs }: Started
): Effect.fn.Return<Grant, AuthFailure> {
  const form = { grant_type: Registrations.deviceCode, device_code: Redacted.value(deviceCode) }
  let waitMs = intervalMs
  while (true) {
    const result = yield* Effect.result(LoginPlan.redeem(account, intent, form))
    if (Result.isSuccess(result)) return result.success
    const { code, reason } = result.failure
    if (code === "slow_down" || isTransient(reason)) waitMs += slowDownMs
    else if (code !== "authorization_pending" && code !== "expired_token") return yield* result.failure
    if (code === "expired_token" || (yield* Clock.currentTimeMillis) + waitMs >= expiresAt) {
      return yield* new AuthFailure({ reason: "needs-login", detail: "the code expired before anybody entered it" })
    }
    yield* Effect.sleep(waitMs)
  }
})
