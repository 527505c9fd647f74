/** What may be tried again: a lost request, and a failed connection. */
import type { Signal } from "../protocol/NegotiationError.ts"
import type { TransportError } from "../protocol/RequestError.ts"
import type { PeerError } from "../protocol/RoutingError.ts"
import type { Tool } from "../protocol/Wire.ts"
import * as HttpStatus from "./HttpStatus.ts"

/** Whether running a tool twice is harmless. A server's annotations count only if the operator trusts it. */
export const isRepeatable = (tool: Tool, trusted: boolean, markedByCaller: boolean): boolean =>
  markedByCaller || (trusted && (tool.annotations?.readOnlyHint === true || tool.annotations?.idempotentHint === true))

/** Whether a request that the transport lost is sent again. */
export const shouldResend = (error: TransportError, repeatable: boolean): boolean => {
  // It provably did not run, and a new connection will take it.
  if (error.outcome === "not-sent" || error.reason === "expired") return true
  // A refusal, such as HTTP 429, is an answer.
  return error.outcome === "may-have-run" && repeatable
}

const isTransient = (signal: Signal, hasWorked: boolean): boolean =>
  signal._tag === "Closed" ||
  signal._tag === "Silence" ||
  // During a deploy, a gateway may say 404 of a server that was there a moment ago.
  (signal._tag === "HttpStatus" && (hasWorked || HttpStatus.isTransient(signal.status ?? 0)))

/** Whether trying again, with nothing changed by the operator, may end differently. */
export const isRetryable = (error: PeerError, hasWorked = false): boolean => {
  switch (error._tag) {
    case "TransportError":
      return error.reason !== "cannot-start"
    case "Ambiguous":
    case "LegacyProbeFailed":
      return isTransient(error.signal, hasWorked)
    case "ServerError":
      return error.outcome !== "refused"
    case "RequestTimeout":
      return true
    // One message past a limit costs its connection, not the peer.
    case "LimitExceeded":
      return hasWorked
    default:
      return false
  }
}
