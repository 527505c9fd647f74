/** How a step of authorization fails, before it is known whose request it served. */
import * as Data from "effect/Data"
import { TransportError, Unauthorized } from "../../protocol/RequestError.ts"

/** A step failed. */
export class AuthFailure extends Data.TaggedError("AuthFailure")<{
  readonly reason: Unauthorized["reason"] | "unreachable" | "busy"
  /** What happened, as a phrase. It never holds a secret. */
  readonly detail: string
  /** What to do about a server that cannot be reached, where that is known. */
  readonly remedy?: string | undefined
  /** Set where an endpoint refused: its OAuth error code, or else its HTTP status. */
  readonly code?: string | undefined
  /** The server may have carried out the request, and its reply is lost or cannot be used. */
  readonly mayHaveRun?: boolean | undefined
}> {}

/** Credentials could not be had, and trying again will not change that. */
export const failed = (detail: string): AuthFailure => new AuthFailure({ reason: "failed", detail })

/** The server refuses the credentials that there are. */
export const rejected = (detail: string): AuthFailure => new AuthFailure({ reason: "rejected", detail })

/** Whether the same step may succeed later. */
export const isTransient = (reason: AuthFailure["reason"]): reason is "unreachable" | "busy" =>
  reason === "unreachable" || reason === "busy"

/** Whether an endpoint did not recognize the client. */
export const isClientRefused = ({ code }: AuthFailure): boolean =>
  code === "invalid_client" || code === "unauthorized_client"

/** The error that a peer's caller sees. An authorization server that is down is retried like a peer that is. */
export const toError = (
  peer: string,
  { detail, reason, remedy }: AuthFailure,
  status?: number
): Unauthorized | TransportError =>
  isTransient(reason)
    ? new TransportError({
        peer,
        reason,
        outcome: "refused",
        detail: `needs authorization, but ${detail}`,
        ...(remedy && { remedy })
      })
    : new Unauthorized({ peer, reason, detail, status })
