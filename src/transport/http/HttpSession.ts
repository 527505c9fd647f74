/** Legacy Streamable HTTP: the handshake, the session id and its expiry, and DELETE at the end. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Sse from "effect/encoding/Sse"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as HttpStatus from "../../core/HttpStatus.ts"
import { isModernCode } from "../../protocol/JsonRpc.ts"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import type { Outgoing } from "../Transport.ts"
import type * as Authorizer from "./Authorizer.ts"
import * as HttpEndpoint from "./HttpEndpoint.ts"
import * as HttpOutbox from "./HttpOutbox.ts"
import * as HttpReply from "./HttpReply.ts"
import * as HttpSse from "./HttpSse.ts"
import * as Resumption from "./Resumption.ts"

/** The legacy side of a connection. Its first message is `initialize`. */
export interface Session {
  /** Sends a request and reads its response. Gives `elsewhere` if the reply will come on another stream. */
  readonly request: (
    message: Outgoing,
    id: number,
    onEvent: (event: Sse.AnyEvent) => void
  ) => Effect.Effect<"elsewhere" | void, DeliveryError>
  /** Sends a notification or a reply. */
  readonly notify: (message: Outgoing) => void
  readonly listen: Resumption.Listen
  /** Waits a short while for the notifications and replies that have not left yet. */
  readonly flush: Effect.Effect<void>
  /** Tells the server that the session is over. */
  readonly end: Effect.Effect<void>
}

/** Notifications and replies have no caller whose deadline would end them. */
const notifyTimeoutSeconds = 30
const deleteTimeout = "2 seconds"

/** A session that has not sent anything yet. */
export const make = (endpoint: HttpEndpoint.Endpoint): Session => {
  const { receiver } = endpoint
  const { peer } = receiver
  /** The session id and the protocol version, as they become known. */
  let session: Authorizer.Headers = {}
  /** Where to POST, if the server turns out to speak HTTP+SSE. */
  let sseUrl: URL | undefined
  /** Done when `notifications/initialized` is accepted or refused. */
  const initialized = Deferred.makeUnsafe<void, DeliveryError>()
  /** Set while that is in flight. Other messages wait for it, or they could overtake it. */
  let initializing: Effect.Effect<void> | undefined
  let isExpired = false
  let outbox: HttpOutbox.Outbox | undefined
  let listenToGet: Resumption.Listen | undefined

  const send = (request: HttpEndpoint.Request): Effect.Effect<HttpClientResponse, DeliveryError> =>
    endpoint.send({ ...request, headers: { ...session, ...request.headers } })

  const get: Resumption.Get = (headers) => send({ method: "GET", headers })

  const post = (message: Outgoing): Effect.Effect<HttpClientResponse, DeliveryError> =>
    (sseUrl === undefined ? send : endpoint.send)({ method: "POST", url: sseUrl, headers: message.headers, message })

  /**
   * Retires the connection if the server has forgotten the session. The specification says 404 for that, and the
   * official SDK's example servers, which are widely copied, say 400.
   */
  const expiry = ({ status }: HttpClientResponse): TransportError | undefined => {
    if ((status !== 404 && status !== 400) || !("mcp-session-id" in session)) return undefined
    const error = new TransportError({
      peer,
      reason: "expired",
      outcome: "refused",
      detail: "forgot its session",
      status
    })
    isExpired = status === 404
    // A new session is a new connection, so a late 404 here cannot affect it.
    receiver.retired(error)
    return error
  }

  const exchange: Session["request"] = (message, id, onEvent) =>
    Effect.flatMap(post(message), (response) => {
      if (sseUrl !== undefined)
        return Effect.as(HttpReply.deliver(endpoint, response, HttpReply.isOk(response) ? undefined : id), "elsewhere")
      const error = expiry(response)
      // A 400 may be about the request itself, so it is delivered as it is, and the request is not sent again.
      return error?.status === 404
        ? HttpReply.reject(endpoint, response, error)
        : Resumption.readResponse(endpoint, get, response, id, onEvent)
    })

  const initialize: Session["request"] = Effect.fnUntraced(function* (message, id, onEvent) {
    const response = yield* send({ method: "POST", headers: undefined, message })
    if (![400, 404, 405].includes(response.status)) {
      const sessionId = response.headers["mcp-session-id"]
      if (sessionId !== undefined && HttpReply.isOk(response)) session = { "mcp-session-id": sessionId }
      return yield* Resumption.readResponse(endpoint, get, response, id, onEvent)
    }
    // These statuses, without a modern error, are how a server of the older transport refuses a POST.
    const refusal = yield* HttpReply.readRefusal(endpoint, response)
    if (!isModernCode(refusal?.code)) sseUrl = yield* HttpSse.open(endpoint)
    if (sseUrl !== undefined) return yield* exchange(message, id, onEvent)
    return refusal === undefined ? yield* HttpReply.statusError(peer, response) : receiver.message(refusal.text, id)
  })

  /** Sends a notification or a reply. `release` disposes of the response that accepts it. */
  const deliver = (
    message: Outgoing,
    release: (response: HttpClientResponse) => Effect.Effect<void>
  ): Effect.Effect<void, DeliveryError> =>
    Effect.suspend(() => post(message)).pipe(
      Effect.flatMap((response) => {
        const error = response.status === 404 ? expiry(response) : undefined
        return error !== undefined || HttpStatus.isTransient(response.status)
          ? Effect.andThen(
              release(response),
              error === undefined ? HttpReply.statusError(peer, response) : Effect.fail(error)
            )
          : release(response)
      }),
      Effect.timeoutOrElse({
        duration: `${notifyTimeoutSeconds} seconds`,
        orElse: () =>
          Effect.fail(HttpEndpoint.closed(peer, `did not accept a message in ${notifyTimeoutSeconds} seconds`))
      }),
      Effect.catchDefect(() => Effect.fail(HttpEndpoint.threw(peer))),
      receiver.throttle
    )

  const completeHandshake = (message: Outgoing): void => {
    session = { ...session, ...message.headers }
    initializing = Effect.ignoreCause(Deferred.await(initialized))
    deliver(message, endpoint.discard).pipe(
      // A strict server serves nothing until it has had this, so the session is of no use without it.
      Effect.tapError((error) => Effect.sync(() => receiver.retired(error))),
      Effect.ensuring(Effect.sync(() => (initializing = undefined))),
      Deferred.into(initialized),
      endpoint.fork
    )
  }

  const afterHandshake = <A>(next: () => Effect.Effect<A, DeliveryError>): Effect.Effect<A, DeliveryError> =>
    initializing === undefined ? next() : Effect.andThen(initializing, next)

  return {
    request: (message, id, onEvent) =>
      message.method === "initialize"
        ? initialize(message, id, onEvent)
        : afterHandshake(() => exchange(message, id, onEvent)),
    notify: (message) => {
      if (message.method === "notifications/initialized") return completeHandshake(message)
      // The body is drained inside the throttle, since the socket is in use until then.
      outbox ??= HttpOutbox.make(endpoint, (next) => afterHandshake(() => deliver(next, HttpEndpoint.drain)))
      outbox.offer(message)
    },
    listen: (opened) =>
      Effect.andThen(Deferred.await(initialized), () => {
        if (sseUrl === undefined) return (listenToGet ??= Resumption.makeListen(endpoint, get, expiry))(opened)
        // HTTP+SSE has had its one stream open since before the handshake.
        opened(true)
        return Effect.never
      }),
    flush: Effect.suspend(
      () => outbox?.flush ?? Effect.asVoid(Effect.timeoutOption(initializing ?? Effect.void, "1 second"))
    ),
    end: Effect.suspend(() =>
      isExpired || !("mcp-session-id" in session)
        ? Effect.void
        : send({ method: "DELETE", headers: undefined }).pipe(
            Effect.flatMap(endpoint.discard),
            receiver.throttle,
            Effect.timeoutOption(deleteTimeout),
            Effect.ignoreCause
          )
    )
  }
}
