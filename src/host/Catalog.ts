/** One user's merged tools or prompts: which names there are, and which peer each leads to. The rules are `Naming`'s. */
import * as NameOwners from "../core/NameOwners.ts"
import * as Naming from "../core/Naming.ts"
import { Attached } from "../internal/Attached.ts"
import * as Suggest from "../internal/Suggest.ts"
import { type Items, type Listing, toolFilter } from "../peer/Listing.ts"
import type { Kind } from "../peer/Lookup.ts"
import { ToolCollision, UncertainName } from "../protocol/RoutingError.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { HostedPeer } from "./HostedPeer.ts"
import * as Readiness from "./Readiness.ts"

/** What the catalogs of all users of a host share. */
export interface HostNames {
  /** Every name that one of the operator's peers has had. */
  readonly peerNames: ReadonlySet<string>
  readonly collisions: Naming.Collisions
  readonly reservesSlash: boolean
  /** A name that was decided by public lists alone means the same for every user, also for one who comes later. */
  readonly publicClaims: { readonly [K in Kind]: Map<string, Naming.Address> }
}

/** The names that one user has been given. */
export interface Given {
  readonly claims: ReadonlyArray<readonly [string, Naming.Address]>
  /** What was listed by address while its bare name was uncertain. It stays so, since a model may know it that way. */
  readonly addresses: ReadonlyArray<string>
}

/** One peer's part of a catalog. */
interface Part<A> {
  readonly listing: Listing<A>
  readonly isUncertain: boolean
  readonly collisions: Naming.Collisions
  readonly placed: Naming.Placement<A>
  /** How many names the peer has claimed in all. */
  readonly claimed: number
}

/** Most users get the same names for one list, and so hold one copy of its entries. */
const latestPlacements = new Attached<object, Naming.Placement<{ readonly name: string }>>()

const share = <A extends { readonly name: string }>(listing: Listing<A>, placed: Naming.Placement<A>) => {
  const latest = latestPlacements.get(listing) as Naming.Placement<A> | undefined
  const isSame =
    latest?.claims.size === placed.claims.size &&
    (["entries", "renamed", "uncertain", "skipped"] as const).every(
      (key) => latest[key].length === placed[key].length
    ) &&
    latest.entries.every(({ name }, index) => name === placed.entries[index]?.name) &&
    [...latest.claims.keys()].every((name) => placed.claims.has(name))
  if (isSame) return latest
  latestPlacements.set(listing, placed)
  return placed
}

/** Finds the entry of an item that has not changed. What others have made from that entry then stays valid. */
const entryFinder = <A extends { readonly name: string }>({ listing, placed }: Part<A>) => {
  const byLocalName = new Map<string, Naming.Entry<A>>()
  for (const entry of placed.entries) byLocalName.set(entry.localName, entry)
  return (item: A) => (listing.byKey.get(item.name) === item ? byLocalName.get(item.name) : undefined)
}

/** A name never moves, so a list with the same names as before is not sorted and named again. */
const withSameNames = <A extends { readonly name: string }>(
  { listing: earlier, placed }: Part<A>,
  { byKey }: Listing<A>
): Naming.Placement<A> | undefined => {
  if (placed.skipped.length > 0 || placed.entries.length !== byKey.size) return undefined
  const entries: Array<Naming.Entry<A>> = []
  for (const entry of placed.entries) {
    const item = byKey.get(entry.localName)
    if (item === undefined) return undefined
    entries.push(item === earlier.byKey.get(entry.localName) ? entry : Naming.entryOf(item, entry.peer, entry.name))
  }
  return { ...placed, entries, claims: new Map() }
}

const mayOwnNames = ({ isUsersOwn, connector }: HostedPeer): boolean =>
  !isUsersOwn && connector.settings.disabled !== true

/** A merged list. Its methods take the user's peers in order of name, and read their lists as they stand. */
export class Catalog<K extends Kind> {
  /** The first collision that `reject` met. */
  collision: ToolCollision | undefined
  readonly #kind: K
  readonly #hostNames: HostNames
  readonly #names: Naming.Names
  readonly #claims: Map<string, Naming.Address>
  readonly #addresses: Set<string>
  readonly #parts = new Map<string, Part<Items[K]>>()
  /** The peers whose pinned names have been reserved. */
  #pinned: WeakSet<HostedPeer> | undefined
  #merged: { parts: ReadonlyArray<Part<Items[K]>>; entries: ReadonlyArray<Naming.Entry<Items[K]>> } | undefined

  constructor(kind: K, hostNames: HostNames, given: Given | undefined) {
    const claims = (this.#claims = new Map(given?.claims))
    const publicClaims: Map<string, Naming.Address> = hostNames.publicClaims[kind]
    this.#kind = kind
    this.#hostNames = hostNames
    this.#addresses = new Set(given?.addresses)
    this.#names = { peers: hostNames.peerNames, claims: { get: (name) => claims.get(name) ?? publicClaims.get(name) } }
  }

  get given(): Given {
    return { claims: [...this.#claims], addresses: [...this.#addresses] }
  }

  /** Whether any name but an address can lead to an item. */
  get hasBareNames(): boolean {
    return this.#hostNames.collisions !== "qualify"
  }

  /** Where a name leads among the operator's peers, as far as is known right now. */
  resolve(name: string): Naming.Address | undefined {
    return Naming.resolve(this.#names, name)
  }

  /** The peer that a bare name has been given to. */
  ownerOf(name: string): string | undefined {
    const address = this.#names.claims.get(name)
    return address?.localName === name ? address.peer : undefined
  }

  /** The name under which a peer's item is listed. */
  nameOf({ peer, localName }: Naming.Address): string {
    const address = `${peer}/${localName}`
    const leadsToIt = (to: Naming.Address | undefined): boolean => to?.peer === peer && to.localName === localName
    const staysAddress = this.#addresses.has(address) && leadsToIt(this.resolve(address))
    return leadsToIt(this.#names.claims.get(localName)) && !staysAddress ? localName : address
  }

  /** Gives out the names that are certain by now. Only a peer whose list has changed is placed again. */
  update(peers: ReadonlyArray<ContextPeer>): void {
    // A saved list that is still being read may hold an older claim to any name.
    if (peers.every(({ saved }) => saved?.isRestored !== false)) this.#placeAll(peers, false)
  }

  /** The entries of the peers that are up or have a saved list. It is the same array until they change. */
  list(peers: ReadonlyArray<ContextPeer>): ReadonlyArray<Naming.Entry<Items[K]>> {
    const parts = this.#shownParts(peers)
    const merged = this.#merged
    if (merged?.parts.length === parts.length && merged.parts.every((part, index) => part === parts[index]))
      return merged.entries
    for (const { placed } of parts) for (const address of placed.uncertain) this.#addresses.add(address)
    const entries = ([] as Array<Naming.Entry<Items[K]>>).concat(...parts.map(({ placed }) => placed.entries))
    return (this.#merged = { parts, entries }).entries
  }

  /** The error for a bare name that some peer offers, and that one before it might offer too. */
  uncertainty(peers: ReadonlyArray<ContextPeer>, requested: string): UncertainName | undefined {
    if (this.#hostNames.collisions !== "prefix") return undefined
    if (this.#hostNames.reservesSlash && requested.includes("/")) return undefined
    const rivals = peers.filter(({ hosted }) => !hosted.isUsersOwn)
    const index = rivals.findIndex(({ lists }) => lists(this.#kind).lastKnown?.byKey.has(requested))
    const unlisted = rivals.slice(0, Math.max(index, 0)).filter((peer) => this.#isUnlisted(peer))
    if (unlisted.length === 0) return undefined
    const address = `${rivals[index]?.hosted.name}/${requested}`
    return new UncertainName({
      list: this.#kind,
      requested,
      address,
      unlisted: unlisted.map(({ hosted }) => hosted.name)
    })
  }

  /** The names that come close to one that leads nowhere. `owner` is the peer that it belongs to, if any. */
  suggest(peers: ReadonlyArray<ContextPeer>, requested: string, owner?: ContextPeer): ReadonlyArray<string> {
    const prefix = `${owner?.hosted.name}/`
    if (owner !== undefined && requested.startsWith(prefix)) {
      const own = this.#shownListing(owner)?.byKey.keys() ?? []
      return Suggest.near(requested.slice(prefix.length), own).map((name) => prefix + name)
    }
    return Suggest.near(
      requested,
      this.#shownParts(peers).flatMap(({ placed }) => placed.entries.map(({ name }) => name))
    )
  }

  #shownListing({ lists, supervisor, saved }: ContextPeer): Listing<Items[K]> | undefined {
    return lists(this.#kind).answerFrom(supervisor.session)?.listing ?? saved?.get(this.#kind)?.listing
  }

  #shownParts(peers: ReadonlyArray<ContextPeer>): ReadonlyArray<Part<Items[K]>> {
    this.#placeAll(peers, true)
    return peers
      .map((peer) => this.#shownListing(peer) && this.#parts.get(peer.hosted.name))
      .filter((part) => part !== undefined)
  }

  /** Whether a peer might offer any name. Under `reject` the operator has said that names do not collide. */
  #isUnlisted(peer: ContextPeer): boolean {
    const { hosted, lists } = peer
    if (!mayOwnNames(hosted)) return false
    if (lists(this.#kind).lastKnown !== undefined) return false
    return this.#hostNames.collisions === "prefix" || !Readiness.hasTried(peer, this.#kind)
  }

  /** Gives a peer those of some bare names that are free, before its list is placed. */
  #reserve(peer: string, wanted: ReadonlyArray<string>): void {
    const { collisions, reservesSlash } = this.#hostNames
    if (collisions === "qualify") return
    for (const localName of wanted) {
      if (this.resolve(localName) === undefined && !(reservesSlash && localName.includes("/")))
        this.#claims.set(localName, { peer, localName })
    }
  }

  /** Gives names back to the peers that had them in earlier runs. Under `reject` no two peers want one name. */
  #reserveSaved(owners: ReadonlyArray<ContextPeer>): void {
    const records = owners.flatMap(({ saved }) => saved?.takeOwners(this.#kind) ?? [])
    if (records.length === 0 || this.#hostNames.collisions === "reject") return
    const present = new Set(owners.map(({ hosted }) => hosted.name))
    for (const { peer, names } of NameOwners.oldestFirst(records)) if (present.has(peer)) this.#reserve(peer, names)
  }

  /** Gives pinned tools their names, so that the name of one that is withheld passes to no other peer. */
  #reservePinned(owners: ReadonlyArray<ContextPeer>): void {
    const unseen = owners.filter(
      ({ hosted }) => hosted.connector.pins !== undefined && this.#pinned?.has(hosted) !== true
    )
    for (const wasBare of [true, false]) {
      for (const { hosted } of unseen) {
        const { pins, settings } = hosted.connector
        const pinned = pins?.tools.filter(({ name, localName }) => (name === localName) === wasBare) ?? []
        this.#reserve(hosted.name, pinned.map(({ localName }) => localName).filter(toolFilter(settings)))
        this.#pinned = (this.#pinned ?? new WeakSet()).add(hosted)
      }
    }
  }

  #placeAll(peers: ReadonlyArray<ContextPeer>, evenIfUncertain: boolean): void {
    let [isUncertain, isPublic] = [false, true]
    const owners = peers.filter(({ hosted }) => mayOwnNames(hosted))
    this.#reserveSaved(owners)
    if (this.#kind === "tools") this.#reservePinned(owners)
    for (const peer of peers) {
      const listing = peer.lists(this.#kind).lastKnown
      // Where lists are saved, another user may have had a name from another peer in an earlier run.
      if (mayOwnNames(peer.hosted))
        isPublic &&= listing?.source.isPublic === true && peer.hosted.savedStore === undefined
      if (listing !== undefined) this.#place(peer, listing, isUncertain, isPublic)
      isUncertain ||= this.#isUnlisted(peer)
      if (isUncertain && !evenIfUncertain) return
    }
  }

  #place(peer: ContextPeer, listing: Listing<Items[K]>, isUncertain: boolean, isPublic: boolean): void {
    const { name, isUsersOwn, connector } = peer.hosted
    const before = this.#parts.get(name)
    if (before?.listing === listing && before.isUncertain === isUncertain) return
    const claimed = before?.claimed ?? 0
    // A user's own peer gets no bare name, which the application may mean for one of the operator's.
    const collisions = isUsersOwn ? "qualify" : this.#hostNames.collisions
    const constraints = {
      // Names are never given back, so a server that keeps inventing them is held to twice the limit of one list.
      room: 2 * connector.settings.limits.listItems - claimed,
      isUncertain,
      addresses: this.#addresses,
      reservesSlash: this.#hostNames.reservesSlash
    }
    // An uncertain name may have become certain, and a user's own peer may have taken the place of the operator's.
    const isSettled = before?.collisions === collisions && !before.isUncertain && !isUncertain
    const own =
      (isSettled ? withSameNames(before, listing) : undefined) ??
      Naming.place(this.#names, collisions, name, listing.items, constraints, before && entryFinder(before))
    const placed = share(listing, own)
    const claims = isPublic && !isUsersOwn ? this.#hostNames.publicClaims[this.#kind] : this.#claims
    placed.claims.forEach((address, claim) => claims.set(claim, address))
    const { rejected, renamed, skipped } = placed
    this.#parts.set(name, { listing, isUncertain, collisions, placed, claimed: claimed + placed.claims.size })
    if (placed.claims.size + renamed.length > 0) peer.saved?.named()
    if (rejected !== undefined)
      this.collision ??= new ToolCollision({ tool: rejected.name, peers: [rejected.holder, name] })
    if (renamed.length > 0) peer.notice({ _tag: "Renamed", list: this.#kind, items: renamed })
    if (skipped.length > 0) peer.notice({ _tag: "Skipped", list: this.#kind, items: skipped })
  }
}
