/** The HTTP+SSE transport of 2024-11-05: one stream carries everything from the server, and names where to POST. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import type * as HttpEndpoint from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"
import type { Outgoing } from "../Transport.ts"

/** Sends one message. Its reply arrives on the stream. */
export type Post = (message: Outgoing) => Effect.Effect<void, DeliveryError>

/** Opens the stream. Gives nothing if the server does not speak this transport. */
export const open = Effect.fnUntraced(function* (
  endpoint: HttpEndpoint.Endpoint,
  scope: Scope.Scope
): Effect.fn.Return<Post | undefined, DeliveryError> {
  const { receiver, url: home } = endpoint
  const closed = (detail: string): TransportError =>
    new TransportError({ peer: receiver.peer, reason: "closed", outcome: "may-have-run", detail })

  const stream = yield* endpoint.send({ method: "GET", headers: undefined })
  if (!HttpReply.isEventStream(stream)) return yield* Effect.as(endpoint.discard(stream), undefined)

  const announced = Deferred.makeUnsafe<string | undefined>()
  yield* HttpReply.readEvents(receiver, stream, (event) => {
    if (event._tag !== "Event") return
    Deferred.doneUnsafe(announced, Effect.succeed(event.event === "endpoint" ? event.data : undefined))
    if (HttpReply.isMessage(event)) receiver.message(event.data, undefined, () => endpoint.secretsOf(stream))
  }).pipe(
    // The session lives and dies with this stream.
    Effect.match({ onFailure: receiver.closed, onSuccess: () => receiver.closed(closed("ended its event stream")) }),
    Effect.ensuring(Deferred.succeed(announced, undefined)),
    Effect.forkIn(scope, { startImmediately: true })
  )

  const address = yield* Deferred.await(announced)
  if (address === undefined) return undefined
  const url = URL.canParse(address, home.href) ? new URL(address, home) : undefined
  if (url?.origin !== home.origin) {
    const detail = "named a message endpoint on another origin, where its credentials may not go"
    return yield* new TransportError({ peer: receiver.peer, reason: "status", outcome: "refused", detail })
  }

  return (message) =>
    Effect.flatMap(endpoint.send({ method: "POST", url, headers: message.headers, message }), (response) =>
      HttpReply.deliver(endpoint, response, HttpReply.isOk(response) ? undefined : message.id)
    )
})
