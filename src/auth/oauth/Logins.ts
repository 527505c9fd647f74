/** Logins that the application drives. Between its two halves a login is only in the store. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { HttpClient } from "effect/http/HttpClient"
import * as Option from "effect/Option"
import type { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Result from "effect/Result"
import { CallbackRefused } from "../../protocol/LoginError.ts"
import type { Target } from "../../transport/http/Authorizer.ts"
import type { Logins } from "../../transport/Logins.ts"
import * as Account from "./Account.ts"
import { type AuthFailure, toError } from "./AuthFailure.ts"
import { Browser } from "./Browser.ts"
import * as BrowserLogin from "./BrowserLogin.ts"
import * as CodeFlow from "./CodeFlow.ts"
import * as LoginPlan from "./LoginPlan.ts"
import * as Logout from "./Logout.ts"
import { notPublished } from "./Metadata.ts"
import type { LoginOptions } from "./Options.ts"
import type { Attempt } from "./Records.ts"

/** How long the person has. */
const attemptLifeMs = 10 * 60_000

/** For one user and peer: room for several tabs. A further one ends the oldest. */
const maxAttempts = 5

const begin = Effect.fnUntraced(function* (account: Account.Account, redirectUri: string) {
  const { store } = account
  // A server makes no demand of somebody who is signed in, so their login says what it demanded before.
  const before = yield* Account.find(account)
  const demand = (yield* store.readDemand()) ?? {
    scopes: [],
    resourceMetadata: before?.resourceMetadata,
    dpop: before?.isBound
  }
  const plan = yield* LoginPlan.make(account, yield* Account.discover(account, demand), demand.scopes)
  const { attempt, page } = yield* CodeFlow.begin(plan, redirectUri)
  const now = yield* Clock.currentTimeMillis
  yield* store.attempts().update(({ current, setNow }) => {
    const others = current?.attempts.filter(({ expiresAt }) => expiresAt > now) ?? []
    // Another process may get the callback, so the page is given out only once the store has the attempt.
    return setNow({ attempts: [{ ...attempt, expiresAt: now + attemptLifeMs }, ...others].slice(0, maxAttempts) })
  })
  return page
})

/** Takes an attempt out of the store. Of all who bring its state, in any process, one gets it. */
const take = Effect.fnUntraced(function* (
  { peer, store }: Account.Account,
  state: string | null
): Effect.fn.Return<Attempt, AuthFailure | CallbackRefused> {
  const slot = store.attempts()
  // Anybody can send a callback, and a forged one must cost no write.
  if ((yield* slot.read())?.attempts.some((each) => each.state === state) !== true)
    return yield* CallbackRefused.unknown()
  const attempt = yield* slot.update(
    Effect.fnUntraced(function* ({ current, set, setNow }) {
      const found = current?.attempts.find((each) => each.state === state)
      if (current === undefined || found === undefined) return undefined
      const attempts = current.attempts.filter((each) => each !== found)
      yield* setNow({ attempts })
      if (attempts.length === 0) set(undefined)
      return found
    })
  )
  if (attempt === undefined) return yield* CallbackRefused.unknown()
  if (attempt.expiresAt > (yield* Clock.currentTimeMillis)) return attempt
  return yield* new CallbackRefused({ peer, reason: "expired", detail: "it took more than ten minutes" })
})

/** It runs to its end, since the state and the code are each good for one use. */
const complete = Effect.fnUntraced(function* (account: Account.Account, query: URLSearchParams) {
  const attempt = yield* take(account, query.get("state"))
  yield* Account.save(account, yield* CodeFlow.finish(account, attempt, query))
  account.store.grant.state.replacements++
}, Effect.uninterruptible)

const ensure = Effect.fnUntraced(function* (account: Account.Account) {
  if ((yield* Account.find(account)) !== undefined) return true
  const browser = yield* Effect.serviceOption(Browser)
  if (Option.isNone(browser)) return false
  const found = yield* Effect.result(Account.discover(account, {}))
  if (Result.isFailure(found)) return found.failure.code === notPublished ? false : yield* found.failure
  if (found.success.isAssumed === true) return false
  yield* BrowserLogin.run(account, browser.value, found.success, [])
  account.store.grant.state.replacements++
  return true
})

/** The logins to a peer, of the current context. */
export const make = (target: Target, options: LoginOptions): Effect.Effect<Logins, never, HttpClient | KeyValueStore> =>
  Effect.map(Account.make(target, options), (account) => {
    const report = (failure: AuthFailure) => toError(target.peer, failure)
    return {
      begin: (redirectUri) => Effect.mapError(begin(account, redirectUri), report),
      complete: (query) =>
        Effect.mapError(complete(account, query), (error) => (error._tag === "AuthFailure" ? report(error) : error)),
      ensure: Effect.mapError(ensure(account), report),
      logout: Effect.mapError(Logout.run(account), report)
    }
  })
