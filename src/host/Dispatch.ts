/** Gets a call to a peer that is ready for it, and applies the replay rule if it is lost on the way. */
import * as Effect from "effect/Effect"
import * as Replay from "../core/Replay.ts"
import * as Call from "../rpc/Call.ts"
import type { Session } from "../peer/Session.ts"
import * as Timing from "../rpc/Timing.ts"
import type { InvalidRequest, Outcome, RequestTimeout } from "../protocol/RequestError.ts"
import { TransportError } from "../protocol/RequestError.ts"
import { OutcomeUnknown, PeerUnavailable } from "../protocol/RoutingError.ts"
import type { Seat } from "./Seat.ts"

/** What the replay rule knows about a call. */
export interface ReplayState {
  readonly method: string
  /** `read` has no effect at all; `idempotent` has the same effect twice as once. */
  effect: "read" | "idempotent" | "write"
  /** The first loss after which it may have run. */
  lost?: TransportError | undefined
  nextDelay?: Timing.BackOff<TransportError> | undefined
}

type Failure = Error & { readonly _tag: string; readonly outcome: Outcome }

/** How dispatching itself fails. */
export type DispatchError = PeerUnavailable | OutcomeUnknown | RequestTimeout | InvalidRequest

/** The error that is true of the whole call, not only of its last attempt. */
const conclude = <E extends Failure>(
  call: Call.Call,
  journey: ReplayState,
  error: E
): E | PeerUnavailable | OutcomeUnknown => {
  const { peer } = call
  const isTransport = error instanceof TransportError
  const isUnknown =
    error.outcome === "may-have-run"
      ? isTransport
      : error.outcome === "not-sent"
        ? journey.lost !== undefined || call.rounds > 0
        : journey.lost !== undefined && journey.effect !== "read"
  if (isUnknown) return new OutcomeUnknown({ peer, method: journey.method, reason: error })
  return isTransport && error.outcome === "not-sent" ? new PeerUnavailable({ peer, reason: error }) : error
}

/** Runs `send` on the seat's session, and again on the next one where that is safe. */
export const dispatch = <A, E extends Failure>(
  seat: Seat,
  journey: ReplayState,
  options: Call.CallOptions | undefined,
  send: (session: Session, call: Call.Call) => Effect.Effect<A, E>
): Effect.Effect<A, E | DispatchError> =>
  Call.run(seat.connector, options, function attempt(call): Effect.Effect<A, E | DispatchError> {
    const session = seat.session()
    const sending =
      session === undefined
        ? Effect.flatMap(Call.bounded(call, journey.method, seat.connect), (connected) => send(connected, call))
        : send(session, call)

    return Effect.catch(sending, (error: E | DispatchError) => {
      const giveUp = (): Effect.Effect<never, E | DispatchError> => Effect.fail(conclude(call, journey, error))
      if (!(error instanceof TransportError)) return giveUp()
      if (error.outcome === "may-have-run") journey.lost ??= error
      if (!Replay.shouldResend(error, journey.effect !== "write")) return giveUp()
      journey.nextDelay ??= Timing.backOff(seat.connector.settings.replaySchedule)
      return Effect.flatMap(journey.nextDelay(error), (delayMs) => {
        if (Timing.now(call.clock) + delayMs >= call.expiresAt) return giveUp()
        return Effect.andThen(delayMs > 0 ? Effect.sleep(delayMs) : Effect.void, () => attempt(call))
      })
    })
  })
