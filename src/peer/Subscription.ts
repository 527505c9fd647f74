/** Keeps a subscription open, for as long as its connection lives and its owner is using it. */
import * as Effect from "effect/Effect"
import * as HttpStatus from "../core/HttpStatus.ts"
import { cooldownMs } from "../core/PeerState.ts"
import * as Replay from "../core/Replay.ts"
import * as Era from "../era/Era.ts"
import * as Json from "../internal/Json.ts"
import * as Timer from "../internal/Timer.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import { type RequestError, TransportError } from "../protocol/RequestError.ts"
import * as Backoff from "../rpc/Backoff.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import type { Negotiated } from "./Negotiated.ts"

/** One subscription, and the callbacks for what happens to it. */
export interface Subscription {
  readonly filter: Era.Filter
  /** What it is about, for a notice. */
  readonly subject: string
  /** How long another user must have been idle to lose their stream to this one. */
  readonly minIdleMs: number
  /** It is open. Unless it is resumed, changes may have been missed before. */
  readonly opened: (isResumed: boolean) => void
  readonly event: Era.Listener["event"]
  /** It is not open. After a refusal it will not be soon. */
  readonly closed: (isRefused: boolean) => void
  /** It does not work, or not wholly, and the user should know. */
  readonly degraded: (data: NoticeData) => void
}

const isRefusal = (error: RequestError): boolean =>
  error._tag === "TransportError" && error.reason === "status"
    ? !HttpStatus.isTransient(error.status ?? 0)
    : error._tag !== "Unauthorized" && !Replay.isRetryable(error)

/** Any other status may be a gateway's, while the server is being deployed. */
const isFinalRefusal = (error: RequestError): boolean =>
  isRefusal(error) && (error._tag !== "TransportError" || error.status === 405)

/** Listens until the subscription is lost, and says why. */
const listenOnce = Effect.fnUntraced(function* (
  { target, era, owner, streams }: Negotiated,
  { filter, minIdleMs }: Subscription,
  listener: Era.Listener
) {
  const peer = target.settings.name
  const slot = streams === undefined ? { evicted: Effect.never } : yield* streams(owner, minIdleMs)
  const noStream = (): TransportError =>
    new TransportError({
      peer,
      reason: "busy",
      outcome: "not-sent",
      detail: "has no stream, because the host has maxStreams open"
    })
  if (slot === undefined) return noStream()
  const lost = Effect.match(era.listen(filter, listener), {
    onFailure: (error) => error,
    onSuccess: () =>
      new TransportError({ peer, reason: "closed", outcome: "may-have-run", detail: "ended the subscription" })
  })
  return yield* Effect.raceFirst(lost, Effect.map(slot.evicted, noStream))
}, Effect.scoped)

/**
 * Listens, and after each loss listens again with a new id. Gives `paused` if it should be started again on the next
 * use: its owner is idle, or the Schedule has run out.
 */
export const keep = Effect.fnUntraced(
  function* (connection: Negotiated, subscription: Subscription): Effect.fn.Return<"paused" | void> {
    const { target, rpc, owner } = connection
    const { filter, subject, event } = subscription
    const degrade = (reason: string): void => subscription.degraded({ _tag: "NotListening", to: subject, reason })
    const nextDelay = Backoff.make(target.settings.reconnectSchedule)
    const afterRefusalMs = target.transport.kind === "http" ? Era.maxStreamMs : Infinity

    while (owner.idleMs() === undefined) {
      const since = Timer.now(target.clock)
      let wasOpen = false
      const opened: Era.Listener["opened"] = (acknowledged, isResumed = false) => {
        const missing = Object.entries(filter).filter(([key, wanted]) => !Json.equals(acknowledged[key], wanted))
        wasOpen = true
        subscription.opened(isResumed)
        if (missing.length > 0) degrade(`It did not acknowledge ${missing.map(([key]) => key).join(", ")}.`)
      }
      const error = yield* listenOnce(connection, subscription, { opened, event })
      if (!rpc.isOpen()) return
      subscription.closed(isRefusal(error))
      if (wasOpen && owner.idleMs() !== undefined) break
      const scheduledMs = isFinalRefusal(error) ? Infinity : yield* nextDelay(error, Timer.now(target.clock) - since)
      const delayMs = scheduledMs === Infinity && isRefusal(error) ? afterRefusalMs : scheduledMs
      // A stream that was open and then ended is routine: it is reopened, and what it covered is fetched again.
      if (!wasOpen || isRefusal(error) || delayMs === Infinity) degrade(error.message)
      if (delayMs === Infinity)
        return isRefusal(error) ? undefined : yield* Effect.as(Effect.sleep(cooldownMs), "paused" as const)
      yield* Effect.sleep(delayMs)
    }
    return "paused"
  },
  (listening, { rpc }) => Effect.raceFirst(listening, Effect.asVoid(rpc.retired)),
  Effect.provideService(Foreground, false)
)
