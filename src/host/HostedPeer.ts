/** One peer of a host, with all that its users share. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Scope from "effect/Scope"
import * as CurrentContext from "../auth/CurrentContext.ts"
import * as Options from "../core/Options.ts"
import * as Handlers from "../era/Handlers.ts"
import * as Fork from "../internal/Fork.ts"
import type { Limiter } from "../internal/Limiter.ts"
import * as Text from "../internal/Text.ts"
import * as Connector from "../peer/Connector.ts"
import * as NoticeLog from "../peer/NoticeLog.ts"
import { Peer } from "../peer/Peer.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import type { Snapshot } from "../snapshot/Snapshot.ts"
import { PublicAddressesOnly } from "../transport/Address.ts"
import * as Admission from "./Admission.ts"
import { Events, Reporter } from "./Events.ts"
import * as IdleStop from "./IdleStop.ts"
import * as SavedStore from "./SavedStore.ts"
import { Supervisor } from "./Supervisor.ts"

/** What all peers of a host are built on. */
export interface Deps {
  readonly scope: Scope.Scope
  /** What the host's Layer was given, without an authorization context. */
  readonly services: Context.Context<never>
  readonly defaults: Options.Defaults
  readonly multiUser: boolean
  readonly isLazy: boolean
  /** Set if lists are saved. */
  readonly savedListMaxAgeMs: number | undefined
  readonly pins: Snapshot | undefined
  readonly limits: Connector.HostLimits
  readonly starts: Limiter
  readonly operatorEvents: Events
  readonly everyoneEvents: Events
}

/** A peer's Layer, built. */
export interface Built {
  readonly definition: Connector.Definition
  /** Set if the Layer failed. */
  readonly failure: InvalidConfig | undefined
  /** Holds the Layer's resources. */
  readonly scope: Scope.Closeable
}

/** A peer in a host. */
export interface HostedPeer {
  readonly name: string
  /** Whether a user added it. Then only that user has it. */
  readonly isUsersOwn: boolean
  readonly connector: Connector.Connector
  readonly admission: Admission.Admission
  /** Whether a saved list spares it from being started. */
  readonly isLazy: boolean
  readonly idleTimeouts: IdleStop.Timeouts | undefined
  readonly savedStore: SavedStore.SavedStore | undefined
  /** The services that its connections run with. */
  readonly services: Context.Context<never>
  /** Set if one process serves every user. Otherwise each login has a connection of its own. */
  readonly sharedProcess: Supervisor | undefined
  readonly toEveryone: Reporter
  readonly toOperator: Reporter
  readonly log: NoticeLog.NoticeLog
  /** One for each login. They are closed with it. */
  readonly contextPeers: Set<{
    readonly close: () => Effect.Effect<void>
    readonly saved: { readonly forget: () => void } | undefined
  }>
  /** Closing it stops the peer for everyone. */
  readonly scope: Scope.Closeable
}

/** Builds a peer's Layer. One that fails gives a peer that is unavailable and says why. */
export const build = Effect.fnUntraced(function* <E, R>(
  name: string,
  layer: Layer.Layer<Peer, E, R>,
  host: Deps
): Effect.fn.Return<Built, never, R> {
  const scope = yield* Scope.fork(host.scope)
  // Fresh, or peers that share a Layer underneath would share its transport too.
  return yield* Layer.buildWithScope(Layer.fresh(layer), scope).pipe(
    Effect.map((provided): Built => {
      const peer = Context.get(provided, Peer)
      // A policy that is merged with the peer's Layer counts like one that is provided to it.
      return { definition: { ...peer, services: Context.merge(provided, peer.services) }, failure: undefined, scope }
    }),
    Effect.catchCause((cause) => {
      const failure = new InvalidConfig({
        peer: name,
        detail: `Its Layer failed: ${Text.reasonOf(Cause.squash(cause))}`
      })
      const definition = { options: {}, transport: Connector.unusable(failure), services: Context.empty() }
      return Effect.succeed({ definition, failure, scope })
    })
  )
})

/** How a peer came into a host. */
export interface Origin {
  /** Set if a user added it. */
  readonly user?: { readonly allowPrivateAddresses: boolean } | undefined
  /** Completes once the peer that it replaces has stopped: the two may want the same lock or port. */
  readonly predecessorStopped?: Effect.Effect<void> | undefined
}

const usersPeers = Symbol("the peers that users have added")

/** Makes a built peer ready to be connected to. Nothing starts yet. */
export const make = Effect.fnUntraced(function* (
  name: string,
  { definition, scope }: Built,
  host: Deps,
  { user, predecessorStopped = Effect.void }: Origin = {}
): Effect.fn.Return<HostedPeer> {
  // The operator's folders and language model are not for a server that a user chose.
  const inherited = user === undefined ? host.services : Handlers.omit(host.services, ["roots", "sampling"])
  const services = Context.add(inherited, PublicAddressesOnly, user?.allowPrivateAddresses === false)
  const options = Options.withDefaults(definition.options, host.defaults)
  const making = Connector.make(
    name,
    { ...definition, options },
    { limits: host.limits, group: user && usersPeers, pins: host.pins }
  )
  const connector = yield* Effect.setContext(making, services)
  const log = yield* Effect.setContext(NoticeLog.make, services)
  // Even the name of a user's own peer is that user's alone.
  const toOperator = new Reporter(name, user === undefined ? host.operatorEvents : new Events(), log)
  const toEveryone = new Reporter(name, user === undefined ? host.everyoneEvents : new Events(), log)
  for (const setting of options.ignored ?? []) toEveryone.notice({ _tag: "SettingIgnored", ...setting })

  const { isLazy, savedListMaxAgeMs: maxAgeMs } = host
  const idleTimeouts = IdleStop.timeouts(connector.settings.idleMs, isLazy)
  const store = Context.getOrUndefined(connector.services, KeyValueStore)
  if (maxAgeMs !== undefined && store === undefined)
    toOperator.notice({ _tag: "ListsNotSaved", reason: "no KeyValueStore was provided" })
  const savedStore =
    maxAgeMs === undefined
      ? undefined
      : store && SavedStore.make(connector, store, maxAgeMs, Fork.make(services, scope))

  const own = Admission.make(connector, host.starts)
  const admission: Admission.Admission = {
    ...own,
    reserve: (owner) => Effect.andThen(predecessorStopped, own.reserve(owner))
  }
  const isShared =
    host.multiUser && user === undefined && options.shared === true && connector.transport.kind === "stdio"
  const sharedProcess = isShared
    ? new Supervisor(
        {
          connector,
          admission,
          idleTimeouts,
          isShared,
          services: Context.add(services, CurrentContext.Current, CurrentContext.operator),
          owner: { user: undefined, idleMs: () => undefined, notice: toOperator.notice, log: toOperator.log },
          notice: toEveryone.notice,
          stderr: toOperator.notice
        },
        false
      )
    : undefined

  const contextPeers: HostedPeer["contextPeers"] = new Set()
  yield* Scope.addFinalizer(
    scope,
    Effect.suspend(() =>
      Effect.forEach([...(sharedProcess ? [sharedProcess] : []), ...contextPeers], (each) => each.close(), {
        concurrency: "unbounded",
        discard: true
      })
    )
  )
  const isUsersOwn = user !== undefined
  return {
    name,
    isUsersOwn,
    connector,
    admission,
    isLazy,
    idleTimeouts,
    savedStore,
    services,
    sharedProcess,
    toEveryone,
    toOperator,
    log,
    contextPeers,
    scope
  }
})
