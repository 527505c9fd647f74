/** The host as one operation sees it: one user, with the credentials of this operation and no others. */
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { type AuthContext, tokenFor } from "../auth/CurrentContext.ts"
import { maxWaitMs } from "../peer/ListSync.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { ContextState } from "./ContextState.ts"
import type { HostedPeer } from "./HostedPeer.ts"
import type { IdleStop, Use } from "./IdleStop.ts"
import type { Peers } from "./Peers.ts"

/** The token that selects a context's login to a peer. A process is sent none. */
const tokenOf = (context: AuthContext, { name, connector }: HostedPeer): string | undefined => {
  const token = connector.transport.kind === "http" ? tokenFor(context, name) : undefined
  return token && Redacted.value(token)
}

const isUnread = ({ saved, isRetired }: ContextPeer): boolean => saved?.isRestored === false && !isRetired

/** One operation's access to the peers. Each peer that it asks for stays in use until `release`. */
export class Caller {
  readonly state: ContextState
  readonly table: Peers
  readonly #context: AuthContext
  #used: Array<ContextPeer> | undefined
  #running: ReadonlyArray<readonly [IdleStop, Use]> | undefined

  constructor(state: ContextState, table: Peers, context: AuthContext) {
    this.state = state
    this.table = table
    this.#context = context
  }

  /** The peer of this name, if the user has one. */
  find(name: string): HostedPeer | undefined {
    return this.table.get(this.state.user, name)
  }

  /** The peer for the caller's login, as it stands. Before anything of it is shown or sent, use `checkLogin`. */
  peer(hosted: HostedPeer): ContextPeer {
    const peer = this.state.peer(hosted, tokenOf(this.#context, hosted))
    peer.acquire()
    // Most operations use one peer, and a push to an empty array would make room for seventeen.
    if (this.#used === undefined) this.#used = [peer]
    else this.#used.push(peer)
    return peer
  }

  /** Every peer of the user, in order of name. */
  peers(): ReadonlyArray<ContextPeer> {
    return this.table.all(this.state.user).map((hosted) => this.peer(hosted))
  }

  /** The same peer, or a new one with nothing in it if its credentials have become another login's. */
  checkLogin(peer: ContextPeer): Effect.Effect<ContextPeer> {
    const { isSameLogin } = peer
    if (isSameLogin === undefined) return Effect.succeed(peer)
    return Effect.map(isSameLogin, (isSame) => (isSame ? peer : this.#replace(peer)))
  }

  /** `checkLogin` for an operation with no deadline of its own. A login that cannot be told in time has changed. */
  checkLogins(peers: ReadonlyArray<ContextPeer>): Effect.Effect<ReadonlyArray<ContextPeer>> {
    if (peers.every(({ isSameLogin }) => isSameLogin === undefined)) return Effect.succeed(peers)
    const check = (peer: ContextPeer): Effect.Effect<ContextPeer> =>
      Effect.timeoutOrElse(this.checkLogin(peer), {
        duration: maxWaitMs,
        orElse: () => Effect.succeed(this.#replace(peer))
      })
    return Effect.forEach(peers, check, { concurrency: "unbounded" })
  }

  /** Every peer of the user for its present login, once its saved lists have been read. */
  currentPeers(): Effect.Effect<ReadonlyArray<ContextPeer>> {
    return Effect.flatMapEager(this.checkLogins(this.peers()), (peers) =>
      // A reading that was under way may have been for an earlier login.
      peers.some(isUnread) ? Effect.andThen(this.restore(peers), () => this.currentPeers()) : Effect.succeed(peers)
    )
  }

  /** The same peers, once their saved lists have been read. */
  restore(peers: ReadonlyArray<ContextPeer>): Effect.Effect<ReadonlyArray<ContextPeer>> {
    const unread = peers.filter(isUnread)
    if (unread.length === 0) return Effect.succeed(peers)
    const read = ({ saved }: ContextPeer) => saved?.restore() ?? Effect.void
    return Effect.as(Effect.forEach(unread, read, { concurrency: "unbounded", discard: true }), peers)
  }

  /** Keeps a peer from being stopped as idle until `release`. */
  keepRunning({ supervisor: { idleStop } }: ContextPeer, use: Use): void {
    if (idleStop === undefined) return
    idleStop.begin()
    this.#running = [...(this.#running ?? []), [idleStop, use]]
  }

  release(): void {
    if (this.#running !== undefined) for (const [idleStop, use] of this.#running) idleStop.end(use)
    for (const peer of this.#used ?? []) peer.release()
  }

  #replace(peer: ContextPeer): ContextPeer {
    peer.retire()
    return this.peer(peer.hosted)
  }
}
