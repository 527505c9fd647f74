/** Bounds the attempts to connect to one peer, however many users want to. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as PeerState from "../core/PeerState.ts"
import { Limiter } from "../internal/Limiter.ts"
import * as Slots from "../internal/Slots.ts"
import * as Timer from "../internal/Timer.ts"
import type { Connector } from "../peer/Connector.ts"
import type { NegotiationError } from "../protocol/NegotiationError.ts"
import { LimitExceeded, TransportError } from "../protocol/RequestError.ts"
import type { Owner } from "../rpc/Owner.ts"

type Attempt<A> = Effect.Effect<A, NegotiationError, Scope.Scope>

/** What a connection must get past. */
export interface Admission {
  /** Reserves the room for a process, until the scope closes. Only a user's can be evicted. */
  readonly reserve: (owner: Owner) => Effect.Effect<Slots.Slot | undefined, LimitExceeded, Scope.Scope>
  /** Runs an attempt when it is its turn. Its deadlines begin only then. */
  readonly attempt: <A>(owner: Owner, by: PeerState.Demand, open: Attempt<A>) => Attempt<A>
}

/** An attempt that takes longer is waiting, not working, and lets the next one begin. */
const lease = "5 seconds"
const maxHttpAttempts = 32

/** Whether an error is about the server, and not about who asked. */
const isOutage = (error: NegotiationError): error is TransportError =>
  error._tag === "TransportError" &&
  (error.reason === "unreachable"
    ? error.outcome === "not-sent"
    : error.reason === "busy" && (error.status ?? 0) >= 502)

/** A `Retry-After` may be meant for one user alone. */
const forOthers = ({ peer, reason, outcome, detail, status }: TransportError): TransportError =>
  new TransportError({ peer, reason, outcome, detail, status })

/** While a server is down, one user at a time probes it, and the others share what that one finds. */
const forUrl = ({ clock }: Connector): Admission => {
  const attempts = new Limiter(maxHttpAttempts)
  const prober = new Limiter(1)
  let outage: { readonly error: TransportError; readonly user: Owner["user"]; readonly until: number } | undefined

  const attempt: Admission["attempt"] = ({ user }, by, open) => {
    const recorded = Effect.tap(
      Effect.tapError(open, (error) =>
        Effect.sync(() => {
          outage = isOutage(error)
            ? { error: forOthers(error), user, until: Timer.now(clock) + PeerState.cooldownMs }
            : undefined
        })
      ),
      Effect.sync(() => (outage = undefined))
    )
    // A 503 may be one tenant's alone, so it does not answer for a user who is waiting.
    const othersOutage = () =>
      outage?.user !== user && by !== "refresh" && (by === "background" || outage?.error.reason === "unreachable")
        ? outage
        : undefined
    const probe = Effect.suspend(() => {
      const known = othersOutage()
      return known !== undefined && Timer.now(clock) < known.until ? Effect.fail(known.error) : recorded
    })
    return attempts.lease(
      user,
      lease,
      Effect.suspend(() => (othersOutage() === undefined ? recorded : prober.lease(undefined, lease, probe)))
    )
  }
  return { reserve: () => Effect.undefined, attempt }
}

/** Becomes the latest for a key until the scope closes. Gives the wait for all earlier ones to have closed. */
const queueBehind = <K>(latest: Map<K, Deferred.Deferred<void>>, key: K) =>
  Effect.suspend(() => {
    const [previous, own] = [latest.get(key), Deferred.makeUnsafe<void>()]
    const earlier = previous === undefined ? Effect.void : Deferred.await(previous)
    let isFirst = false
    latest.set(key, own)
    const leave = Effect.sync(() => {
      if (latest.get(key) === own) {
        if (isFirst || previous === undefined) latest.delete(key)
        else latest.set(key, previous)
      }
      Deferred.doneUnsafe(own, isFirst ? Effect.void : earlier)
    })
    return Effect.as(
      Effect.addFinalizer(() => leave),
      Effect.map(earlier, () => (isFirst = true))
    )
  })

const forProcess = ({ settings }: Connector, starts: Limiter): Admission => {
  const { name, limits } = settings
  const processes = Slots.make(limits.processes)
  /** By user: completes when their latest process has ended. */
  const latest = new Map<Owner["user"], Deferred.Deferred<void>>()

  const reserve: Admission["reserve"] = Effect.fnUntraced(function* (owner) {
    const { user } = owner
    // Two processes of one server must not overlap: they may want the same lock or port.
    const previous = yield* Effect.uninterruptible(queueBehind(latest, user))
    yield* previous
    if (user === undefined) return undefined
    return (yield* processes(owner, 0)) ?? (yield* LimitExceeded.of(name, limits, "processes", "not-sent"))
  })
  return { reserve, attempt: (_owner, _by, open) => starts.lease(name, lease, open) }
}

/** `starts` bounds the processes that the whole host starts at once. */
export const make = (connector: Connector, starts: Limiter): Admission =>
  connector.transport.kind === "http" ? forUrl(connector) : forProcess(connector, starts)
