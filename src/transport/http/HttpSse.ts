/** The HTTP+SSE transport of 2024-11-05: one stream carries everything from the server, and names where to POST. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import type { Endpoint } from "./HttpEndpoint.ts"
import * as HttpFailure from "./HttpFailure.ts"
import * as HttpReply from "./HttpReply.ts"

/** Opens the stream, and gives the URL to POST to. Gives nothing if the server does not speak this transport. */
export const open = Effect.fnUntraced(function* (endpoint: Endpoint): Effect.fn.Return<URL | undefined, DeliveryError> {
  const { receiver, url: home } = endpoint
  const stream = yield* endpoint.send({ method: "GET", headers: undefined })
  if (!HttpReply.isEventStream(stream)) return yield* Effect.as(endpoint.discard(stream), undefined)

  const announced = Deferred.makeUnsafe<string | undefined>()
  HttpReply.readEvents(endpoint, stream, (event) => {
    if (event._tag !== "Event") return
    Deferred.doneUnsafe(announced, Effect.succeed(event.event === "endpoint" ? event.data : undefined))
    if (HttpReply.isMessage(event)) receiver.message(event.data, undefined, endpoint.secretsOf(stream.request))
  }).pipe(
    // The session ends with this stream.
    Effect.match({
      onFailure: receiver.closed,
      onSuccess: () => receiver.closed(HttpFailure.closed(receiver.peer, "ended its event stream"))
    }),
    Effect.ensuring(Deferred.succeed(announced, undefined)),
    (reading) => endpoint.fork(reading)
  )

  const address = yield* Deferred.await(announced)
  if (address === undefined) return undefined
  const url = URL.canParse(address, home.href) ? new URL(address, home) : undefined
  if (url?.origin !== home.origin) {
    const detail = "named a message endpoint on another origin, where its credentials may not go"
    return yield* new TransportError({ peer: receiver.peer, reason: "status", outcome: "refused", detail })
  }
  return url
})
