/** Legacy Streamable HTTP: the handshake, the session id and its expiry, and DELETE at the end. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Sse from "effect/encoding/Sse"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as HttpStatus from "../../core/HttpStatus.ts"
import { isModernCode } from "../../protocol/JsonRpc.ts"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError, withEarlierOutcome } from "../../protocol/RequestError.ts"
import type { Outgoing } from "../Transport.ts"
import type * as Authorizer from "./Authorizer.ts"
import * as HttpEndpoint from "./HttpEndpoint.ts"
import * as HttpFailure from "./HttpFailure.ts"
import { HttpOutbox } from "./HttpOutbox.ts"
import * as HttpReply from "./HttpReply.ts"
import * as HttpSse from "./HttpSse.ts"
import * as Resumption from "./Resumption.ts"
import * as SessionCheck from "./SessionCheck.ts"

/** Sends a request and reads its response. Gives `elsewhere` if the reply will come on another stream. */
export type Exchange = Effect.Effect<"elsewhere" | void, DeliveryError>

type Sending = Effect.Effect<HttpClientResponse, DeliveryError>
type OnEvent = (event: Sse.AnyEvent) => void

/** Notifications and replies have no caller whose deadline would end them. */
const notifyTimeoutSeconds = 30
const deleteTimeout = "2 seconds"

/** The legacy side of a connection. Its first message is `initialize`. */
export class HttpSession implements Resumption.Session {
  readonly endpoint: HttpEndpoint.Endpoint
  /** The session id and the protocol version, as they become known. */
  #headers: Authorizer.Headers = {}
  /** Where to POST, if the server turns out to speak HTTP+SSE. */
  #sseUrl: URL | undefined
  /** Done when `notifications/initialized` is accepted or refused. */
  readonly #initialized = Deferred.makeUnsafe<void, DeliveryError>()
  /** Set while that is in flight. Other messages wait for it, or they could overtake it. */
  #initializing: Effect.Effect<void> | undefined
  #needsDelete = true
  #outbox: HttpOutbox | undefined
  #serverStream: Resumption.ServerStream | undefined

  constructor(endpoint: HttpEndpoint.Endpoint) {
    this.endpoint = endpoint
    endpoint.keepCookies()
  }

  request(message: Outgoing, id: number, onEvent: OnEvent): Exchange {
    return message.method === "initialize"
      ? this.#initialize(message, id, onEvent)
      : this.#afterHandshake(() => this.#exchange(message, id, onEvent))
  }

  /** Sends a notification or a reply. */
  notify(message: Outgoing): void {
    if (message.method === "notifications/initialized") return this.#completeHandshake(message)
    // The body is drained inside the throttle, since the socket is in use until then.
    this.#outbox ??= new HttpOutbox(this.endpoint, (next) =>
      this.#afterHandshake(() => this.#deliver(next, HttpEndpoint.drain))
    )
    this.#outbox.offer(message)
  }

  /** Opens the stream of the server's own messages once, and reads it to its end. */
  listen(opened: (isResumed: boolean) => void): Effect.Effect<void, DeliveryError> {
    return Effect.andThen(Deferred.await(this.#initialized), () => {
      if (this.#sseUrl === undefined) return Resumption.listen(this, (this.#serverStream ??= {}), opened)
      // HTTP+SSE has had its one stream open since before the handshake.
      opened(true)
      return Effect.never
    })
  }

  /** Waits a short while for the notifications and replies that have not left yet. */
  flush(): Effect.Effect<void> {
    return this.#outbox?.flush() ?? Effect.asVoid(Effect.timeoutOption(this.#initializing ?? Effect.void, "1 second"))
  }

  /** Tells the server that the session is over. */
  end(): Effect.Effect<void> {
    if (!this.#needsDelete || !("mcp-session-id" in this.#headers)) return Effect.void
    return this.#send({ method: "DELETE", headers: undefined }).pipe(
      Effect.flatMap((response) => this.endpoint.discard(response)),
      this.endpoint.receiver.throttle,
      Effect.timeoutOption(deleteTimeout),
      Effect.ignoreCause
    )
  }

  get(headers: Authorizer.Headers | undefined): Sending {
    return this.#send({ method: "GET", headers })
  }

  /** The specification says 404 for this, and the official SDK's example servers, which are widely copied, say 400. */
  expiry({ status }: HttpClientResponse): TransportError | undefined {
    if ((status !== 404 && status !== 400) || !("mcp-session-id" in this.#headers)) return undefined
    const { receiver } = this.endpoint
    const detail = "forgot its session"
    const error = new TransportError({ peer: receiver.peer, reason: "expired", outcome: "refused", detail, status })
    this.#needsDelete = status !== 404
    // A new session is a new connection, so a late 404 here cannot affect it.
    receiver.retired(error)
    return error
  }

  #send({ method, headers, message }: HttpEndpoint.Request): Sending {
    // A literal that begins with a spread and adds keys gets a shape of its own on Node 20.
    return this.endpoint.send({ method, headers: Object.assign({}, this.#headers, headers), message })
  }

  #post(message: Outgoing): Sending {
    const request = { method: "POST", url: this.#sseUrl, headers: message.headers, message } as const
    return request.url === undefined ? this.#send(request) : this.endpoint.send(request)
  }

  #exchange(message: Outgoing, id: number, onEvent: OnEvent): Exchange {
    const { endpoint } = this
    return Effect.flatMap(this.#post(message), (response) => {
      if (this.#sseUrl !== undefined)
        return Effect.as(HttpReply.deliver(endpoint, response, HttpReply.isOk(response) ? undefined : id), "elsewhere")
      const expiry = this.expiry(response)
      // A 400 may be about the request itself, so it is delivered as it is, and the request is not sent again.
      return expiry?.status === 404
        ? this.#readNotFound(message, response, expiry)
        : Resumption.readResponse(this, response, id, onEvent)
    })
  }

  #readNotFound(message: Outgoing, response: HttpClientResponse, expiry: TransportError): Exchange {
    const { receiver } = this.endpoint
    const checking = SessionCheck.run(this.endpoint, (check) => this.#post(check), message, response)
    return Effect.flatMap(checking, (meaning) => {
      if (meaning._tag === "Expired") return Effect.fail(expiry)
      this.#needsDelete = true
      return meaning._tag === "Reply"
        ? Effect.sync(() => receiver.message(meaning.text, message.id))
        : Effect.fail(withEarlierOutcome("may-have-run", HttpStatus.error(receiver.peer, response.status)))
    })
  }

  #initialize(message: Outgoing, id: number, onEvent: OnEvent): Exchange {
    const { endpoint } = this
    const { receiver } = endpoint
    return Effect.gen({ self: this }, function* () {
      const response = yield* this.#send({ method: "POST", headers: undefined, message })
      yield* endpoint.noteSessionLogin()
      if (![400, 404, 405].includes(response.status)) {
        const sessionId = response.headers["mcp-session-id"]
        if (sessionId !== undefined && HttpReply.isOk(response)) this.#headers = { "mcp-session-id": sessionId }
        return yield* Resumption.readResponse(this, response, id, onEvent)
      }
      // These statuses, without a modern error, are how a server of the older transport refuses a POST.
      const refusal = yield* HttpReply.readRefusal(endpoint, response)
      if (!isModernCode(refusal?.code)) this.#sseUrl = yield* HttpSse.open(endpoint)
      if (this.#sseUrl !== undefined) return yield* this.#exchange(message, id, onEvent)
      if (refusal === undefined) return yield* HttpReply.statusError(receiver.peer, response)
      return receiver.message(refusal.text, id)
    })
  }

  /** Sends a notification or a reply. `release` disposes of the response that accepts it. */
  #deliver(
    message: Outgoing,
    release: (response: HttpClientResponse) => Effect.Effect<void>
  ): Effect.Effect<void, DeliveryError> {
    const { peer, throttle } = this.endpoint.receiver
    return Effect.suspend(() => this.#post(message)).pipe(
      Effect.flatMap((response) => {
        const error = response.status === 404 ? this.expiry(response) : undefined
        return error !== undefined || HttpStatus.isTransient(response.status)
          ? Effect.andThen(
              release(response),
              error === undefined ? HttpReply.statusError(peer, response) : Effect.fail(error)
            )
          : release(response)
      }),
      Effect.timeoutOrElse({
        duration: `${notifyTimeoutSeconds} seconds`,
        orElse: () =>
          Effect.fail(HttpFailure.closed(peer, `did not accept a message in ${notifyTimeoutSeconds} seconds`))
      }),
      Effect.catchDefect((defect) => Effect.fail(HttpFailure.threw(peer, defect))),
      throttle
    )
  }

  #completeHandshake(message: Outgoing): void {
    const { endpoint } = this
    this.#headers = { ...this.#headers, ...message.headers }
    this.#initializing = Effect.ignoreCause(Deferred.await(this.#initialized))
    endpoint.fork(
      this.#deliver(message, (response) => endpoint.discard(response)).pipe(
        // A strict server serves nothing until it has had this, so the session is of no use without it.
        Effect.tapError((error) => Effect.sync(() => endpoint.receiver.retired(error))),
        Effect.ensuring(Effect.sync(() => (this.#initializing = undefined))),
        Deferred.into(this.#initialized)
      )
    )
  }

  #afterHandshake<A>(next: () => Effect.Effect<A, DeliveryError>): Effect.Effect<A, DeliveryError> {
    return this.#initializing === undefined ? next() : Effect.andThen(this.#initializing, next)
  }
}
