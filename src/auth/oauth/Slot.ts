/** One record of the token store. A change that cannot be written stays in memory, is used, and is written later. */
import * as Effect from "effect/Effect"
import { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import * as PeerScope from "../PeerScope.ts"
import type { AuthFailure } from "./AuthFailure.ts"
import * as KeyState from "./KeyState.ts"
import type { Format } from "./Records.ts"
import * as StoreLock from "./StoreLock.ts"
import { type Check, Conflict, type Failure, toAuthFailure } from "./StoreLock.ts"

const writeTimeout = "10 seconds"
const lastAttemptTimeout = "5 seconds"
const laterAttempts = Schedule.min([Schedule.exponential("100 millis"), Schedule.spaced("10 seconds")])

/** A record while its lock is held. Undefined stands for no record. */
export interface Transaction<A> {
  readonly current: A | undefined
  /** Changes the record. The change is written when the transaction ends, or as soon afterwards as it can be. */
  readonly set: (next: A | undefined) => void
  /**
   * Changes the record, and succeeds only once no other process can read `current` any more. With `orRemove`, a record
   * that cannot be written is removed from the store, which needs no space, and lives on in memory.
   */
  readonly withdraw: (next: A, options?: { readonly orRemove: boolean }) => Effect.Effect<void, Failure>
}

/** One record. */
export interface Slot<A> {
  readonly state: KeyState.KeyState
  /** Fails on a record of an unknown format, which is never overwritten either. */
  readonly read: Effect.Effect<A | undefined, AuthFailure>
  /** Runs to its end once it has begun. It needs the lock, and `check` shows that it is held. */
  readonly transact: <B>(
    check: Check,
    use: (transaction: Transaction<A>) => Effect.Effect<B, Failure>
  ) => Effect.Effect<B, Failure>
  /** Replaces the record, whatever it holds by now. It takes the lock itself. */
  readonly save: (next: A | undefined) => Effect.Effect<void>
  /** Removes the record, and says whether there was one. It needs the lock. */
  readonly remove: Effect.Effect<boolean, Failure>
}

const withRetries = <A>(effect: Effect.Effect<A, Failure>): Effect.Effect<A, Failure> =>
  effect.pipe(
    Effect.retry({
      while: ({ _tag }) => _tag === "KeyValueStoreError",
      schedule: Schedule.exponential("50 millis"),
      times: 5
    }),
    Effect.timeoutOrElse({
      duration: writeTimeout,
      orElse: () => Effect.fail(new KeyValueStoreError({ method: "set", message: `no answer in ${writeTimeout}` }))
    })
  )

/** The record under `key`. Later attempts to write it run in the peer's scope, with a last one as that closes. */
export const make = Effect.fnUntraced(function* <A>(
  key: string,
  format: Format<A>,
  withLock: StoreLock.WithLock
): Effect.fn.Return<Slot<A>, never, KeyValueStore> {
  const store = yield* KeyValueStore
  const scope = yield* PeerScope.current
  const state = KeyState.ofKey(store, key)
  const { unsaved } = KeyState.ofStore(store)
  const get = Effect.suspend(() => store.get(key))

  /** Reads the store, and forgets an unsaved record that has reached it or has been superseded there. */
  const reconcile = Effect.gen(function* () {
    const stored = yield* get
    yield* format.decode(key, stored)
    const record = unsaved.get(key)
    if (record === undefined) return stored
    record.replaces ??= new Set([stored])
    if (stored === record.text || !record.replaces.has(stored)) unsaved.delete(key)
    return stored
  })

  /** Writes the unsaved record, if there is one and it is still the newest. Gives what the store then holds. */
  const commit = Effect.fnUntraced(function* (check: Check) {
    const stored = yield* reconcile
    const record = unsaved.get(key)
    if (record === undefined) return stored
    yield* check
    // A write that is reported as failed may land all the same.
    if (record.text !== undefined) record.replaces?.add(record.text)
    yield* record.text === undefined ? store.remove(key) : store.set(key, record.text)
    if (unsaved.get(key) === record) unsaved.delete(key)
    return record.text
  })

  const flush = Effect.suspend(() => (unsaved.has(key) ? Effect.asVoid(withLock(commit)) : Effect.void))

  const keepSaving = flush.pipe(
    Effect.catch(({ detail }) =>
      Effect.logWarning(`A change to a login is kept in memory until it can be stored: ${detail}.`).pipe(
        Effect.andThen(Effect.retry(flush, laterAttempts))
      )
    ),
    Effect.repeat({ while: () => unsaved.has(key) }),
    Effect.onInterrupt(() => Effect.ignore(Effect.timeout(flush, lastAttemptTimeout)))
  )

  const saveLater = Effect.suspend(() => {
    const isSaving = state.saver !== undefined && state.saver.pollUnsafe() === undefined
    if (!unsaved.has(key) || isSaving || scope === undefined) return Effect.void
    return Effect.map(Effect.forkIn(keepSaving, scope, { startImmediately: true }), (saver) => {
      state.saver = saver
    })
  })

  const transact: Slot<A>["transact"] = Effect.fnUntraced(
    function* (check, use) {
      const stored = yield* reconcile
      const inMemory = unsaved.get(key)
      const before = inMemory === undefined ? stored : inMemory.text
      const replaces = inMemory?.replaces ?? new Set([stored])
      let own = inMemory
      const put = (text: string | undefined): void => {
        // A login that was saved meanwhile is newer than anything that this transaction has.
        if ((unsaved.get(key) ?? own) === own) unsaved.set(key, (own = { text, replaces, flush }))
      }

      const withdraw: Transaction<A>["withdraw"] = Effect.fnUntraced(function* (next, options) {
        const text = format.encode(next)
        put(text)
        if (inMemory !== undefined) return
        const remove = Effect.map(Effect.andThen(check, store.remove(key)), () => void replaces.add(undefined))
        yield* withRetries(commit(check)).pipe(
          Effect.flatMap((now) => (now === text ? Effect.void : Effect.fail(new Conflict()))),
          Effect.catchTag("KeyValueStoreError", (error) => (options?.orRemove ? remove : Effect.fail(error))),
          Effect.tapError(() => Effect.sync(() => put(before)))
        )
        // Whoever took the lock during the write may have read `current`, so now it is neither used nor put back.
        yield* withRetries(check)
      })

      const current = yield* format.decode(key, before)
      return yield* use({ current, withdraw, set: (next) => put(format.encode(next)) }).pipe(
        Effect.ensuring(
          Effect.suspend(() => (unsaved.has(key) ? Effect.ignore(withRetries(commit(check))) : Effect.void))
        )
      )
    },
    Effect.ensuring(saveLater),
    Effect.uninterruptible
  )

  return {
    state,
    transact,
    read: Effect.gen(function* () {
      yield* saveLater
      const earlier = unsaved.get(key)
      const stored = yield* Effect.result(get)
      const record = unsaved.get(key) ?? earlier
      const isNewest = Result.isFailure(stored) || (record?.replaces?.has(stored.success) ?? true)
      const text = record && isNewest ? record.text : yield* Effect.mapError(Effect.fromResult(stored), toAuthFailure)
      return yield* format.decode(key, text)
    }),
    save: (next) =>
      Effect.sync(() => unsaved.set(key, { text: format.encode(next), replaces: undefined, flush })).pipe(
        Effect.andThen(withLock((check) => withRetries(commit(check)))),
        Effect.ignore,
        Effect.ensuring(saveLater)
      ),
    remove: Effect.gen(function* () {
      const isStored = yield* store.has(key)
      if (isStored) yield* store.remove(key)
      state.removals++
      return unsaved.delete(key) || isStored
    })
  }
})

/** Makes one attempt to write each unsaved record of the store, and fails if one stays unsaved. */
export const flushAll: Effect.Effect<void, AuthFailure, KeyValueStore> = KeyValueStore.use((store) =>
  Effect.forEach([...KeyState.ofStore(store).unsaved.values()], ({ flush }) => flush, { discard: true })
)
