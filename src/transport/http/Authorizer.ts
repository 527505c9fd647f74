/** What an HTTP transport needs from whoever holds the credentials. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { HttpClient } from "effect/http/HttpClient"
import type { HttpClientRequest } from "effect/http/HttpClientRequest"
import type { TransportError, Unauthorized } from "../../protocol/RequestError.ts"
import type { Logins } from "../Logins.ts"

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

/** The credentials of one connection. Its members run with the services of the fiber that made the request. */
export interface Authorizer {
  /** The headers to add to the next request. Runs for every request, so it must be cheap. */
  readonly headers: Effect.Effect<Headers, Unauthorized | TransportError>
  /** Succeeds once the request is worth sending again. The request's deadlines are paused meanwhile. */
  readonly challenged: (challenge: Challenge) => Effect.Effect<void, Unauthorized | TransportError>
  /** Set where a request may need a proof of its own (DPoP). It sends the request, in place of `client.execute`. */
  readonly execute?: ((client: HttpClient, request: HttpClientRequest) => ReturnType<HttpClient["execute"]>) | undefined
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

/** Makes the credentials of one connection. A peer has one connection for each authorization context. */
export interface Authorize<R = never> {
  (target: Target): Effect.Effect<Authorizer, never, R>
  /** Set where a person signs in. */
  readonly logins?: ((target: Target) => Effect.Effect<Logins, never, R>) | undefined
}

/** Whether somebody is waiting for this work, so that a browser may open. Reconnects and listening set it to false. */
export const Foreground = Context.Reference<boolean>("effect-mcp-host/Foreground", { defaultValue: () => true })

/** The key of the authorization context. A transport never reads it, but must not keep the one that built its Layer. */
export const authContextKey = "effect-mcp-host/AuthContext"
