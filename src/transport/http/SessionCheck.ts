/** Tells a legacy session's expiry from the 404 that some servers put on the error of a request that they have run. */
import * as Effect from "effect/Effect"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as JsonRpc from "../../protocol/JsonRpc.ts"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import type { Outgoing } from "../Transport.ts"
import type { Endpoint } from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"

/** What a 404 means. Only after `Expired` is it known that the request did not run. */
export type Meaning =
  | { readonly _tag: "Expired" }
  /** `text` is the server's reply to the request. */
  | { readonly _tag: "Reply"; readonly text: string }
  | { readonly _tag: "Unclear" }

const timeout = "10 seconds"

/** Reads the 404 that a request got, and compares it with what a harmless request gets in the same session. */
export const run = Effect.fnUntraced(
  function* (
    endpoint: Endpoint,
    post: (check: Outgoing) => Effect.Effect<HttpClientResponse, DeliveryError>,
    request: Outgoing,
    notFound: HttpClientResponse
  ): Effect.fn.Return<Meaning, DeliveryError> {
    const refusal = yield* HttpReply.readRefusal(endpoint, notFound)
    const own = refusal?.id === request.id ? refusal : undefined
    // A server that lacks `ping` may answer it with a 404 too, but one with tools can list them.
    const method = request.method === "tools/call" ? "tools/list" : "ping"
    const check = yield* post({ text: JsonRpc.serializeMessage({ id: `after-${request.id}`, method }) })
    const isOk = HttpReply.isOk(check)
    const other = yield* isOk ? Effect.as(endpoint.discard(check), undefined) : HttpReply.readRefusal(endpoint, check)
    // A server may hide a session that lives from another login.
    yield* endpoint.checkSessionLogin()

    const isSame = other?.code === refusal?.code && other?.detail === refusal?.detail
    // A request with an error of its own may have run just before the session ended.
    const isAboutSession = isSame || (own === undefined && other?.code !== JsonRpc.Code.methodNotFound)
    if (check.status === 404 && isAboutSession) return { _tag: "Expired" }
    const isOwn = own !== undefined && (isOk || (other !== undefined && other.code !== own.code))
    return isOwn ? { _tag: "Reply", text: own.text } : { _tag: "Unclear" }
  },
  Effect.timeout(timeout),
  Effect.orElseSucceed((): Meaning => ({ _tag: "Unclear" }))
)
