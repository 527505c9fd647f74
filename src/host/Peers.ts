/** Which peers a host has: the operator's, which everyone sees, and those that users have added for themselves. */
import * as Naming from "../core/Naming.ts"
import type { Owner } from "../rpc/Owner.ts"
import type { HostedPeer } from "./HostedPeer.ts"

type User = Owner["user"]

const inOrder = (peers: Iterable<HostedPeer>): ReadonlyArray<HostedPeer> =>
  [...peers].sort((a, b) => Naming.byCodePoint(a.name, b.name))

/** A user who keeps adding and removing peers cannot grow the host without end. */
const maxNamesOfUser = 1000

/** The peers of the operator, or of one user. */
interface Group {
  readonly current: Map<string, HostedPeer>
  /** Every name that one of them has had. */
  readonly names: Set<string>
}

/** The table of peers. */
export class Peers {
  readonly #operator: Group = { current: new Map(), names: new Set() }
  readonly #users = new Map<string, Group>()
  #sorted: ReadonlyArray<HostedPeer> | undefined

  /** Every name that one of the operator's peers has had. The set grows with the host. */
  get operatorNames(): ReadonlySet<string> {
    return this.#operator.names
  }

  /** The peer that a user means by a name. */
  get(user: User, name: string): HostedPeer | undefined {
    return this.#own(user)?.current.get(name) ?? this.#operator.current.get(name)
  }

  /** The peers that a user sees, in order of name. */
  all(user: User): ReadonlyArray<HostedPeer> {
    const common = (this.#sorted ??= inOrder(this.#operator.current.values()))
    const own = this.#own(user)?.current
    return own === undefined ? common : inOrder([...common.filter(({ name }) => !own.has(name)), ...own.values()])
  }

  /** The peers that a user has added. */
  addedBy(user: string): ReadonlyMap<string, HostedPeer> {
    return this.#own(user)?.current ?? new Map()
  }

  /** Whether a name is, or has been, that of a peer which a user sees. */
  hasHad(user: User, name: string): boolean {
    return this.#operator.names.has(name) || this.#own(user)?.names.has(name) === true
  }

  /** Where a name leads, if it is an address at one of a user's own peers. */
  ownAddress(user: User, name: string): Naming.Address | undefined {
    const own = this.#own(user)
    const address = own && Naming.addressed(own.names, name)
    // The name of a peer that the user has removed stays reserved, unless the operator has taken it.
    const isTaken = address && !own.current.has(address.peer) && Naming.addressed(this.#operator.names, name)
    return isTaken ? undefined : address
  }

  /** The users' peers whose addresses one of the operator's, of this name, would overlap. */
  conflictsWith(name: string): ReadonlyArray<readonly [user: string, peer: HostedPeer]> {
    return [...this.#users].flatMap(([user, { current }]) =>
      [...current.values()].filter((peer) => Naming.overlap(peer.name, name)).map((peer) => [user, peer] as const)
    )
  }

  /** Puts a peer in, or with none takes the name's out. Gives the one that was there. */
  set(user: User, name: string, peer: HostedPeer | undefined): HostedPeer | undefined {
    const group =
      user === undefined ? this.#operator : (this.#users.get(user) ?? { current: new Map(), names: new Set() })
    const previous = group.current.get(name)
    if (peer === undefined) group.current.delete(name)
    else group.current.set(name, peer)
    group.names.add(name)
    if (user === undefined) this.#sorted = undefined
    else {
      this.#users.set(user, group)
      const oldest = group.names.size > maxNamesOfUser && [...group.names].find((each) => !group.current.has(each))
      if (typeof oldest === "string") group.names.delete(oldest)
    }
    return previous
  }

  #own(user: User): Group | undefined {
    return user === undefined ? undefined : this.#users.get(user)
  }
}
