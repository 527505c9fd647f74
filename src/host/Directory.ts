/** One context's merged tools or prompts: which names there are, and which peer each leads to. */
import * as Effect from "effect/Effect"
import * as Naming from "../core/Naming.ts"
import * as Suggest from "../internal/Suggest.ts"
import type { Items, Listing } from "../peer/Listing.ts"
import type { Unknown } from "../protocol/RoutingError.ts"
import { ToolCollision } from "../protocol/RoutingError.ts"
import type * as Feed from "./Feed.ts"
import type { Seat } from "./Seat.ts"

/** A merged list. */
export interface Directory<A> {
  /** Every entry, after each peer's first attempt and a refresh of the stale lists. */
  readonly list: Effect.Effect<ReadonlyArray<Naming.Entry<A>>>
  /** Where a name leads, as far as is known right now. */
  readonly resolve: (name: string) => Naming.Address | undefined
  /** Where a name leads, once the peers that could still claim it have had their say. */
  readonly await: (name: string) => Effect.Effect<Naming.Address | undefined>
  /** The first peer whose first attempt is still holding up the giving of names. */
  readonly waitingFor: () => string | undefined
  /** The catalog name of a peer's item. */
  readonly nameOf: (address: Naming.Address) => string
  /** What to say of a name that leads nowhere. */
  readonly unknown: (name: string, peer?: string) => Unknown
  /** A peer's list has changed, or the peer has come or gone. Only its own part is placed again. */
  readonly update: (peer: string) => void
  /** The first collision that `reject` met. */
  readonly collision: () => ToolCollision | undefined
  /** The names that came from this context's private lists. */
  readonly claims: ReadonlyMap<string, Naming.Address>
}

/** What a directory merges. */
export interface Source {
  /** In order of name. */
  readonly seats: () => ReadonlyMap<string, Seat>
  /** Every name that a peer of this host has had. */
  readonly peers: ReadonlySet<string>
  readonly collisions: Naming.Collisions
  /** A name that comes from a public list means the same in every context, also in one that comes later. */
  readonly publicClaims: { readonly [K in Feed.Kind]: Map<string, Naming.Address> }
}

/** `claims` holds the names that this context has been given before. */
export const make = <K extends Feed.Kind>(
  kind: K,
  { seats, peers, collisions, publicClaims }: Source,
  claims: Map<string, Naming.Address>
): Directory<Items[K]> => {
  type Entry = Naming.Entry<Items[K]>
  const shared: Map<string, Naming.Address> = publicClaims[kind]
  const names: Naming.Names = { peers, claims: { get: (name) => claims.get(name) ?? shared.get(name) } }
  const feedOf = (seat: Seat): Feed.Feed<Items[K]> => seat.feeds[kind]
  const parts = new Map<string, { readonly listing: Listing<Items[K]>; readonly entries: ReadonlyArray<Entry> }>()
  const claimed = new Map<string, number>()
  /** The first peers get their names strictly in order, so that the catalog never depends on who started first. */
  const queue = new Set(seats().keys())
  let merged: ReadonlyArray<Entry> | undefined
  let collision: ToolCollision | undefined

  const place = (peer: string): void => {
    const seat = seats().get(peer)
    const listing = seat && feedOf(seat).listing()
    if (listing === parts.get(peer)?.listing) return
    merged = undefined
    if (seat === undefined || listing === undefined) return void parts.delete(peer)

    // Names are never given back, so a server that keeps inventing them is held to twice the limit of one list.
    const held = claimed.get(peer) ?? 0
    const placed = Naming.place(
      names,
      collisions,
      peer,
      listing.items,
      2 * seat.connector.settings.limits.listItems - held
    )
    placed.claims.forEach((address, name) => (listing.source.isPublic ? shared : claims).set(name, address))
    claimed.set(peer, held + placed.claims.size)
    parts.set(peer, { listing, entries: placed.entries })
    if (placed.rejected !== undefined)
      collision ??= new ToolCollision({ tool: placed.rejected.name, peers: [placed.rejected.holder, peer] })
    if (placed.renamed.length > 0) seat.notice({ _tag: "Renamed", list: kind, items: placed.renamed })
    if (placed.skipped.length > 0) seat.notice({ _tag: "Skipped", list: kind, items: placed.skipped })
  }

  const update = (peer: string): void => {
    if (!queue.has(peer)) return place(peer)
    for (const first of queue) {
      const seat = seats().get(first)
      if (seat !== undefined && !feedOf(seat).hasTried()) return
      queue.delete(first)
      place(first)
    }
  }

  const entries = (): ReadonlyArray<Entry> =>
    (merged ??= ([] as Array<Entry>).concat(...Array.from(seats().keys(), (peer) => parts.get(peer)?.entries ?? [])))

  const feeds = (): Array<Feed.Feed<Items[K]>> => Array.from(seats().values(), feedOf)
  const readAll = (some: ReadonlyArray<Feed.Feed<Items[K]>>): Effect.Effect<void> =>
    some.length === 1 && some[0] !== undefined
      ? some[0].read
      : Effect.forEach(some, (feed) => feed.read, { concurrency: "unbounded", discard: true })
  const resolve = (name: string): Naming.Address | undefined => Naming.resolve(names, name)

  return {
    list: Effect.withFiber((fiber) =>
      Effect.map(readAll(feeds().filter((feed) => !feed.isFresh(fiber.context))), entries)
    ),
    resolve,
    await: Effect.fnUntraced(function* (name: string) {
      for (const feed of feeds()) feed.start()
      for (const feed of feeds()) if (resolve(name) === undefined) yield* feed.tried
      // A call may have just added the tool that the next call names.
      if (resolve(name) === undefined) yield* readAll(feeds().filter((feed) => feed.isBehind()))
      return resolve(name)
    }),
    waitingFor: () => queue.values().next().value,
    nameOf: ({ peer, localName }) => {
      const holder = names.claims.get(localName)
      return holder?.peer === peer && holder.localName === localName ? localName : `${peer}/${localName}`
    },
    unknown: (requested, peer) => {
      const seat = peer === undefined ? undefined : seats().get(peer)
      const own = seat && requested.startsWith(`${peer}/`) ? feedOf(seat).listing()?.items : undefined
      const suggestions =
        own === undefined
          ? Suggest.near(
              requested,
              entries().map(({ name }) => name)
            )
          : Suggest.near(
              requested.slice(`${peer}/`.length),
              own.map(({ name }) => name)
            ).map((name) => `${peer}/${name}`)
      return { requested, suggestions, peer }
    },
    update,
    collision: () => collision,
    claims
  }
}
