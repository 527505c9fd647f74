/**
 * Events from plain callbacks to any number of consumers. No consumer can hold up the publisher or another consumer.
 *
 * Unlike a `PubSub` it is made and published to without a fiber, and holds no buffer while nobody listens.
 */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"

/** A source of events. */
export class Broadcast<A> {
  #queues: Set<Queue.Queue<A, Cause.Done>> | undefined
  #isEnded = false

  publish(event: A): void {
    this.#queues?.forEach((queue) => Queue.offerUnsafe(queue, event))
  }

  /** Ends every subscription, present and future. */
  end(): void {
    this.#isEnded = true
    this.#queues?.forEach((queue) => Queue.endUnsafe(queue))
  }

  /** One queue for the events of several sources, from now on. Past `capacity` it loses the oldest. */
  static subscribe<A>(
    sources: ReadonlyArray<Broadcast<A>>,
    capacity: number
  ): Effect.Effect<Queue.Dequeue<A, Cause.Done>, never, Scope.Scope> {
    return Effect.acquireRelease(
      Effect.map(Queue.sliding<A, Cause.Done>(capacity), (queue) => {
        for (const source of sources) {
          if (source.#isEnded) Queue.endUnsafe(queue)
          else (source.#queues ??= new Set()).add(queue)
        }
        return queue
      }),
      (queue) => Effect.sync(() => sources.forEach((source) => source.#queues?.delete(queue)))
    )
  }

  /** The events of `first`, and then those of `subscribe`. */
  static stream<A>(
    sources: ReadonlyArray<Broadcast<A>>,
    capacity: number,
    first: () => ReadonlyArray<A> = () => []
  ): Stream.Stream<A> {
    return Stream.unwrap(
      Effect.map(Broadcast.subscribe(sources, capacity), (queue) =>
        Stream.concat(Stream.fromIterable(first()), Stream.fromQueue(queue))
      )
    )
  }
}
