/** What the gateway needs of a host beyond its public members. Each acts in the fiber's authorization context. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Capability from "../core/Capability.ts"
import * as Freshness from "../core/Freshness.ts"
import { type Address, byCodePoint } from "../core/Naming.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { Session } from "../peer/Session.ts"
import type { ListKind } from "../protocol/Notice.ts"
import type { RequestTimeout } from "../protocol/RequestError.ts"
import type { PeerUnavailable, UncertainName, UnknownPrompt } from "../protocol/RoutingError.ts"
import type * as Wire from "../protocol/Wire.ts"
import type { CallOptions } from "../rpc/Call.ts"
import { findPeer } from "./Calls.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { Contexts } from "./Contexts.ts"
import type { ContextState } from "./ContextState.ts"
import { dispatch, read } from "./Dispatch.ts"
import type { Host, Prompt, Tool } from "./Host.ts"
import * as Queries from "./Queries.ts"
import * as Readiness from "./Readiness.ts"
import * as Router from "./Router.ts"
import * as Status from "./Status.ts"
import type { RelayedTasks } from "./TaskCalls.ts"

/** A peer that has resources, has had them, or has never been reached. A list that it has never given is `undefined`. */
export interface ResourcePeer {
  readonly name: string
  readonly isAvailable: boolean
  readonly resources: ReadonlyArray<Wire.Resource> | undefined
  readonly resourceTemplates: ReadonlyArray<Wire.ResourceTemplate> | undefined
  /** Grows when it announces a change to them, or gives other lists after the wait for them was over. */
  readonly changes: number
}

/** The members. */
export interface Internals extends RelayedTasks {
  /** Both catalogs as they stand. Nothing is fetched. */
  readonly catalogs: Effect.Effect<{ readonly tools: ReadonlyArray<Tool>; readonly prompts: ReadonlyArray<Prompt> }>
  readonly promptsWithin: (waitMs: number) => Effect.Effect<ReadonlyArray<Prompt>>
  readonly routePrompt: (
    name: string
  ) => Effect.Effect<Address, UnknownPrompt | UncertainName | PeerUnavailable | RequestTimeout>
  /** As the host's `complete`, with the client's parameters as they are, and the whole of the server's result. */
  readonly complete: (
    peer: string,
    request: JsonObject,
    options: CallOptions
  ) => Effect.Effect<JsonObject, Effect.Error<ReturnType<Host["complete"]>>>
  /** Nothing is fetched. */
  readonly resourcePeers: Effect.Effect<ReadonlyArray<ResourcePeer>>
  /** Whether each peer has said what it has, or has failed to. */
  readonly knowsEveryPeer: Effect.Effect<boolean>
  /** As `resourcePeers`, once their lists have been brought up to date or the wait is over. */
  readonly resourcePeersWithin: (waitMs: number) => Effect.Effect<ReadonlyArray<ResourcePeer>>
  /** The cache hints of a list that is merged from all peers: the least that any of them allows. */
  readonly hints: (kind: ListKind) => Effect.Effect<{ readonly ttlMs: number; readonly cacheScope: string }>
}

const key = Symbol.for("effect-mcp-host/Internals")

/** The members of a host that `McpHost.make` gave, or of a copy of one. */
export const of = (host: Host): Internals => {
  const members = (host as { readonly [key]?: Internals })[key]
  if (members === undefined) throw new TypeError("The gateway needs a host that McpHost.make or McpHost.layer gave.")
  return members
}

/** What to spread into a host to give it these members. */
export const asMember = (members: Internals): object => ({ [key]: members })

const counts = new WeakMap<ContextPeer, { session: Session | undefined; seen: number; total: number }>()

/** A session counts its own changes, from 0. */
const changesOf = (peer: ContextPeer, late = 0): number => {
  const { session } = peer.supervisor
  const count = counts.get(peer) ?? { session, seen: 0, total: 0 }
  const seen = session?.changes.version("resources") ?? 0
  const total = count.total + late + seen - (session === count.session ? count.seen : 0)
  counts.set(peer, { session, seen, total })
  return total
}

/** `undefined` if it has never said. */
const hasResources = ({ supervisor, saved }: ContextPeer): boolean | undefined => {
  const about = (supervisor.session ?? supervisor.lastSession)?.description() ?? saved?.about
  return supervisor.state._tag === "Off" ? false : about && Capability.has(about.capabilities, "resources")
}

const itemsOf = <K extends "resources" | "resourceTemplates">({ lists, supervisor }: ContextPeer, kind: K) => {
  const list = lists(kind)
  // Many servers that have resources do not know the method for templates.
  const isRefused = list.answerFrom(supervisor.lastSession)?.error?._tag === "ServerError"
  return list.lastKnown?.items ?? (isRefused ? [] : undefined)
}

/** By context, each peer that has had resources. It keeps its URIs when it is removed, replaced or switched off. */
const remembered = new WeakMap<ContextState, Map<string, ResourcePeer>>()

const resourcePeersOf = (peers: ReadonlyArray<ContextPeer>, state: ContextState): ReadonlyArray<ResourcePeer> => {
  const present = peers.filter(hasResources).map((peer) => ({
    name: peer.hosted.name,
    isAvailable: !["unavailable", "needs-login"].includes(Status.rowOf(peer).state),
    resources: itemsOf(peer, "resources"),
    resourceTemplates: itemsOf(peer, "resourceTemplates"),
    changes: changesOf(peer)
  }))
  const all = remembered.get(state) ?? new Map<string, ResourcePeer>()
  remembered.set(state, all)
  for (const { name, resources = [], resourceTemplates = [], changes } of all.values())
    all.set(name, { name, isAvailable: false, resources, resourceTemplates, changes })
  for (const peer of present) all.set(peer.name, peer)
  // One that has never been reached is not known to have any, so it only keeps another from being the only one.
  const unreached = peers
    .filter((peer) => hasResources(peer) === undefined && !all.has(peer.hosted.name))
    .map(({ hosted }) => ({ name: hosted.name, isAvailable: false, resources: [], resourceTemplates: [], changes: 0 }))
  return [...all.values(), ...unreached].sort((a, b) => byCodePoint(a.name, b.name))
}

const updateResources = (peer: ContextPeer, waitMs: number): Effect.Effect<void> =>
  Effect.forEach(
    hasResources(peer) === false ? [] : (["resources", "resourceTemplates"] as const),
    (kind) => {
      const before = peer.lists(kind).lastKnown
      return Readiness.updateWithin(peer, kind, waitMs, () => {
        if (peer.lists(kind).lastKnown === before) return
        changesOf(peer, 1)
        peer.events.changes.publish()
      })
    },
    { concurrency: 2, discard: true }
  )

/** The members, for these contexts. */
export const make = ({ use, operator }: Contexts, tasks: RelayedTasks): Internals => {
  const withPeers = <A>(select: (peers: ReadonlyArray<ContextPeer>, state: ContextState) => A) =>
    use((caller) => Effect.map(caller.currentPeers(), (peers) => select(peers, caller.state)))
  const resourcePeers = withPeers(resourcePeersOf)
  return {
    ...tasks,
    catalogs: withPeers((peers, { catalogs }) => ({
      tools: catalogs.tools.list(peers),
      prompts: catalogs.prompts.list(peers)
    })),
    promptsWithin: (waitMs) =>
      use((caller) =>
        Queries.list(caller, "prompts", (peer, kind) => Effect.asVoid(Readiness.updateWithin(peer, kind, waitMs)))
      ),
    routePrompt: (name) =>
      use((caller) =>
        Effect.map(Router.route({ caller, operator, kind: "prompts", name }, undefined), ({ hosted, localName }) => ({
          peer: hosted.name,
          localName
        }))
      ),
    complete: (peer, request, options) =>
      use((caller) =>
        Effect.flatMap(findPeer(caller, peer), (hosted) =>
          dispatch(caller, hosted, read("completion/complete"), options, (session, call) =>
            session.completionResult(request, call)
          )
        )
      ),
    resourcePeers,
    knowsEveryPeer: withPeers((peers) =>
      peers.every((peer) => hasResources(peer) !== undefined || Readiness.hasTried(peer, "tools"))
    ),
    resourcePeersWithin: (waitMs) =>
      Effect.andThen(
        use((caller) => Queries.forEachPeer(caller, (peer) => updateResources(peer, waitMs))),
        resourcePeers
      ),
    hints: (kind) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) =>
        withPeers((peers, { user }) => {
          const { staleAt, isPublic } = peers
            .filter(({ supervisor }) => supervisor.state._tag !== "Off")
            .map(({ lists, supervisor }) => lists(kind).freshness(supervisor.session))
            // Which peers a user has is private too.
            .reduce(Freshness.both, { staleAt: Infinity, isPublic: user === undefined })
          const ttlMs = Number.isFinite(staleAt) ? Math.max(0, Math.floor(staleAt - now)) : 0
          return { ttlMs, cacheScope: isPublic && ttlMs > 0 ? "public" : "private" }
        })
      )
  }
}
