/** The first step of a call: from a catalog name to the peer that owns it. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import * as Naming from "../core/Naming.ts"
import * as Options from "../core/Options.ts"
import * as Timer from "../internal/Timer.ts"
import * as Lookup from "../peer/Lookup.ts"
import { RequestTimeout } from "../protocol/RequestError.ts"
import type { ToolWithheld, UncertainName } from "../protocol/RoutingError.ts"
import { PeerRemoved, PeerUnavailable, UnknownPrompt, UnknownTool } from "../protocol/RoutingError.ts"
import type { CallOptions } from "../rpc/Call.ts"
import type { Caller } from "./Caller.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { ContextState } from "./ContextState.ts"
import type { HostedPeer } from "./HostedPeer.ts"
import * as Readiness from "./Readiness.ts"

interface NotFound {
  readonly tools: UnknownTool | ToolWithheld
  readonly prompts: UnknownPrompt
}

const notFoundErrors: {
  readonly [K in Lookup.Kind]: new (fields: Pick<UnknownTool, "requested" | "suggestions" | "peer">) => NotFound[K]
} = { tools: UnknownTool, prompts: UnknownPrompt }

/** A name to route. */
export interface Query<K extends Lookup.Kind> {
  readonly caller: Caller
  readonly kind: K
  readonly name: string
  /** The operator's state, whose catalog shows which peers are worth asking first. */
  readonly operator: ContextState
}

/** Where a name leads. */
export interface Route {
  readonly hosted: HostedPeer
  readonly localName: string
  /** The call's options, less the time that routing took. */
  readonly options: CallOptions | undefined
}

type RouteError<K extends Lookup.Kind> = NotFound[K] | UncertainName | PeerUnavailable

/** The error for a name that leads nowhere, or to a peer that does not have it. */
export const notFound = <K extends Lookup.Kind>(query: Query<K>, owner?: ContextPeer): NotFound[K] => {
  const { caller, kind, name } = query
  const localName = resolve(query)?.localName ?? name
  const catalog = caller.state.catalogs[kind]
  const possibleOwners = owner !== undefined ? [owner] : catalog.hasBareNames ? caller.peers() : []
  for (const { hosted, lists } of possibleOwners) {
    // Only a list of tools has anything withheld.
    const error = Lookup.withheld(hosted.name, lists(kind).lastKnown, localName)
    if (error !== undefined) return error as NotFound[K]
  }
  const suggestions = catalog.suggest(caller.peers(), name, owner)
  return new notFoundErrors[kind]({ requested: name, suggestions, peer: owner?.hosted.name })
}

const resolve = ({ caller, kind, name }: Query<Lookup.Kind>): Naming.Address | undefined =>
  caller.table.ownAddress(caller.state.user, name) ?? caller.state.catalogs[kind].resolve(name)

const routeTo = (
  { caller }: Query<Lookup.Kind>,
  { peer, localName }: Naming.Address,
  options: CallOptions | undefined
): Effect.Effect<Route, PeerUnavailable> => {
  const hosted = caller.find(peer)
  return hosted === undefined
    ? Effect.fail(new PeerUnavailable({ peer, reason: new PeerRemoved({ peer }) }))
    : Effect.succeed({ hosted, localName, options })
}

/** A list that is past its TTL still decides a name. One that is missing, or may lack a change, does not. */
const updateIfBehind = ({ caller, kind }: Query<Lookup.Kind>, given: ContextPeer): Effect.Effect<void> =>
  Effect.flatMap(caller.checkLogins([given]), ([peer = given]) =>
    Readiness.isInSync(peer, kind) || Readiness.staysIdle(peer, kind) ? Effect.void : Readiness.updateList(peer, kind)
  )

/** Gets the peers' lists together, and waits for them in order until one decides the name. */
const search = Effect.fnUntraced(function* <K extends Lookup.Kind>(
  query: Query<K>,
  onWait: (peer: string) => void
): Effect.fn.Return<Naming.Address, NotFound[K] | UncertainName, Scope.Scope> {
  const { caller, kind, name, operator } = query
  const catalog = caller.state.catalogs[kind]
  // Saved lists and pins can decide a name with no peer running.
  const decisive = caller.peers().find(({ saved, hosted }) => (saved ?? hosted.connector.pins) !== undefined)
  if (decisive !== undefined) {
    onWait(decisive.hosted.name)
    catalog.update(yield* caller.currentPeers())
    const known = resolve(query)
    if (known !== undefined) return known
  }
  const peers = caller.peers().filter(({ hosted }) => !hosted.isUsersOwn)
  const likelyOwner = operator.catalogs[kind].resolve(name)?.peer
  const split = peers.findIndex(({ hosted }) => hosted.name === likelyOwner) + 1

  for (const batch of [peers.slice(0, split), peers.slice(split)]) {
    const updates = yield* Effect.forEach(batch, (peer) =>
      Effect.map(Effect.forkScoped(updateIfBehind(query, peer)), (fiber) => [peer.hosted.name, fiber] as const)
    )
    for (const [peer, update] of updates) {
      onWait(peer)
      yield* Fiber.await(update)
      const current = caller.peers()
      catalog.update(current)
      const address = resolve(query)
      if (address !== undefined) return address
      const asked = current.filter(({ hosted }) => Naming.byCodePoint(hosted.name, peer) <= 0)
      const uncertainty = catalog.uncertainty(asked, name)
      if (uncertainty !== undefined) return yield* uncertainty
    }
  }
  return yield* Effect.fail(notFound(query))
}, Effect.scoped)

/** `search`, within the call's own total deadline if it has one. */
const searchInTime = <K extends Lookup.Kind>(
  query: Query<K>,
  options: CallOptions | undefined
): Effect.Effect<Route, RouteError<K> | RequestTimeout> => {
  let peer = ""
  const searching = search(query, (name) => (peer = name))
  const afterMs = options?.totalTimeout === undefined ? undefined : Options.millis(options.totalTimeout)
  if (afterMs === undefined) return Effect.flatMap(searching, (address) => routeTo(query, address, options))

  const method = Lookup.methods[query.kind]
  const late = () =>
    Effect.fail(new RequestTimeout({ peer, method, deadline: "totalTimeout", afterMs, outcome: "not-sent" }))
  return Effect.clockWith((clock) => {
    const expiresAt = Timer.now(clock) + afterMs
    return Effect.flatMap(Effect.timeoutOrElse(searching, { duration: afterMs, orElse: late }), (address) =>
      routeTo(query, address, { ...options, totalTimeout: Math.max(expiresAt - Timer.now(clock), 0.001) })
    )
  })
}

/** Finds the owner of a name. Only a name that nobody has claimed yet waits. */
export const route = <K extends Lookup.Kind>(
  query: Query<K>,
  options: CallOptions | undefined
): Effect.Effect<Route, RouteError<K> | RequestTimeout> => {
  const known = resolve(query)
  return known === undefined ? searchInTime(query, options) : routeTo(query, known, options)
}
