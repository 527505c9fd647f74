/** A whole login, while the request that needs it waits for the person at a `Browser`. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { quote } from "../../internal/Text.ts"
import * as Account from "./Account.ts"
import { AuthFailure, failed, isTransient } from "./AuthFailure.ts"
import type { Browser } from "./Browser.ts"
import * as CodeFlow from "./CodeFlow.ts"
import * as DeviceFlow from "./DeviceFlow.ts"
import type { Authority } from "./Discovery.ts"
import * as LoginPlan from "./LoginPlan.ts"
import type { Grant } from "./Records.ts"
import * as Registrations from "./Registrations.ts"
import type { Scopes } from "./Scopes.ts"

const byRedirect = Effect.fnUntraced(function* (plan: LoginPlan.LoginPlan, browser: Browser["Service"]) {
  const { account, authority } = plan
  const { options, peer, store } = account
  yield* CodeFlow.pageOf(plan)
  const usual = options.redirectUri ?? (yield* Registrations.latestRedirectUri(store, authority.server.issuer))
  const { open, redirectUri } = yield* browser.begin({ peer, redirectUri: usual })
  if (options.redirectUri !== undefined && redirectUri !== options.redirectUri) {
    return yield* failed(`the browser cannot receive on redirectUri ${quote(options.redirectUri)}; is its port free?`)
  }
  const { attempt, page } = yield* CodeFlow.begin(plan, redirectUri)
  return yield* CodeFlow.finish(account, attempt, yield* open(page))
}, Effect.scoped)

/** Undefined if the browser or the server has no device flow. Many servers allow it only to some clients. */
const byDevice = Effect.fnUntraced(function* (plan: LoginPlan.LoginPlan, { showCode }: Browser["Service"]) {
  const { authorization_endpoint: page, device_authorization_endpoint: address } = plan.authority.server
  if (showCode === undefined || address === undefined) return undefined
  const started = yield* Effect.result(DeviceFlow.begin(plan, address))
  if (Result.isFailure(started)) {
    return page === undefined || isTransient(started.failure.reason) ? yield* started.failure : undefined
  }
  yield* showCode(started.success.prompt)
  return yield* DeviceFlow.finish(plan.account, started.success)
})

/** Signs the person in, and stores the grant. */
export const run = Effect.fnUntraced(function* (
  account: Account.Account,
  browser: Browser["Service"],
  authority: Authority,
  demanded: Scopes
): Effect.fn.Return<Grant, AuthFailure> {
  const plan = yield* LoginPlan.make(account, authority, demanded)
  const grant = yield* byDevice(plan, browser).pipe(
    Effect.flatMap((found) => (found === undefined ? byRedirect(plan, browser) : Effect.succeed(found))),
    Effect.catchTags({
      BrowserError: ({ message }) => Effect.fail(new AuthFailure({ reason: "needs-login", detail: message })),
      CallbackRefused: ({ detail }) => Effect.fail(failed(`the login ended, because ${detail}`))
    })
  )
  return yield* Account.save(account, grant)
})
