/** What an HTTP transport needs from whoever holds the credentials. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { TransportError, Unauthorized } from "../../protocol/RequestError.ts"

/** HTTP headers by lower-case name. */
export type Headers = Readonly<Record<string, string>>

/** A 401 or 403, and what led to it. */
export interface Challenge {
  readonly status: number
  readonly wwwAuthenticate: string | undefined
  /** What `Authorizer.headers` gave for the refused request. */
  readonly sent: Headers
  /** How many times this one message has now been refused, from 1. */
  readonly attempt: number
}

/** The credentials of one connection. Both members run with the services of the fiber that made the request. */
export interface Authorizer {
  /** The headers to add to the next request. Runs for every request, so it must be cheap. */
  readonly headers: Effect.Effect<Headers, Unauthorized | TransportError>
  /** Succeeds once the request is worth sending again. The request's deadlines are paused meanwhile. */
  readonly challenged: (challenge: Challenge) => Effect.Effect<void, Unauthorized | TransportError>
  /** Set where the credentials can change. Counts the times that they have become another login's. */
  readonly currentLogin?: Effect.Effect<number> | undefined
  /**
   * Names the login in the same way in every process, and sends no request. It may be a secret, and is empty if nobody
   * is signed in. Without it, the peer's lists are not saved.
   */
  readonly loginId?: Effect.Effect<string | undefined> | undefined
}

/** The server that an `Authorizer` is made for. */
export interface Target {
  readonly peer: string
  readonly url: URL
}

/** Whether somebody is waiting for this work, so that a browser may open. Reconnects and listening set it to false. */
export const Foreground = Context.Reference<boolean>("effect-mcp-host/Foreground", { defaultValue: () => true })

/** The key of the authorization context. A transport never reads it, but must not keep the one that built its Layer. */
export const authContextKey = "effect-mcp-host/AuthContext"
