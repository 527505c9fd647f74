/** Lets one user of a shared store at a time change the tokens for a server. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import type * as Scope from "effect/Scope"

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

const leaseMs = 60_000
const settleMs = 200

/** The holders in this process. A lease of any other of its holders is one that a failing store did not remove. */
const holders = new Set<string>()
let processId: string | undefined

const isFree = (held: string | undefined, now: number): boolean => {
  const [expiresAt, holder = ""] = held?.split(" ") ?? []
  return !(Number(expiresAt) > now) || (holder.startsWith(`${processId}/`) && !holders.has(holder))
}

/**
 * A lease in the store itself. A `KeyValueStore` has no compare-and-set, so each claimant writes its name, waits for
 * the others' writes to land, and goes on only if its name is the one left (Fischer's algorithm). That excludes the
 * others as long as a read and a write together take under 200 ms.
 */
export const lease: Lock = Effect.fnUntraced(function* (store, key) {
  const leaseKey = `${key}.lease`
  const name = `${(processId ??= crypto.randomUUID())}/${crypto.randomUUID()}`
  const isHeld = Effect.map(store.get(leaseKey), (held) => held?.endsWith(name) === true)
  yield* Effect.acquireRelease(
    Effect.sync(() => holders.add(name)),
    () => Effect.map(Effect.ignore(Effect.when(store.remove(leaseKey), isHeld)), () => holders.delete(name))
  )
  do {
    const held = yield* store.get(leaseKey)
    const now = yield* Clock.currentTimeMillis
    if (isFree(held, now)) yield* store.set(leaseKey, `${now + leaseMs} ${name}`)
    yield* Effect.sleep(settleMs)
  } while (!(yield* isHeld))
  return { isHeld }
})

/** The locks of the stores that have one of their own. It stays with the store, however that is provided. */
export const builtIn = new WeakMap<KeyValueStore, Lock>()

/** The lock. The default works on any store; provide your database's own lock where it has one. */
export const TokenLock = Context.Reference<Lock>("effect-mcp-host/TokenLock", {
  defaultValue: () => (store, key) => (builtIn.get(store) ?? lease)(store, key)
})
