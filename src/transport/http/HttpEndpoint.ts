/** One URL and its credentials: sends HTTP requests there, and nowhere else. */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Headers from "effect/http/Headers"
import * as HttpBody from "effect/http/HttpBody"
import type * as HttpClient from "effect/http/HttpClient"
import type { HttpClientError } from "effect/http/HttpClientError"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import type { Unauthorized } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import * as Secret from "../Secret.ts"
import type { Outgoing, Receiver } from "../Transport.ts"
import * as AddressGuard from "./AddressGuard.ts"
import type * as Authorizer from "./Authorizer.ts"
import type { Settings } from "./HttpOptions.ts"

/** One HTTP request. */
export interface Request {
  readonly method: "POST" | "GET" | "DELETE"
  /** Defaults to the endpoint's own, and must share its origin. */
  readonly url?: URL | undefined
  readonly headers: Authorizer.Headers | undefined
  /** The message that it carries. */
  readonly message?: Outgoing | undefined
}

/** Sends the HTTP requests of one connection. */
export interface Endpoint {
  readonly url: URL
  readonly receiver: Receiver
  /** Starts background work that ends with the connection, with the connection's services unless others are given. */
  readonly fork: <A, E>(effect: Effect.Effect<A, E>, services?: Context.Context<never>) => Fiber.Fiber<A, E>
  /** Answers challenges and follows redirects within the origin. Any other response is the caller's to read. */
  readonly send: (request: Request) => Effect.Effect<HttpClientResponse, TransportError | Unauthorized>
  /** Drains a response in the background. */
  readonly discard: (response: HttpClientResponse) => Effect.Effect<void>
  /** The credentials in a request, to blank out of a response that echoes them. */
  readonly secretsOf: (response: HttpClientResponse) => ReadonlyArray<string>
}

/** What an endpoint is made of. */
export interface Options {
  readonly settings: Settings
  readonly client: HttpClient.HttpClient
  readonly authorizer: Authorizer.Authorizer
  readonly receiver: Receiver
}

/** An exchange ended early, after the server may have acted on it. */
export const closed = (peer: string, detail: string): TransportError =>
  new TransportError({ peer, reason: "closed", outcome: "may-have-run", detail })

/** A defect in an exchange, which must not look like a silent server. What was thrown may hold a secret. */
export const threw = (peer: string): TransportError => {
  const detail = "could not be asked: the HTTP client or the source of credentials threw"
  return new TransportError({ peer, reason: "defect", outcome: "may-have-run", detail })
}

const beforeSending = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT|WRONG_VERSION_NUMBER/

/** A failure of the network. Only its codes are quoted, because its messages can hold the URL. */
export const networkError = (peer: string, error: HttpClientError): TransportError => {
  let code: string | undefined
  let connected = true
  for (let cause: unknown = error.reason.cause; Predicate.isObject(cause); cause = cause.cause) {
    if (Predicate.isString(cause.code)) code = cause.code
    if (cause.syscall === "connect" || beforeSending.test(code ?? "")) connected = false
  }
  const why = code === undefined ? "" : ` (${code})`
  const refusal = AddressGuard.refusalIn(error)
  if (connected && refusal === undefined) return closed(peer, `dropped the connection${why}`)
  const detail = refusal?.message ?? `could not be reached${why}`
  return new TransportError({ peer, reason: "unreachable", outcome: "not-sent", detail })
}

/** Ignores a response's body. A short one is read to its end, which keeps the socket in the pool. */
export const drain = (response: HttpClientResponse): Effect.Effect<void> =>
  Stream.runDrain(Stream.take(response.stream, 2)).pipe(Effect.timeout("1 second"), Effect.ignore)

/** Where a redirect points. */
export const locationOf = (response: HttpClientResponse): URL | undefined => {
  const { location } = response.headers
  const base = response.request.url
  return location !== undefined && URL.canParse(location, base) ? new URL(location, base) : undefined
}

const maxRedirects = 5
/** A server chooses its session id and its URL, and each part of them costs a search of the error. */
const maxSecretParts = 48
const accept = { POST: "application/json, text/event-stream", GET: "text/event-stream", DELETE: "*/*" }

/** The endpoint of one connection. */
export const make = ({ settings, client, authorizer, receiver }: Options, fork: Endpoint["fork"]): Endpoint => {
  const { url, isUrlSecret, headers } = settings
  let home = url
  /** A long-lived stream can echo a token that is newer than its own request's. */
  let latestCredentials: Authorizer.Headers | undefined

  const discard: Endpoint["discard"] = (response) => Effect.sync(() => void fork(drain(response)))

  const attempt = (
    request: Request,
    target: URL,
    redirects: number,
    challenges: number
  ): Effect.Effect<HttpClientResponse, TransportError | Unauthorized> =>
    Effect.flatMapEager(authorizer.headers, (sent) => {
      latestCredentials = sent
      const { method, message } = request
      const body = message === undefined ? HttpBody.empty : HttpBody.text(message.text, "application/json")
      const all: Record<string, string> = Object.assign({ accept: accept[method] }, headers, sent, request.headers)
      if (message !== undefined) all["content-type"] = "application/json"
      const outgoing = HttpClientRequest.makeWith(
        method,
        target.href,
        HttpClientRequest.empty.urlParams,
        Option.none(),
        Headers.fromRecordUnsafe(all),
        body
      )
      return Effect.matchEffect(client.execute(outgoing), {
        onFailure: (error) => Effect.fail(networkError(receiver.peer, error)),
        onSuccess: (response) => {
          const { status } = response
          if (status === 401 || status === 403) {
            const wwwAuthenticate = response.headers["www-authenticate"]
            const answer = authorizer.challenged({ status, wwwAuthenticate, sent, attempt: challenges + 1 })
            return discard(response).pipe(
              Effect.andThen(message?.id === undefined ? answer : receiver.pausing(message.id, answer)),
              Effect.andThen(() => attempt(request, target, redirects, challenges + 1))
            )
          }
          const next = status === 307 || status === 308 ? locationOf(response) : undefined
          if (next?.origin !== url.origin || redirects === maxRedirects) return Effect.succeed(response)
          // Frameworks add a trailing slash with a 307, and would otherwise cost every request a round trip.
          if (target === home && (status === 308 || next.pathname === `${home.pathname}/`)) home = next
          return Effect.andThen(discard(response), () => attempt(request, next, redirects + 1, challenges))
        }
      })
    })

  return {
    url,
    receiver,
    fork,
    discard,
    send: (request) => Effect.suspend(() => attempt(request, request.url ?? home, 0, 0)),
    secretsOf: ({ request }) => {
      const credentials = { ...headers, ...latestCredentials }
      const secrets = [
        ...Secret.inUrls(url.href),
        ...(isUrlSecret ? url.pathname.split("/") : []),
        ...Object.values(credentials),
        ...["authorization", "mcp-session-id", ...Object.keys(credentials)].flatMap(
          (name) => request.headers[name] ?? []
        ),
        ...Secret.inUrls(request.url)
      ]
      return Secret.variants(secrets, maxSecretParts)
    }
  }
}
