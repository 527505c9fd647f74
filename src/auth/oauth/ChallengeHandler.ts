/** Answers 401s and 403s with a new token. Concurrent requests share one attempt, and attempts are limited. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Semaphore from "effect/Semaphore"
import type { Authorizer, Challenge, Headers } from "../../transport/http/Authorizer.ts"
import { Foreground } from "../../transport/http/Authorizer.ts"
import type { AuthFailure } from "./AuthFailure.ts"
import { rejected, toError } from "./AuthFailure.ts"
import * as Bearer from "../Bearer.ts"
import * as WwwAuthenticate from "../WwwAuthenticate.ts"

/** Enough for a token from the store, a refresh, a login and a step-up in a row. */
const maxAttempts = 4

/** A refusal that a new token might fix. */
export interface Refusal extends WwwAuthenticate.Demand {
  /** The token is valid, and lacks a scope. */
  readonly stepUp: boolean
  /** The same message was refused before, so the token that it carried has only just been obtained. */
  readonly again: boolean
  /** What the server answered, as a phrase. */
  readonly detail: string
}

/** Each scope once, in the order of first mention. */
export const union = (...lists: ReadonlyArray<ReadonlyArray<string> | undefined>): ReadonlyArray<string> => [
  ...new Set(lists.flatMap((list) => list ?? []))
]

/** The scopes to ask for: what was asked before, configured and now demanded or, lacking those two, published. */
export const scopesFor = (sources: {
  readonly before: ReadonlyArray<string> | undefined
  readonly configured: ReadonlyArray<string> | undefined
  readonly demanded: ReadonlyArray<string>
  readonly published: ReadonlyArray<string>
}): ReadonlyArray<string> => {
  const { before, configured, demanded, published } = sources
  return union(before, configured ?? (demanded.length > 0 ? [] : published), demanded)
}

/** Fails a step-up that would ask for just what was asked for last time. */
export const mustWiden = (
  refusal: Refusal,
  before: ReadonlyArray<string> | undefined
): Effect.Effect<void, AuthFailure> =>
  refusal.stepUp && before !== undefined && refusal.scopes.every((scope) => before.includes(scope))
    ? Effect.fail(rejected(`${refusal.detail}, and asking for the same scopes again would change nothing`))
    : Effect.void

/** The `challenged` of an `Authorizer`. `renew` changes what `current` gives, or fails. */
export const make = (
  peer: string,
  current: () => Headers,
  renew: (refusal: Refusal) => Effect.Effect<void, AuthFailure>
): Authorizer["challenged"] => {
  const mutex = Semaphore.makeUnsafe(1)
  let last: { readonly failure: AuthFailure; readonly foreground: boolean; readonly demand: string } | undefined

  return Effect.fnUntraced(
    function* (challenge: Challenge) {
      const { attempt, sent, status } = challenge
      const demand = WwwAuthenticate.parse(challenge.wwwAuthenticate)
      const stepUp = demand.error === "insufficient_scope"
      const detail = Bearer.describe(challenge)
      if (status === 403 && !stepUp) return yield* rejected(detail)
      if (attempt > maxAttempts) return yield* rejected(`${detail} to ${attempt} attempts in a row`)
      const foreground = yield* Foreground
      const before = last
      yield* mutex.withPermit(
        Effect.gen(function* () {
          if (current().authorization !== sent.authorization) return
          // Requests that waited for a failed attempt share its failure, unless they may open a browser and it could not.
          if (last !== undefined && last !== before && last.demand === detail && (last.foreground || !foreground)) {
            return yield* last.failure
          }
          const result = yield* Effect.result(renew({ ...demand, stepUp, again: attempt > 1, detail }))
          last = Result.isFailure(result) ? { failure: result.failure, foreground, demand: detail } : undefined
          yield* Effect.fromResult(result)
        })
      )
    },
    (effect, { status }) => Effect.mapError(effect, (failure) => toError(peer, failure, status))
  )
}
