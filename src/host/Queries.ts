/** The members of a host that report on its peers: the catalogs and the capability table. */
import * as Effect from "effect/Effect"
import type { Entry } from "../core/Naming.ts"
import type { Items } from "../peer/Listing.ts"
import type { Kind } from "../peer/Lookup.ts"
import type { UnknownPeer } from "../protocol/RoutingError.ts"
import type { Caller } from "./Caller.ts"
import { findPeer } from "./Calls.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { Contexts } from "./Contexts.ts"
import type { Host } from "./Host.ts"
import * as Readiness from "./Readiness.ts"
import * as Status from "./Status.ts"

const concurrently = (
  peers: ReadonlyArray<ContextPeer>,
  run: (peer: ContextPeer) => Effect.Effect<void>
): Effect.Effect<void> => Effect.forEach(peers, run, { concurrency: peers.length, discard: true })

/** Runs for each of the caller's peers at once. */
export const forEachPeer = (caller: Caller, run: (peer: ContextPeer) => Effect.Effect<void>): Effect.Effect<void> =>
  Effect.flatMap(caller.currentPeers(), (peers) => concurrently(peers, run))

/** The caller's peers, once the names that they offer have been given out. Doing so may raise notices. */
export const assignNames = (caller: Caller): ReadonlyArray<ContextPeer> => {
  const peers = caller.peers()
  for (const catalog of Object.values(caller.state.catalogs)) catalog.update(peers)
  return peers
}

/** The caller's status as it stands. */
export const statusOf = (caller: Caller): Status.Status => Status.of(assignNames(caller), caller.state.events)

/** The caller's merged list, once `update` has run for each peer whose part is not fresh. */
export const list = <K extends Kind>(
  caller: Caller,
  kind: K,
  update: (peer: ContextPeer, kind: K) => Effect.Effect<void> = Readiness.updateCatalog
): Effect.Effect<ReadonlyArray<Entry<Items[K]>>> =>
  Effect.flatMap(caller.currentPeers(), (peers) =>
    Effect.withFiber((reader) => {
      const catalog = caller.state.catalogs[kind]
      const stale = peers.filter((peer) => !Readiness.isFresh(peer, kind, reader.context))
      if (stale.length === 0) return Effect.succeed(catalog.list(peers))
      // Peers may come and go meanwhile.
      return Effect.map(
        concurrently(stale, (peer) => update(peer, kind)),
        () => catalog.list(caller.peers())
      )
    })
  )

/** Nothing lists again for a user who has no stream open, so their row would show the count from before a change. */
const hasOldCount = ({ readySession: session, following, lists }: ContextPeer): boolean =>
  session !== undefined &&
  following === undefined &&
  lists("tools").isBehind(session) &&
  lists("tools").answerFrom(session)?.error === undefined

const status = (caller: Caller): Effect.Effect<Status.Status> =>
  Effect.flatMap(caller.currentPeers(), (peers) => {
    const update = (peer: ContextPeer) =>
      hasOldCount(peer) ? Readiness.updateList(peer, "tools") : Readiness.updateDescription(peer)
    const stale = peers.filter((peer) => hasOldCount(peer) || peer.supervisor.session?.isStale())
    return Effect.map(concurrently(stale, update), () => statusOf(caller))
  })

/** Whether a peer has a capability, or `undefined` if it is unavailable. */
const has = (peer: ContextPeer, capability: string): Effect.Effect<boolean | undefined> =>
  Effect.map(
    peer.readySession === undefined ? Readiness.updateList(peer, "tools") : Readiness.updateDescription(peer),
    () => peer.supervisor.session?.has(capability)
  )

/** The members that this file implements. */
export type Queries = Pick<
  Host,
  "tools" | "prompts" | "status" | "ready" | "has" | "withCapability" | "refresh" | "explain"
>

/** The members, for these contexts. */
export const make = ({ use }: Contexts): Queries => {
  const withPeer = <A>(name: string, body: (peer: ContextPeer) => Effect.Effect<A>): Effect.Effect<A, UnknownPeer> =>
    use((caller) =>
      Effect.flatMap(findPeer(caller, name), (hosted) => {
        const known = caller.peer(hosted)
        return Effect.flatMap(caller.checkLogins([known]), ([peer = known]) => {
          caller.keepRunning(peer, "listing")
          return body(peer)
        })
      })
    )

  return {
    tools: use((caller) => list(caller, "tools")),
    prompts: use((caller) => list(caller, "prompts")),
    status: use(status),
    ready: use((caller) =>
      Effect.map(
        forEachPeer(caller, (peer) => Effect.andThen(Readiness.settle(peer), () => Readiness.updateDescription(peer))),
        () => statusOf(caller)
      )
    ),
    has: (name, capability) =>
      Effect.match(
        withPeer(name, (peer) => has(peer, capability)),
        { onFailure: () => false, onSuccess: (found) => found === true }
      ),
    withCapability: (name, capability, options) =>
      Effect.gen(function* () {
        const isThere = yield* withPeer(name, (peer) =>
          Effect.map(has(peer, capability), (found) => {
            const reason = found === undefined ? "unavailable" : "missing"
            if (found !== true) peer.notice({ _tag: "FallbackUsed", capability, reason })
            return found === true
          })
        )
        return isThere ? yield* options.use : yield* options.fallback
      }),
    refresh: (name) =>
      name === undefined ? use((caller) => forEachPeer(caller, Readiness.refresh)) : withPeer(name, Readiness.refresh),
    explain: (name) =>
      withPeer(name, (peer) => Effect.map(Readiness.firstAttempt(peer), () => [...peer.supervisor.steps]))
  }
}
