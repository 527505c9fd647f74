/** One URL and its credentials: sends HTTP requests there, and nowhere else. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Headers from "effect/http/Headers"
import * as HttpBody from "effect/http/HttpBody"
import * as HttpClient from "effect/http/HttpClient"
import type { HttpClientError } from "effect/http/HttpClientError"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Unauthorized } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import type * as Authorizer from "./Authorizer.ts"
import { withParts } from "../Secret.ts"
import type { Outgoing, Receiver } from "../Transport.ts"

/** One HTTP request. */
export interface Request {
  readonly method: "POST" | "GET" | "DELETE"
  /** Defaults to the endpoint's own, and must share its origin. */
  readonly url?: URL | undefined
  readonly headers: Authorizer.Headers | undefined
  /** The message that it carries. */
  readonly message?: Outgoing | undefined
}

/** The way out for one connection. */
export interface Endpoint {
  readonly url: URL
  readonly receiver: Receiver
  /** Answers challenges and follows redirects within the origin. Any other response is the caller's to read. */
  readonly send: (request: Request) => Effect.Effect<HttpClientResponse, TransportError | Unauthorized>
  /** Lets go of a response whose body is of no interest, without waiting for that body. */
  readonly discard: (response: HttpClientResponse) => Effect.Effect<void>
  /** The credentials in a request, to blank out of a response that echoes them. */
  readonly secretsOf: (response: HttpClientResponse) => ReadonlyArray<string>
}

/** What an endpoint is made of. */
export interface Options {
  readonly client: HttpClient.HttpClient
  readonly url: URL
  /** Whether its path is a secret too. Its query always is. */
  readonly isUrlSecret: boolean
  readonly headers: Authorizer.Headers
  readonly authorizer: Authorizer.Authorizer
}

/**
 * The services to make requests with. The HTTP client's spans would hold the URL, which can be a secret, and `fetch`
 * would follow a redirect to another origin with our headers.
 */
export const guarded = (services: Context.Context<never>): Context.Context<never> =>
  services.pipe(
    Context.add(HttpClient.TracerDisabledWhen, () => true),
    Context.add(FetchHttpClient.RequestInit, {
      ...Context.getOrUndefined(services, FetchHttpClient.RequestInit),
      redirect: "manual"
    })
  )

const beforeSending = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT|WRONG_VERSION_NUMBER/

/** A failure of the network. Only its codes are quoted, because its messages can hold the URL. */
export const lost = (peer: string, error: HttpClientError): TransportError => {
  let code: string | undefined
  let connected = true
  for (let cause: unknown = error.reason.cause; Predicate.isObject(cause); cause = cause.cause) {
    if (Predicate.isString(cause.code)) code = cause.code
    if (cause.syscall === "connect" || beforeSending.test(code ?? "")) connected = false
  }
  const why = code === undefined ? "" : ` (${code})`
  return connected
    ? new TransportError({ peer, reason: "closed", outcome: "may-have-run", detail: `dropped the connection${why}` })
    : new TransportError({ peer, reason: "unreachable", outcome: "not-sent", detail: `could not be reached${why}` })
}

/** Where a redirect points. */
export const locationOf = (response: HttpClientResponse): URL | undefined => {
  const { location } = response.headers
  const base = response.request.url
  return location !== undefined && URL.canParse(location, base) ? new URL(location, base) : undefined
}

const maxRedirects = 5
const accept = { POST: "application/json, text/event-stream", GET: "text/event-stream", DELETE: "*/*" }

/** The endpoint of one connection. */
export const make = (
  { client, url, isUrlSecret, headers, authorizer }: Options,
  receiver: Receiver,
  scope: Scope.Scope
): Endpoint => {
  let home = url

  // A short body is read to its end, which keeps the socket in the pool.
  const discard: Endpoint["discard"] = (response) =>
    Stream.runDrain(Stream.take(response.stream, 2)).pipe(
      Effect.timeout("1 second"),
      Effect.ignore,
      Effect.forkIn(scope, { startImmediately: true }),
      Effect.asVoid
    )

  const attempt = (
    request: Request,
    target: URL,
    redirects: number,
    challenges: number
  ): Effect.Effect<HttpClientResponse, TransportError | Unauthorized> =>
    Effect.flatMapEager(authorizer.headers, (sent) => {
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
        onFailure: (error) => Effect.fail(lost(receiver.peer, error)),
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
    discard,
    send: (request) => Effect.suspend(() => attempt(request, request.url ?? home, 0, 0)),
    secretsOf: ({ request }) =>
      ["authorization", "mcp-session-id", ...Object.keys(headers)]
        .flatMap((name) => request.headers[name] ?? [])
        .concat(...new URL(request.url).searchParams.values(), isUrlSecret ? url.pathname.split("/") : [])
        .flatMap(withParts)
  }
}
