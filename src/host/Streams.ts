/** The members of a host that are streams. While one is open, its user's peers are followed in the background. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { Broadcast } from "../internal/Broadcast.ts"
import { endWhen } from "../internal/EndWhen.ts"
import type { ResourceEvent } from "../peer/ResourceWatch.ts"
import type { Session } from "../peer/Session.ts"
import type { MissingCapability } from "../protocol/RequestError.ts"
import { PeerRemoved, PeerUnavailable } from "../protocol/RoutingError.ts"
import * as Backoff from "../rpc/Backoff.ts"
import type { Owner } from "../rpc/Owner.ts"
import { findPeer } from "./Calls.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { Contexts } from "./Contexts.ts"
import type { ContextState } from "./ContextState.ts"
import type { Events, PeerEvent } from "./Events.ts"
import * as Following from "./Following.ts"
import type { Host } from "./Host.ts"
import type { HostedPeer } from "./HostedPeer.ts"
import { statusOf } from "./Queries.ts"
import * as Readiness from "./Readiness.ts"

/** What the streams are built on. */
export interface Deps {
  readonly contexts: Contexts
  readonly everyone: Events
  /** Whether watching the status starts the peers. */
  readonly isEager: boolean
}

type WatchError = PeerUnavailable | MissingCapability

/** How far a consumer of notices or log messages may fall behind. */
const backlog = 1024

/** Follows each peer of the fiber's context, present and future, until the scope closes. */
export const followAll = Effect.fnUntraced(function* (
  { contexts, everyone }: Deps,
  shouldStart: boolean
): Effect.fn.Return<ContextState, never, Scope.Scope> {
  const state = yield* contexts.hold
  const followed = new WeakSet<ContextPeer>()
  const followNew = (isFirst: boolean) =>
    contexts.use((caller) =>
      Effect.forEach(
        caller.peers().filter((peer) => !followed.has(peer) && followed.add(peer)),
        Effect.fnUntraced(function* (peer) {
          yield* Effect.forkScoped(Following.follow(peer), { startImmediately: true })
          // A token was given for the server that had this name then, which a later one need not be.
          const mayStart = shouldStart && (isFirst || peer.token === undefined) && !Readiness.staysIdle(peer, "tools")
          if (mayStart && peer.supervisor.state._tag === "Idle") yield* peer.supervisor.beginConnect("background")
        })
      )
    )
  const changes = yield* Broadcast.subscribe([state.events.peerChanges, everyone.peerChanges], 1)
  yield* followNew(true)
  yield* Effect.forkScoped(Stream.runForEach(Stream.fromQueue(changes), () => followNew(false)))
  return state
})

/** Whether this is still the login that the fiber's context has to a peer. */
const isCurrent = (contexts: Contexts, name: string, login: Owner): Effect.Effect<boolean> =>
  contexts.use((caller) => {
    const hosted = caller.find(name)
    return Effect.map(caller.checkLogins(hosted ? [caller.peer(hosted)] : []), ([current]) => current === login)
  })

/** The next session, with nobody waiting who could sign in. A source of credentials that fails is asked again. */
const nextSession = Effect.fnUntraced(function* ({ supervisor, hosted }: ContextPeer) {
  const nextDelay = Backoff.make(hosted.connector.settings.reconnectSchedule)
  if (supervisor.state._tag === "Idle") yield* supervisor.beginConnect("background")
  while (true) {
    const result = yield* Effect.result(supervisor.nextSession())
    if (Result.isSuccess(result)) return result.success
    const { reason } = result.failure
    const delayMs = reason._tag === "Unauthorized" && reason.reason === "failed" ? yield* nextDelay(reason) : Infinity
    if (delayMs === Infinity) return yield* result.failure
    yield* Effect.andThen(Effect.sleep(delayMs), supervisor.beginConnect("listing"))
  }
})

/** Watches a resource on this session, and then on each one after it. */
const watchAcrossSessions = (
  peer: ContextPeer,
  session: Session,
  uri: string
): Stream.Stream<ResourceEvent, WatchError> =>
  Stream.concat(
    session.watch(uri, peer),
    Stream.unwrap(Effect.map(nextSession(peer), (next) => watchAcrossSessions(peer, next, uri)))
  )

/** Watches a resource as the context's present login, and then as each one after it. */
const watchAcrossLogins = (
  contexts: Contexts,
  hosted: HostedPeer,
  uri: string
): Stream.Stream<ResourceEvent, WatchError> => {
  const open = (connect: (peer: ContextPeer) => Effect.Effect<Session, PeerUnavailable>) =>
    contexts.use(
      Effect.fnUntraced(function* (caller) {
        const { name } = hosted
        if (caller.find(name) !== hosted || hosted.scope.state._tag === "Closed")
          return yield* new PeerUnavailable({ peer: name, reason: new PeerRemoved({ peer: name }) })
        const peer = yield* caller.checkLogin(caller.peer(hosted))
        yield* peer.holdForCalls
        yield* Effect.forkScoped(Following.follow(peer), { startImmediately: true })
        return Stream.unwrap(Effect.map(connect(peer), (session) => watchAcrossSessions(peer, session, uri))).pipe(
          Stream.filterEffect(() => isCurrent(contexts, name, peer)),
          Stream.catch((error) => (peer.isRetired ? Stream.empty : Stream.fail(error))),
          endWhen(Deferred.await(peer.retired))
        )
      })
    )
  return Stream.concat(Stream.unwrap(open(Readiness.connect)), Stream.forever(Stream.unwrap(open(nextSession))))
}

/** The members that this file implements. */
export type Streams = Pick<Host, "changes" | "notices" | "logs" | "subscribe">

/** The members, for these contexts. */
export const make = (deps: Deps): Streams => {
  const { contexts, everyone, isEager } = deps

  /** The events for the fiber's context, without those of its user's other logins. */
  const subscribe = Effect.fnUntraced(function* <A extends { readonly peer: string }>(
    source: (events: Events) => Broadcast<PeerEvent<A>>
  ) {
    const { events } = yield* followAll(deps, false)
    const queue = yield* Broadcast.subscribe([source(events), source(everyone)], backlog)
    return Stream.fromQueue(queue).pipe(
      Stream.filterEffect(({ value, owner }) =>
        owner === undefined ? Effect.succeed(true) : isCurrent(contexts, value.peer, owner)
      ),
      Stream.map(({ value }) => value)
    )
  })

  const status = contexts.use((caller) => Effect.map(caller.currentPeers(), () => statusOf(caller)))

  return {
    changes: Stream.unwrap(
      Effect.map(followAll(deps, isEager), ({ events }) =>
        Stream.mapEffect(
          Broadcast.stream([events.changes, everyone.changes], 1, () => [undefined]),
          () => status
        )
      )
    ),
    notices: Stream.unwrap(
      Effect.gen(function* () {
        const later = yield* subscribe((events) => events.notices)
        const recent = new Set((yield* status).notices)
        return Stream.concat(
          Stream.fromIterable([...recent]),
          Stream.filter(later, (notice) => !recent.has(notice))
        )
      })
    ),
    logs: Stream.unwrap(subscribe((events) => events.logs)),
    subscribe: (name, uri) =>
      contexts.hold.pipe(
        Effect.andThen(contexts.use((caller) => findPeer(caller, name))),
        Effect.map((hosted) => watchAcrossLogins(contexts, hosted, uri)),
        Stream.unwrap
      )
  }
}
