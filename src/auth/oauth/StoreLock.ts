/** Holding a key of the token store, against this process's other fibers and against other processes. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type { KeyValueStoreError } from "effect/persistence/KeyValueStore"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Result from "effect/Result"
import type { Scope } from "effect/Scope"
import { excerpt } from "../../internal/Text.ts"
import { AuthFailure, failed } from "./AuthFailure.ts"
import * as KeyState from "./KeyState.ts"
import * as RunningTime from "./RunningTime.ts"
import { type LockHandle, TokenLock } from "./TokenLock.ts"

const lockWait = "90 seconds"
const maxRestarts = 2

/** The lock has passed to another process, or the record has changed under it. */
export class Conflict extends Data.TaggedError("Conflict") {}

/** How work on the store fails. */
export type Failure = AuthFailure | Conflict | KeyValueStoreError

/** Succeeds if the lock has been held without a break. It comes before each write. */
export type Check = Effect.Effect<void, Failure>

/** Runs under the lock, and begins again after a `Conflict`. */
export type WithLock = <A>(use: (check: Check) => Effect.Effect<A, Failure>) => Effect.Effect<A, AuthFailure>

/** A failure of the store, as a failure of authorization. */
export const toAuthFailure = (error: Failure): AuthFailure => {
  if (error._tag === "AuthFailure") return error
  if (error._tag === "KeyValueStoreError") return failed(`the token store failed (${excerpt(error.message)})`)
  return new AuthFailure({ reason: "busy", detail: "its tokens keep being changed by another process" })
}

/** The lock on a key. If a failing store cannot give it, only `check` fails, so work in memory goes on. */
export const make = Effect.fnUntraced(function* (key: string): Effect.fn.Return<WithLock, never, KeyValueStore> {
  const store = yield* KeyValueStore
  const lock = yield* TokenLock
  const state = KeyState.ofKey(store, key)

  const acquire = Effect.suspend<LockHandle | void, KeyValueStoreError, Scope>(() => lock(store, key)).pipe(
    Effect.result,
    Effect.timeoutOrElse({
      duration: lockWait,
      orElse: () => Effect.fail(new AuthFailure({ reason: "busy", detail: `its tokens stayed locked for ${lockWait}` }))
    }),
    Effect.map((acquired): Check => {
      if (Result.isFailure(acquired)) return Effect.fail(toAuthFailure(acquired.failure))
      const isHeld = acquired.success?.isHeld
      if (!Effect.isEffect(isHeld)) return Effect.void
      return Effect.flatMap(isHeld, (held) => (held ? Effect.void : Effect.fail(new Conflict())))
    })
  )

  return (use) =>
    Effect.flatMap(acquire, use).pipe(
      Effect.scoped,
      Effect.retry({ while: ({ _tag }) => _tag === "Conflict", times: maxRestarts }),
      Effect.mapError(toAuthFailure),
      RunningTime.only,
      (locked) => state.mutex.withPermit(locked)
    )
})
