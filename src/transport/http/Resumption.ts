/** Reads the event streams of a legacy session, and continues them from their last event with `Last-Event-ID`. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Sse from "effect/encoding/Sse"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Schedule from "effect/Schedule"
import * as HttpStatus from "../../core/HttpStatus.ts"
import type { DeliveryError, TransportError } from "../../protocol/RequestError.ts"
import type { Headers } from "./Authorizer.ts"
import type { Endpoint } from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"

/** The session that the streams belong to. */
export interface Session {
  readonly endpoint: Endpoint
  /** Sends a GET in the session. */
  get(headers: Headers | undefined): Effect.Effect<HttpClientResponse, DeliveryError>
  /** Retires the connection, and gives the error, if a response says that the server has forgotten the session. */
  expiry(response: HttpClientResponse): TransportError | undefined
}

/** How far a stream was read, and how long its server asked us to wait before we reconnect. */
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

const headersFor = ({ lastEventId }: Position): Headers | undefined =>
  lastEventId === undefined ? undefined : { "last-event-id": lastEventId }

const isTransient = (error: DeliveryError): error is TransportError =>
  error._tag === "TransportError" && (error.status === undefined || HttpStatus.isTransient(error.status))

/** The peer's `resumeSchedule`, for a retry of `TransportError`s alone. No delay is shorter than the server asks for. */
export const scheduleOf = (
  { receiver }: Endpoint,
  askedMs?: () => number | undefined
): Schedule.Schedule<unknown, DeliveryError> =>
  Schedule.modifyDelay(receiver.resumeSchedule, ({ duration, input }) =>
    Effect.succeed(Math.max(Duration.toMillis(duration), input.retryAfterMs ?? 0, askedMs?.() ?? 0))
  ) as Schedule.Schedule<unknown, DeliveryError>

/** Reads the response to a request, and resumes its stream for as long as that brings new events. */
export const readResponse = (
  session: Session,
  first: HttpClientResponse,
  id: number,
  onEvent: (event: Sse.AnyEvent) => void
): Effect.Effect<void, DeliveryError> => {
  const { endpoint } = session
  const position: Position = {}

  /** Says whether there is more to read. A stream that breaks without a new event fails. */
  const read = (response: HttpClientResponse): Effect.Effect<boolean, DeliveryError> => {
    const from = position.lastEventId
    const hasAdvanced = (): boolean => position.lastEventId !== from && position.lastEventId !== undefined
    const delivered = HttpReply.deliver(endpoint, response, id, (event) => {
      advance(position, event)
      onEvent(event)
    })
    return Effect.matchEffect(delivered, {
      onFailure: (error) =>
        error._tag === "TransportError" && hasAdvanced() ? Effect.succeed(true) : Effect.fail(error),
      // A server that gives a `retry:` time may end the stream with nothing new, to be polled.
      onSuccess: () =>
        Effect.succeed(hasAdvanced() || (position.lastEventId !== undefined && position.retryMs !== undefined))
    })
  }

  const resume = (): Effect.Effect<boolean, DeliveryError> =>
    Effect.suspend(() => session.get(headersFor(position))).pipe(
      Effect.flatMap((response) =>
        HttpReply.isEventStream(response) ? read(response) : HttpReply.reject(endpoint, response)
      ),
      Effect.retry({
        while: (error) => isTransient(error) && position.lastEventId !== undefined && endpoint.receiver.awaits(id),
        schedule: scheduleOf(endpoint, () => position.retryMs)
      }),
      // The request itself was delivered, so a failure to resume must not look like a refusal of it.
      Effect.catchTag(["TransportError", "Unauthorized"], () => Effect.succeed(false))
    )

  const next = (hasMore: boolean): Effect.Effect<void, DeliveryError> =>
    hasMore && endpoint.receiver.awaits(id)
      ? Effect.flatMap(Effect.delay(resume(), Math.max(position.retryMs ?? 0, 10)), next)
      : Effect.void

  return Effect.flatMap(read(first), next)
}

/** Where the stream of the server's own messages stopped, and when. */
export interface ServerStream extends Position {
  endedAt?: number | undefined
}

/** Opens that stream once, where it last stopped, and reads it to its end. */
export const listen = Effect.fnUntraced(function* (
  session: Session,
  stream: ServerStream,
  opened: (isResumed: boolean) => void
): Effect.fn.Return<void, DeliveryError> {
  const { endpoint } = session
  const waitMs = (stream.endedAt ?? -Infinity) + (stream.retryMs ?? 0) - (yield* Clock.currentTimeMillis)
  if (waitMs > 0) yield* Effect.sleep(Math.min(waitMs, stream.retryMs ?? 0))
  const response = yield* session.get(headersFor(stream))
  if (!HttpReply.isEventStream(response)) {
    // A 404 on the first GET is a server with no such route, and a 400 for an event id may say only that it is too old.
    const mayBeExpiry = stream.endedAt !== undefined && (response.status === 404 || stream.lastEventId === undefined)
    if (!HttpStatus.isBusy(response.status)) stream.lastEventId = undefined
    return yield* HttpReply.reject(endpoint, response, mayBeExpiry ? session.expiry(response) : undefined)
  }
  yield* Effect.sync(() => opened(stream.lastEventId !== undefined)).pipe(
    Effect.andThen(HttpReply.deliver(endpoint, response, undefined, (event) => advance(stream, event))),
    // Until reading has begun, an interruption would not close the socket.
    Effect.onInterrupt(() => endpoint.discard(response)),
    // Resuming would only bring the oversized event again.
    Effect.tapErrorTag("LimitExceeded", () => Effect.sync(() => (stream.lastEventId = undefined))),
    Effect.ensuring(Effect.map(Clock.currentTimeMillis, (now) => void (stream.endedAt = now)))
  )
})
