/** Where logins are kept in the `KeyValueStore`: one for each authorization context, URL, peer and `clientId`. */
import * as Effect from "effect/Effect"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Redacted from "effect/Redacted"
import * as Digest from "../../internal/Digest.ts"
import type { Target } from "../../transport/http/Authorizer.ts"
import * as AuthContext from "../AuthContext.ts"
import * as LoginData from "../LoginData.ts"
import type { AuthFailure } from "./AuthFailure.ts"
import * as KeyState from "./KeyState.ts"
import type { Binding, Grant, GrantV1, NextLogin } from "./Records.ts"
import * as Records from "./Records.ts"
import * as Slot from "./Slot.ts"
import * as StoreLock from "./StoreLock.ts"

/** The records of one peer, in one authorization context. */
export interface TokenStore {
  readonly grant: Slot.Slot<Grant>
  /** The lock that a transaction on `grant` needs. */
  readonly withLock: StoreLock.WithLock
  /** The peer's grant if it is suitable. Else a suitable one of format 1, which becomes this peer's alone. */
  readonly find: (isSuitable: (grant: GrantV1) => boolean) => Effect.Effect<Grant | undefined, AuthFailure>
  readonly nextLogin: Effect.Effect<NextLogin, AuthFailure>
  /** A change that changes nothing writes nothing. */
  readonly updateNextLogin: (change: (current: NextLogin) => NextLogin) => Effect.Effect<void, AuthFailure>
}

const addressOf = (url: URL): string => url.origin + url.pathname + url.search

const nextLoginSuffix = "-next"

/** What the peers on one URL share in the current context. Their lock is that of format 1, so 0.1.0 respects it. */
const server = Effect.fnUntraced(function* (url: URL, peer: string | undefined) {
  const id = yield* Digest.of((yield* AuthContext.Current).key, addressOf(url))
  const withLock = yield* StoreLock.make(`mcp-tokens-${id}`)
  return {
    withLock,
    v1: yield* Slot.make(`mcp-tokens-${id}`, Records.loginsV1, withLock),
    prefix: `mcp-login-${id}-${peer === undefined ? "" : `${yield* Digest.short(peer)}-`}`
  }
})

const upgrade = (old: GrantV1): Effect.Effect<Grant> =>
  Effect.map(Digest.short(Redacted.value(old.accessToken)), (loginId) => ({ ...old, loginId }))

/** The records of a peer in the current context. */
export const make = Effect.fnUntraced(function* (
  { peer, url }: Target,
  clientId: string | undefined
): Effect.fn.Return<TokenStore, never, KeyValueStore> {
  const { prefix, v1, withLock } = yield* server(url, peer)
  const key = prefix + (yield* Digest.short(clientId))
  const grant = yield* Slot.make(key, Records.grant, withLock)
  const next = yield* Slot.make(key + nextLoginSuffix, Records.nextLogin, withLock)

  const nextLogin = Effect.map(next.read, (record) => record ?? {})
  const updateNextLogin: TokenStore["updateNextLogin"] = Effect.fnUntraced(function* (change) {
    const current = yield* nextLogin
    const changed = change(current)
    if (Records.nextLogin.encode(changed) === Records.nextLogin.encode(current)) return
    yield* next.save(Object.values(changed).every((value) => value === undefined) ? undefined : changed)
  })

  /** Moves a grant and the pending demand out of the record of format 1. They leave it first, so no two peers get them. */
  const migrate = (isSuitable: (grant: GrantV1) => boolean) =>
    withLock((check) =>
      v1.transact(check, (old) =>
        grant.transact(
          check,
          Effect.fnUntraced(function* (own) {
            if (old.current === undefined || (own.current !== undefined && isSuitable(own.current))) return
            const { grants, pending } = old.current
            const found = grants.find(isSuitable)
            if (found === undefined && pending === undefined) return
            const others = grants.filter((other) => other !== found)
            yield* old.withdraw({ grants: others })
            if (others.length === 0) old.set(undefined)
            if (found !== undefined) own.set(yield* upgrade(found))
            if (pending !== undefined) {
              yield* next.transact(check, ({ current, set }) => Effect.sync(() => set({ ...current, pending })))
            }
          })
        )
      )
    )

  const find: TokenStore["find"] = Effect.fnUntraced(function* (isSuitable) {
    const own = Effect.map(grant.read, (found) => (found !== undefined && isSuitable(found) ? found : undefined))
    const found = yield* own
    if (found !== undefined) return found
    const old = yield* v1.read
    // Another process may have moved the grant between the two reads.
    if (old === undefined) return yield* own
    return yield* Effect.matchEffect(migrate(isSuitable), {
      onSuccess: () => own,
      onFailure: (failure) => {
        // The access token in a store that cannot be written is still of use.
        const unmoved = old.grants.find(isSuitable)
        return unmoved === undefined ? Effect.fail(failure) : upgrade({ ...unmoved, refreshToken: undefined })
      }
    })
  })

  return { grant, withLock, find, nextLogin, updateNextLogin }
})

/** The issuer that a configured client first worked with. It holds for all contexts, and outlives a logout. */
export const binding = Effect.fnUntraced(function* (
  url: URL,
  clientId: string
): Effect.fn.Return<Slot.Slot<Binding>, never, KeyValueStore> {
  const key = `mcp-issuer-${yield* Digest.of(clientId, addressOf(url))}`
  return yield* Slot.make(key, Records.binding, yield* StoreLock.make(key))
})

/** Removes the current context's logins to a URL, or one peer's, and says whether there were any. */
export const logout = Effect.fnUntraced(function* (
  url: URL,
  peer: string | undefined
): Effect.fn.Return<boolean, AuthFailure, KeyValueStore> {
  const store = yield* KeyValueStore
  const { prefix, v1, withLock } = yield* server(url, peer)
  // The store may lack a key that is in use, and have one that is not.
  const keys = Effect.map(store.keys, (stored) =>
    [...new Set([...stored, ...KeyState.ofStore(store).keys.keys()])].filter((key) => key.startsWith(prefix))
  )
  const removeAll = Effect.gen(function* () {
    // A login of format 1 names no peer, so it goes too: the peer would take it as its own.
    const wasEmpty = yield* Effect.match(v1.read, { onSuccess: (old) => !old?.grants.length, onFailure: () => false })
    let removed = (yield* v1.remove) && !wasEmpty
    for (const key of yield* keys) {
      const { read, remove } = yield* Slot.make(key, Records.grant, withLock)
      const grant = yield* Effect.orElseSucceed(read, () => undefined)
      if ((yield* remove) && !key.endsWith(nextLoginSuffix)) removed = true
      if (grant !== undefined) yield* LoginData.remove(grant.loginId)
    }
    return removed
  })
  return yield* withLock(() => Effect.provideService(removeAll, KeyValueStore, store))
})
