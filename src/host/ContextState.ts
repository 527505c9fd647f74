/** All that a host holds for one user, or for the operator. Whatever is private is reached from here. */
import * as Effect from "effect/Effect"
import type { Kind } from "../peer/Lookup.ts"
import type { Owner } from "../rpc/Owner.ts"
import { Catalog, type Given, type HostNames } from "./Catalog.ts"
import { ContextPeer } from "./ContextPeer.ts"
import type { Events } from "./Events.ts"
import type { HostedPeer } from "./HostedPeer.ts"

/** The names that one user has been given, for each kind of list. */
export type Names = Readonly<Record<Kind, Given>>

/** Room for a user's devices, and for a token beside the one that it replaces. */
const maxIdleLogins = 3

/** One user's catalogs and connections. Nothing in it is started until it is used. */
export class ContextState {
  readonly user: Owner["user"]
  readonly events: Events
  readonly catalogs: { readonly [K in Kind]: Catalog<K> }
  /** How many operations and streams are using it. */
  uses = 0
  /** By peer name, one for each login. */
  readonly #peers = new Map<string, ReadonlyArray<ContextPeer>>()

  constructor(user: Owner["user"], events: Events, hostNames: HostNames, names?: Names) {
    this.user = user
    this.events = events
    this.catalogs = {
      tools: new Catalog("tools", hostNames, names?.tools),
      prompts: new Catalog("prompts", hostNames, names?.prompts)
    }
  }

  /** The peer for the login with this token, or with none. */
  peer(hosted: HostedPeer, token: string | undefined): ContextPeer {
    const logins = this.#peers.get(hosted.name) ?? []
    for (const peer of logins) if (peer.hosted === hosted && peer.token === token && !peer.isRetired) return peer
    const idle = logins.filter((peer) => !peer.isRetired && peer.idleMs() !== undefined)
    const unwanted = idle.sort((a, b) => (a.idleMs() ?? 0) - (b.idleMs() ?? 0)).slice(maxIdleLogins - 1)
    const made = new ContextPeer(hosted, { user: this.user, token }, this.events, (kind, name) =>
      this.catalogs[kind].ownerOf(name)
    )
    this.#peers.set(hosted.name, [made, ...logins.filter((peer) => !peer.isRetired && !unwanted.includes(peer))])
    for (const peer of unwanted) peer.retire()
    return made
  }

  /** Lets go of a peer that has been removed from the host. */
  forget(hosted: HostedPeer): void {
    const others = this.#peers.get(hosted.name)?.filter((peer) => peer.hosted !== hosted) ?? []
    if (others.length === 0) this.#peers.delete(hosted.name)
    else this.#peers.set(hosted.name, others)
  }

  /** Ends its connections. Nobody is using it. */
  close(): Effect.Effect<void> {
    return Effect.forEach([...this.#peers.values()].flat(), (peer) => peer.close(), {
      concurrency: "unbounded",
      discard: true
    })
  }
}
