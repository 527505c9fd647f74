/** Tells a legacy session's expiry from the 404 that some servers put on the error of a request that they have run. */
import * as Effect from "effect/Effect"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as JsonRpc from "../../protocol/JsonRpc.ts"
import type { DeliveryError, TransportError } from "../../protocol/RequestError.ts"
import type { Outgoing } from "../Transport.ts"
import type { Endpoint } from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"

/** What a 404 means. Only after `Expired` is it known that the request did not run. */
export type Meaning =
  | { readonly _tag: "Expired" }
  /** `text` is the server's reply to the request. */
  | { readonly _tag: "Reply"; readonly text: string }
  | { readonly _tag: "Unclear" }

const bodyTimeout = "1 second"
const pingTimeout = "10 seconds"

const readRefusal = (
  endpoint: Endpoint,
  response: HttpClientResponse
): Effect.Effect<HttpReply.Refusal | undefined, TransportError> =>
  Effect.timeoutOrElse(HttpReply.readRefusal(endpoint, response), {
    duration: bodyTimeout,
    orElse: () => Effect.undefined
  })

/** Reads the 404 that a request got, and compares it with what a ping gets in the same session. */
export const run = Effect.fnUntraced(
  function* (
    endpoint: Endpoint,
    post: (ping: Outgoing) => Effect.Effect<HttpClientResponse, DeliveryError>,
    notFound: HttpClientResponse,
    id: number
  ): Effect.fn.Return<Meaning, DeliveryError> {
    const refusal = yield* readRefusal(endpoint, notFound)
    const own = refusal?.id === id ? refusal : undefined
    const ping = yield* post({ text: JsonRpc.serializeMessage({ id: `after-${id}`, method: "ping" }) })
    const isOk = HttpReply.isOk(ping)
    const other = isOk ? yield* Effect.as(endpoint.discard(ping), undefined) : yield* readRefusal(endpoint, ping)
    // A server may hide a session that lives from another login.
    yield* endpoint.checkSessionLogin()

    const isSame = other?.code === refusal?.code && other?.detail === refusal?.detail
    // A request with an error of its own may have run just before the session ended.
    const isAboutSession = isSame || (own === undefined && other?.code !== JsonRpc.Code.methodNotFound)
    if (ping.status === 404 && isAboutSession) return { _tag: "Expired" }
    const isOwn = own !== undefined && (isOk || (other !== undefined && other.code !== own.code))
    return isOwn ? { _tag: "Reply", text: own.text } : { _tag: "Unclear" }
  },
  Effect.timeout(pingTimeout),
  Effect.orElseSucceed((): Meaning => ({ _tag: "Unclear" }))
)
