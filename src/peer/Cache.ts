/**
 * Answers kept by TTL and by authorization context.
 *
 * Effect's `Cache` does not fit: here only the answer says whether other contexts may have it, and an answer that was
 * invalidated on its way must not be kept.
 */
import type * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { Freshness } from "../core/Freshness.ts"
import type { RequestTimeout } from "../protocol/RequestError.ts"
import * as Call from "../rpc/Call.ts"

/** An answer, and what the cache needs to know about it. */
export interface Fetched<A> extends Freshness {
  readonly value: A
  /** Its size on the wire. */
  readonly weight: number
}

/** Where `owner` may be left out, that means every context. */
export interface Cache<A, E> {
  /** The answer that a context may use without asking again. */
  readonly fresh: (key: string, owner: string) => A | undefined
  /** The last answer that a context may see, however old. */
  readonly last: (key: string, owner: string) => A | undefined
  /** A fresh answer, or that of a fetch under way, or that of a new one. */
  readonly get: (
    key: string,
    call: Call.Call,
    fetch: Effect.Effect<Fetched<A>, E>
  ) => Effect.Effect<A, E | RequestTimeout>
  /** Makes a context's answer stale, and the public one. */
  readonly invalidate: (key: string, owner?: string) => void
  /** Drops a context's answers, and the public ones. */
  readonly clear: (owner?: string) => void
  /** Drops a context's answers alone. */
  readonly forget: (owner: string) => void
}

/** How a cache is set up. */
export interface Options {
  readonly clock: Clock.Clock
  /** Names the wait for another caller's fetch, if a deadline ends it. */
  readonly method: string
  /** Whether an answer that is stale on arrival is kept, for `last`. */
  readonly keepStale: boolean
  readonly onHit: (call: Call.Call) => void
}

const everyone = Symbol("public")
type Audience = string | typeof everyone

interface Entry<A> {
  readonly key: string
  readonly audience: Audience
  readonly value: A
  readonly weight: number
  staleAt: number
}

interface Flight<A, E> {
  readonly landed: Deferred.Deferred<Exit.Exit<Fetched<A>, E>>
  readonly call: Call.Call
  /** Its answer may predate a change. */
  overtaken: boolean
}

interface Slot<A, E> {
  readonly entries: Map<Audience, Entry<A>>
  readonly flights: Map<string, Flight<A, E>>
}

/** What comes of one caller's input is for that caller alone. */
const isJoinable = <A, E>(flight: Flight<A, E>): boolean => !flight.overtaken && flight.call.rounds === 0

const capacity = { entries: 10_000, weight: 64 * 1024 * 1024 }
/** How long to wait for another context's fetch, in the hope that its answer is public. */
const hope = "1 second"

/** An empty cache. Past its capacity, the answers that were used longest ago go. */
export const make = <A, E extends { readonly _tag: string }>({
  clock,
  method,
  keepStale,
  onHit
}: Options): Cache<A, E> => {
  const slots = new Map<string, Slot<A, E>>()
  const byAge = new Set<Entry<A>>()
  let weight = 0

  const tidy = (key: string): void => {
    const slot = slots.get(key)
    if (slot?.entries.size === 0 && slot.flights.size === 0) slots.delete(key)
  }

  const drop = (entry: Entry<A> | undefined): void => {
    if (entry === undefined) return
    byAge.delete(entry)
    weight -= entry.weight
    slots.get(entry.key)?.entries.delete(entry.audience)
    tidy(entry.key)
  }

  const keep = (slot: Slot<A, E>, entry: Entry<A>): void => {
    drop(slot.entries.get(entry.audience))
    slot.entries.set(entry.audience, entry)
    byAge.add(entry)
    weight += entry.weight
    for (const oldest of byAge) {
      if (byAge.size <= capacity.entries && weight <= capacity.weight) break
      drop(oldest)
    }
  }

  // A context that has had a private answer is not served the public one: the server has told them apart.
  const visible = (key: string, owner: string): Entry<A> | undefined => {
    const entries = slots.get(key)?.entries
    return entries?.get(owner) ?? entries?.get(everyone)
  }

  const fresh: Cache<A, E>["fresh"] = (key, owner) => {
    const entry = visible(key, owner)
    if (entry === undefined || clock.currentTimeMillisUnsafe() >= entry.staleAt) return undefined
    byAge.delete(entry)
    byAge.add(entry)
    return entry.value
  }

  const lead = (key: string, call: Call.Call, fetch: Effect.Effect<Fetched<A>, E>): Effect.Effect<A, E> => {
    const { owner } = call
    const slot = slots.get(key) ?? { entries: new Map(), flights: new Map() }
    const flight: Flight<A, E> = { landed: Deferred.makeUnsafe(), call, overtaken: false }
    slots.set(key, slot)
    slot.flights.set(owner, flight)
    const land = (exit: Exit.Exit<Fetched<A>, E>): void => {
      if (slot.flights.get(owner) === flight) {
        if (Exit.isSuccess(exit)) {
          const { value, weight, isPublic } = exit.value
          const staleAt = flight.overtaken ? -Infinity : exit.value.staleAt
          drop(slot.entries.get(owner))
          if (keepStale || staleAt > clock.currentTimeMillisUnsafe()) {
            keep(slot, { key, audience: isPublic ? everyone : owner, value, weight, staleAt })
          }
        }
        slot.flights.delete(owner)
        tidy(key)
      }
      Deferred.doneUnsafe(flight.landed, Effect.succeed(exit))
    }
    return Effect.map(
      Effect.onExit(fetch, (exit) => Effect.sync(() => land(exit))),
      ({ value }) => value
    )
  }

  const get = (
    key: string,
    call: Call.Call,
    fetch: Effect.Effect<Fetched<A>, E>,
    mayHope: boolean
  ): Effect.Effect<A, E | RequestTimeout> =>
    // Not interruptible between announcing a flight and guarding it, or its followers would wait for nothing.
    Effect.uninterruptibleMask((restore): Effect.Effect<A, E | RequestTimeout> => {
      const hit = fresh(key, call.owner)
      if (hit !== undefined) {
        onHit(call)
        return Effect.succeed(hit)
      }
      const slot = slots.get(key)
      const again = (): Effect.Effect<A, E | RequestTimeout> => get(key, call, fetch, false)

      const own = slot?.flights.get(call.owner)
      if (own !== undefined && isJoinable(own)) {
        const landing = Call.bounded(call, method, Effect.timeoutOption(Deferred.await(own.landed), call.idleMs))
        return restore(
          Effect.flatMap(landing, (landed): Effect.Effect<A, E | RequestTimeout> => {
            if (own.call.rounds > 0) return again()
            if (Option.isNone(landed)) return Effect.fail(Call.timeout(call, method, "not-sent", false))
            if (Exit.isSuccess(landed.value)) return Effect.succeed(landed.value.value.value)
            // The other caller's interruption, or its deadline, is not this one's.
            const error = Option.getOrUndefined(Exit.findErrorOption(landed.value))
            return error === undefined || error._tag === "RequestTimeout" ? again() : Effect.fail(error)
          })
        )
      }

      const knownPrivate = slot !== undefined && slot.entries.size > (slot.entries.has(everyone) ? 1 : 0)
      const other = mayHope && !knownPrivate ? slot?.flights.values().next().value : undefined
      if (other === undefined || !isJoinable(other)) return lead(key, call, restore(fetch))
      return restore(
        Effect.flatMap(
          Call.bounded(call, method, Effect.timeoutOption(Deferred.await(other.landed), hope)),
          (landed) => {
            const answer = Option.getOrUndefined(Option.flatMap(landed, Exit.getSuccess))
            return answer?.isPublic === true ? Effect.succeed(answer.value) : again()
          }
        )
      )
    })

  const invalidate: Cache<A, E>["invalidate"] = (key, owner) => {
    const slot = slots.get(key)
    if (slot === undefined) return
    const entries = owner === undefined ? slot.entries.values() : [slot.entries.get(owner), slot.entries.get(everyone)]
    for (const entry of entries) if (entry !== undefined) entry.staleAt = -Infinity
    const flights =
      owner === undefined || slot.entries.has(everyone) ? slot.flights.values() : [slot.flights.get(owner)]
    for (const flight of flights) if (flight !== undefined) flight.overtaken = true
  }

  return {
    fresh,
    last: (key, owner) => visible(key, owner)?.value,
    get: (key, call, fetch) => get(key, call, fetch, true),
    invalidate,
    clear: (owner) => {
      for (const key of slots.keys()) invalidate(key, owner)
      for (const entry of byAge)
        if (owner === undefined || entry.audience === owner || entry.audience === everyone) drop(entry)
    },
    forget: (owner) => slots.forEach((slot) => drop(slot.entries.get(owner)))
  }
}
