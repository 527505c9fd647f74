/** One URL and its credentials: sends HTTP requests there, and nowhere else. */
import * as Cause from "effect/Cause"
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
import * as Stream from "effect/Stream"
import { TransportError, type Unauthorized } from "../../protocol/RequestError.ts"
import * as Secret from "../Secret.ts"
import type { Outgoing, Receiver } from "../Transport.ts"
import type * as Authorizer from "./Authorizer.ts"
import { userAgent } from "./ClientDefaults.ts"
import * as CookieJar from "./CookieJar.ts"
import type { HttpFibers } from "./HttpFibers.ts"
import * as HttpFailure from "./HttpFailure.ts"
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

type Sending = Effect.Effect<HttpClientResponse, TransportError | Unauthorized>

/** Ignores a response's body. A short one is read to its end, which keeps the socket in the pool. */
export const drain = (response: HttpClientResponse): Effect.Effect<void> =>
  Stream.runDrain(Stream.take(response.stream, 2)).pipe(Effect.timeout("1 second"), Effect.ignore)

/** Where a redirect points. */
export const locationOf = (response: HttpClientResponse): URL | undefined => {
  const { location } = response.headers
  const base = response.request.url
  return location !== undefined && URL.canParse(location, base) ? new URL(location, base) : undefined
}

const mayLeadToAnotherTry: ReadonlySet<number> = new Set([307, 308, 401, 403])
const maxRedirects = 5
/** A server chooses its session id, its cookies and its URL, and each part of them costs a search of the error. */
const maxSecretParts = 48
const accept = { POST: "application/json, text/event-stream", GET: "text/event-stream", DELETE: "*/*" }

/** Sends the HTTP requests of one connection. */
export class Endpoint {
  readonly receiver: Receiver
  readonly #settings: Settings
  readonly #client: HttpClient.HttpClient
  readonly #authorizer: Authorizer.Authorizer
  readonly #fibers: HttpFibers
  /** The URL, or where it permanently redirects to. */
  #effectiveUrl: URL
  /** A long-lived stream can echo a token that is newer than its own request's. */
  #latestCredentials: Authorizer.Headers | undefined
  #cookies: CookieJar.CookieJar | undefined
  /** The login that began the legacy session. */
  #sessionLogin: number | undefined

  constructor(
    settings: Settings,
    client: HttpClient.HttpClient,
    authorizer: Authorizer.Authorizer,
    receiver: Receiver,
    fibers: HttpFibers
  ) {
    this.receiver = receiver
    this.#settings = settings
    this.#client = client
    this.#authorizer = authorizer
    this.#fibers = fibers
    this.#effectiveUrl = settings.url
  }

  get url(): URL {
    return this.#settings.url
  }

  /** Starts background work that ends with the connection, with the connection's services unless others are given. */
  fork<A, E>(effect: Effect.Effect<A, E>, services?: Context.Context<never>): Fiber.Fiber<A, E> {
    return this.#fibers.forkBackground(effect, services)
  }

  /** Answers challenges and follows redirects within the origin. Any other response is the caller's to read. */
  send(request: Request): Sending {
    return Effect.suspend(() => this.#attempt(request, request.url ?? this.#effectiveUrl, 0, 0))
  }

  /** Drains a response in the background. */
  discard(response: HttpClientResponse): Effect.Effect<void> {
    return Effect.sync(() => void this.fork(drain(response)))
  }

  /** From now on, sends back the cookies that responses set. */
  keepCookies(): void {
    this.#cookies ??= CookieJar.empty
  }

  /** Notes that the session, with its cookies, is the present login's. */
  noteSessionLogin(): Effect.Effect<void> {
    return Effect.map(this.#authorizer.currentLogin ?? Effect.undefined, (login) => {
      this.#sessionLogin = login
    })
  }

  /** Fails if the credentials have become another login's, which needs a session of its own. */
  checkSessionLogin(): Effect.Effect<void, TransportError> {
    const [{ currentLogin }, { peer }] = [this.#authorizer, this.receiver]
    if (currentLogin === undefined || this.#sessionLogin === undefined) return Effect.void
    return Effect.flatMap(currentLogin, (login) => {
      if (login === this.#sessionLogin) return Effect.void
      const detail = "has a session of an earlier login"
      const error = new TransportError({ peer, reason: "expired", outcome: "refused", detail })
      this.receiver.retired(error)
      return Effect.fail(error)
    })
  }

  /**
   * Gives the credentials in a request, to blank out of a response that echoes them. The receiver keeps the function,
   * so it holds on to neither the body nor the response.
   */
  secretsOf({ url, headers }: HttpClientRequest.HttpClientRequest): () => ReadonlyArray<string> {
    return () => this.#secrets(url, headers)
  }

  /** What to blank out of an error of the HTTP client, which may quote the whole URL. */
  hiddenIn({ url, headers }: HttpClientRequest.HttpClientRequest): ReadonlyArray<string> {
    return [url, this.#settings.isUrlSecret ? this.url.hostname : "", ...this.#secrets(url, headers)]
  }

  #secrets(target: string, sent: Headers.Headers): ReadonlyArray<string> {
    const { url, isUrlSecret, headers } = this.#settings
    const credentials = { ...headers, ...this.#latestCredentials }
    const secrets = [
      ...Secret.inUrls(url.href),
      ...(isUrlSecret ? url.pathname.split("/") : []),
      ...Object.values(credentials),
      ...["authorization", "mcp-session-id", ...Object.keys(credentials)].flatMap((name) => sent[name] ?? []),
      ...Secret.inUrls(target),
      sent["cookie"] ?? ""
    ]
    return Secret.variants(secrets, maxSecretParts)
  }

  #attempt(request: Request, target: URL, redirects: number, challenges: number): Sending {
    return Effect.flatMapEager(this.#authorizer.headers, (sent) => {
      this.#latestCredentials = sent
      const outgoing = this.#build(request, target, sent)
      const sending = this.#authorizer.execute?.(this.#client, outgoing) ?? this.#client.execute(outgoing)
      return Effect.matchCauseEffect(sending, {
        onFailure: (cause) => this.#fail(outgoing, cause),
        onSuccess: (response) => {
          const { status, headers } = response
          const id = request.message?.id
          if (id !== undefined && mayLeadToAnotherTry.has(status)) this.receiver.seen(id)
          if (this.#cookies !== undefined && headers["set-cookie"] !== undefined)
            this.#cookies = CookieJar.store(this.#cookies, response, this.#fibers.now())
          if (status === 401 || status === 403) {
            const wwwAuthenticate = headers["www-authenticate"]
            const answer = this.#authorizer.challenged({ status, wwwAuthenticate, sent, attempt: challenges + 1 })
            const isTokenRefused = status === 401 && "authorization" in sent
            return this.discard(response).pipe(
              Effect.andThen(id === undefined ? answer : this.receiver.pausing(id, answer)),
              Effect.andThen(() => (id !== undefined && isTokenRefused ? this.checkSessionLogin() : Effect.void)),
              Effect.andThen(() => this.#attempt(request, target, redirects, challenges + 1))
            )
          }
          const next = status === 307 || status === 308 ? locationOf(response) : undefined
          if (next === undefined || next.origin !== this.url.origin || redirects === maxRedirects)
            return Effect.succeed(response)
          // Frameworks add a trailing slash with a 307, and would otherwise cost every request a round trip.
          if (target === this.#effectiveUrl && (status === 308 || next.pathname === `${target.pathname}/`))
            this.#effectiveUrl = next
          return Effect.andThen(this.discard(response), () => this.#attempt(request, next, redirects + 1, challenges))
        }
      })
    })
  }

  #build(request: Request, target: URL, credentials: Authorizer.Headers): HttpClientRequest.HttpClientRequest {
    const { method, message } = request
    const defaults = { accept: accept[method], "user-agent": userAgent }
    const headers: Record<string, string> = Object.assign(
      defaults,
      this.#settings.headers,
      credentials,
      request.headers
    )
    if (message !== undefined) headers["content-type"] = "application/json"
    // A front that compresses a stream may hold its events back.
    if (method === "GET") headers["accept-encoding"] = "identity"
    if (this.#cookies !== undefined && this.#cookies.length > 0) {
      const cookie = CookieJar.header(this.#cookies, target, headers["cookie"], this.#fibers.now())
      if (cookie !== undefined) headers["cookie"] = cookie
    }
    return HttpClientRequest.makeWith(
      method,
      target.href,
      HttpClientRequest.empty.urlParams,
      Option.none(),
      Headers.fromRecordUnsafe(headers),
      message === undefined ? HttpBody.empty : HttpBody.text(message.text, "application/json")
    )
  }

  #fail(request: HttpClientRequest.HttpClientRequest, cause: Cause.Cause<HttpClientError>): Sending {
    if (Cause.hasInterruptsOnly(cause)) return Effect.interrupt
    const { peer } = this.receiver
    const secrets = this.hiddenIn(request)
    return Effect.fail(
      Option.match(Cause.findErrorOption(cause), {
        onSome: (error) => HttpFailure.networkError(peer, error, secrets),
        onNone: () => HttpFailure.threw(peer, Cause.squash(cause), secrets)
      })
    )
  }
}
