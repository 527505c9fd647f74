/** Queues the notifications and replies of a legacy session. Each is a POST that no caller waits for. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as MutableList from "effect/MutableList"
import { quote } from "../../internal/Text.ts"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import type { Outgoing } from "../Transport.ts"
import * as HttpEndpoint from "./HttpEndpoint.ts"

/** A bounded queue that sends its messages in order, several at a time. */
export interface Outbox {
  /** Ends the connection if the queue is full. */
  readonly offer: (message: Outgoing) => void
  /** Gives what is still queued a last chance to leave, when the connection closes. */
  readonly flush: Effect.Effect<void>
}

const concurrency = 32
const maxQueued = 100_000
/** A flush ends when nothing has left for `stalled`, and after `total` in any case. */
const flushLimits = { stalled: "1 second", total: "10 seconds" } as const

/** A server chooses the size of a reply, by its id. Our notifications are always small. */
const sizeOf = ({ method, text }: Outgoing): number => (method === undefined ? text.length : 0)

/** An empty outbox. Messages that cannot be delivered are logged, once for each burst. */
export const make = (
  { fork, receiver }: HttpEndpoint.Endpoint,
  deliver: (message: Outgoing) => Effect.Effect<void, DeliveryError>
): Outbox => {
  const queued = MutableList.make<Outgoing>()
  const sending = new Set<Fiber.Fiber<unknown, unknown>>()
  let queuedSize = 0
  let isStarting = false
  let isClosed = false
  let finished = 0
  let failed = 0
  let lastError: DeliveryError | undefined

  const warn = (count: number, why: string): Effect.Effect<void> =>
    Effect.logWarning(`${count} of the notifications and replies to ${quote(receiver.peer)} did not arrive. ${why}`)

  const send = (message: Outgoing): Effect.Effect<void> =>
    Effect.catch(deliver(message), (error) => {
      failed++
      lastError = error
      return Effect.void
    })

  const startQueued = (): void => {
    // A delivery that ends at once calls this again, and the loop below is already running.
    if (isStarting || isClosed) return
    isStarting = true
    while (sending.size < concurrency) {
      const message = MutableList.take(queued)
      if (message === MutableList.Empty) break
      queuedSize -= sizeOf(message)
      const fiber = fork(send(message), message.context)
      sending.add(fiber)
      fiber.addObserver(() => {
        sending.delete(fiber)
        finished++
        startQueued()
      })
    }
    isStarting = false
    if (sending.size > 0 || lastError === undefined) return
    fork(warn(failed, lastError.message))
    failed = 0
    lastError = undefined
  }

  const whileProgressing = Effect.gen(function* () {
    for (let before = -1; sending.size > 0 && finished > before;) {
      before = finished
      yield* Effect.timeoutOption(Fiber.awaitAll([...sending]), flushLimits.stalled)
    }
  })

  return {
    offer: (message) => {
      if (isClosed) return
      if (queued.length >= maxQueued || queuedSize > receiver.limits.messageBytes) {
        isClosed = true
        MutableList.clear(queued)
        return receiver.closed(HttpEndpoint.closed(receiver.peer, "left too many notifications and replies unread"))
      }
      MutableList.append(queued, message)
      queuedSize += sizeOf(message)
      startQueued()
    },
    flush: Effect.gen(function* () {
      if (isClosed) return
      yield* Effect.timeoutOption(whileProgressing, flushLimits.total)
      isClosed = true
      const lost = failed + sending.size + queued.length
      if (lost > 0) yield* warn(lost, "The connection was closed first.")
    })
  }
}
