/** The members of a host that add and remove peers: the operator's for everyone, and a user's for that user alone. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { Browser } from "../auth/oauth/Browser.ts"
import * as Handlers from "../era/Handlers.ts"
import * as Peer from "../peer/Peer.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import { PeerDenied } from "../protocol/RoutingError.ts"
import type { Owner } from "../rpc/Owner.ts"
import { findPeer } from "./Calls.ts"
import type { Contexts } from "./Contexts.ts"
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

/** The `Browser` and the input handlers of whoever adds a peer are that person's, and must not serve everyone. */
const withoutPersonal = <R>(caller: Context.Context<R>): Context.Context<R> =>
  Handlers.omit(Context.omit(Browser)(caller) as Context.Context<R>, Handlers.kinds)

/** The members, for one host. */
export const make = ({ host, contexts, peers, userPeers, onAdded }: Deps): Pick<Host, "setPeer" | "removePeer"> => {
  /** Changes the table in one step, and gives the Effect that stops the peer which has left it. */
  const swap = (user: Owner["user"], name: string, next: HostedPeer.HostedPeer | undefined): Effect.Effect<void> => {
    const previous = peers.set(user, name, next)
    // A user could otherwise fill the store with the lists of peers that they no longer have.
    if (user !== undefined) for (const { saved } of previous?.contextPeers ?? []) saved?.forget()
    const states = user === undefined ? contexts.all() : [contexts.get(user)]
    if (previous !== undefined) for (const state of states) state?.forget(previous)
    ;(user === undefined ? host.everyoneEvents : states[0]?.events)?.peersChanged()
    return previous === undefined ? Effect.void : Scope.close(previous.scope, Exit.void)
  }

  /**
   * A user's own peer cannot keep a name that the operator has taken. Nor may their calls and their token for it pass to
   * the operator's server. So the name leads nowhere for them, until they remove their peer.
   */
  const displace = Effect.fnUntraced(function* ([user, previous]: readonly [string, HostedPeer.HostedPeer]) {
    const { name } = previous
    const detail =
      "The operator has added a peer of this name. Remove yours with removePeer, and add it under another name."
    const built = yield* HostedPeer.build(name, Peer.unusable(new InvalidConfig({ peer: name, detail })), host)
    const placeholder = yield* HostedPeer.make(name, built, host)
    const isThere = peers.addedBy(user).get(name) === previous
    yield* isThere ? swap(user, name, placeholder) : Scope.close(built.scope, Exit.void)
  })

  const setPeer = Effect.fnUntraced(function* <E, R>(name: string, layer: Layer.Layer<Peer.Peer, E, R>) {
    const user = yield* contexts.user
    const built = yield* Effect.updateContext(HostedPeer.build(name, layer, host), withoutPersonal<R>)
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
      const stops = [swap(user, name, next), ...(user === undefined ? peers.conflictsWith(name).map(displace) : [])]
      return Effect.all(stops, { concurrency: "unbounded", discard: true })
    })
    yield* commit.pipe(
      Effect.onError(() => Scope.close(built.scope, Exit.void)),
      Effect.andThen(Deferred.succeed(stopped, undefined)),
      Effect.andThen(() => (user === undefined ? onAdded(next) : Effect.void)),
      Effect.uninterruptible
    )
  })

  const removePeer = Effect.fnUntraced(function* (name: string) {
    const user = yield* contexts.user
    yield* contexts.use((caller) => findPeer(caller, name))
    if (user !== undefined && !peers.addedBy(user).has(name))
      return yield* new PeerDenied({ peer: name, reason: "it is the operator's" })
    yield* swap(user, name, undefined)
  }, Effect.uninterruptible)

  return { setPeer, removePeer }
}
