/** Runs the state machine of one connection to a peer: one fiber connects and serves, and others watch the state. */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as SubscriptionRef from "effect/SubscriptionRef"
import { withBrowserOf } from "../auth/oauth/Browser.ts"
import * as PeerState from "../core/PeerState.ts"
import * as Replay from "../core/Replay.ts"
import * as Fork from "../internal/Fork.ts"
import * as Text from "../internal/Text.ts"
import * as Timer from "../internal/Timer.ts"
import type { Connector, OpenOptions } from "../peer/Connector.ts"
import type { Session } from "../peer/Session.ts"
import { TransportError } from "../protocol/RequestError.ts"
import { PeerDisabled, type PeerError, PeerRemoved, PeerUnavailable } from "../protocol/RoutingError.ts"
import type { Step } from "../protocol/Step.ts"
import * as Backoff from "../rpc/Backoff.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import type { Admission } from "./Admission.ts"
import { IdleStop, type Timeouts } from "./IdleStop.ts"

/** Where a connection stands. */
export type State = PeerState.State<Session>

/** What a supervisor is built on. */
export interface Deps extends Omit<OpenOptions, "step" | "extraMs"> {
  readonly connector: Connector
  readonly admission: Admission
  readonly idleTimeouts: Timeouts | undefined
  /** Its fibers' services, with the authorization context that it connects in. */
  readonly services: Context.Context<never>
}

const isTimeout = (error: PeerError): boolean =>
  (error._tag === "Ambiguous" || error._tag === "LegacyProbeFailed") && error.signal._tag === "Silence"

/** A supervised connection. It connects when it is asked to, and never by itself. */
export class Supervisor {
  /** The steps of the latest negotiation. */
  steps: Array<Step> = []
  /** The latest session, even if it has ended. What was learnt on it belongs to its login. */
  lastSession: Session | undefined
  /** Set if the connection is stopped when nobody uses it. */
  readonly idleStop: IdleStop | undefined
  readonly #deps: Deps
  readonly #state: SubscriptionRef.SubscriptionRef<State>
  readonly #scope = Scope.makeUnsafe("parallel")
  readonly #fork: Fork.Fork
  #running: Fiber.Fiber<void> | undefined
  #used: Deferred.Deferred<void> | undefined
  #isStopping = false
  #nextDelay: Backoff.Backoff<PeerError> | undefined
  #extension: { readonly next: Backoff.Backoff<void>; ms: number } | undefined

  constructor(deps: Deps, isRemoved: boolean) {
    const off = deps.connector.settings.disabled === true ? "disabled" : isRemoved ? "removed" : undefined
    this.#deps = deps
    this.#state = Effect.runSync(SubscriptionRef.make(PeerState.initial<Session>(off)))
    this.#fork = Fork.make(deps.services, this.#scope)
    this.idleStop = deps.idleTimeouts && new IdleStop(deps.idleTimeouts, this, deps.connector.clock, this.#fork)
  }

  get state(): State {
    return SubscriptionRef.getUnsafe(this.#state)
  }

  /** The state now, and after each change. */
  get states(): Stream.Stream<State> {
    return SubscriptionRef.changes(this.#state)
  }

  /** The session, if there is one that takes requests. */
  get session(): Session | undefined {
    const { state } = this
    return state._tag === "Ready" && state.session.isOpen() ? state.session : undefined
  }

  /** Waits until it has been asked to connect. It costs far less than watching `states`, and many peers never are. */
  whenUsed(): Effect.Effect<void> {
    return Effect.suspend(() =>
      this.#running === undefined ? Deferred.await((this.#used ??= Deferred.makeUnsafe())) : Effect.void
    )
  }

  /** Begins an attempt if this demand gets one, and does not wait for it. */
  beginConnect(by: PeerState.Demand): Effect.Effect<State> {
    // A session that has just ended is about to be reported.
    const reported = this.#awaitState((state) => state._tag !== "Ready" || state.session.isOpen())
    return Effect.andThen(reported, this.#apply({ _tag: "Demanded", by }))
  }

  /** The session, after one attempt to connect if need be. */
  connect(by: PeerState.Demand): Effect.Effect<Session, PeerUnavailable> {
    return Effect.andThen(this.beginConnect(by), this.outcome())
  }

  /** How the attempt that is under way ends, or how the last one did. */
  outcome(): Effect.Effect<Session, PeerUnavailable> {
    return Effect.flatMap(
      this.#awaitState(({ _tag }) => _tag !== "Connecting"),
      (state) => (state._tag === "Idle" ? this.connect("call") : this.#sessionOf(state))
    )
  }

  /** The next open session, however long that takes. It fails once no attempt is to come. */
  nextSession(): Effect.Effect<Session, PeerUnavailable> {
    const isFinal = (state: State): boolean =>
      state._tag === "Down" ? state.retryAt.background === Infinity : state._tag === "Off"
    return Effect.flatMap(
      this.#awaitState((state) => isFinal(state) || (state._tag === "Ready" && state.session.isOpen())),
      (state) => this.#sessionOf(state)
    )
  }

  /** Makes the next attempt when the reconnect Schedule says, if it is still wanted then. */
  retryWhenDue({ retryAt }: PeerState.Down, isWanted: () => boolean): Effect.Effect<void> {
    const remainingMs = (): number => Math.ceil(retryAt.background - this.#now())
    return Effect.gen({ self: this }, function* () {
      while (remainingMs() > 0) yield* Effect.sleep(remainingMs())
      if (isWanted()) yield* this.#apply({ _tag: "Demanded", by: "background" })
    })
  }

  /** Ends the session, which is no fault. From this instant a call waits for a new one. */
  stop(): void {
    const { session } = this
    if (session === undefined) return
    this.#isStopping = true
    session.stop()
  }

  /** Ends the connection for good, and releases whoever waits for it. */
  close(): Effect.Effect<void> {
    return this.#apply({ _tag: "Removed" }).pipe(
      Effect.andThen(() => (this.#running === undefined ? Effect.void : Fiber.interrupt(this.#running))),
      Effect.andThen(Scope.close(this.#scope, Exit.void)),
      Effect.uninterruptible
    )
  }

  #now(): number {
    return Timer.now(this.#deps.connector.clock)
  }

  #awaitState(isWanted: (state: State) => boolean): Effect.Effect<State> {
    return Effect.suspend(() =>
      isWanted(this.state)
        ? Effect.succeed(this.state)
        : Effect.map(Stream.runHead(Stream.filter(this.states, isWanted)), Option.getOrThrow)
    )
  }

  #sessionOf(state: State): Effect.Effect<Session, PeerUnavailable> {
    if (state._tag === "Ready") return Effect.succeed(state.session)
    const peer = this.#deps.connector.settings.name
    const Off = state._tag === "Off" && state.reason === "disabled" ? PeerDisabled : PeerRemoved
    return Effect.fail(new PeerUnavailable({ peer, reason: state._tag === "Down" ? state.error : new Off({ peer }) }))
  }

  /** The only place where the state changes. */
  #apply(event: PeerState.Event<Session>): Effect.Effect<State> {
    return SubscriptionRef.modifySome(this.#state, (from): [readonly [State, State], Option.Option<State>] => {
      const to = PeerState.next(from, event, this.#now())
      if (to !== from) this.#report(from, to)
      return [[from, to], to === from ? Option.none() : Option.some(to)]
    }).pipe(
      Effect.flatMap(([from, to]) =>
        Effect.withFiber(({ context }) => {
          if (to !== from && to._tag === "Connecting") {
            this.#running = this.#fork(withBrowserOf(context, this.#run(to)))
            if (this.#used !== undefined) Deferred.doneUnsafe(this.#used, Effect.void)
          }
          return Effect.succeed(to)
        })
      ),
      Effect.uninterruptible
    )
  }

  #report(from: State, to: State): void {
    const { connector, services, notice } = this.#deps
    const restarts = Math.max(to.connections - 1, 0)
    if (to._tag === "Down") notice({ _tag: "PeerDown", error: to.error._tag, reason: to.error.message, restarts })
    if (to._tag === "Idle" && !this.#isStopping) notice({ _tag: "ProcessStopped" })
    if (to._tag !== "Ready" || from.era === undefined || to.era === undefined) return
    if (from.era !== to.era) notice({ _tag: "EraChanged", from: from.era, to: to.era })
    if (restarts === 0) return
    connector.telemetry.restarted(services)
    notice({ _tag: "Restarted", restarts })
  }

  /** One attempt, and the life of its connection. */
  #run(attempt: PeerState.Connecting): Effect.Effect<void> {
    const { admission, owner } = this.#deps
    const scope = Scope.forkUnsafe(this.#scope)
    this.#isStopping = false
    return admission.reserve(owner).pipe(
      Effect.flatMap((slot) => (slot ? Effect.raceFirst(this.#serve(attempt), slot.evicted) : this.#serve(attempt))),
      Scope.provide(scope),
      Effect.matchCauseEffect({
        onSuccess: () => this.#end(scope),
        onFailure: (cause) => this.#end(scope, this.#isStopping ? undefined : this.#errorOf(cause))
      })
    )
  }

  /** A transport that throws, or is interrupted, must not take its supervisor with it. */
  #errorOf(cause: Cause.Cause<PeerError>): PeerError {
    return Option.getOrElse(Cause.findErrorOption(cause), () => {
      const detail = `failed to connect (${Text.reasonOf(Cause.squash(cause))})`
      return new TransportError({
        peer: this.#deps.connector.settings.name,
        reason: "defect",
        outcome: "not-sent",
        detail
      })
    })
  }

  /** Closes the connection in the background, and reports why it ended. With no error, the host stopped it. */
  #end(scope: Scope.Closeable, error?: PeerError): Effect.Effect<void> {
    const { connector, owner, isShared } = this.#deps
    return Effect.gen({ self: this }, function* () {
      const { state } = this
      const drained = state._tag === "Ready" ? state.session.drain() : Effect.void
      this.#fork(Effect.andThen(drained, Scope.close(scope, Exit.void)))
      if (state._tag === "Ready") for (const cache of connector.caches.all) cache.clear(isShared ? undefined : owner)
      if (error === undefined) return yield* this.#apply({ _tag: "Stopped" })
      if (isTimeout(error)) yield* this.#extendDeadlines()
      const isProcess = connector.transport.kind === "stdio"
      return yield* this.#apply({ _tag: "Failed", error, retryInMs: yield* this.#retryDelay(error), isProcess })
    }).pipe(Effect.asVoid)
  }

  /** Connects, and fails with whatever ends the attempt or the connection. */
  #serve(attempt: PeerState.Connecting): Effect.Effect<never, PeerError, Scope.Scope> {
    const { connector, admission, owner } = this.#deps
    const steps: Array<Step> = (this.steps = [])
    const open = connector.open({ extraMs: this.#extension?.ms ?? 0, step: (step) => steps.push(step), ...this.#deps })
    return admission.attempt(owner, attempt.by, open).pipe(
      Effect.provideService(Foreground, PeerState.mayLogIn(attempt)),
      Effect.flatMap((session) => {
        this.#extension = undefined
        this.lastSession = session
        const connected = this.#apply({ _tag: "Connected", session, era: session.description().era })
        const ended = Effect.andThen(connected, () => {
          this.idleStop?.touch()
          return session.ended()
        })
        return Effect.flatMap(ended, Effect.fail)
      })
    )
  }

  #retryDelay(error: PeerError): Effect.Effect<number> {
    const { state } = this
    if (!Replay.isRetryable(error, state.connections > 0)) return Effect.succeed(Infinity)
    this.#nextDelay ??= Backoff.make(this.#deps.connector.settings.reconnectSchedule)
    return this.#nextDelay(error, state._tag === "Ready" ? this.#now() - state.since : 0)
  }

  #extendDeadlines(): Effect.Effect<void> {
    const { probeExtensionSchedule } = this.#deps.connector.settings
    const extension = (this.#extension ??= { next: Backoff.make(probeExtensionSchedule), ms: 0 })
    return Effect.map(extension.next(), (ms) => {
      if (ms !== Infinity) extension.ms = ms
    })
  }
}
