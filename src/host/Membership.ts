/** The members of a host that add and remove peers: the operator's for everyone, and a user's for that user alone. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import type { Peer } from "../peer/Peer.ts"
import { PeerDenied } from "../protocol/RoutingError.ts"
import type { Owner } from "../rpc/Owner.ts"
import { unknownPeer } from "./Calls.ts"
import type { Contexts } from "./Contexts.ts"
import { Reporter } from "./Events.ts"
import type { Host } from "./Host.ts"
import * as HostedPeer from "./HostedPeer.ts"
import type { Peers } from "./Peers.ts"
import * as UserPeers from "./UserPeers.ts"

/** What the members are built on. */
export interface Deps {
  readonly host: HostedPeer.Deps
  readonly contexts: Contexts
  readonly peers: Peers
  readonly userPeers: UserPeers.UserPeerOptions
  /** Runs after the operator has added a peer. */
  readonly onAdded: (hosted: HostedPeer.HostedPeer) => Effect.Effect<void>
}

/** The members, for one host. */
export const make = ({ host, contexts, peers, userPeers, onAdded }: Deps): Pick<Host, "setPeer" | "removePeer"> => {
  /** Changes the table in one step, and gives the Effect that stops the peer which has left it. */
  const swap = (user: Owner["user"], name: string, next: HostedPeer.HostedPeer | undefined): Effect.Effect<void> => {
    const previous = peers.set(user, name, next)
    const states = user === undefined ? contexts.all() : [contexts.get(user)]
    if (previous !== undefined) for (const state of states) state?.forget(previous)
    ;(user === undefined ? host.everyoneEvents : states[0]?.events)?.peersChanged()
    return previous === undefined ? Effect.void : Scope.close(previous.scope, Exit.void)
  }

  /** A name means the operator's peer, so a user's own of that name gives way. */
  const displace = (next: HostedPeer.HostedPeer): ReadonlyArray<Effect.Effect<void>> =>
    peers.conflictsWith(next.name).map(([user, { name, log }]) => {
      const events = contexts.get(user)?.events
      if (events !== undefined) new Reporter(name, events, log).notice({ _tag: "PeerReplaced" })
      return swap(user, name, undefined)
    })

  const setPeer = Effect.fnUntraced(function* <E, R>(name: string, layer: Layer.Layer<Peer, E, R>) {
    const user = yield* contexts.user
    const built = yield* HostedPeer.build(name, layer, host)
    const stopped = Deferred.makeUnsafe<void>()
    const origin = user === undefined ? undefined : { allowPrivateAddresses: userPeers.allowPrivateAddresses === true }
    const next = yield* HostedPeer.make(name, built, host, {
      user: origin,
      predecessorStopped: Deferred.await(stopped)
    })

    const commit = Effect.suspend((): Effect.Effect<void, PeerDenied> => {
      const { transport } = built.definition
      const reason = user === undefined ? undefined : UserPeers.refuse(peers, userPeers, user, name, transport)
      if (reason !== undefined) return Effect.fail(new PeerDenied({ peer: name, reason }))
      const stops = [...(user === undefined ? displace(next) : []), swap(user, name, next)]
      return Effect.all(stops, { concurrency: "unbounded", discard: true })
    })
    yield* commit.pipe(
      Effect.onError(() => Scope.close(built.scope, Exit.void)),
      Effect.andThen(Deferred.succeed(stopped, undefined)),
      Effect.andThen(user === undefined ? onAdded(next) : Effect.void),
      Effect.uninterruptible
    )
  })

  const removePeer = Effect.fnUntraced(function* (name: string) {
    const user = yield* contexts.user
    const hosted = peers.get(user, name)
    if (hosted === undefined)
      return yield* unknownPeer(
        name,
        peers.all(user).map((peer) => peer.name)
      )
    if (user !== undefined && !hosted.isUsersOwn)
      return yield* new PeerDenied({ peer: name, reason: "it is the operator's" })
    yield* swap(user, name, undefined)
  }, Effect.uninterruptible)

  return { setPeer, removePeer }
}
