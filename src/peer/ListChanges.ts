/** Counts the changes that a server announces to its lists. A list is current if it was fetched at the present version. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Capability from "../core/Capability.ts"
import { Broadcast } from "../internal/Broadcast.ts"
import type { ListKind } from "../protocol/Notice.ts"
import * as Listing from "./Listing.ts"
import type { Negotiated } from "./Negotiated.ts"
import * as Subscription from "./Subscription.ts"

/** How long a listing waits for the subscription. If that opens later, the lists are fetched again. */
const openWait = "1 second"
/** With more active users than streams, the streams would otherwise change hands on every call. */
const minIdleMs = 10_000

const featureOf = (kind: ListKind): string => Listing.kinds[kind].capability

/** The changes heard on one connection. It begins paused. */
export class ListChanges {
  /** Has an event after each counted change. */
  readonly events = new Broadcast<void>()
  readonly #connection: Negotiated
  readonly #counts: Partial<Record<ListKind, number>> = {}
  #state: "paused" | "closed" | "open" | "refused" = "paused"
  #fiber: Fiber.Fiber<void> | undefined
  /** Nothing has been listed yet, so nothing can have been missed. */
  #isNew = true

  constructor(connection: Negotiated) {
    this.#connection = connection
  }

  /** How many changes there have been. */
  version(kind: ListKind): number {
    return this.#counts[kind] ?? 0
  }

  /** Counts a change, announced or not, and makes the cached list stale. */
  expire(kind: ListKind): void {
    const { caches, affected } = this.#connection
    this.#counts[kind] = this.version(kind) + 1
    caches.lists[kind].invalidate(kind, affected)
    this.events.publish()
  }

  /** Whether the server would announce changes, and the subscription for them is not open just now. */
  mayMiss(): boolean {
    return (this.#state === "closed" || this.#state === "paused") && this.#announced().length > 0
  }

  /** Whether a change to this list would be announced right now. */
  isFollowing(kind: ListKind): boolean {
    return this.#state === "open" && this.#isAnnounced(kind)
  }

  /** Whether there is no subscription, and `subscribe` would begin one. */
  isPaused(): boolean {
    return this.#state === "paused"
  }

  /** Subscribes if it is paused, and returns once the subscription is open, has failed, or is taking too long. */
  subscribe(): Effect.Effect<void> {
    const { rpc, era } = this.#connection
    return Effect.suspend(() => {
      if (!this.isPaused()) return Effect.void
      const kinds = this.#announced()
      // A legacy server may also send log messages and questions on the stream.
      const needsStream = kinds.length > 0 || era.description().era === "legacy"
      this.#state = needsStream ? "closed" : "open"
      if (!needsStream) return Effect.void
      const settled = Deferred.makeUnsafe<void>()
      const settle = (): void => void Deferred.doneUnsafe(settled, Effect.void)
      const fiber = rpc.fork(Effect.map(this.#listen(kinds, settle), (end) => void (this.#state = end ?? "refused")))
      this.#fiber = fiber
      fiber.addObserver(() => {
        if (this.#fiber === fiber) this.#fiber = undefined
        settle()
      })
      return Effect.asVoid(Effect.timeoutOption(Deferred.await(settled), openWait))
    }).pipe(Effect.ensuring(Effect.sync(() => (this.#isNew = false))))
  }

  /** Ends the subscription, which leaves it paused. */
  pause(): Effect.Effect<void> {
    return Effect.suspend(() => (this.#fiber === undefined ? Effect.void : Fiber.interrupt(this.#fiber))).pipe(
      Effect.map(() => {
        if (this.#fiber === undefined) this.#state = "paused"
      }),
      Effect.uninterruptible
    )
  }

  #isAnnounced(kind: ListKind): boolean {
    return Capability.has(this.#connection.era.description().capabilities, `${featureOf(kind)}.listChanged`)
  }

  #announced(): ReadonlyArray<ListKind> {
    return Listing.all.filter((kind) => this.#isAnnounced(kind))
  }

  #listen(kinds: ReadonlyArray<ListKind>, settled: () => void): Effect.Effect<"paused" | void> {
    const connection = this.#connection
    return Subscription.keep(connection, {
      filter: Object.fromEntries(kinds.map((kind) => [`${featureOf(kind)}ListChanged`, true])),
      subject: "its lists",
      minIdleMs: connection.era.asksOnStream ? 0 : minIdleMs,
      opened: (isResumed) => {
        this.#state = "open"
        if (!this.#isNew && !isResumed) for (const kind of kinds) this.expire(kind)
        this.#isNew = false
        settled()
      },
      event: (method) => {
        for (const kind of Listing.all)
          if (method === `notifications/${featureOf(kind)}/list_changed`) this.expire(kind)
      },
      closed: (isRefused) => {
        this.#state = isRefused ? "refused" : "closed"
        settled()
      },
      degraded: (data) => {
        // It is open, but not for all that was asked.
        if (this.#state === "open") this.#state = "refused"
        if (kinds.length > 0) connection.notice(data)
      }
    })
  }
}
