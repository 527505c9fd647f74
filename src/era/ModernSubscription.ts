/** One `subscriptions/listen` request, from its acknowledgement to its end. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Json from "../internal/Json.ts"
import { type RequestError, RequestTimeout } from "../protocol/RequestError.ts"
import * as Call from "../rpc/Call.ts"
import type { Exchange } from "../rpc/Pending.ts"
import * as Era from "./Era.ts"

const acknowledgementMs = 10_000

/** Holds a subscription until it is lost. `send` sends the request, whose reply ends it. */
export const listen = Effect.fnUntraced(function* (
  { target, owner }: Era.EraDeps,
  filter: Era.Filter,
  listener: Era.Listener,
  send: (
    operation: Era.Operation,
    call: Call.Call,
    onEvent: Exchange["onEvent"]
  ) => Effect.Effect<unknown, RequestError>
): Effect.fn.Return<void, RequestError> {
  const {
    settings: { name: peer },
    transport
  } = target
  const method = "subscriptions/listen"
  const call = Call.make(target, yield* Effect.context<never>(), owner, Infinity, Infinity)
  const acknowledged = Deferred.makeUnsafe<void>()
  const ended = Deferred.makeUnsafe<void>()
  const onEvent: Exchange["onEvent"] = (event, params) => {
    if (event === "notifications/cancelled") Deferred.doneUnsafe(ended, Effect.void)
    else if (event !== "notifications/subscriptions/acknowledged") listener.event(event, params)
    else if (Deferred.doneUnsafe(acknowledged, Effect.void))
      listener.opened(Json.isObject(params.notifications) ? params.notifications : {})
  }
  const stream = send({ method, params: { notifications: filter } }, call, onEvent)
  const unacknowledged = () =>
    Effect.fail(
      new RequestTimeout({
        peer,
        method,
        deadline: "acknowledgement",
        afterMs: acknowledgementMs,
        outcome: "may-have-run"
      })
    )
  const established = Deferred.await(acknowledged).pipe(
    Effect.timeoutOrElse({ duration: acknowledgementMs, orElse: unacknowledged }),
    Effect.andThen(Effect.timeoutOption(Deferred.await(ended), transport.kind === "http" ? Era.maxStreamMs : Infinity))
  )
  yield* Effect.raceFirst(stream, established)
})
