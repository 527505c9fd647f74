/**
 * A way to open a connection to one server, again and again. A transport carries text, and decides nothing about
 * eras, tools or retries.
 *
 * Messages cross this boundary by plain calls, not queues or streams: it is crossed twice for every request.
 */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Redacted from "effect/Redacted"
import type * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Limits } from "../protocol/Limits.ts"
import type { InvalidConfig } from "../protocol/NegotiationError.ts"
import type { DeliveryError, RequestTimeout, TransportError } from "../protocol/RequestError.ts"
import type { LoginError, Logins } from "./Logins.ts"

/** One JSON-RPC message on its way to the server. */
export interface Outgoing {
  /** The serialized message. */
  readonly text: string
  /** Set for a request of ours, and only then. */
  readonly id?: number | undefined
  /** Set for a request or a notification. */
  readonly method?: string | undefined
  /** The protocol's headers, for a transport of kind `http`. */
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** The services of the fiber that made the request, its authorization context among them. */
  readonly context?: Context.Context<never> | undefined
}

/** An open connection. It ends with the scope that it was opened in. */
export interface Connection {
  /**
   * Sends a message without waiting; failures go to the `Receiver`. Where the request has an exchange of its own,
   * returns the function that closes it.
   */
  readonly send: (message: Outgoing) => (() => void) | void
  /** Is told that a request's deadline has passed, before the request is cancelled. */
  readonly timedOut?: ((request: number, error: RequestTimeout) => void) | undefined
  /**
   * Set where a legacy server's own messages need a stream of their own. Opens that stream once, and reads it until it
   * ends or is interrupted. `opened` is told whether it resumes the previous stream with no message missed.
   */
  readonly listen?: ((opened: (isResumed: boolean) => void) => Effect.Effect<void, DeliveryError>) | undefined
  /** Set where the credentials can change. Counts the times that they have become another login's. */
  readonly currentLogin?: Effect.Effect<number> | undefined
  /** Set where there are credentials. As `Identity.loginId`, for the login that this connection has. */
  readonly loginId?: Effect.Effect<string | undefined> | undefined
}

/** What decides the lists that a server gives. */
export interface Identity {
  /** The same text for the same server, in every process. */
  readonly server: Redacted.Redacted
  /**
   * Set where there are credentials. Names the login that a new connection to this peer would have, or gives
   * `undefined` if that cannot be told without one.
   */
  readonly loginId?: ((peer: string) => Effect.Effect<string | undefined>) | undefined
}

/** The client's end of a connection, to which a transport reports all that happens. */
export interface Receiver {
  readonly peer: string
  readonly limits: Limits
  /**
   * A message arrived. `request` names the request on whose own response it came, if the transport can tell.
   * `secrets` gives what to blank out of it, should it be an error.
   */
  readonly message: (text: string, request?: number, secrets?: () => ReadonlyArray<string>) => void
  /** Whether a request is still without its reply. */
  readonly awaits: (request: number) => boolean
  /** This request will get no reply. Does nothing once it has one. */
  readonly failed: (request: number, error: DeliveryError | RequestTimeout) => void
  /** The server has seen this request. Needed only before another try, so that its failure does not say `not-sent`. */
  readonly seen: (request: number) => void
  /** Runs an Effect, such as a login, between two tries of a request. Its deadlines are paused meanwhile. */
  readonly pausing: <A, E>(request: number, effect: Effect.Effect<A, E>) => Effect.Effect<A, E | TransportError>
  /** Runs an exchange that is no request, such as a notification, once the host can spare a socket for it. */
  readonly throttle: <A, E, R>(exchange: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** When to try again to resume a response that was cut. */
  readonly resumeSchedule: Schedule.Schedule<unknown, TransportError>
  /** The connection takes no more requests. Those in flight end one by one. */
  readonly retired: (error: DeliveryError) => void
  /** The connection has ended, and every request in flight with it. */
  readonly closed: (error: DeliveryError) => void
}

/** The service that a `Peer` reaches its server through. */
export class Transport extends Context.Service<
  Transport,
  {
    /**
     * `stdio`: all requests share one channel, so users can share a connection only if its peer is `shared`.
     * `http`: each request is its own exchange, with headers, and each context has its own connection.
     */
    readonly kind: "stdio" | "http"
    /** The program that it runs, if it runs one. */
    readonly command?: string | undefined
    /** The URL that it sends to, if it has a valid one. */
    readonly url?: URL | undefined
    /** Without it, the peer's lists are not saved. */
    readonly identity?: Identity | undefined
    /** Set where a person signs in. Gives the logins of the fiber's authorization context. */
    readonly logins?: ((peer: string) => Effect.Effect<Logins, LoginError>) | undefined
    readonly connect: (receiver: Receiver) => Effect.Effect<Connection, DeliveryError | InvalidConfig, Scope.Scope>
  }
>()("effect-mcp-host/Transport") {}
