/** Keeps a call from going on under another login than the one that it began with. */
import * as Effect from "effect/Effect"
import { TransportError } from "../protocol/RequestError.ts"
import type { Connection } from "../transport/Transport.ts"
import * as Call from "./Call.ts"

const detail = "has another login now"

/** The error of a request that is not sent, because its connection is an earlier login's. */
export const changed = (peer: string): TransportError =>
  new TransportError({ peer, reason: "closed", outcome: "not-sent", detail })

/** Whether an error is that one, of a call that did not run. */
export const isChanged = (error: unknown): error is TransportError =>
  error instanceof TransportError && error.outcome !== "may-have-run" && error.detail === detail

type Current = Connection["currentLogin"]

/** The present login, where it can change. One that cannot be told before the call's deadline equals no other. */
export const read = (call: Call.Call, current: Current): Effect.Effect<number | undefined> =>
  current === undefined ? Effect.undefined : Effect.orElseSucceed(Call.bounded(call, "", current), () => NaN)

/** Fails unless the present login is this one. */
export const expect = (
  call: Call.Call,
  current: Current,
  login: number | undefined
): Effect.Effect<void, TransportError> =>
  login === undefined
    ? Effect.void
    : Effect.flatMap(read(call, current), (now) => (now === login ? Effect.void : Effect.fail(changed(call.peer))))

/** Runs a wait, and fails if the login is another one afterwards. */
export const unchangedDuring = <A, E>(
  call: Call.Call,
  current: Current,
  wait: Effect.Effect<A, E>
): Effect.Effect<A, E | TransportError> =>
  current === undefined
    ? wait
    : Effect.flatMap(read(call, current), (before) => Effect.tap(wait, () => expect(call, current, before)))
