/** Follows the resources that somebody watches. All watchers of one URI share one subscription. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import { Broadcast } from "../internal/Broadcast.ts"
import { endWhen } from "../internal/EndWhen.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import type { Owner } from "../rpc/Owner.ts"
import type { Negotiated } from "./Negotiated.ts"
import * as Subscription from "./Subscription.ts"

/** A reason to read a resource. */
export interface ResourceEvent {
  readonly peer: string
  /** The watched URI, or one below it. */
  readonly uri: string
  /** `opened`: the subscription is open, first or after a gap. `polled`: it is not, and time has passed. */
  readonly reason: "opened" | "changed" | "polled"
}

/** The watched resources of one connection. */
export interface ResourceWatch {
  /** Ends with the connection. */
  readonly watch: (uri: string, owner: Owner) => Stream.Stream<ResourceEvent>
  /** Ends every subscription, runs an Effect, and then subscribes again. */
  readonly resubscribe: (between: Effect.Effect<void>) => Effect.Effect<void>
}

const polling = Schedule.jittered(Schedule.spaced("30 seconds"))

interface Watch {
  readonly uri: string
  readonly events: Broadcast<ResourceEvent>
  /** One entry for each watcher. */
  readonly owners: Array<Owner>
  /** What a watcher who joins now is told first. */
  initial: ReadonlyArray<ResourceEvent>
  degraded: NoticeData | undefined
  fiber: Fiber.Fiber<unknown> | undefined
}

/** Keeps one subscription open, and polls while it is not. */
const follow = (connection: Negotiated, watch: Watch): Effect.Effect<unknown> => {
  const { target, rpc, caches, affected } = connection
  const { uri } = watch
  const peer = target.settings.name
  let polls: Fiber.Fiber<unknown> | undefined

  const publish = (reason: ResourceEvent["reason"], about = uri): void => {
    if (reason !== "polled") for (const stale of [uri, about]) caches.reads.invalidate(stale, affected)
    if (reason !== "changed") watch.initial = [{ peer, uri, reason }]
    watch.events.publish({ peer, uri: about, reason })
  }
  const stopPolling = (): void => {
    polls?.interruptUnsafe()
    polls = watch.degraded = undefined
  }
  const poll = Effect.sync(() => publish("polled"))

  const listen = Subscription.keep(connection, {
    filter: { resourceSubscriptions: [uri] },
    subject: uri,
    minIdleMs: 0,
    opened: () => {
      stopPolling()
      publish("opened")
    },
    event: (method, params) => {
      if (method === "notifications/resources/updated")
        publish("changed", Predicate.isString(params.uri) ? params.uri : uri)
    },
    closed: () => {},
    degraded: (data) => {
      for (const owner of watch.owners) owner.notice(data)
      watch.degraded = data
      polls ??= rpc.fork(Effect.repeat(poll, polling))
    }
  })
  return Effect.ensuring(Effect.andThen(listen, rpc.retired), Effect.sync(stopPolling))
}

/** Nothing is watched yet. */
export const make = (connection: Negotiated): ResourceWatch => {
  const { rpc } = connection
  const watches = new Map<string, Watch>()
  const start = (watch: Watch): void => void (watch.fiber ??= rpc.fork(follow(connection, watch)))

  const join = (uri: string, owner: Owner): Watch => {
    const watch: Watch = watches.get(uri) ?? {
      uri,
      events: new Broadcast(),
      owners: [],
      initial: [],
      degraded: undefined,
      fiber: undefined
    }
    watches.set(uri, watch)
    watch.owners.push(owner)
    if (watch.degraded !== undefined) owner.notice(watch.degraded)
    start(watch)
    return watch
  }

  const leave = (watch: Watch, owner: Owner): void => {
    watch.owners.splice(watch.owners.indexOf(owner), 1)
    if (watch.owners.length > 0) return
    watches.delete(watch.uri)
    watch.fiber?.interruptUnsafe()
  }

  const stopAll = Effect.suspend(() => {
    const fibers = [...watches.values()].flatMap(({ fiber }) => fiber ?? [])
    for (const watch of watches.values()) watch.fiber = undefined
    return Fiber.interruptAll(fibers)
  })

  return {
    watch: (uri, owner) =>
      Effect.acquireRelease(
        Effect.sync(() => join(uri, owner)),
        (watch) => Effect.sync(() => leave(watch, owner))
      ).pipe(
        Effect.map((watch) => Broadcast.stream([watch.events], 64, () => watch.initial)),
        Stream.unwrap,
        endWhen(rpc.retired)
      ),
    resubscribe: (between) =>
      Effect.ensuring(
        Effect.andThen(stopAll, between),
        Effect.sync(() => watches.forEach(start))
      )
  }
}
