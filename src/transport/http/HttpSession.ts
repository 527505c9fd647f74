/** Legacy Streamable HTTP: the session id, the server's own stream, resumption, and DELETE at the end. */
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Sse from "effect/encoding/Sse"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Scope from "effect/Scope"
import { isModernCode } from "../../protocol/JsonRpc.ts"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import * as Authorizer from "./Authorizer.ts"
import type * as HttpEndpoint from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"
import * as HttpSse from "./HttpSse.ts"
import * as HttpStatus from "../../core/HttpStatus.ts"
import type { Outgoing } from "../Transport.ts"

/** Carries one message and reads its response. Gives `elsewhere` if the reply is to come by another way. */
export type Carry = (
  message: Outgoing,
  onEvent: (event: Sse.AnyEvent) => void
) => Effect.Effect<"elsewhere" | void, DeliveryError>

/** How far a stream was read, and how long its server asked us to wait before we come back. */
interface Position {
  lastEventId?: string | undefined
  retryMs?: number | undefined
}

const advance = (position: Position, event: Sse.AnyEvent): void => {
  // A `retry:` line carries the id of an event that may yet be cut short, so it gives only a stream's first id.
  const id = event._tag === "Retry" ? (position.lastEventId ?? event.lastEventId) : event.id
  // The id goes back in a header, so one that cannot be a header value cannot be resumed from.
  if (id !== undefined) position.lastEventId = /^[ -~]+$/.test(id) ? id : undefined
  if (event._tag === "Retry") position.retryMs = Duration.toMillis(event.duration)
}

const maxBackOffMs = 30_000

/** The legacy side of a connection. Its first message is `initialize`. */
export const make = (endpoint: HttpEndpoint.Endpoint, scope: Scope.Scope): Carry => {
  const { receiver } = endpoint
  const { peer } = receiver
  /** The session id and the protocol version, as they become known. */
  let session: Authorizer.Headers = {}
  let oldTransport: HttpSse.Post | undefined
  /** Messages wait for `notifications/initialized` to be accepted, or they could overtake it. */
  let initializing: Deferred.Deferred<void> | undefined
  let expired = false

  const send = (request: HttpEndpoint.Request): Effect.Effect<HttpClientResponse, DeliveryError> =>
    endpoint.send({ ...request, headers: { ...session, ...request.headers } })

  /** The specification says 404. The official SDK's example servers, which are widely copied, say 400. */
  const isExpiry = ({ status }: HttpClientResponse): boolean =>
    (status === 404 || status === 400) && "mcp-session-id" in session

  /** A new session is a new connection, so a late 404 here cannot touch it. */
  const expire = ({ status }: HttpClientResponse): TransportError => {
    const error = new TransportError({
      peer,
      reason: "expired",
      outcome: "refused",
      detail: "forgot its session",
      status
    })
    expired = status === 404
    receiver.retired(error)
    return error
  }

  const reopen = ({ lastEventId }: Position): Effect.Effect<HttpClientResponse, DeliveryError> =>
    send({ method: "GET", headers: lastEventId === undefined ? undefined : { "last-event-id": lastEventId } })

  /** Reads the response to a request, and resumes its stream for as long as that brings new events. */
  const follow = Effect.fnUntraced(function* (
    first: HttpClientResponse,
    id: number,
    onEvent: (event: Sse.AnyEvent) => void
  ) {
    const position: Position = {}
    const track = (event: Sse.AnyEvent): void => {
      advance(position, event)
      onEvent(event)
    }
    for (let response = first; ;) {
      const resumedFrom = position.lastEventId
      const read = HttpReply.deliver(endpoint, response, id, track)
      yield* Effect.catchTag(read, "TransportError", (error) =>
        position.lastEventId === undefined ? error : Effect.void
      )
      const hasNews = position.lastEventId !== resumedFrom || position.retryMs !== undefined
      if (!receiver.awaits(id) || position.lastEventId === undefined || !hasNews) return
      yield* Effect.sleep(Math.max(position.retryMs ?? 0, 10))
      // The request itself was delivered, so a failure to resume must not pass for a refusal of it.
      const next = yield* Effect.option(reopen(position))
      if (next._tag === "None") return
      if (!HttpReply.isEventStream(next.value)) return yield* endpoint.discard(next.value)
      response = next.value
    }
  })

  /** Keeps the optional stream of the server's own messages open, unless the server has none. */
  const listen = Effect.gen(function* () {
    const position: Position = {}
    let opened = false
    for (let backOffMs = 250; ; backOffMs = Math.min(backOffMs * 2, maxBackOffMs)) {
      const since = yield* Clock.currentTimeMillis
      const response = yield* reopen(position).pipe(
        Effect.catchTag("TransportError", (error) =>
          Effect.sync(() => (error.reason === "unreachable" ? receiver.retired(error) : undefined))
        )
      )
      if (response !== undefined && HttpReply.isEventStream(response)) {
        if (opened && position.lastEventId === undefined) receiver.gap()
        opened = true
        yield* Effect.ignore(HttpReply.deliver(endpoint, response, undefined, (event) => advance(position, event)))
      } else if (response !== undefined) {
        // A 404 on the very first GET is a server with no such route, not a lost session.
        yield* endpoint.discard(response)
        // A refused resumption may mean no more than that the event is too old.
        if (opened && isExpiry(response) && (response.status === 404 || position.lastEventId === undefined))
          return yield* expire(response)
        if (!opened && !HttpStatus.isTransient(response.status)) return
        position.lastEventId = undefined
      }
      if ((yield* Clock.currentTimeMillis) - since > maxBackOffMs) backOffMs = 250
      yield* Effect.sleep(Math.max(position.retryMs ?? 0, backOffMs))
    }
  }).pipe(Effect.ignore)

  const end = Effect.suspend(() =>
    expired ? Effect.void : Effect.flatMap(send({ method: "DELETE", headers: undefined }), endpoint.discard)
  ).pipe(Effect.timeoutOption("2 seconds"), Effect.ignore, Effect.provideService(Authorizer.Foreground, false))

  const initialize = Effect.fnUntraced(function* (
    message: Outgoing,
    id: number,
    onEvent: (event: Sse.AnyEvent) => void
  ) {
    const response = yield* send({ method: "POST", headers: undefined, message })
    if (![400, 404, 405].includes(response.status)) {
      const sessionId = response.headers["mcp-session-id"]
      if (sessionId !== undefined && HttpReply.isOk(response)) {
        session = { "mcp-session-id": sessionId }
        yield* Scope.addFinalizer(scope, Effect.provideContext(end, yield* Effect.context<never>()))
      }
      return yield* follow(response, id, onEvent)
    }
    // These statuses, without a modern error, are how a server of the older transport refuses a POST.
    const refusal = yield* HttpReply.readRefusal(endpoint, response)
    if (!isModernCode(refusal?.code)) oldTransport = yield* HttpSse.open(endpoint, scope)
    if (oldTransport !== undefined) return yield* post(message, onEvent)
    return refusal === undefined ? yield* HttpReply.statusError(peer, response) : receiver.message(refusal.text, id)
  })

  const post: Carry = (message, onEvent) => {
    const { id } = message
    if (oldTransport !== undefined) return Effect.as(oldTransport(message), "elsewhere")
    return Effect.flatMap(send({ method: "POST", headers: message.headers, message }), (response) => {
      if (id === undefined && HttpStatus.isTransient(response.status)) {
        return Effect.andThen(endpoint.discard(response), HttpReply.statusError(peer, response))
      }
      const expiry = isExpiry(response) && (id !== undefined || response.status === 404) ? expire(response) : undefined
      // A 400 may be about the request itself, so it is delivered as it is, and the request is not sent again.
      if (expiry?.status === 404) return Effect.andThen(endpoint.discard(response), Effect.fail(expiry))
      return id === undefined ? endpoint.discard(response) : follow(response, id, onEvent)
    })
  }

  return (message, onEvent) => {
    if (message.method === "initialize" && message.id !== undefined) return initialize(message, message.id, onEvent)
    if (message.method !== "notifications/initialized") {
      return initializing === undefined
        ? post(message, onEvent)
        : Effect.andThen(Deferred.await(initializing), () => post(message, onEvent))
    }
    session = { ...session, ...message.headers }
    const accepted = (initializing = Deferred.makeUnsafe<void>())
    return post(message, onEvent).pipe(
      // A strict server serves nothing until it has had this, so the session is of no use without it.
      Effect.tapError((error) => Effect.sync(() => receiver.retired(error))),
      Effect.andThen(
        oldTransport === undefined ? Effect.forkIn(listen, scope, { startImmediately: true }) : Effect.void
      ),
      Effect.onExit(() => {
        initializing = undefined
        return Effect.asVoid(Deferred.succeed(accepted, undefined))
      }),
      Effect.asVoid
    )
  }
}
