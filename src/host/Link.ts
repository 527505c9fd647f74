/** Supervision: keeps one connection to a peer alive. A process has one link, and a URL one for each context. */
import type * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import * as Replay from "../core/Replay.ts"
import type { Connector, Observer } from "../peer/Connector.ts"
import type { Session } from "../peer/Session.ts"
import * as Timing from "../rpc/Timing.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import { seenBy, TransportError } from "../protocol/RequestError.ts"
import type { Era } from "../protocol/Revision.ts"
import type { PeerError } from "../protocol/RoutingError.ts"
import { PeerUnavailable } from "../protocol/RoutingError.ts"
import type { Step } from "../protocol/Step.ts"
import * as Text from "../internal/Text.ts"
import { Foreground } from "../transport/http/Authorizer.ts"

/** Where a link stands. */
export type State =
  /** Not started, or making its first attempt, or its first after a loss. */
  | { readonly _tag: "Connecting" }
  /** `foreground` says whether somebody was waiting for this connection. */
  | { readonly _tag: "Up"; readonly session: Session; readonly foreground: boolean }
  /** Only a refresh wakes a link that is parked. */
  | { readonly _tag: "Down"; readonly error: PeerError; readonly isParked: boolean }
  | { readonly _tag: "Off"; readonly reason: "disabled" | "removed" }

/** One context's ear on a link. */
export interface Watcher extends Pick<Observer, "changed"> {
  readonly owner: string
  readonly stateChanged: () => void
  readonly notice: (fact: NoticeData) => void
  readonly log: (message: Parameters<Observer["log"]>[0]) => void
}

/** A supervised connection. */
export interface Link {
  readonly state: () => State
  /** The steps of the latest negotiation. */
  readonly steps: () => ReadonlyArray<Step>
  /** Returns the function that ends the watching. A newcomer hears the recent facts first. */
  readonly watch: (watcher: Watcher) => () => void
  /** Makes the first attempt, unless it has been made. */
  readonly start: () => void
  /** The session, after one attempt to connect if need be. `force` also wakes a parked link. */
  readonly demand: (force?: boolean) => Effect.Effect<Session, PeerUnavailable>
  /** The next session that is open, however long that takes. */
  readonly next: Effect.Effect<Session, PeerUnavailable>
}

/** After a failed attempt, calls fail at once for this long. Otherwise a busy caller would respawn without pause. */
const restMs = 1000
/** So they do once more than this many connections in a row have died young. */
const crashesBeforeRest = 3
const factsKept = 20

/** A link that runs with `services` and ends with `scope`. `serves` is its one context, unless it serves all. */
export const make = Effect.fnUntraced(function* (
  connector: Connector,
  services: Context.Context<never>,
  scope: Scope.Scope,
  serves: string | undefined
): Effect.fn.Return<Link> {
  const { settings, clock, caches, telemetry } = connector
  const peer = settings.name
  const watchers = new Map<string, Watcher>()
  let facts: ReadonlyArray<NoticeData> = (settings.ignored ?? []).map((setting) => ({
    _tag: "SettingIgnored",
    ...setting
  }))
  let state: State = settings.disabled === true ? { _tag: "Off", reason: "disabled" } : { _tag: "Connecting" }
  let steps: Array<Step> = []
  let moved = Deferred.makeUnsafe<void>()
  let wanted = Deferred.makeUnsafe<void>()
  let restUntil = -Infinity
  let isStarted = false

  const observer: Observer = {
    step: (step) => steps.push(step),
    changed: (what) => watchers.forEach((watcher) => watcher.changed(what)),
    log: (message, owner) => watchers.get(owner)?.log(message),
    notice: (fact, owner) => {
      if (owner !== undefined) return watchers.get(owner)?.notice(fact)
      // A newcomer needs only the latest fact of each kind to know how things stand.
      const repeatable = fact._tag === "SettingIgnored" || fact._tag === "CapabilityMissing"
      facts = [...facts.filter(({ _tag }) => repeatable || _tag !== fact._tag), fact].slice(-factsKept)
      watchers.forEach((watcher) => watcher.notice(fact))
    }
  }

  const move = (to: State): void => {
    if (state._tag === "Off") return
    state = to
    const waiting = moved
    moved = Deferred.makeUnsafe()
    watchers.forEach((watcher) => watcher.stateChanged())
    Deferred.doneUnsafe(waiting, Effect.void)
  }

  let restarts = -1
  let era: Era | undefined
  const goDown = (error: PeerError, isRetryable: boolean): void => {
    const fact = ({ _tag, message }: PeerError): NoticeData => ({
      _tag: "PeerDown",
      error: _tag,
      reason: message,
      restarts: Math.max(restarts, 0)
    })
    wanted = Deferred.makeUnsafe()
    // The operator hears it with the process's stderr, and first, since a context hears each fact only once.
    observer.notice(fact(error), "")
    observer.notice(fact(seenBy("a user", error)))
    // Credentials can appear at any time, from a login elsewhere or with the next caller.
    move({ _tag: "Down", error, isParked: !isRetryable && error._tag !== "Unauthorized" })
  }

  /** Serves on a session until it ends, and says why it did. */
  const serve = Effect.fnUntraced(function* (session: Session, foreground: boolean) {
    const now = session.description().era
    if (era !== undefined && era !== now) observer.notice({ _tag: "EraChanged", from: era, to: now })
    era = now
    if (++restarts > 0) {
      telemetry.restarted(services)
      observer.notice({ _tag: "Restarted", restarts })
    }
    move({ _tag: "Up", session, foreground })
    const error = yield* session.ended
    for (const cache of caches.all) cache.clear(serves)
    return error
  })

  // A transport that dies must not take its supervisor with it.
  const open = Effect.catchDefect(connector.open(observer), (defect) =>
    Effect.fail(
      new TransportError({
        peer,
        reason: "defect",
        outcome: "not-sent",
        detail: `failed to connect (${Text.reasonOf(defect)})`
      })
    )
  )

  const connections = yield* Scope.fork(scope, "parallel")
  const supervise = Effect.gen(function* () {
    const nextDelay = Timing.backOff(settings.reconnectSchedule)
    let foreground: boolean = true
    let shortLives = 0
    while (true) {
      const own = yield* Scope.fork(connections)
      const close = Scope.close(own, Exit.void)
      steps = []
      const opened: Result.Result<Session, PeerError> = yield* Effect.result(
        open.pipe(Scope.provide(own), Effect.provideService(Foreground, foreground))
      )
      const since = Timing.now(clock)
      const error: PeerError = Result.isSuccess(opened) ? yield* serve(opened.success, foreground) : opened.failure
      const uptimeMs = Timing.now(clock) - since
      const isRetryable: boolean = Replay.isRetryable(error, restarts >= 0)
      const delayMs: number = isRetryable ? yield* nextDelay(error, uptimeMs) : Infinity
      shortLives = Result.isSuccess(opened) && uptimeMs < restMs ? shortLives + 1 : 0
      const mustRest = isRetryable && (Result.isFailure(opened) || shortLives > crashesBeforeRest)
      restUntil = mustRest ? Timing.now(clock) + Math.max(restMs, Timing.retryAfterMs(error)) : -Infinity
      goDown(error, isRetryable)

      const ending = yield* Effect.forkIn(
        Result.isSuccess(opened) ? Effect.andThen(opened.success.drained, close) : close,
        connections,
        { startImmediately: true }
      )
      foreground = yield* Effect.timeoutOrElse(Effect.as(Deferred.await(wanted), true), {
        duration: delayMs,
        orElse: () => Effect.succeed(false)
      })
      if (Result.isSuccess(opened)) move({ _tag: "Connecting" })
      // Two processes of one server must not overlap: they may want the same lock or port.
      if (connector.isShared) yield* Fiber.await(ending)
      restUntil = -Infinity
    }
  })

  let supervisor: Fiber.Fiber<unknown> | undefined
  yield* Scope.addFinalizer(
    scope,
    Effect.suspend(() => {
      move({ _tag: "Off", reason: "removed" })
      return supervisor === undefined ? Effect.void : Fiber.interrupt(supervisor)
    })
  )

  const start = (): void => {
    if (isStarted || state._tag === "Off") return
    isStarted = true
    supervisor = Effect.runForkWith(services)(supervise)
  }

  const unavailable = (reason: PeerUnavailable["reason"]) => Effect.fail(new PeerUnavailable({ peer, reason }))

  /** `attempted` holds once this demand has seen an attempt begin or asked for one. */
  const demand = (force: boolean, attempted: boolean): Effect.Effect<Session, PeerUnavailable> =>
    Effect.suspend(() => {
      start()
      if (state._tag === "Off") return unavailable(state.reason)
      if (state._tag === "Up" && state.session.isOpen()) return Effect.succeed(state.session)
      const changed = Deferred.await(moved)
      if (state._tag !== "Down") return Effect.andThen(changed, demand(force, attempted || state._tag === "Connecting"))
      if (attempted || (!force && (state.isParked || Timing.now(clock) < restUntil))) return unavailable(state.error)
      Deferred.doneUnsafe(wanted, Effect.void)
      return Effect.andThen(changed, demand(force, true))
    })

  const next: Link["next"] = Effect.suspend(() => {
    if (state._tag === "Off") return unavailable(state.reason)
    return state._tag === "Up" && state.session.isOpen()
      ? Effect.succeed(state.session)
      : Effect.andThen(Deferred.await(moved), next)
  })

  return {
    state: () => state,
    steps: () => [...steps],
    watch: (watcher) => {
      watchers.set(watcher.owner, watcher)
      facts.forEach(watcher.notice)
      return () => {
        if (watchers.get(watcher.owner) === watcher) watchers.delete(watcher.owner)
      }
    },
    start,
    demand: (force = false) => Effect.suspend(() => demand(force, !isStarted)),
    next
  }
})
