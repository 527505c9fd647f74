/** Follows what changes on a server: its lists, and the resources that somebody watches. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import * as Stream from "effect/Stream"
import * as Capability from "../core/Capability.ts"
import type { NoticeData, ListKind } from "../protocol/Notice.ts"
import * as Broadcast from "../internal/Broadcast.ts"
import * as Subscription from "./Subscription.ts"

/** A reason to read a resource. */
export interface ResourceEvent {
  readonly peer: string
  /** The watched URI, or one below it. */
  readonly uri: string
  /** `opened`: the subscription stands, first or after a gap. `polled`: it was refused, and time has passed. */
  readonly reason: "opened" | "changed" | "polled"
}

/** Who hears of changes. */
export interface Audience {
  readonly listChanged: (list: ListKind) => void
  readonly resourceChanged: (uri: string) => void
  /** `owner` is given where the fact is one context's business. */
  readonly notice: (fact: NoticeData, owner?: string) => void
}

const features: ReadonlyArray<readonly [feature: string, lists: ReadonlyArray<ListKind>]> = [
  ["tools", ["tools"]],
  ["prompts", ["prompts"]],
  ["resources", ["resources", "resourceTemplates"]]
]

/** How long the first listing waits for the subscription. If that stands later, the lists are fetched again. */
const patience = "1 second"

/** Subscribes to changes in the lists, and returns once that stands, has failed, or is taking too long. */
export const followLists = Effect.fnUntraced(function* (
  line: Subscription.Line,
  audience: Audience
): Effect.fn.Return<Fiber.Fiber<void>> {
  const { capabilities } = line.era.description()
  const announced = features.filter(([feature]) => Capability.has(capabilities, `${feature}.listChanged`))
  const begun = Deferred.makeUnsafe<void>()
  const fiber = line.rpc.fork(
    Subscription.keep(line, {
      filter: Object.fromEntries(announced.map(([feature]) => [`${feature}ListChanged`, true])),
      subject: "its lists",
      opened: () => {
        if (!Deferred.doneUnsafe(begun, Effect.void))
          announced.forEach(([, lists]) => lists.forEach(audience.listChanged))
      },
      event: (method) =>
        features
          .find(([feature]) => method === `notifications/${feature}/list_changed`)?.[1]
          .forEach(audience.listChanged),
      degraded: audience.notice
    })
  )
  fiber.addObserver(() => Deferred.doneUnsafe(begun, Effect.void))
  yield* Effect.timeoutOrElse(Deferred.await(begun), {
    duration: patience,
    orElse: () => Deferred.succeed(begun, undefined)
  })
  return fiber
})

const polling = Schedule.jittered(Schedule.spaced("30 seconds"))

interface Watch {
  readonly events: Broadcast.Broadcast<ResourceEvent>
  /** The context of each watcher. */
  readonly owners: Array<string>
  /** What a watcher who joins now is told first. */
  greeting: ResourceEvent | undefined
  degraded: NoticeData | undefined
  fiber: Fiber.Fiber<unknown> | undefined
}

/** Returns the function that watches a resource. All watchers of one URI share one subscription. */
export const watchResources = (
  line: Subscription.Line,
  audience: Audience
): ((uri: string, owner: string) => Stream.Stream<ResourceEvent>) => {
  const peer = line.target.settings.name
  const watches = new Map<string, Watch>()

  const subscribe = (uri: string, watch: Watch): Effect.Effect<unknown> => {
    const tell = (reason: ResourceEvent["reason"], about = uri): void => {
      if (reason !== "polled") new Set([uri, about]).forEach(audience.resourceChanged)
      if (reason !== "changed") watch.greeting = { peer, uri, reason }
      watch.events.publish({ peer, uri: about, reason })
    }
    let polls: Fiber.Fiber<unknown> | undefined
    const stopPolling = (): void => {
      polls?.interruptUnsafe()
      polls = watch.degraded = undefined
    }
    const listen = Subscription.keep(line, {
      filter: { resourceSubscriptions: [uri] },
      subject: uri,
      opened: () => {
        stopPolling()
        tell("opened")
      },
      event: (method, params) => {
        if (method === "notifications/resources/updated")
          tell("changed", Predicate.isString(params.uri) ? params.uri : uri)
      },
      degraded: (fact) => {
        watch.owners.forEach((owner) => audience.notice(fact, owner))
        watch.degraded = fact
        polls ??= line.rpc.fork(
          Effect.repeat(
            Effect.sync(() => tell("polled")),
            polling
          )
        )
      }
    })
    return Effect.ensuring(Effect.andThen(listen, line.rpc.retired), Effect.sync(stopPolling))
  }

  return (uri, owner) =>
    Stream.unwrap(
      Effect.acquireRelease(
        Effect.sync(() => {
          const watch: Watch = watches.get(uri) ?? {
            events: Broadcast.make(64),
            owners: [],
            greeting: undefined,
            degraded: undefined,
            fiber: undefined
          }
          watches.set(uri, watch)
          watch.owners.push(owner)
          if (watch.degraded !== undefined) audience.notice(watch.degraded, owner)
          // An observer hears too of a fiber that never ran, because the connection had closed already.
          if (watch.fiber === undefined)
            (watch.fiber = line.rpc.fork(subscribe(uri, watch))).addObserver(watch.events.end)
          return watch
        }),
        (watch) =>
          Effect.sync(() => {
            watch.owners.splice(watch.owners.indexOf(owner), 1)
            if (watch.owners.length > 0) return
            watches.delete(uri)
            watch.fiber?.interruptUnsafe()
          })
      ).pipe(Effect.map((watch) => watch.events.stream(() => (watch.greeting === undefined ? [] : [watch.greeting]))))
    )
}
