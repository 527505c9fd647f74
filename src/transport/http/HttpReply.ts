/** Reads HTTP responses: JSON bodies, event streams, and refusals. */
import type * as Arr from "effect/Array"
import type * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Sse from "effect/encoding/Sse"
import * as Headers from "effect/http/Headers"
import type { HttpClientError } from "effect/http/HttpClientError"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import type * as Pull from "effect/Pull"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import { Chunks } from "../../internal/Chunks.ts"
import * as Incoming from "../../protocol/Incoming.ts"
import * as JsonRpc from "../../protocol/JsonRpc.ts"
import type { TransportError } from "../../protocol/RequestError.ts"
import { LimitExceeded } from "../../protocol/RequestError.ts"
import * as Text from "../../internal/Text.ts"
import { EventStream } from "./EventStream.ts"
import * as HttpEndpoint from "./HttpEndpoint.ts"
import * as HttpFailure from "./HttpFailure.ts"
import * as HttpStatus from "../../core/HttpStatus.ts"

type ReadError = TransportError | LimitExceeded

/** Where the bytes of a body come from. */
export interface BodySource {
  /** Takes the chunks that have arrived, or gives the wait for some. */
  readonly next: () => Pull.Pull<Arr.NonEmptyReadonlyArray<Uint8Array>, HttpClientError>
  /** Ends the request, unless it has ended. */
  readonly abort: () => undefined
}

/** A response's `directBody`, if it has one, gives what its `stream` would, without the cost of a Stream and a Scope. */
export interface DirectBody {
  /** The response that it is for. One that wraps it may have another stream. */
  readonly response: HttpClientResponse
  readonly source: BodySource
}

/** Hands the body over chunk by chunk, until `feed` says that the message limit is exceeded. */
const consume = (
  endpoint: HttpEndpoint.Endpoint,
  response: HttpClientResponse & { readonly directBody?: DirectBody | undefined },
  feed: (chunk: Uint8Array) => boolean
): Effect.Effect<void, ReadError> => {
  const { peer, limits } = endpoint.receiver
  const { request, directBody } = response
  const source = directBody?.response === response ? directBody.source : undefined
  const use = (
    chunks: ReadonlyArray<Uint8Array>
  ): Effect.Effect<void, LimitExceeded | HttpClientError | Cause.Done> => {
    if (!chunks.every(feed)) return Effect.fail(LimitExceeded.of(peer, limits, "messageBytes"))
    return source === undefined ? Effect.void : Effect.flatMapEager(source.next(), use)
  }
  const reading =
    source === undefined
      ? Stream.runForEachArray(response.stream, use)
      : Effect.onExitPrimitive(
          Effect.suspend(() => use([])),
          () => source.abort()
        )
  return Effect.catch(reading, (error): Effect.Effect<void, ReadError> => {
    if (error._tag === "Done") return Effect.void
    return Effect.fail(
      error._tag === "LimitExceeded" ? error : HttpFailure.brokeOff(peer, error, endpoint.hiddenIn(request))
    )
  })
}

const decoder = new TextDecoder()

const readText = (endpoint: HttpEndpoint.Endpoint, response: HttpClientResponse): Effect.Effect<string, ReadError> => {
  const chunks = new Chunks()
  return Effect.map(
    consume(endpoint, response, (chunk) => {
      chunks.add(chunk)
      return chunks.size <= endpoint.receiver.limits.messageBytes
    }),
    () => decoder.decode(chunks.take())
  )
}

/** Whether the response is a success. */
export const isOk = (response: HttpClientResponse): boolean => response.status >= 200 && response.status < 300

/** Whether the response is an open event stream. */
export const isEventStream = (response: HttpClientResponse): boolean =>
  isOk(response) && /^text\/event-stream/i.test(response.headers["content-type"] ?? "")

/** Whether an event carries a JSON-RPC message. Servers prime a stream with one that has an id and no data. */
export const isMessage = (event: Sse.AnyEvent): event is Sse.Event =>
  event._tag === "Event" && event.event === "message" && event.data !== ""

/** Reads an event stream to its end. */
export const readEvents = (
  endpoint: HttpEndpoint.Endpoint,
  response: HttpClientResponse,
  onEvent: (event: Sse.AnyEvent) => void
): Effect.Effect<void, ReadError> => {
  const stream = new EventStream(endpoint.receiver.limits.messageBytes, onEvent)
  return consume(endpoint, response, (chunk) => stream.feed(chunk))
}

/** An unexpected response, as an error. */
export const statusError = (peer: string, response: HttpClientResponse): Effect.Effect<never, TransportError> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    const { status } = response
    const retryAfter = Result.getOrUndefined(Headers.parseRetryAfter(response.headers["retry-after"] ?? ""))
    const target = status < 400 ? HttpEndpoint.locationOf(response) : undefined
    const redirect = target === undefined ? "" : `, a redirect to ${Text.excerpt(target.origin)} that is not followed`
    const retryAfterMs = retryAfter && Duration.toMillis(Headers.retryAfterDelay(retryAfter, now))
    return Effect.fail(HttpStatus.error(peer, status, retryAfterMs, redirect))
  })

/** Discards a response, and fails with `error` or else with its status. */
export const reject = (
  endpoint: HttpEndpoint.Endpoint,
  response: HttpClientResponse,
  error?: TransportError
): Effect.Effect<never, TransportError> =>
  Effect.andThen(
    endpoint.discard(response),
    error === undefined ? statusError(endpoint.receiver.peer, response) : Effect.fail(error)
  )

/** A JSON-RPC error in the body of a failed response. */
export interface Refusal {
  readonly text: string
  /** The id of our request, if it names one. */
  readonly id: number | undefined
  readonly code: number
  readonly detail: string
}

/** The body of a failed response, if that is a JSON-RPC error from the server itself. */
export const readRefusal = Effect.fnUntraced(function* (
  endpoint: HttpEndpoint.Endpoint,
  response: HttpClientResponse
): Effect.fn.Return<Refusal | undefined, TransportError> {
  if (HttpStatus.isBusy(response.status)) return yield* Effect.as(endpoint.discard(response), undefined)
  const body = yield* Effect.orElseSucceed(readText(endpoint, response), () => "")
  const inFront = HttpFailure.refusedInFront(endpoint.receiver.peer, response.status, body)
  if (inFront !== undefined) return yield* inFront
  const [message] = Incoming.read(body, endpoint.receiver.limits, endpoint.secretsOf(response.request))
  if (message?._tag !== "Reply") return undefined
  const error = JsonRpc.errorOf(message.reply)
  const id = JsonRpc.ownId(message.reply.id)
  return error && { text: message.text, id, code: error.code, detail: JsonRpc.detailOf(error) }
})

/** Reads a response to its end, and hands what it holds to the receiver. */
export const deliver = (
  endpoint: HttpEndpoint.Endpoint,
  response: HttpClientResponse,
  request: number | undefined,
  onEvent?: (event: Sse.AnyEvent) => void
): Effect.Effect<void, ReadError> => {
  const { receiver } = endpoint
  const secrets = endpoint.secretsOf(response.request)
  const hand = (text: string): void => receiver.message(text, request, secrets)
  if (isEventStream(response)) {
    return readEvents(endpoint, response, (event) => {
      if (isMessage(event)) hand(event.data)
      onEvent?.(event)
    })
  }
  if (request === undefined) return endpoint.discard(response)
  if (isOk(response)) return Effect.map(readText(endpoint, response), hand)
  return Effect.flatMap(readRefusal(endpoint, response), (refusal) =>
    refusal === undefined
      ? statusError(receiver.peer, response)
      : Effect.sync(() => receiver.message(refusal.text, request))
  )
}
