/** Many MCP servers behind one catalog. */
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import * as AuthContext from "../auth/AuthContext.ts"
import type { Collisions } from "../core/Naming.ts"
import type { Peer } from "../peer/Peer.ts"
import type { ToolCollision } from "../protocol/RoutingError.ts"
import { PeerUnavailable } from "../protocol/RoutingError.ts"
import * as Contexts from "./Contexts.ts"
import type { Host } from "./Host.ts"
import { McpHost } from "./Host.ts"
import * as Member from "./Member.ts"
import * as Operations from "./Operations.ts"
import { Policy } from "./Policy.ts"
import type { View } from "./View.ts"

export type { Collisions } from "../core/Naming.ts"
export type { CallError, Host, LogEntry, Prompt, Tool, ToolCallError } from "./Host.ts"
export { McpHost } from "./Host.ts"
export type { PeerStatus, Status } from "./Status.ts"

/** Peer Layers by name. */
export type Peers = Readonly<Record<string, Layer.Layer<Peer, unknown, unknown>>>

/** How a host behaves, whatever its peers. */
export interface Behaviour {
  /** Default `prefix`. */
  readonly collisions?: Collisions | undefined
  /** `eager` (default) starts every peer as soon as a context exists; `onDemand` when it is first needed. */
  readonly start?: "eager" | "onDemand" | undefined
  /** How long a context may go unused before its connections and caches are let go. Default 15 minutes. */
  readonly contextIdleTimeout?: Duration.Input | undefined
  /** Past this many contexts, the one that has been idle longest is let go early. Default 10,000. */
  readonly maxContexts?: number | undefined
}

/** What a host is made of. */
export interface Options<P extends Peers> extends Behaviour {
  readonly peers: P
}

/** How a host fails to start: a `required` peer is unavailable, or `reject` met a collision. */
export type StartError = PeerUnavailable | ToolCollision

const startAll = (view: View): void => view.seats().forEach((seat) => seat.feeds.tools.start())

/** Waits for what the operator said start-up must wait for. */
const checkStart = Effect.fnUntraced(function* (
  view: View,
  collisions: Collisions
): Effect.fn.Return<void, StartError> {
  const required = [...view.seats().values()].filter(
    ({ connector: { settings } }) => settings.required === true && settings.disabled !== true
  )
  for (const seat of required) seat.feeds.tools.start()
  for (const seat of required) {
    yield* seat.feeds.tools.tried
    const { state, error } = seat.status()
    if (state === "unavailable" && error !== undefined)
      return yield* new PeerUnavailable({ peer: seat.name, reason: error })
  }
  if (collisions !== "reject") return
  yield* Operations.allTried(view)
  const collision = view.tools.collision()
  if (collision !== undefined) return yield* collision
})

/** Builds a host in the current scope. Closing the scope ends every process, socket and fiber. */
export const make = Effect.fnUntraced(function* <P extends Peers>(
  options: Options<P>
): Effect.fn.Return<Host, StartError, Layer.Services<P[keyof P]> | Scope.Scope> {
  const { collisions = "prefix", start = "eager", contextIdleTimeout = "15 minutes", maxContexts = 10_000 } = options
  // A host that is built inside one user's request must not act as that user for everybody.
  const services = Context.omit(AuthContext.Current, Scope.Scope)(yield* Effect.context<never>())
  const ground = { services, scope: yield* Scope.fork(yield* Effect.scope, "parallel") }

  const layers = Object.entries(options.peers) as Array<
    [string, Layer.Layer<Peer, unknown, Layer.Services<P[keyof P]>>]
  >
  const members = new Map(
    yield* Effect.forEach(
      layers,
      ([name, layer]) => Effect.map(Member.make(name, layer, ground), (member) => [name, member] as const),
      {
        concurrency: "unbounded"
      }
    )
  )
  const peers = new Set(members.keys())
  const onOpen = start === "eager" ? startAll : () => {}
  const contexts = yield* Contexts.make(
    { members, peers, collisions, services, publicClaims: { tools: new Map(), prompts: new Map() } },
    { idleMs: Duration.toMillis(contextIdleTimeout), capacity: maxContexts, onOpen }
  )
  // Registered last and so run first: the links go off before their views do, and release whoever waits for them.
  yield* Effect.addFinalizer(() => Scope.close(ground.scope, Exit.void))
  yield* AuthContext.provide({ key: "" })(contexts.use((view) => checkStart(view, collisions)))

  /** The old peer has stopped before the new one starts: they may want the same lock or port. */
  const replace = Effect.fnUntraced(function* (name: string, member: Member.Member | undefined) {
    const old = members.get(name)
    if (old !== undefined) yield* Scope.close(old.scope, Exit.void)
    yield* Contexts.atomically(
      Effect.suspend(() => {
        if (member === undefined) members.delete(name)
        else members.set(name, member)
        peers.add(name)
        return Effect.forEach(contexts.all(), (view) => view.seat(name, member), { discard: true })
      })
    )
    contexts.all().forEach(onOpen)
  }, Effect.uninterruptible)
  const oneAtATime = Semaphore.makeUnsafe(1)

  return {
    ...Operations.make(contexts, yield* Policy),
    setPeer: (name, layer) =>
      oneAtATime.withPermit(Effect.flatMap(Member.make(name, layer, ground), (member) => replace(name, member))),
    removePeer: (name) =>
      oneAtATime.withPermit(
        Effect.suspend(() =>
          members.has(name) ? replace(name, undefined) : Effect.fail(Operations.unknownPeer(name, members.keys()))
        )
      )
  }
})

/** The host as a Layer. What its peers require, it requires. A peer's failure is state, unless it is `required`. */
export const layer = <P extends Peers>(
  options: Options<P>
): Layer.Layer<McpHost, StartError, Exclude<Layer.Services<P[keyof P]>, Scope.Scope>> =>
  Layer.effect(McpHost, make(options))
