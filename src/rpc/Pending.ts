/** The requests in flight on one connection, and their deadlines. */
import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { JsonObject } from "../internal/Json.ts"
import type * as JsonRpc from "../protocol/JsonRpc.ts"
import type { DeliveryError, InvalidRequest, InvalidResult, RequestTimeout } from "../protocol/RequestError.ts"
import * as Call from "./Call.ts"
import type { Owner } from "./Owner.ts"
import type { Fork } from "../internal/Fork.ts"
import * as Timer from "../internal/Timer.ts"

/** How a request fails before its reply is even read. */
export type ExchangeError = DeliveryError | RequestTimeout | InvalidRequest | InvalidResult

/** A request to send. */
export interface Exchange extends JsonRpc.Request {
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly call: Call.Call
  /** Gets the notifications that carry this request's id as their subscription id. */
  readonly onEvent?: ((method: string, params: JsonObject) => void) | undefined
  /** Negotiation's requests are watched: never cancelled, and their reply is heard even after their deadline. */
  readonly watcher?: Watcher | undefined
}

/** Sees a request leave and its reply arrive. */
export interface Watcher {
  readonly sent: (id: number, text: string) => void
  readonly heard: (id: number, reply: JsonObject, text: string) => void
}

/** A request in flight. */
export interface InFlight {
  readonly id: number
  readonly exchange: Exchange
  readonly resume: (reply: Effect.Effect<JsonObject, ExchangeError>) => void
  /** When silence ends it. Progress moves this. */
  idleAt: number
  /** How many handlers or logins are stopping its clocks. */
  pauses: number
  pausedAt: number
  /** Closes its HTTP exchange. */
  stop: (() => void) | void
  isAbandoned: boolean
}

/** The table. */
export interface Pending {
  readonly requests: ReadonlyMap<number, InFlight>
  readonly add: (id: number, exchange: Exchange, resume: InFlight["resume"]) => InFlight
  /** Takes a request out. Answers `false` if it had ended already. */
  readonly remove: (request: InFlight) => boolean
  /** Notes that a request was given up, though the server may go on with it. */
  readonly abandon: (request: InFlight) => void
  /** The calls that a message of the server's own may be about, or nothing if they are not all one user's. */
  readonly candidateCalls: (origin: number | undefined) => ReadonlyArray<InFlight> | undefined
  /** The one owner that a log line can be about. A server may write it for any request, or just after one. */
  readonly likelyOwner: (origin: number | undefined) => Owner | undefined
  /** Notes a sign of life. */
  readonly touch: (request: InFlight) => void
  /** Runs an Effect while the deadlines of these requests stand still. */
  readonly pausing: <A, E>(requests: ReadonlyArray<InFlight>, effect: Effect.Effect<A, E>) => Effect.Effect<A, E>
}

/** How long after a call has ended the server may still be speaking of it. */
const graceMs = 10_000

const dueAt = (request: InFlight): number =>
  request.pauses > 0 ? Infinity : Math.min(request.idleAt, request.exchange.call.expiresAt)

/** `owner` is the connection's own. `expire` gets each request whose deadline has passed, and must remove it. */
export const make = (
  clock: Clock.Clock,
  owner: Owner,
  fork: Fork,
  expire: (request: InFlight, error: RequestTimeout) => void
): Pending => {
  const requests = new Map<number, InFlight>()

  /** By owner: until when a call that was given up may still be running on the server. */
  const abandoned = new Map<Owner, number>()
  const stillRunning = (): Map<Owner, number> => {
    const now = Timer.now(clock)
    for (const [caller, until] of abandoned) if (until <= now) abandoned.delete(caller)
    return abandoned
  }

  /** Whose call ended last and when, and when one of anybody else did. */
  const lastCall = { owner, endedAt: -Infinity, otherEndedAt: -Infinity }

  const wakeAt = Timer.make(clock, fork, (now) => {
    let next = Infinity
    for (const request of Array.from(requests.values())) {
      const { call, method } = request.exchange
      if (dueAt(request) > now) next = Math.min(next, dueAt(request))
      else expire(request, Call.timeout(call, method, "may-have-run", call.expiresAt < request.idleAt))
    }
    return next
  })

  const pause = (request: InFlight): void => {
    if (request.pauses++ === 0) request.pausedAt = Timer.now(clock)
  }

  const unpause = (request: InFlight): void => {
    if (--request.pauses > 0) return
    const pausedMs = Timer.now(clock) - request.pausedAt
    request.idleAt += pausedMs
    request.exchange.call.expiresAt += pausedMs
    wakeAt(dueAt(request))
  }

  return {
    requests,
    add: (id, exchange, resume) => {
      const idleAt = Timer.now(clock) + exchange.call.idleMs
      const request: InFlight = {
        id,
        exchange,
        resume,
        idleAt,
        pauses: 0,
        pausedAt: 0,
        stop: undefined,
        isAbandoned: false
      }
      requests.set(id, request)
      wakeAt(dueAt(request))
      return request
    },
    remove: ({ id, exchange }) => {
      if (!requests.delete(id)) return false
      if (exchange.interactive !== true) return true
      if (exchange.call.owner !== lastCall.owner) lastCall.otherEndedAt = lastCall.endedAt
      lastCall.owner = exchange.call.owner
      lastCall.endedAt = Timer.now(clock)
      return true
    },
    likelyOwner: (origin) => {
      const own = requests.get(origin ?? 0)
      if (own !== undefined) return own.exchange.call.owner
      const since = Timer.now(clock) - graceMs
      const owners = new Set([...stillRunning().keys(), ...(lastCall.endedAt > since ? [lastCall.owner] : [])])
      for (const { exchange } of requests.values()) if (exchange.onEvent === undefined) owners.add(exchange.call.owner)
      return owners.size === 1 && lastCall.otherEndedAt <= since ? owners.values().next().value : undefined
    },
    abandon: (request) => {
      const { exchange, idleAt } = request
      request.isAbandoned = true
      if (exchange.interactive === true)
        stillRunning().set(exchange.call.owner, Math.max(idleAt, Timer.now(clock) + graceMs))
    },
    candidateCalls: (origin) => {
      const own = requests.get(origin ?? 0)
      if (own !== undefined) return [own]
      const candidates = [...requests.values()].filter(({ exchange }) => exchange.interactive)
      const owners = new Set([...stillRunning().keys(), ...candidates.map(({ exchange }) => exchange.call.owner)])
      // With no call in flight a question goes to the connection's owner, who must not get one that was for a user.
      if (candidates.length === 0) owners.add(owner)
      return owners.size > 1 ? undefined : candidates
    },
    touch: (request) => {
      request.idleAt = (request.pauses > 0 ? request.pausedAt : Timer.now(clock)) + request.exchange.call.idleMs
    },
    pausing: (paused, effect) =>
      Effect.acquireUseRelease(
        Effect.sync(() => paused.forEach(pause)),
        () => effect,
        () => Effect.sync(() => paused.forEach(unpause))
      )
  }
}
