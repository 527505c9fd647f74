/** Lets one holder of a shared store at a time refresh a token, since a refresh token may be good for one use. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import type * as Scope from "effect/Scope"

/** Waits for the lock on one key of a store, and holds it until the scope closes. It must outlive a dead holder. */
export type Lock = (store: KeyValueStore, key: string) => Effect.Effect<void, KeyValueStoreError, Scope.Scope>

const leaseMs = 60_000
const settleMs = 200

/**
 * A lease in the store itself. A `KeyValueStore` has no atomic write, so each claimant writes its name, waits for its
 * rivals' writes to land, and goes on only if its name is the one left (Fischer's algorithm). That excludes the others
 * as long as a read and a write together take under 200 ms.
 */
export const lease: Lock = Effect.fnUntraced(function* (store, key) {
  const slot = `${key}.lease`
  const name = crypto.randomUUID()
  const isMine = Effect.map(store.get(slot), (held) => held?.endsWith(name) === true)
  yield* Effect.addFinalizer(() => Effect.ignore(Effect.when(store.remove(slot), isMine)))
  do {
    const held = yield* store.get(slot)
    const now = yield* Clock.currentTimeMillis
    if (held === undefined || !(Number.parseInt(held) > now)) yield* store.set(slot, `${now + leaseMs} ${name}`)
    yield* Effect.sleep(settleMs)
  } while (!(yield* isMine))
})

/** The lock. The default works on any store; provide your database's own lock where it has one. */
export const TokenLock = Context.Reference<Lock>("effect-mcp-host/TokenLock", { defaultValue: () => lease })
