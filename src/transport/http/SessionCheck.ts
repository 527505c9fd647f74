/** Finds out with a ping whether a legacy server that turned a request down still has the session. */
import * as Effect from "effect/Effect"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as JsonRpc from "../../protocol/JsonRpc.ts"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import type { Outgoing } from "../Transport.ts"
import type { Endpoint } from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"

const timeout = "10 seconds"

/**
 * The session is `forgotten` if the ping gets a 404. Where the request had an error of its own, the ping must get the
 * same one, since the session may have ended after that request ran.
 */
export const run = (
  endpoint: Endpoint,
  post: (ping: Outgoing) => Effect.Effect<HttpClientResponse, DeliveryError>,
  request: number,
  own: HttpReply.Refusal | undefined
): Effect.Effect<"alive" | "forgotten" | "unclear"> =>
  Effect.gen(function* () {
    const response = yield* post({ text: JsonRpc.serializeMessage({ id: `after-${request}`, method: "ping" }) })
    if (response.status === 404 && own !== undefined) {
      const refusal = yield* HttpReply.readRefusal(endpoint, response)
      return refusal?.code === own.code && refusal.detail === own.detail ? "forgotten" : "unclear"
    }
    yield* endpoint.discard(response)
    return HttpReply.isOk(response) ? "alive" : response.status === 404 ? "forgotten" : "unclear"
  }).pipe(
    Effect.timeout(timeout),
    Effect.orElseSucceed(() => "unclear" as const)
  )
