/** Lets one user of a shared store at a time change the tokens for a server. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import type * as Scope from "effect/Scope"
import * as Lease from "./Lease.ts"

/** What a lock gives if it can pass to another while its holder is suspended. */
export interface LockHandle {
  /** Whether nobody else has had the lock since it was acquired. */
  readonly isHeld: Effect.Effect<boolean, KeyValueStoreError>
}

/** Waits for the lock on one key of a store, and holds it until the scope closes. A holder's death must free it. */
export type Lock = (
  store: KeyValueStore,
  key: string
) => Effect.Effect<LockHandle, KeyValueStoreError, Scope.Scope> | Effect.Effect<void, KeyValueStoreError, Scope.Scope>

/** The locks of the stores that have one of their own. It stays with the store, however that is provided. */
export const builtIn = new WeakMap<KeyValueStore, Lock>()

/** The lock. The default works on any store whose reads see every write that has ended. */
export const TokenLock = Context.Reference<Lock>("effect-mcp-host/TokenLock", {
  defaultValue: () => (store, key) => (builtIn.get(store) ?? Lease.acquire)(store, key)
})
