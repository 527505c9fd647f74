/**
 * Remembers which calls a person was asked to approve. Effect AI runs an approved call without saying that it was
 * approved, and a chat can be edited or resumed twice, so a call that a policy asks about runs only by using up a record.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import type { Scope } from "effect/Scope"
import * as TokenSource from "../auth/TokenSource.ts"
import { Current } from "../auth/CurrentContext.ts"
import { TokenLock } from "../auth/oauth/TokenLock.ts"
import * as Canonical from "../internal/Canonical.ts"
import * as Digest from "../internal/Digest.ts"
import type { Question } from "../peer/Enforcement.ts"

/** With the version of the format. A key goes on with the week and a digest, and its value is when it expires, or `used`. */
const prefix = "mcp-approval-1-"
const used = "used"
const weekMs = 7 * 24 * 60 * 60_000
const lockWait = "90 seconds"

/** The week in which each store was last cleared of expired records. */
const swept = new WeakMap<KeyValueStore, number>()

const digestOf = Effect.fnUntraced(function* (callId: string, { request, login }: Question) {
  const { key } = yield* Current
  const { peer, serverInfo, tool, arguments: args } = request
  // A JWT that is issued again between the question and the answer is the same login.
  const account = login && TokenSource.identityOf(login).rest
  return yield* Digest.of(key, account, callId, peer, serverInfo?.name, Canonical.key(tool), Canonical.key(args))
})

const sweep = Effect.fnUntraced(function* (store: KeyValueStore, week: number) {
  if (swept.get(store) === week) return
  swept.set(store, week)
  const isOld = (key: string) => key.startsWith(prefix) && parseInt(key.slice(prefix.length), 10) < week - 1
  yield* Effect.forEach((yield* store.keys).filter(isOld), (key) => store.remove(key), {
    concurrency: 8,
    discard: true
  })
})

/** Notes that the fiber's user is being asked about this call. */
export const record = Effect.fnUntraced(function* (
  store: KeyValueStore,
  callId: string,
  question: Question
): Effect.fn.Return<void, KeyValueStoreError> {
  const now = yield* Clock.currentTimeMillis
  const week = Math.floor(now / weekMs)
  yield* store.set(`${prefix}${week}-${yield* digestOf(callId, question)}`, String(now + weekMs))
  yield* Effect.ignore(sweep(store, week), { log: "Warn" })
})

/** Why a call that needs approval is refused, where it has none. */
export const missing = ({ reasons }: Question): string =>
  `it needs a person's approval, and has none for this user, login and arguments (${reasons.join("; ")})`

/** Uses up the record that the fiber's user was asked about this very call in the last week, or says why it cannot. */
export const take = Effect.fnUntraced(function* (store: KeyValueStore, callId: string, question: Question) {
  const digest = yield* digestOf(callId, question)
  const now = yield* Clock.currentTimeMillis
  const week = Math.floor(now / weekMs)
  // The next week too, since the clocks of two processes differ.
  const keys = [week + 1, week, week - 1].map((each) => `${prefix}${each}-${digest}`)
  const [key] = yield* Effect.filter(keys, (each) => store.has(each))
  if (key === undefined) return missing(question)
  const lock = yield* TokenLock
  yield* Effect.timeout(Effect.asVoid<unknown, KeyValueStoreError, Scope>(lock(store, prefix + digest)), lockWait)
  const value = yield* store.get(key)
  if (value === used)
    return "its approval has been used, so it may have run already: check its effect before you call it again"
  if (!(Number(value) > now)) return missing(question)
  yield* store.set(key, used)
  return undefined
}, Effect.scoped)
