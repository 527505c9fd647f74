/** One peer's tools or prompts, as one context last saw them. It follows the server's changes by itself. */
import type * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Freshness from "../core/Freshness.ts"
import * as Replay from "../core/Replay.ts"
import * as Call from "../rpc/Call.ts"
import type { Connector } from "../peer/Connector.ts"
import type { Items, Listing } from "../peer/Listing.ts"
import type { GatedError, Session } from "../peer/Session.ts"
import type { Fork } from "../internal/Fork.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import type { Link } from "./Link.ts"

/** The lists that are merged across peers. */
export type Kind = "tools" | "prompts"

/** A followed list. */
export interface Feed<A> {
  /** The list, if the peer is up and has given one. */
  readonly listing: () => Listing<A> | undefined
  /** Why the peer is up and there is no list. */
  readonly error: () => GatedError | undefined
  /** The session on which the list has been asked for and answered, one way or the other. */
  readonly session: () => Session | undefined
  /** Whether the peer's first attempt, and the first listing with it, has ended. */
  readonly hasTried: () => boolean
  /** Whether the server has announced a change that the list does not show yet. */
  readonly isBehind: () => boolean
  /** Whether `read` has nothing to do. */
  readonly isFresh: (reader: Context.Context<never>) => boolean
  readonly start: () => void
  /** Waits for the first attempt. */
  readonly tried: Effect.Effect<void>
  /** Waits for the listing that is under way, if one is. */
  readonly landed: Effect.Effect<void>
  /** Lists again. */
  readonly load: Effect.Effect<void>
  /** Brings the list up to date, unless that takes so long that it would hold up the other peers' lists. */
  readonly read: Effect.Effect<void>
  readonly linkChanged: () => void
  readonly listChanged: () => void
}

/** What a feed is built on. */
export interface Parts {
  readonly connector: Connector
  readonly link: Link
  /** Has the link make its first attempt. */
  readonly connect: () => void
  readonly owner: string
  readonly fork: Fork
  readonly notice: (fact: NoticeData) => void
}

/** How long a reader waits for a refresh before it is served the last answer. */
export const patienceMs = 5000
/** The pause between two listings that the server asked for. It doubles for as long as the server keeps asking. */
const pace = { firstMs: 50, stormMs: 3000, mostMs: 30_000 }

/** The feed of one list. `publish` hears each time that what it holds has changed. */
export const make = <K extends Kind>(kind: K, parts: Parts, publish: () => void): Feed<Items[K]> => {
  const { connector, link, owner, fork, notice } = parts
  const tried = Deferred.makeUnsafe<void>()
  let isWanted = false
  let session: Session | undefined
  let answeredOn: Session | undefined
  let listing: Listing<Items[K]> | undefined
  let error: GatedError | undefined
  let flight: Deferred.Deferred<void> | undefined
  let isDirty = false
  let isChasing = false
  let isFailing = false
  /** Set just before `tried` completes: the catalog must have this peer's names before those who wait go on. */
  let hasTried = false
  /** Counts the announced changes, and how many of them the list shows. */
  let [announced, shown] = [0, 0]

  const settle = (next: typeof listing, failure?: GatedError): void => {
    const isChanged = next !== listing || failure !== error || answeredOn !== session || !hasTried
    ;[listing, error, answeredOn] = [next, failure, session]
    hasTried = true
    if (isChanged) publish()
    Deferred.doneUnsafe(tried, Effect.void)
  }

  const fetch = Effect.fnUntraced(function* (from: Session) {
    const covered = announced
    isFailing = false
    const deadline = { totalTimeout: connector.settings.totalMs ?? connector.settings.callMs }
    const result = from.has(kind)
      ? yield* Effect.result(Call.run(connector, deadline, (call) => from.list(kind, call)))
      : undefined
    if (from !== session) return
    if (result === undefined || Result.isSuccess(result)) {
      shown = covered
      return settle(result?.success)
    }
    const { failure } = result
    if (listing !== undefined && Freshness.mayServeStale(failure)) {
      notice({ _tag: "Stale", what: kind, reason: failure.message })
    } else {
      notice({ _tag: "ListFailed", list: kind, reason: failure.message })
      settle(undefined, failure)
    }
    isFailing = true
    if (Replay.isRetryable(failure) && (listing === undefined || shown !== announced)) chase()
  })

  /** Joins the listing that is under way, or begins one. */
  const begin = (foreground: boolean): Effect.Effect<void> => {
    if (flight !== undefined || session === undefined) return landed
    const own = (flight = Deferred.makeUnsafe<void>())
    isDirty = false
    fork(Effect.provideService(fetch(session), Foreground, foreground)).addObserver(() => {
      if (flight === own) flight = undefined
      Deferred.doneUnsafe(own, Effect.void)
    })
    return Deferred.await(own)
  }

  const landed = Effect.suspend(() => (flight === undefined ? Effect.void : Deferred.await(flight)))

  /** One listing in flight and a dirty flag: a burst of changes costs two listings, and the last is never lost. */
  const chase = (): void => {
    isDirty = true
    if (isChasing) return
    isChasing = true
    fork(
      Effect.gen(function* () {
        for (
          let pauseMs = pace.firstMs;
          isDirty && session !== undefined;
          pauseMs = Math.min(pauseMs * 2, pace.mostMs)
        ) {
          if (pauseMs >= pace.stormMs && !isFailing) notice({ _tag: "ChangeStorm", list: kind })
          yield* landed
          if (isDirty) yield* begin(false)
          yield* Effect.sleep(pauseMs)
        }
        isChasing = false
      })
    )
  }

  const linkChanged = (): void => {
    const state = link.state()
    if (!isWanted || state._tag === "Connecting") return
    const overtaken = flight
    session = state._tag === "Up" ? state.session : undefined
    flight = undefined
    shown = announced
    if (state._tag === "Up") void begin(state.foreground)
    else settle(undefined)
    if (overtaken !== undefined) Deferred.doneUnsafe(overtaken, Effect.void)
  }

  const start = (): void => {
    if (isWanted) return
    isWanted = true
    linkChanged()
    parts.connect()
  }

  // A listing that began before the latest change does not count.
  const load = Effect.suspend(() => (isDirty ? Effect.andThen(landed, () => begin(true)) : begin(true)))

  const isFresh: Feed<never>["isFresh"] = (reader) => {
    if (!hasTried || flight !== undefined || session?.isStale() === true) return false
    if (session?.has(kind) !== true) return true
    if (listing === undefined || connector.caches.lists[kind].fresh(kind, owner) !== listing) return false
    connector.telemetry.cacheHit(reader)
    return true
  }

  const awaitTried = Effect.suspend(() => {
    start()
    return Deferred.await(tried)
  })

  const refresh = Effect.suspend(() =>
    session?.isStale() === true
      ? Effect.andThen(Effect.all([session.rediscover(false), load], { concurrency: 2 }), landed)
      : load
  )
  const tooSlow = Effect.sync(() =>
    notice({ _tag: "Stale", what: kind, reason: `It took more than ${patienceMs} ms.` })
  )

  return {
    listing: () => listing,
    error: () => error,
    session: () => answeredOn,
    hasTried: () => hasTried,
    isBehind: () => shown !== announced,
    isFresh,
    start,
    tried: awaitTried,
    landed,
    load,
    read: Effect.suspend(() =>
      hasTried ? Effect.timeoutOrElse(refresh, { duration: patienceMs, orElse: () => tooSlow }) : awaitTried
    ),
    linkChanged,
    listChanged: () => {
      if (!isWanted || session === undefined) return
      announced++
      chase()
    }
  }
}
