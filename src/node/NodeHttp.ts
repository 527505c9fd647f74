/**
 * An `HttpClient` on undici's dispatcher: pooled connections, the proxy variables, and no limit on how long a server
 * may be quiet. Only making a connection is limited, to 10 seconds, so that a dead address is not taken for silence.
 *
 * Effect's undici client gives each request an `AbortController`, a Node stream and several promises, which together
 * cost more than the rest of a call. This one hands undici's callbacks straight to the fiber.
 */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientError from "effect/http/HttpClientError"
import type { HttpClientRequest } from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as UrlParams from "effect/http/UrlParams"
import * as Layer from "effect/Layer"
import { Dns } from "effect/net/Dns"
import * as Option from "effect/Option"
import type { Dispatcher } from "undici"
import * as Address from "../transport/Address.ts"
import * as AddressGuard from "../transport/http/AddressGuard.ts"
import * as Dispatchers from "./Dispatchers.ts"
import { type Chunks, StreamedResponse } from "./StreamedResponse.ts"

type Failure = HttpClientError.HttpClientError

const failure = (request: HttpClientRequest, cause: unknown): Effect.Effect<never, Failure> =>
  Effect.fail(new HttpClientError.HttpClientError({ reason: new HttpClientError.TransportError({ request, cause }) }))

/** How much of a body may wait for its reader before the socket is paused. */
const highWaterMark = 1024 * 1024
const done = Cause.done()

const exchange = (
  dispatcher: Dispatcher,
  request: HttpClientRequest,
  options: Dispatcher.DispatchOptions
): Effect.Effect<HttpClientResponse, Failure> =>
  Effect.callback((respond) => {
    let controller: Dispatcher.DispatchController | undefined
    let chunks: Array<Uint8Array> = []
    let held = 0
    let end: Effect.Effect<never, Failure | Cause.Done> | undefined
    let reader: (() => void) | undefined
    let hasResponded = false

    // Fibers resume in a microtask, so that a head, a body and an end that came in one packet wake them once.
    const wake = (): void => {
      if (reader !== undefined) queueMicrotask(reader)
      reader = undefined
    }

    const take = (resume: (next: Chunks) => void): void => {
      const taken = chunks
      if (!Arr.isArrayNonEmpty(taken)) return end === undefined ? void (reader = () => take(resume)) : resume(end)
      chunks = []
      held = 0
      controller?.resume()
      resume(Effect.succeed(taken))
    }
    const pull: Chunks = Effect.callback(take)

    const abort = Effect.sync(() => {
      if (end !== undefined) return
      end = done
      controller?.abort(new Error("The request was interrupted"))
    })

    dispatcher.dispatch(options, {
      onRequestStart: (started) => {
        controller = started
        if (end !== undefined) started.abort(new Error("The request was interrupted"))
      },
      onResponseStart: (_, status, headers) => {
        if (status < 200) return
        hasResponded = true
        queueMicrotask(() => respond(Effect.succeed(new StreamedResponse(request, status, headers, pull, abort))))
      },
      onResponseData: (flow, chunk) => {
        chunks.push(chunk)
        if ((held += chunk.length) > highWaterMark) flow.pause()
        wake()
      },
      onResponseEnd: () => {
        end = done
        wake()
      },
      onResponseError: (_, error) => {
        // Undici starts a request once it has a socket to write to, so until then nothing has left.
        const failed = failure(request, controller === undefined ? { syscall: "connect", cause: error } : error)
        end = failed
        if (!hasResponded) queueMicrotask(() => respond(failed))
        wake()
      }
    })
    return abort
  })

/** A URL, parsed once for all the requests that go to it in a row. */
interface Target {
  readonly text: string
  readonly url: URL
  readonly isLoopback: boolean
}

const targetOf = (text: string): Target => {
  const url = new URL(text)
  return { text, url, isLoopback: Address.loopbackOf(url.hostname) !== undefined }
}

/** A socket skips its `lookup` for an IP address, so those are checked here. */
const isKnownPrivate = ({ url, isLoopback }: Target): boolean => {
  const ip = Address.ipOf(url.hostname)
  return isLoopback || (ip !== undefined && !Address.isPublic(ip))
}

const systemLookup: AddressGuard.Lookup = Effect.fnUntraced(function* (hostname) {
  const NodeDns = yield* Effect.promise(() => import("@effect/platform-node/NodeDns"))
  const dns = yield* Effect.orDie(NodeDns.make())
  return yield* dns.lookup(hostname)
}, Effect.scoped)

/**
 * The client, as a Layer. It sends bodies that are text or bytes, and loads undici with its first request. The names in
 * users' URLs are resolved by the `Dns` service that it is given, or else by the system.
 */
export const layer: Layer.Layer<HttpClient.HttpClient> = Layer.effect(
  HttpClient.HttpClient,
  Effect.gen(function* () {
    const dns = yield* Effect.serviceOption(Dns)
    const lookup: AddressGuard.Lookup = Option.isSome(dns) ? (hostname) => dns.value.lookup(hostname) : systemLookup
    const dispatchers: Partial<Record<Dispatchers.Route, Dispatcher>> = {}
    yield* Effect.addFinalizer(() =>
      Effect.promise(() => Promise.all(Object.values(dispatchers).map((dispatcher) => dispatcher.destroy())))
    )

    let last: Target | undefined
    const execute = (request: HttpClientRequest, isPublicOnly: boolean): Effect.Effect<HttpClientResponse, Failure> => {
      const { body, headers, method } = request
      if (body._tag !== "Empty" && body._tag !== "Uint8Array")
        return failure(request, new Error(`A ${body._tag} body is not supported`))
      if (last?.text !== request.url) {
        if (!URL.canParse(request.url)) return failure(request, new Error("The URL is not valid"))
        last = targetOf(request.url)
      }
      if (isPublicOnly && isKnownPrivate(last))
        return failure(request, new AddressGuard.AddressRefused({ reason: "not-public" }))
      const route = isPublicOnly ? "public" : last.isLoopback ? "loopback" : "default"
      const dispatcher = dispatchers[route]
      if (dispatcher === undefined) {
        return Effect.matchEffect(Dispatchers.make(route, lookup), {
          onFailure: (cause) => failure(request, { syscall: "connect", cause }),
          onSuccess: (made) => {
            dispatchers[route] ??= made
            return execute(request, isPublicOnly)
          }
        })
      }
      const { origin, pathname, search } = last.url
      const query =
        request.urlParams.params.length === 0
          ? ""
          : `${search === "" ? "?" : "&"}${UrlParams.toString(request.urlParams)}`
      const path = pathname + search + query
      // `idempotent: false`: undici must never send a request a second time of its own accord.
      return exchange(dispatcher, request, {
        origin,
        path,
        method,
        headers,
        idempotent: false,
        headersTimeout: 0,
        bodyTimeout: 0,
        body: body._tag === "Empty" ? null : (body.text ?? body.body)
      })
    }
    const client = HttpClient.makeWith(
      Effect.flatMap((request: HttpClientRequest) =>
        Effect.withFiber((fiber) => execute(request, fiber.getRef(Address.PublicAddressesOnly)))
      ),
      Effect.succeed as HttpClient.HttpClient.Preprocess<never, never>
    )
    AddressGuard.declareSelfChecking(client, lookup)
    return client
  })
)
