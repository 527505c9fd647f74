/** What is stored for a login beside its tokens, and goes when it does. */
import * as Effect from "effect/Effect"
import { KeyValueStore, type KeyValueStoreError } from "effect/persistence/KeyValueStore"
import * as Digest from "../internal/Digest.ts"

/** How the keys of a login's data begin. */
export const prefixOf = (loginId: string): Effect.Effect<string> =>
  Effect.map(loginId === "" ? Effect.succeed("none") : Digest.short(loginId), (hash) => `mcp-data-${hash}-`)

/** Removes all of a login's data. */
export const remove = Effect.fnUntraced(function* (
  loginId: string
): Effect.fn.Return<void, KeyValueStoreError, KeyValueStore> {
  const store = yield* KeyValueStore
  yield* store.clearPrefix(yield* prefixOf(loginId))
})
