/** One thing that a caller asked for. It may take several requests: pages, rounds of input, a replay. */
import type * as Cause from "effect/Cause"
import type * as Clock from "effect/Clock"
import type * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import * as Options from "../core/Options.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Timer from "../internal/Timer.ts"
import type { CallHandlers } from "../protocol/Questions.ts"
import { withEarlierOutcome, InvalidRequest, RequestTimeout } from "../protocol/RequestError.ts"
import type { Handle, Status } from "../protocol/Task.ts"
import type { Progress, Tool } from "../protocol/Wire.ts"
import type { Backoff } from "./Backoff.ts"
import type { Owner } from "./Owner.ts"
import type { Relay } from "./Relay.ts"

/** What a caller may say about one call. */
export interface CallOptions {
  /** How long it may go without a reply or progress. Defaults to the peer's. */
  readonly callTimeout?: Duration.Input | undefined
  /** How long it may take in all. Defaults to the peer's. */
  readonly totalTimeout?: Duration.Input | undefined
  /** Says that running it twice is harmless, so that it is sent again if it is lost. */
  readonly idempotent?: boolean | undefined
  /** Gets each report in order, before the result. If it falls far behind, it misses the oldest. */
  readonly onProgress?: ((progress: Progress) => Effect.Effect<unknown>) | undefined
  /** Sent as `_meta`. It cannot replace the version, the capabilities or the identity of the client. */
  readonly meta?: JsonObject | undefined
  /** Answers its questions in place of the peer's handlers. Give one object for all calls of one person or agent. */
  readonly input?: CallHandlers | undefined
}

/** The options of a call that the gateway makes. */
export interface RelayOptions extends CallOptions {
  readonly relay?: Relay | undefined
}

/** The task that a call has become. It outlives connections. */
export interface OpenTask {
  readonly id: string
  readonly tool: Tool
  /** Whether it goes on when its caller gives up. */
  readonly isDetached: boolean
  /** Set if its id is so short that a restarted server may give it to another task. */
  readonly createdAt: string | undefined
  /** Whether it was begun on another connection. */
  isTakenUp: boolean
  /** Set by a host. */
  handle: Handle | undefined
  /** Set by a host. Cancels it on the next connection. */
  cancelLater: (() => void) | undefined
  /** What the server last said. Until it has said anything, the next poll does not wait. */
  status: Status | undefined
  /** The same as the server sent it, with every field. */
  description: JsonObject
  /** How many polls have been answered. */
  polls: number
  /** When its requests began to be lost, unless one has been answered since. */
  lostAt: number | undefined
  /** Nothing is left to await or cancel: it has ended, or the client has abandoned it. Its call's error is final. */
  isOver: boolean
  /** By key, each answer that a handler has given, until the server has it. */
  readonly answers: Map<string, object | undefined>
}

/** The state of a call. */
export interface Call {
  /** The services of the caller's fiber. */
  readonly services: Context.Context<never>
  owner: Owner
  readonly peer: string
  readonly clock: Clock.Clock
  /** Its `callTimeout`: how long a request may go without a reply or progress. */
  readonly callMs: number
  readonly totalMs: number
  /** The total deadline. Time spent waiting for a person moves it. */
  expiresAt: number
  meta: JsonObject | undefined
  onProgress: ((progress: Progress) => void) | undefined
  input: CallHandlers | undefined
  relay: Relay | undefined
  /** The login that a policy has allowed it for, where logins can change. */
  approvedLogin: number | undefined
  /** Whether a server has seen one of its requests, if only to refuse it. */
  wasSeen: boolean
  /** How often the server has asked for input. */
  rounds: number
  /** The pauses between rounds in which a server asks nothing and only wants to be asked again. */
  nextPollDelay: Backoff<void> | undefined
  /** The answers of the latest round, which the next request carries, also after a reconnect. */
  answers: JsonObject | undefined
  /** Once it is set, the call is never sent again. */
  task: OpenTask | undefined
  /** How many characters the latest reply had. */
  replyLength: number
}

/** What a call needs to know about its peer. */
export interface Target {
  readonly settings: Options.Settings
  readonly clock: Clock.Clock
}

const defaultTotalMs = 10 * 60_000

/** A call that begins now. */
export const make = (
  { settings, clock }: Target,
  services: Context.Context<never>,
  owner: Owner,
  callMs: number,
  totalMs: number
): Call => ({
  services,
  owner,
  peer: settings.name,
  clock,
  callMs,
  totalMs,
  expiresAt: Timer.now(clock) + totalMs,
  meta: undefined,
  onProgress: undefined,
  input: undefined,
  relay: undefined,
  approvedLogin: undefined,
  wasSeen: false,
  rounds: 0,
  nextPollDelay: undefined,
  answers: undefined,
  task: undefined,
  replyLength: 0
})

/** Who answers a call's questions, unless the peer's handlers do. */
export const clientOf = (call: Call): object | undefined => call.relay?.client ?? call.input

/** Whether the server has answered a part of the call already, and so may have acted on it. */
export const hasBegun = (call: Call): boolean =>
  call.rounds > 0 || call.answers !== undefined || call.task !== undefined

/** The error of a call's last request, with the outcome that is true of the earlier ones too. */
export const coverAllTries = <E extends object>(call: Call, error: E): E =>
  hasBegun(call)
    ? withEarlierOutcome("may-have-run", error)
    : call.wasSeen
      ? withEarlierOutcome("refused", error)
      : error

/** Progress is handed over through a queue, so that a slow listener never holds up the connection's reader. */
const reporting = Effect.fnUntraced(function* <A, E>(
  call: Call,
  onProgress: NonNullable<CallOptions["onProgress"]>,
  body: (call: Call) => Effect.Effect<A, E>
) {
  const reports = yield* Queue.sliding<Progress, Cause.Done>(4096)
  const report = (progress: Progress) =>
    Effect.catchDefect(
      Effect.suspend(() => onProgress(progress)),
      Effect.logError
    )
  const listener = yield* Effect.forkChild(Stream.runForEach(Stream.fromQueue(reports), report))
  call.onProgress = (progress) => Queue.offerUnsafe(reports, progress)
  // Whatever the listener does, it cannot cost the call its result or keep it past its deadline.
  return yield* Effect.exit(body(call)).pipe(
    Effect.tap(() => Effect.andThen(Queue.end(reports), Effect.ignore(bounded(call, "", Fiber.await(listener))))),
    Effect.ensuring(Fiber.interrupt(listener)),
    Effect.flatten
  )
})

/** Runs `body` as a call by the current fiber. */
export const run = <A, E>(
  target: Target,
  owner: Owner,
  options: RelayOptions | undefined,
  body: (call: Call) => Effect.Effect<A, E>
): Effect.Effect<A, E | InvalidRequest> =>
  Effect.withFiber((fiber): Effect.Effect<A, E | InvalidRequest> => {
    const { settings } = target
    const callMs = options?.callTimeout === undefined ? settings.callMs : Options.millis(options.callTimeout)
    const totalMs =
      options?.totalTimeout === undefined
        ? (settings.totalMs ?? Math.max(defaultTotalMs, callMs ?? 0))
        : Options.millis(options.totalTimeout)
    if (callMs === undefined || totalMs === undefined) {
      return Effect.fail(
        new InvalidRequest({ peer: settings.name, method: "a call", detail: "its timeout is not a positive duration" })
      )
    }
    const call = make(target, fiber.context, owner, callMs, totalMs)
    call.meta = options?.meta
    call.input = options?.input
    call.relay = options?.relay
    call.answers = options?.relay?.answers
    return options?.onProgress === undefined ? body(call) : reporting(call, options.onProgress, body)
  })

/** The error of a call whose total deadline, or else whose deadline for silence, has passed. */
export const timeout = (
  call: Call,
  method: string,
  outcome: RequestTimeout["outcome"],
  isTotal = true
): RequestTimeout =>
  new RequestTimeout({
    peer: call.peer,
    method,
    deadline: isTotal ? "totalTimeout" : "callTimeout",
    afterMs: isTotal ? call.totalMs : call.callMs,
    outcome
  })

/** Holds a wait that comes before a request, such as for a connection, to the call's total deadline. */
export const bounded = <A, E>(
  call: Call,
  method: string,
  wait: Effect.Effect<A, E>,
  outcome: RequestTimeout["outcome"] = "not-sent"
): Effect.Effect<A, E | RequestTimeout> =>
  Effect.timeoutOrElse(wait, {
    duration: Math.max(0, call.expiresAt - Timer.now(call.clock)),
    orElse: () => Effect.fail(timeout(call, method, outcome))
  })

/** Runs an Effect between two requests of a call, while the call's deadline is paused. */
export const withDeadlinePaused = <A, E>(call: Call, effect: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.suspend(() => {
    const left = call.expiresAt - Timer.now(call.clock)
    return Effect.ensuring(
      effect,
      Effect.sync(() => (call.expiresAt = Timer.now(call.clock) + left))
    )
  })
