/**
 * The naming rules of a merged catalog, for tools and prompts alike.
 *
 * Two tables decide every name. `claims` holds the names that have been given out, and only ever grows, so a name
 * never moves. `peers` holds every peer name that the host has had, and reserves `<peer>/` for that peer.
 */
import type * as Types from "effect/Types"
import { quote } from "../internal/Text.ts"
import type { Skipped } from "../protocol/Notice.ts"

/** What happens when two peers offer one name. No policy overwrites. */
export type Collisions = "prefix" | "reject" | "qualify"

/** Where a name leads. */
export interface Address {
  readonly peer: string
  /** The name that the peer itself uses. */
  readonly localName: string
}

/** A server's definition under its catalog name. */
export type Entry<A> = A & Address

/** A definition under a catalog name. */
export const entryOf = <A extends { readonly name: string }>(item: A, peer: string, name: string): Entry<A> => {
  // The address is assigned last so that a server cannot forge it. A literal that begins with a spread is ten times
  // slower on Node 20.
  const entry: Types.Mutable<Partial<Address> & { name: string }> = { peer, ...item }
  entry.name = name
  entry.peer = peer
  entry.localName = item.name
  return entry as Entry<A>
}

/** The two tables. */
export interface Names {
  readonly peers: ReadonlySet<string>
  readonly claims: Pick<ReadonlyMap<string, Address>, "get">
}

/** Orders texts by code point, where `<` would order them by UTF-16 unit. */
export const byCodePoint = (a: string, b: string): number => {
  let i = 0
  while (i < a.length && a.charCodeAt(i) === b.charCodeAt(i)) i++
  return (a.codePointAt(i) ?? -1) - (b.codePointAt(i) ?? -1)
}

/** Items with distinct names, in code-point order. The engine's own order is the same unless there are surrogates. */
const inOrder = <A extends { readonly name: string }>(items: ReadonlyArray<A>): ReadonlyArray<A> =>
  items.some(({ name }) => /[\ud800-\udfff]/.test(name))
    ? items.toSorted((a, b) => byCodePoint(a.name, b.name))
    : items.toSorted((a, b) => (a.name < b.name ? -1 : 1))

/** The peer whose address a name is. Where both `a` and `a/b` are peers, `a/b/c` is the address of the longer. */
export const addressed = (peers: ReadonlySet<string>, name: string): Address | undefined => {
  for (let slash = name.lastIndexOf("/"); slash > 0; slash = name.lastIndexOf("/", slash - 1)) {
    const peer = name.slice(0, slash)
    if (peers.has(peer)) return { peer, localName: name.slice(slash + 1) }
  }
  return undefined
}

/** Whether an address at one of two peers could be read as an address at the other. */
export const overlap = (a: string, b: string): boolean => `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`)

/** Where a name leads, if anywhere. The cost does not depend on the size of the catalog. */
export const resolve = (names: Names, name: string): Address | undefined =>
  names.claims.get(name) ?? addressed(names.peers, name)

/** One peer's part of the catalog. */
export interface Placement<A> {
  /** In order of local name. */
  readonly entries: ReadonlyArray<Entry<A>>
  /** To be added to the table of claims. */
  readonly claims: ReadonlyMap<string, Address>
  readonly renamed: ReadonlyArray<{ readonly localName: string; readonly name: string }>
  readonly skipped: ReadonlyArray<Skipped>
  /** The addresses of the items whose bare name is free so far, and may belong to an earlier peer. */
  readonly uncertain: ReadonlyArray<string>
  /** The first name that `reject` refused, and the peer that holds it. */
  readonly rejected: { readonly name: string; readonly holder: string } | undefined
}

/** What limits the names that a peer gets. */
export interface Constraints {
  /** How many more names it may claim. */
  readonly room?: number
  /** An earlier peer's list is not known, so any bare name that is still free may be that peer's. */
  readonly isUncertain?: boolean
  /** Items that keep their address as their entry's name, though their bare name may lead to them too. */
  readonly addresses?: ReadonlySet<string>
  /** No bare name may hold a slash, because it could be an address at a peer that a user has added. */
  readonly reservesSlash?: boolean
}

/** Names one peer's items, whose own names are distinct. An entry that `earlierEntry` gives is kept if its name is. */
export const place = <A extends { readonly name: string }>(
  names: Names,
  collisions: Collisions,
  peer: string,
  items: ReadonlyArray<A>,
  { room = Infinity, isUncertain = false, addresses, reservesSlash = false }: Constraints = {},
  earlierEntry?: (item: A) => Entry<A> | undefined
): Placement<A> => {
  const entries: Array<Entry<A>> = []
  const claims = new Map<string, Address>()
  const renamed: Array<{ localName: string; name: string }> = []
  const skipped: Array<Skipped> = []
  const uncertain: Array<string> = []
  let rejected: Placement<A>["rejected"]

  /** Whether a name leads to this item already, or is free and there is room to claim it. */
  const take = (name: string, localName: string, holder: Address | undefined, claim: Address | undefined): boolean => {
    if (holder !== undefined && (holder.peer !== peer || holder.localName !== localName)) return false
    if (claim !== undefined) return true
    if (claims.size >= room) return false
    claims.set(name, { peer, localName })
    return true
  }

  const enter = (item: A, name: string): void => {
    const earlier = earlierEntry?.(item)
    entries.push(earlier?.name === name ? earlier : entryOf(item, peer, name))
  }

  for (const item of inOrder(items)) {
    const localName = item.name
    const address = `${peer}/${localName}`
    const hasSlash = localName.includes("/")
    // An address with a slash in its local part could fall to a peer that is added later, so it is claimed too.
    const isClaimed = hasSlash && take(address, localName, resolve(names, address), names.claims.get(address))
    // Most items keep their own name, and are spared the lookup of their address.
    const hasAddress = (): boolean => isClaimed || (!hasSlash && names.claims.get(address) === undefined)
    const claim = names.claims.get(localName)
    const holder = claim ?? (hasSlash ? addressed(names.peers, localName) : undefined)
    const mayBeBare = collisions !== "qualify" && !(reservesSlash && hasSlash)
    const mustWait = isUncertain && holder === undefined

    if (mayBeBare && !mustWait && take(localName, localName, holder, claim)) {
      enter(
        item,
        addresses !== undefined && addresses.size > 0 && addresses.has(address) && hasAddress() ? address : localName
      )
    } else if (mayBeBare && collisions === "reject" && holder !== undefined && holder.peer !== peer) {
      rejected ??= { name: localName, holder: holder.peer }
      skipped.push({ name: localName, reason: `the name belongs to ${quote(holder.peer)}` })
    } else if (hasAddress()) {
      enter(item, address)
      if (!mayBeBare) continue
      if (mustWait) uncertain.push(address)
      else renamed.push({ localName, name: address })
    } else {
      skipped.push({ name: localName, reason: "neither its name nor its address is free" })
    }
  }
  return { entries, claims, renamed, skipped, uncertain, rejected }
}
