/** Gets a call to a peer that is ready for it. This is the one place that decides whether to send a lost call again. */
import * as Effect from "effect/Effect"
import * as Replay from "../core/Replay.ts"
import * as Tasks from "../era/Tasks.ts"
import * as Timer from "../internal/Timer.ts"
import type { Session } from "../peer/Session.ts"
import * as TaskCall from "../peer/TaskCall.ts"
import type { InvalidRequest, RequestTimeout } from "../protocol/RequestError.ts"
import { TransportError } from "../protocol/RequestError.ts"
import { type AttemptError, OutcomeUnknown, PeerUnavailable } from "../protocol/RoutingError.ts"
import * as Backoff from "../rpc/Backoff.ts"
import * as Call from "../rpc/Call.ts"
import * as Login from "../rpc/Login.ts"
import type { Caller } from "./Caller.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { HostedPeer } from "./HostedPeer.ts"
import * as Readiness from "./Readiness.ts"

/** How dispatching itself fails. */
export type DispatchError = PeerUnavailable | OutcomeUnknown | RequestTimeout | InvalidRequest

/** One attempt at a call. */
export type Send<A, E> = (session: Session, call: Call.Call, peer: ContextPeer) => Effect.Effect<A, E>

/** The state of a new call that changes nothing, and so may be sent again. */
export const read = (method: string): Replay.State => ({ method, effect: "read", lost: undefined })

/** The error that is true of the whole call, not only of its last attempt. */
const conclude = <E extends AttemptError>(
  call: Call.Call,
  { method, effect, lost }: Replay.State,
  error: E
): E | PeerUnavailable | OutcomeUnknown | RequestTimeout => {
  if (call.task !== undefined) return Call.coverAllTries(call, TaskCall.conclude(call, call.task, error))
  const { peer } = call
  const isTransport = error instanceof TransportError
  const outcome = "outcome" in error ? error.outcome : "not-sent"
  const isUnknown =
    outcome === "may-have-run"
      ? isTransport
      : outcome === "not-sent"
        ? lost !== undefined || Call.hasBegun(call)
        : lost !== undefined && effect !== "read"
  if (isUnknown) return new OutcomeUnknown({ peer, method, reason: error })
  const isUnavailable = isTransport && outcome === "not-sent"
  return Call.coverAllTries(call, isUnavailable ? new PeerUnavailable({ peer, reason: error }) : error)
}

/** Cancels a task that was given up between two connections. */
const abandon = (task: Call.OpenTask): Effect.Effect<void> =>
  Effect.sync(() => {
    if (!task.isOver) task.cancelLater?.()
    task.isOver = true
  })

const attempt = <A, E extends AttemptError>(
  caller: Caller,
  peer: ContextPeer,
  call: Call.Call,
  state: Replay.State,
  send: Send<A, E>,
  backoff?: Backoff.Backoff<TransportError>
): Effect.Effect<A, E | DispatchError> => {
  caller.keepRunning(peer, state.method.endsWith("/list") && state.effect === "read" ? "listing" : "call")
  const session = peer.readySession
  const sending: Effect.Effect<A, E | PeerUnavailable | RequestTimeout> =
    session === undefined
      ? Effect.flatMap(Call.bounded(call, state.method, Readiness.connect(peer)), (opened) => send(opened, call, peer))
      : send(session, call, peer)

  const polls = call.task?.polls
  return Effect.catch(sending, (error): Effect.Effect<A, E | DispatchError> => {
    const giveUp = (): Effect.Effect<never, E | DispatchError> => Effect.fail(conclude(call, state, error))
    const { task } = call
    const loss = task !== undefined && error instanceof PeerUnavailable ? error.reason : error
    if (!(loss instanceof TransportError)) return giveUp()
    if (loss.outcome === "may-have-run") state.lost ??= loss
    const { settings, transport } = peer.hosted.connector
    // A task is taken up on the next connection, unless it was in the process that has ended.
    const mayGoOn =
      task === undefined
        ? Replay.shouldResend(loss, state.effect !== "write")
        : transport.kind === "http" && !task.isOver && Tasks.mayRetry(task, call)
    if (!mayGoOn) return giveUp()
    if (task !== undefined) TaskCall.takeUp(task)
    const nextDelay =
      (task?.polls === polls ? backoff : undefined) ??
      Backoff.make(task === undefined ? settings.replaySchedule : settings.pollSchedule)
    return Effect.flatMap(nextDelay(loss), (delayMs) => {
      if (Timer.now(call.clock) + delayMs >= call.expiresAt) return giveUp()
      const pause = delayMs > 0 ? Effect.sleep(delayMs) : Effect.void
      const next = Effect.andThen(pause, () => attemptAsLogin(caller, peer, call, state, send, nextDelay))
      return task?.isDetached === false ? Effect.onInterrupt(next, () => abandon(task)) : next
    })
  })
}

/** An attempt, as whatever login the peer's credentials are by now. */
const attemptAsLogin = <A, E extends AttemptError>(
  caller: Caller,
  known: ContextPeer,
  call: Call.Call,
  state: Replay.State,
  send: Send<A, E>,
  backoff?: Backoff.Backoff<TransportError>
): Effect.Effect<A, E | DispatchError> => {
  if (known.isSameLogin === undefined) return attempt(caller, known, call, state, send, backoff)
  const checked = Effect.mapError(Call.bounded(call, state.method, caller.checkLogin(known)), (error) =>
    conclude(call, state, error)
  )
  return Effect.flatMap(checked, (peer): Effect.Effect<A, E | DispatchError> => {
    // What was lost under one login is not sent again under another.
    if (peer !== known && (Call.hasBegun(call) || (state.lost !== undefined && state.effect !== "read")))
      return Effect.fail(
        new OutcomeUnknown({
          peer: call.peer,
          method: state.method,
          reason: Login.changed(call.peer),
          task: call.task?.handle
        })
      )
    call.owner = peer
    return attempt(caller, peer, call, state, send, backoff)
  })
}

/** Runs `send` on the caller's session with a peer, and again on the next one where that is safe. */
export const dispatch = <A, E extends AttemptError>(
  caller: Caller,
  hosted: HostedPeer,
  state: Replay.State,
  options: Call.CallOptions | undefined,
  send: Send<A, E>
): Effect.Effect<A, E | DispatchError> => {
  const known = caller.peer(hosted)
  return Call.run(hosted.connector, known, options, (call) => attemptAsLogin(caller, known, call, state, send))
}
