/** Queues the notifications and replies of a legacy session. Each is a POST that no caller waits for. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as MutableList from "effect/MutableList"
import * as HttpStatus from "../../core/HttpStatus.ts"
import { quote } from "../../internal/Text.ts"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import type { Outgoing } from "../Transport.ts"
import type { Endpoint } from "./HttpEndpoint.ts"
import * as HttpFailure from "./HttpFailure.ts"
import * as Resumption from "./Resumption.ts"

const concurrency = 32
const maxQueued = 100_000
/** A flush ends when nothing has left for `stalled`, and after `total` in any case. */
const flushLimits = { stalled: "1 second", total: "10 seconds" } as const

/** A server chooses the size of a reply, by its id. Our notifications are always small. */
const sizeOf = ({ method, text }: Outgoing): number => (method === undefined ? text.length : 0)

/** How often a reply goes through `resumeSchedule`. By default that takes about a minute. */
const maxPasses = 8

const isOutage = (error: DeliveryError): boolean =>
  error._tag === "TransportError" && (error.reason === "unreachable" || HttpStatus.isTransient(error.status ?? 0))

type Deliver = (message: Outgoing) => Effect.Effect<void, DeliveryError>

/** A bounded queue that sends its messages in order, several at a time. Failures are logged, once for each burst. */
export class HttpOutbox {
  readonly #endpoint: Endpoint
  readonly #deliver: Deliver
  readonly #queued = MutableList.make<Outgoing>()
  readonly #sending = new Set<Fiber.Fiber<unknown, unknown>>()
  #queuedSize = 0
  #isStarting = false
  #isClosed = false
  #finished = 0
  #failed = 0
  #lastError: DeliveryError | undefined

  constructor(endpoint: Endpoint, deliver: Deliver) {
    this.#endpoint = endpoint
    this.#deliver = deliver
  }

  /** Ends the connection if the queue is full. */
  offer(message: Outgoing): void {
    if (this.#isClosed) return
    const { receiver } = this.#endpoint
    if (this.#queued.length >= maxQueued || this.#queuedSize > receiver.limits.messageBytes) {
      this.#isClosed = true
      MutableList.clear(this.#queued)
      return receiver.closed(HttpFailure.closed(receiver.peer, "left too many notifications and replies unread"))
    }
    MutableList.append(this.#queued, message)
    this.#queuedSize += sizeOf(message)
    this.#startQueued()
  }

  /** Gives what is still queued a last chance to leave, when the connection closes. */
  flush(): Effect.Effect<void> {
    if (this.#isClosed) return Effect.void
    const whileProgressing = Effect.gen({ self: this }, function* () {
      for (let before = -1; this.#sending.size > 0 && this.#finished > before;) {
        before = this.#finished
        yield* Effect.timeoutOption(Fiber.awaitAll([...this.#sending]), flushLimits.stalled)
      }
    })
    return Effect.andThen(Effect.timeoutOption(whileProgressing, flushLimits.total), () => {
      this.#isClosed = true
      const lost = this.#failed + this.#sending.size + this.#queued.length
      return lost > 0 ? this.#warn(lost, "The connection was closed first.") : Effect.void
    })
  }

  #warn(count: number, why: string): Effect.Effect<void> {
    const { peer } = this.#endpoint.receiver
    return Effect.logWarning(`${count} of the notifications and replies to ${quote(peer)} did not arrive. ${why}`)
  }

  /** A server asks only once, and ignores a second reply, so one that is lost in an outage is sent again. */
  #deliverReply(message: Outgoing): Effect.Effect<void, DeliveryError> {
    const schedule = Resumption.scheduleOf(this.#endpoint)
    const pass = Effect.retry(this.#deliver(message), { schedule, while: isOutage })
    return Effect.retry(pass, { times: maxPasses - 1, while: isOutage })
  }

  #send(message: Outgoing): Effect.Effect<void> {
    return Effect.catch(
      message.method === undefined ? this.#deliverReply(message) : this.#deliver(message),
      (error) => {
        this.#failed++
        this.#lastError = error
        return Effect.void
      }
    )
  }

  #startQueued(): void {
    // A delivery that ends at once calls this again, and the loop below is already running.
    if (this.#isStarting || this.#isClosed) return
    this.#isStarting = true
    while (this.#sending.size < concurrency) {
      const message = MutableList.take(this.#queued)
      if (message === MutableList.Empty) break
      this.#queuedSize -= sizeOf(message)
      const fiber = this.#endpoint.fork(this.#send(message), message.context)
      this.#sending.add(fiber)
      fiber.addObserver(() => {
        this.#sending.delete(fiber)
        this.#finished++
        this.#startQueued()
      })
    }
    this.#isStarting = false
    if (this.#sending.size > 0 || this.#lastError === undefined) return
    this.#endpoint.fork(this.#warn(this.#failed, this.#lastError.message))
    this.#failed = 0
    this.#lastError = undefined
  }
}
