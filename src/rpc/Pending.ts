/** The requests in flight on one connection, and their deadlines. */
import type * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { Fork } from "../internal/Fork.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Limiter from "../internal/Limiter.ts"
import * as Timer from "../internal/Timer.ts"
import type * as JsonRpc from "../protocol/JsonRpc.ts"
import type {
  DeliveryError,
  InvalidRequest,
  InvalidResult,
  RequestTimeout,
  TransportError
} from "../protocol/RequestError.ts"
import type { Connection } from "../transport/Transport.ts"
import * as Call from "./Call.ts"
import * as Login from "./Login.ts"
import type { Owner } from "./Owner.ts"

/** How a request fails before its reply is even read. */
export type ExchangeError = DeliveryError | RequestTimeout | InvalidRequest | InvalidResult

/** A request to send. */
export interface Exchange extends JsonRpc.Request {
  readonly headers?: Readonly<Record<string, string>> | undefined
  readonly call: Call.Call
  /** If it asks for a page of a list: the items that the page had before, or none. */
  readonly earlierItems?: ReadonlyArray<unknown> | undefined
  /** In place of the call's own. */
  readonly callMs?: number | undefined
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
  readonly permits: ReadonlyArray<Limiter.Permit> | undefined
  /** When its `callTimeout` ends it. Progress moves this. */
  silenceDeadline: number
  /** How many handlers or logins are stopping its clocks. */
  pauses: number
  pausedAt: number
  /** Closes its HTTP exchange. */
  stop: (() => void) | void
  isAbandoned: boolean
}

/** How long after a call has ended the server may still be speaking of it. */
const graceMs = 10_000

const renewAfter = 256

const dueAt = (request: InFlight): number =>
  request.pauses > 0 ? Infinity : Math.min(request.silenceDeadline, request.exchange.call.expiresAt)

/** Whether it is a call that the server may ask a question about. A task counts by itself, not by its requests. */
const mayAsk = ({ interactive, call }: Exchange): boolean => interactive === true && call.task === undefined

const unexpired = <K>(untils = new Map<K, number>(), now: number): Map<K, number> => {
  for (const [key, until] of untils) if (until <= now) untils.delete(key)
  return untils
}

/** The requests in flight, by id. */
export class Pending {
  #requests = new Map<number, InFlight>()
  #addedSinceRenewal = 0
  readonly #clock: Clock.Clock
  readonly #owner: Owner
  readonly #timer: Timer.Timer
  #pages = 0
  /** By owner: until when a call that was given up may still be running on the server. */
  #abandoned: Map<Owner, number> | undefined
  /** The same by client, for the calls that had one. */
  #abandonedClients: Map<object, number> | undefined
  /** Whose call ended last and when, and when one of anybody else did. */
  #lastCall: { owner: Owner; endedAt: number; otherEndedAt: number } | undefined

  /** `owner` is the connection's own. `expire` gets each request whose deadline has passed, and must remove it. */
  constructor(
    clock: Clock.Clock,
    owner: Owner,
    fork: Fork,
    expire: (request: InFlight, error: RequestTimeout) => void
  ) {
    this.#clock = clock
    this.#owner = owner
    this.#timer = new Timer.Timer(clock, fork, (now) => {
      let next = Infinity
      for (const request of Array.from(this.#requests.values())) {
        const { call, method } = request.exchange
        if (dueAt(request) > now) next = Math.min(next, dueAt(request))
        else expire(request, Call.timeout(call, method, "may-have-run", call.expiresAt < request.silenceDeadline))
      }
      return next
    })
  }

  /** Read it afresh for each use: it is replaced from time to time. */
  get requests(): ReadonlyMap<number, InFlight> {
    return this.#requests
  }

  /** Whether a page of a list has been asked for. */
  awaitsPage(): boolean {
    return this.#pages > 0
  }

  add(id: number, exchange: Exchange, resume: InFlight["resume"], permits: InFlight["permits"]): InFlight {
    const silenceDeadline = this.#now() + (exchange.callMs ?? exchange.call.callMs)
    const request: InFlight = {
      id,
      exchange,
      resume,
      permits,
      silenceDeadline,
      pauses: 0,
      pausedAt: 0,
      stop: undefined,
      isAbandoned: false
    }
    if (++this.#addedSinceRenewal > renewAfter + this.#requests.size) this.#renew()
    this.#requests.set(id, request)
    if (exchange.earlierItems !== undefined) this.#pages++
    this.#timer.wakeBy(dueAt(request))
    return request
  }

  /** Takes a request out. Answers `false` if it had ended already. */
  remove({ id, exchange }: InFlight): boolean {
    if (!this.#requests.delete(id)) return false
    if (exchange.earlierItems !== undefined) this.#pages--
    const { owner } = exchange.call
    // Only on a shared connection can a call be another owner's.
    if (exchange.interactive !== true || owner === this.#owner) return true
    const last = (this.#lastCall ??= { owner, endedAt: -Infinity, otherEndedAt: -Infinity })
    if (owner !== last.owner) last.otherEndedAt = last.endedAt
    last.owner = owner
    last.endedAt = this.#now()
    return true
  }

  /** Notes that a request was given up, though the server may go on with it. */
  abandon(request: InFlight): void {
    const { exchange, silenceDeadline } = request
    request.isAbandoned = true
    if (!mayAsk(exchange)) return
    const [until, client] = [Math.max(silenceDeadline, this.#now() + graceMs), Call.clientOf(exchange.call)]
    this.#stillRunning().set(exchange.call.owner, until)
    if (client !== undefined)
      (this.#abandonedClients = unexpired(this.#abandonedClients, this.#now())).set(client, until)
  }

  /** Notes that the server has seen a request that gets no reply. */
  markSeen(id: number): void {
    const request = this.#requests.get(id)
    if (request !== undefined) request.exchange.call.wasSeen = true
  }

  /** Restarts its `callTimeout`, after progress. */
  touch(request: InFlight): void {
    const { callMs, call } = request.exchange
    request.silenceDeadline = (request.pauses > 0 ? request.pausedAt : this.#now()) + (callMs ?? call.callMs)
  }

  /** Runs an Effect while the deadlines of these requests are paused. */
  pausing<A, E>(paused: ReadonlyArray<InFlight>, effect: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.acquireUseRelease(
      Effect.sync(() => paused.forEach((request) => this.#pause(request))),
      () => effect,
      () => Effect.sync(() => paused.forEach((request) => this.#unpause(request)))
    )
  }

  /** As `pausing`, for a request that has no socket meanwhile, and so lets others have its permits. */
  setAside<A, E>(
    id: number,
    effect: Effect.Effect<A, E>,
    currentLogin: Connection["currentLogin"]
  ): Effect.Effect<A, E | TransportError> {
    const request = this.#requests.get(id)
    if (request === undefined) return effect
    const {
      permits = [],
      exchange: { call }
    } = request
    const retake = () => (this.#requests.has(id) ? Limiter.takeAll(permits) : undefined) ?? Effect.void
    const release = Effect.sync(() => Limiter.releaseAll(permits))
    const aside = this.pausing([request], Effect.andThen(release, Effect.tap(effect, retake)))
    // New credentials are what a refused request is waiting for, but a policy must judge it again.
    return Effect.tap(aside, () => Login.expect(call, currentLogin, call.approvedLogin))
  }

  /** The requests that a server's question may be about, or nothing if they and the awaited `tasks` are not all one user's. */
  candidateCalls(origin: number | undefined, tasks: ReadonlyArray<Call.Call>): ReadonlyArray<InFlight> | undefined {
    const own = this.#requests.get(origin ?? 0)
    if (own !== undefined) return [own]
    const candidates = [...this.#requests.values()].filter(({ exchange }) => mayAsk(exchange))
    const calls = [...candidates.map(({ exchange }) => exchange.call), ...tasks]
    const owners = new Set([...this.#stillRunning().keys(), ...calls.map(({ owner }) => owner)])
    // With no call in flight a question goes to the connection's owner, who must not get one that was for a user.
    if (calls.length === 0) owners.add(this.#owner)
    return owners.size > 1 ? undefined : candidates
  }

  /** The clients that gave up a call that the server may still be running. */
  abandonedClients(): Iterable<object> {
    return unexpired(this.#abandonedClients, this.#now()).keys()
  }

  /** The one owner that a log line can be about. A server may write it for any request, or just after one. */
  likelyOwner(origin: number | undefined): Owner | undefined {
    const own = this.#requests.get(origin ?? 0)
    if (own !== undefined) return own.exchange.call.owner
    const since = this.#now() - graceMs
    const last = this.#lastCall
    if (last !== undefined && last.otherEndedAt > since) return undefined
    const owners = new Set(this.#stillRunning().keys())
    if (last !== undefined && last.endedAt > since) owners.add(last.owner)
    for (const { exchange } of this.#requests.values())
      if (exchange.onEvent === undefined) owners.add(exchange.call.owner)
    return owners.size === 1 ? owners.values().next().value : undefined
  }

  /** An old Map keeps its outgrown tables, and every request in them, until a full collection. That slows calls by a fifth. */
  #renew(): void {
    this.#requests = new Map(this.#requests)
    this.#addedSinceRenewal = 0
  }

  #now(): number {
    return Timer.now(this.#clock)
  }

  #stillRunning(): Map<Owner, number> {
    return (this.#abandoned = unexpired(this.#abandoned, this.#now()))
  }

  #pause(request: InFlight): void {
    if (request.pauses++ === 0) request.pausedAt = this.#now()
  }

  #unpause(request: InFlight): void {
    if (--request.pauses > 0) return
    const pausedMs = this.#now() - request.pausedAt
    request.silenceDeadline += pausedMs
    request.exchange.call.expiresAt += pausedMs
    this.#timer.wakeBy(dueAt(request))
  }
}
