/** Events from plain callbacks to any number of streams. No consumer can hold up the publisher or another consumer. */
import * as Effect from "effect/Effect"
import type * as Cause from "effect/Cause"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"

/** A source of events. */
export interface Broadcast<A> {
  readonly publish: (event: A) => void
  /** The events of `first`, then those published from then on. A consumer that falls behind loses the oldest. */
  readonly stream: (first?: () => Iterable<A>) => Stream.Stream<A>
  /** Ends every stream, present and future. */
  readonly end: () => void
}

/** `capacity` is how far each consumer may fall behind. */
export const make = <A>(capacity: number): Broadcast<A> => {
  const queues = new Set<Queue.Queue<A, Cause.Done>>()
  let ended = false

  const join = Effect.acquireRelease(
    Effect.tap(Queue.sliding<A, Cause.Done>(capacity), (queue) =>
      Effect.sync(() => (ended ? Queue.endUnsafe(queue) : queues.add(queue)))
    ),
    (queue) => Effect.sync(() => queues.delete(queue))
  )

  return {
    publish: (event) => queues.forEach((queue) => Queue.offerUnsafe(queue, event)),
    stream: (first = () => []) =>
      Stream.unwrap(
        Effect.map(join, (queue) => Stream.concat(Stream.fromIterable([...first()]), Stream.fromQueue(queue)))
      ),
    end: () => {
      ended = true
      queues.forEach((queue) => Queue.endUnsafe(queue))
    }
  }
}
