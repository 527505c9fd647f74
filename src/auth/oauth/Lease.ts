/**
 * A lock made of `get`, `set` and `remove`, since a `KeyValueStore` has no compare-and-set.
 *
 * It is Lamport's fast mutual exclusion algorithm, whose safety rests on the order of reads and writes and not on how
 * long they take. Time is used only to get past a holder that has died.
 */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import type { Scope } from "effect/Scope"

const leaseMs = 60_000
const renewEveryMs = 15_000
const pollMs = 50

type Step<A> = Effect.Effect<A, KeyValueStoreError>

/** The claimants in this process. An entry of any other of its names is one that a failing store did not remove. */
const active = new Set<string>()
let processId: string | undefined
let claimCount = 0

/** Whether an entry, which is an expiry time and a name, still counts. */
const isLive = (entry: string | undefined): Effect.Effect<boolean> =>
  Effect.map(Clock.currentTimeMillis, (now) => {
    const [expiresAt, name = ""] = entry?.split(" ") ?? []
    return Number(expiresAt) > now && (active.has(name) || !name.startsWith(`${processId}/`))
  })

const keysOf = (key: string) => ({
  /** Set while the lock is taken or contested (Lamport's `y`). Version 0.1 waits for it too. */
  taken: `${key}.lease`,
  /** Who arrived last (`x`). */
  latest: `${key}.lease2-latest`,
  /** Followed by a name, for each claimant that is trying or holding (`b`). */
  claim: `${key}.lease2-claim-`,
  /** Who got the lock last, so that a holder whose claim has expired finds out. */
  holder: `${key}.lease2-holder`
})

/** Waits for the lock on a key, and holds it until the scope closes. */
export const acquire = Effect.fnUntraced(function* (
  store: KeyValueStore,
  key: string
): Effect.fn.Return<{ readonly isHeld: Step<boolean> }, KeyValueStoreError, Scope> {
  const name = `${(processId ??= crypto.randomUUID())}/${++claimCount}`
  const { claim, holder, latest, taken } = keysOf(key)
  const ownClaim = claim + name.replace("/", "-")
  const write = (to: string): Step<void> =>
    Effect.flatMap(Clock.currentTimeMillis, (now) => store.set(to, `${now + leaseMs} ${name}`))
  const isOwn = (of: string): Step<boolean> => Effect.map(store.get(of), (entry) => entry?.split(" ")[1] === name)

  /** Waits until a key has no live entry, and gives what it has. */
  const awaitEnd = Effect.fnUntraced(function* (of: string) {
    while (true) {
      const entry = yield* store.get(of)
      if (!(yield* isLive(entry))) return entry
      yield* Effect.sleep(pollMs)
    }
  })

  /** After a collision or a death: once every other claim has ended, the last to have written `taken` wins. */
  const contest = Effect.gen(function* () {
    yield* store.remove(ownClaim)
    for (const other of (yield* store.keys).filter((each) => each.startsWith(claim))) {
      if ((yield* awaitEnd(other)) !== undefined) yield* store.remove(other)
    }
    yield* write(ownClaim)
    return yield* isOwn(taken)
  })

  const attempt = Effect.gen(function* () {
    yield* write(ownClaim)
    yield* write(latest)
    const before = yield* store.get(taken)
    if (yield* isLive(before)) return false
    yield* write(taken)
    return (before === undefined && (yield* isOwn(latest))) || (yield* contest)
  })

  const release = Effect.gen(function* () {
    if (yield* isOwn(holder)) yield* Effect.forEach([holder, latest, taken], store.remove, { discard: true })
    // Only a holder may remove it. Expiring it sends the next claimant to a contest, which is always safe.
    else if (yield* isOwn(taken)) yield* store.set(taken, `0 ${name}`)
  })

  yield* Effect.acquireRelease(
    Effect.sync(() => active.add(name)),
    () =>
      Effect.ignore(release).pipe(
        Effect.andThen(Effect.ignore(store.remove(ownClaim))),
        Effect.map(() => active.delete(name))
      )
  )
  while (!(yield* attempt)) yield* Effect.andThen(store.remove(ownClaim), awaitEnd(taken))
  yield* write(holder)
  yield* Effect.ignore(write(ownClaim)).pipe(
    Effect.uninterruptible,
    Effect.delay(renewEveryMs),
    Effect.forever,
    Effect.forkScoped
  )
  return { isHeld: isOwn(holder) }
})
