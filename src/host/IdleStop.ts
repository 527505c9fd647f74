/** Decides when a connection has been unused for long enough to be stopped. */
import type * as Clock from "effect/Clock"
import type { Fork } from "../internal/Fork.ts"
import * as Timer from "../internal/Timer.ts"
import type { Session } from "../peer/Session.ts"

/** How long a connection may be unused. Either may be infinite. */
export interface Timeouts {
  /** If it has had a call, and so may hold state. A listing does not keep it running. */
  readonly afterCallMs: number
  /** If it has only been listed. */
  readonly afterListingMs: number
}

/** A `call` may leave state in the server, and a `listing` does not. */
export type Use = "call" | "listing"

/** The connection to watch. */
export interface Target {
  readonly session: Session | undefined
  readonly stop: () => void
}

/** Long enough for the call that often follows a listing at once. */
const lazyListingMs = 3000
/** Nothing tells of the end of a question that belongs to no call, so it is looked at again after this long. */
const questionPollMs = 1000

/** The timeouts of a peer, or `undefined` if it is never stopped. */
export const timeouts = (idleMs: number, isLazy: boolean): Timeouts | undefined =>
  isLazy || idleMs !== Infinity
    ? { afterCallMs: idleMs, afterListingMs: isLazy ? Math.min(idleMs, lazyListingMs) : idleMs }
    : undefined

/** Counts the uses of one supervised connection. */
export class IdleStop {
  readonly #timeouts: Timeouts
  readonly #target: Target
  readonly #clock: Clock.Clock
  readonly #timer: Timer.Timer
  #uses = 0
  #usedAt = 0
  #lastCall: { readonly session: Session | undefined; readonly at: number } | undefined

  constructor(timeouts: Timeouts, target: Target, clock: Clock.Clock, fork: Fork) {
    this.#timeouts = timeouts
    this.#target = target
    this.#clock = clock
    this.#timer = new Timer.Timer(clock, fork, (now) => this.#stopIfDue(now))
  }

  get isInUse(): boolean {
    return this.#uses > 0
  }

  /** Keeps the connection, and any that replaces it, running until `end`. */
  begin(): void {
    this.#uses++
  }

  end(use: Use): void {
    this.#uses--
    if (use === "call") this.#lastCall = { session: this.#target.session, at: Timer.now(this.#clock) }
    this.touch()
  }

  /** Starts the wait again, as for a new connection. */
  touch(): void {
    this.#usedAt = Timer.now(this.#clock)
    this.#timer.wakeBy(this.#dueAt())
  }

  #dueAt(): number {
    const { session } = this.#target
    if (session === undefined || this.#uses > 0) return Infinity
    return session.hasBeenCalled && this.#lastCall?.session === session
      ? this.#lastCall.at + this.#timeouts.afterCallMs
      : this.#usedAt + this.#timeouts.afterListingMs
  }

  #stopIfDue(now: number): number {
    const dueAt = this.#dueAt()
    if (dueAt > now) return dueAt
    if (this.#target.session?.isAnswering() === true) return now + questionPollMs
    this.#target.stop()
    return Infinity
  }
}
