/** Keeps subscriptions standing for as long as a connection lives. */
import * as Effect from "effect/Effect"
import * as Replay from "../core/Replay.ts"
import * as Json from "../internal/Json.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import { TransportError } from "../protocol/RequestError.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import type * as Era from "../era/Era.ts"
import type * as Rpc from "../rpc/Rpc.ts"
import * as Timing from "../rpc/Timing.ts"

/** The connection to listen on. */
export interface Line {
  readonly target: Rpc.Target
  readonly rpc: Rpc.Rpc
  readonly era: Era.Era
}

/** One subscription, and who hears of it. */
export interface Subscription {
  readonly filter: Era.Filter
  /** What it is about, for a notice. */
  readonly subject: string
  /** It stands, for the first time or after a gap in which changes went unheard. */
  readonly opened: () => void
  readonly event: Era.Listener["event"]
  /** It does not stand, or not wholly, for now or for good. */
  readonly degraded: (fact: NoticeData) => void
}

/** Listens, and after each loss listens again with a new id. Ends when the server refuses or the connection is retired. */
export const keep = ({ target, rpc, era }: Line, subscription: Subscription): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { filter, subject, event } = subscription
    const degrade = (reason: string): void => subscription.degraded({ _tag: "NotListening", to: subject, reason })
    const nextDelay = Timing.backOff(target.settings.reconnectSchedule)
    let hasStood = false
    const opened: Era.Listener["opened"] = (honoured) => {
      const missing = Object.entries(filter).filter(([key, wanted]) => !Json.equals(honoured[key], wanted))
      hasStood = true
      subscription.opened()
      if (missing.length > 0) degrade(`It did not acknowledge ${missing.map(([key]) => key).join(", ")}.`)
    }
    const over = () =>
      new TransportError({
        peer: target.settings.name,
        reason: "closed",
        outcome: "may-have-run",
        detail: "ended the subscription"
      })

    while (true) {
      const since = Timing.now(target.clock)
      hasStood = false
      const error = yield* Effect.match(era.listen(filter, { opened, event }), {
        onFailure: (error) => error,
        onSuccess: over
      })
      if (!rpc.isOpen()) return
      const isRefusal =
        !Replay.isRetryable(error) ||
        (error._tag === "TransportError" && error.reason === "status" && error.outcome === "refused")
      const delayMs = isRefusal ? Infinity : yield* nextDelay(error, Timing.now(target.clock) - since)
      // A stream that stood and then ended is routine: it is reopened, and what it covered is fetched again.
      if (delayMs === Infinity || !hasStood) degrade(error.message)
      if (delayMs === Infinity) return
      yield* Effect.sleep(delayMs)
    }
  }).pipe(Effect.raceFirst(Effect.asVoid(rpc.retired)), Effect.provideService(Foreground, false))
