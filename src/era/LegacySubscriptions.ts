/** The subscriptions of one legacy connection. Over HTTP they share the one stream of the server's own messages. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import * as Fork from "../internal/Fork.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { DeliveryError, RequestError } from "../protocol/RequestError.ts"
import type { Rpc } from "../rpc/Rpc.ts"
import { type Filter, type Listener, maxStreamMs } from "./Era.ts"

type Send = (method: string, params: JsonObject) => Effect.Effect<unknown, RequestError>

interface SharedStream {
  readonly fiber: Fiber.Fiber<void, DeliveryError>
  /** Says whether it goes on where the last stream ended. */
  readonly opened: Deferred.Deferred<boolean>
  users: number
}

/** Some proxies hold a stream's headers back until its first event, so one that is not refused by now counts as open. */
const headersWait = "250 millis"

/** No subscription id says whom a notification is for, so one about a resource goes by its URI or a parent's. */
const covers = ({ resourceSubscriptions }: Filter, uri: unknown): boolean =>
  resourceSubscriptions?.some(
    (own) => Predicate.isString(uri) && (uri === own || uri.startsWith(own.replace(/\/?$/, "/")))
  ) ?? true

/** Who listens on a connection. */
export class LegacySubscriptions {
  readonly #rpc: Rpc
  readonly #send: Send
  readonly #listeners = new Map<Listener, Filter>()
  #unsubscribing: Map<string, Fiber.Fiber<void>> | undefined
  #stream: SharedStream | undefined

  constructor(rpc: Rpc, send: Send) {
    this.#rpc = rpc
    this.#send = send
  }

  /** Passes a notification to those whom it concerns. */
  deliver(method: string, params: JsonObject): void {
    for (const [listener, filter] of this.#listeners) if (covers(filter, params.uri)) listener.event(method, params)
  }

  /** Holds a subscription until it is lost. */
  listen(filter: Filter, listener: Listener): Effect.Effect<void, RequestError> {
    return Effect.gen({ self: this }, function* () {
      yield* Effect.acquireRelease(
        Effect.sync(() => this.#listeners.set(listener, filter)),
        () => Effect.sync(() => this.#listeners.delete(listener))
      )
      const stream = yield* this.#joinStream()
      // The stream's fiber is interrupted when the connection closes, which must not interrupt this one.
      const ended = Effect.flatMap(stream ? Fiber.await(stream.fiber) : Effect.never, (exit) =>
        Exit.hasInterrupts(exit) ? Effect.void : exit
      )
      const unconfirmed = Effect.as(Effect.timeoutOption(ended, headersWait), false)
      const isResumed = stream !== undefined && (yield* Effect.raceFirst(Deferred.await(stream.opened), unconfirmed))
      const uris = filter.resourceSubscriptions ?? []
      for (const uri of uris) yield* this.#subscribe(uri)
      listener.opened({ ...filter }, isResumed && uris.length === 0)
      yield* ended
    }).pipe(Effect.scoped)
  }

  /** Subscribes to a resource until the scope closes. */
  #subscribe(uri: string): Effect.Effect<unknown, RequestError, Scope.Scope> {
    const unsubscribing = (this.#unsubscribing ??= new Map())
    const unsubscribe = Effect.sync(() => {
      const fiber = this.#rpc.fork(Effect.ignore(this.#send("resources/unsubscribe", { uri })))
      unsubscribing.set(uri, fiber)
      fiber.addObserver(() => unsubscribing.delete(uri))
    })
    // Over HTTP, this request could overtake the one that ends the last subscription.
    const earlier = unsubscribing.get(uri)
    return (earlier === undefined ? Effect.void : Effect.asVoid(Fiber.await(earlier))).pipe(
      Effect.andThen(Effect.addFinalizer(() => unsubscribe)),
      Effect.andThen(this.#send("resources/subscribe", { uri }))
    )
  }

  /** Opens the stream, or joins the open one, if the transport has one. It is closed with its last user's scope. */
  #joinStream(): Effect.Effect<SharedStream | undefined, never, Scope.Scope> {
    const { listen, fork, pending } = this.#rpc
    if (listen === undefined) return Effect.succeed(undefined)
    const acquire = Effect.sync(() => {
      if (this.#stream === undefined || !Fork.isRunning(this.#stream.fiber)) {
        const opened = Deferred.makeUnsafe<boolean>()
        const reading = listen((isResumed) => Deferred.doneUnsafe(opened, Effect.succeed(isResumed)))
        // Not while a call is in flight, whose question could be lost between two streams.
        const expiry = Effect.repeat(Effect.sleep(maxStreamMs), {
          until: () => ![...pending.requests.values()].some(({ exchange }) => exchange.interactive)
        })
        this.#stream = { fiber: fork(Effect.raceFirst(reading, expiry)), opened, users: 0 }
      }
      this.#stream.users++
      return this.#stream
    })
    return Effect.acquireRelease(acquire, (stream) => {
      if (--stream.users > 0) return Effect.void
      if (this.#stream === stream) this.#stream = undefined
      return Fiber.interrupt(stream.fiber)
    })
  }
}
