/** What all connections of this process share about one key of a store. */
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import type { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Semaphore from "effect/Semaphore"
import type { AuthFailure } from "./AuthFailure.ts"

/** A record that is newer than the store's. Undefined stands for no record. */
export interface Unsaved {
  readonly text: string | undefined
  /** What it may overwrite, once that is known. Anything else in the store is another process's, and is newer. */
  replaces: Set<string | undefined> | undefined
  /** Makes one attempt to store it. */
  readonly flush: Effect.Effect<void, AuthFailure>
}

/** The state of one key. It lasts while a connection uses the key, or a record for it is unsaved. */
export interface KeyState {
  /** How many times the application has removed the record, or replaced it by a new login's. */
  replacements: number
  /** The fiber that tries to store the unsaved record. */
  saver?: Fiber.Fiber<unknown, unknown>
}

/** The states and the unsaved records of one store. */
export interface StoreState {
  readonly keys: Map<string, WeakRef<KeyState>>
  readonly unsaved: Map<string, Unsaved>
  /** For each key whose lock some fiber has or wants. */
  readonly mutexes: Map<string, { readonly semaphore: Semaphore.Semaphore; users: number }>
}

const stores = new WeakMap<KeyValueStore, StoreState>()

const collected = new FinalizationRegistry<readonly [StoreState["keys"], string]>(([keys, key]) => {
  if (keys.get(key)?.deref() === undefined) keys.delete(key)
})

/** The state of a store. */
export const ofStore = (store: KeyValueStore): StoreState => {
  const state = stores.get(store) ?? { keys: new Map(), unsaved: new Map(), mutexes: new Map() }
  stores.set(store, state)
  return state
}

/** The state of a key. */
export const ofKey = (store: KeyValueStore, key: string): KeyState => {
  const { keys } = ofStore(store)
  const known = keys.get(key)?.deref()
  if (known !== undefined) return known
  const state: KeyState = { replacements: 0 }
  keys.set(key, new WeakRef(state))
  collected.register(state, [keys, key])
  return state
}

/** Lets one fiber of this process at a time run for a key. */
export const withMutex = <A, E>(
  store: KeyValueStore,
  key: string,
  effect: Effect.Effect<A, E>
): Effect.Effect<A, E> => {
  const { mutexes } = ofStore(store)
  return Effect.acquireUseRelease(
    Effect.sync(() => {
      const mutex = mutexes.get(key) ?? { semaphore: Semaphore.makeUnsafe(1), users: 0 }
      mutexes.set(key, mutex)
      mutex.users++
      return mutex
    }),
    ({ semaphore }) => semaphore.withPermit(effect),
    (mutex) => Effect.sync(() => --mutex.users === 0 && mutexes.delete(key))
  )
}
