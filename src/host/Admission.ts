/** Bounds the attempts to connect to one peer, however many users want to. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as PeerState from "../core/PeerState.ts"
import * as Limiter from "../internal/Limiter.ts"
import * as Slots from "../internal/Slots.ts"
import * as Timer from "../internal/Timer.ts"
import type { Connector } from "../peer/Connector.ts"
import type { NegotiationError } from "../protocol/NegotiationError.ts"
import { LimitExceeded, type TransportError } from "../protocol/RequestError.ts"
import type { Owner } from "../rpc/Owner.ts"

type Attempt<A> = Effect.Effect<A, NegotiationError, Scope.Scope>

/** What a connection must get past. */
export interface Admission {
  /** Reserves the room for a user's own process, until the scope closes. Any other connection needs none. */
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

/** While a server is down, one user at a time probes it, and the others share what that one finds. */
const forUrl = ({ clock }: Connector): Admission => {
  const attempts = Limiter.make(maxHttpAttempts)
  const prober = Limiter.make(1)
  let outage: { readonly error: TransportError; readonly user: Owner["user"]; readonly until: number } | undefined

  const attempt: Admission["attempt"] = ({ user }, by, open) => {
    const recorded = Effect.tap(
      Effect.tapError(open, (error) =>
        Effect.sync(() => {
          outage = isOutage(error) ? { error, user, until: Timer.now(clock) + PeerState.cooldownMs } : undefined
        })
      ),
      Effect.sync(() => (outage = undefined))
    )
    // A 503 may be one tenant's alone, so it does not answer for a user who is waiting.
    const shared = () =>
      outage?.user !== user && by !== "refresh" && (by === "background" || outage?.error.reason === "unreachable")
        ? outage
        : undefined
    const probe = Effect.suspend(() => {
      const known = shared()
      return known !== undefined && Timer.now(clock) < known.until ? Effect.fail(known.error) : recorded
    })
    return attempts.lease(
      user,
      lease,
      Effect.suspend(() => (shared() === undefined ? recorded : prober.lease(undefined, lease, probe)))
    )
  }
  return { reserve: () => Effect.undefined, attempt }
}

const forProcess = ({ settings }: Connector, starts: Limiter.Limiter): Admission => {
  const { name, limits } = settings
  const processes = Slots.make(limits.processes)
  return {
    reserve: (owner) =>
      owner.user === undefined
        ? Effect.undefined
        : Effect.flatMap(processes(owner, 0), (slot) =>
            slot === undefined
              ? Effect.fail(LimitExceeded.of(name, limits, "processes", "not-sent"))
              : Effect.succeed(slot)
          ),
    attempt: (_owner, _by, open) => starts.lease(name, lease, open)
  }
}

/** `starts` bounds the processes that the whole host starts at once. */
export const make = (connector: Connector, starts: Limiter.Limiter): Admission =>
  connector.transport.kind === "http" ? forUrl(connector) : forProcess(connector, starts)
