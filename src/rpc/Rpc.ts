/** JSON-RPC over one connection: gives requests their ids, and each reply to the caller that waits for it. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import * as Decode from "../internal/Decode.ts"
import * as Fork from "../internal/Fork.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as Limiter from "../internal/Limiter.ts"
import * as Text from "../internal/Text.ts"
import * as Incoming from "../protocol/Incoming.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import type { InvalidConfig } from "../protocol/NegotiationError.ts"
import type { DeliveryError } from "../protocol/RequestError.ts"
import { InvalidRequest, InvalidResult, LimitExceeded, TransportError } from "../protocol/RequestError.ts"
import { Meta } from "../protocol/Revision.ts"
import * as Wire from "../protocol/Wire.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import type { Connection, Outgoing, Receiver, Transport } from "../transport/Transport.ts"
import * as Call from "./Call.ts"
import * as Login from "./Login.ts"
import type { Owner } from "./Owner.ts"
import * as Pending from "./Pending.ts"
import * as Permits from "./Permits.ts"

/** What a server says of its own accord. `origin` is the request on whose HTTP response it came. */
export interface Inbound {
  readonly request?: (id: unknown, method: string, params: JsonObject, origin: number | undefined) => void
  readonly notification?: (method: string, params: JsonObject, origin: number | undefined) => void
  /** One of our requests was given up. */
  readonly abandoned?: () => void
  /** One of our requests was sent, and its deadline passed. */
  readonly timedOut?: (method: string) => void
  /** The server cannot be reached. Says whether to keep the connection for now. */
  readonly isKeptInOutage?: () => boolean
}

/** What all connections to one peer have in common. */
export interface Target extends Call.Target {
  readonly transport: Transport["Service"]
  readonly nextId: () => number
  /** What bounds the sockets of an HTTP peer. */
  readonly limiters: Permits.Limiters | undefined
}

const decodeProgress = Decode.make(Wire.Progress)

/** An open connection. It is a class because a host may hold tens of thousands, and closures would double its size. */
export class Rpc {
  readonly pending: Pending.Pending
  /** Starts a fiber that ends with the connection. */
  readonly fork: Fork.Fork
  /** Gives what the transport has to hide, as of the latest message. */
  secrets: (() => ReadonlyArray<string>) | undefined
  readonly #target: Target
  readonly #scope: Scope.Closeable
  readonly #onNoise: () => void
  readonly #retired = Deferred.makeUnsafe<DeliveryError>()
  readonly #drained = Deferred.makeUnsafe<void>()
  readonly #inbound: Inbound = {}
  #watched: Map<number, Pending.Watcher> | undefined
  #connection: Connection | undefined
  #closedWith: DeliveryError | undefined
  #isOpen = true
  #received = 0

  private constructor(target: Target, owner: Owner, fork: Fork.Fork, scope: Scope.Closeable, onNoise: () => void) {
    this.#target = target
    this.#scope = scope
    this.#onNoise = onNoise
    this.fork = fork
    this.pending = new Pending.Pending(target.clock, owner, fork, (request, error) => {
      this.#connection?.timedOut?.(request.id, error)
      this.abort(request, error)
      this.#inbound.timedOut?.(request.exchange.method)
    })
  }

  /** Opens a connection for `owner`. `onNoise` is told of text that is no message. */
  static readonly open = Effect.fnUntraced(function* (
    target: Target,
    owner: Owner,
    onNoise: () => void
  ): Effect.fn.Return<Rpc, DeliveryError | InvalidConfig, Scope.Scope> {
    const scope = yield* Scope.fork(yield* Effect.scope)
    // Nobody waits for the connection's own work, so it must not open a browser.
    const services = Context.add(yield* Effect.context<never>(), Foreground, false)
    const rpc = new Rpc(target, owner, Fork.make(services, scope), scope, onNoise)
    rpc.#connection = yield* target.transport.connect(rpc.#receiver(owner)).pipe(
      Scope.provide(scope),
      Effect.onError(() => rpc.close)
    )
    yield* Scope.addFinalizerExit(scope, () => Effect.sync(() => rpc.#disconnect()))
    return rpc
  })

  get listen(): Connection["listen"] {
    return this.#connection?.listen
  }

  get currentLogin(): Connection["currentLogin"] {
    return this.#connection?.currentLogin
  }

  get loginId(): Connection["loginId"] {
    return this.#connection?.loginId
  }

  /** Waits until it takes no more requests, and says why. */
  get retired(): Effect.Effect<DeliveryError> {
    return Deferred.await(this.#retired)
  }

  /** Waits until it is retired and nothing is in flight. */
  get drained(): Effect.Effect<void> {
    return Deferred.await(this.#drained)
  }

  get close(): Effect.Effect<void> {
    return Scope.close(this.#scope, Exit.void)
  }

  /** Whether it takes requests. */
  isOpen(): boolean {
    return this.#isOpen
  }

  /** How many messages have arrived. */
  received(): number {
    return this.#received
  }

  /** Until there is a handler for it, what the server says of its own accord is dropped. */
  setHandlers(handlers: Inbound): void {
    Object.assign(this.#inbound, handlers)
  }

  /** Sends a request and gives its reply, unread. Interruption and deadlines cancel it on the server. */
  request(exchange: Pending.Exchange): Effect.Effect<JsonObject, Pending.ExchangeError> {
    const { limiters } = this.#target
    // A subscription would keep its permit for ever. Streams have a limit of their own.
    if (limiters === undefined || exchange.onEvent !== undefined) return this.#send(exchange)
    const permits = Permits.forRequest(limiters, exchange)
    // The wait for a permit counts against the call's total deadline. Its deadline for silence begins when it is sent.
    const { call, method, interactive } = exchange
    const limit = (wait: Effect.Effect<void>) =>
      Login.unchangedDuring(call, interactive ? this.currentLogin : undefined, Call.bounded(call, method, wait))
    return Limiter.holding(permits, this.#send(exchange, permits), limit)
  }

  /** Sends a notification or a reply, and gives its text. */
  tell(message: JsonObject & { readonly method?: string }, headers?: Outgoing["headers"]): string {
    const text = JsonRpc.serializeMessage(message)
    if (this.#closedWith === undefined) this.#connection?.send({ text, method: message.method, headers })
    return text
  }

  /** Cancels a request on the server, and fails its caller. */
  abort(request: Pending.InFlight, error: Pending.ExchangeError): void {
    if (!this.pending.requests.has(request.id)) return
    this.#cancel(request)
    this.#settle(request, Effect.fail(error))
  }

  /** Takes no more requests, and lets those in flight end. */
  retire(error: DeliveryError): void {
    this.#isOpen = false
    Deferred.doneUnsafe(this.#retired, Effect.succeed(error))
    this.#checkDrained()
  }

  /** What a request meets on a connection that has ended, with the evidence of that end. */
  notSent(): TransportError {
    const [peer, end] = [this.#target.settings.name, this.#closedWith]
    const { detail = "was disconnected", exitCode, stderr } = end?._tag === "TransportError" ? end : {}
    return new TransportError({ peer, reason: "closed", outcome: "not-sent", detail, exitCode, stderr })
  }

  #send(
    exchange: Pending.Exchange,
    permits?: ReadonlyArray<Limiter.Permit>
  ): Effect.Effect<JsonObject, Pending.ExchangeError> {
    return Effect.callback((resume) => {
      const { method, headers, call, watcher } = exchange
      if (this.#connection === undefined || !this.#isOpen) return resume(Effect.fail(this.notSent()))
      const id = this.#target.nextId()
      let text: string
      try {
        text = JsonRpc.serialize(id, exchange)
      } catch (cause) {
        const detail = `it is not JSON (${Text.reasonOf(cause)})`
        return resume(Effect.fail(new InvalidRequest({ peer: call.peer, method, detail })))
      }
      const { limits } = this.#target.settings
      if (!Text.fitsIn(text, limits.messageBytes))
        return resume(Effect.fail(LimitExceeded.of(call.peer, limits, "messageBytes", "not-sent")))
      const request = this.pending.add(id, exchange, resume, permits)
      if (watcher !== undefined) {
        this.#watched = (this.#watched ?? new Map()).set(id, watcher)
        watcher.sent(id, text)
      }
      request.stop = this.#connection.send({ text, id, method, headers, context: call.services })
      return Effect.sync(() => {
        if (!this.pending.remove(request)) return
        this.#cancel(request)
        this.#checkDrained()
      })
    })
  }

  #settle(request: Pending.InFlight | undefined, reply: Effect.Effect<JsonObject, Pending.ExchangeError>): void {
    if (request === undefined || !this.pending.remove(request)) return
    request.resume(reply)
    this.#checkDrained()
  }

  #cancel(request: Pending.InFlight): void {
    const { id, exchange, stop } = request
    if (exchange.watcher !== undefined) return
    this.tell({ method: "notifications/cancelled", params: { requestId: id } })
    stop?.()
    this.pending.abandon(request)
    this.#inbound.abandoned?.()
  }

  #checkDrained(): void {
    if (!this.#isOpen && this.pending.requests.size === 0) Deferred.doneUnsafe(this.#drained, Effect.void)
  }

  #closed(error: DeliveryError): void {
    const first = (this.#closedWith ??= error)
    this.retire(first)
    for (const request of this.pending.requests.values()) this.#settle(request, Effect.fail(first))
  }

  #disconnect(): void {
    const peer = this.#target.settings.name
    for (const request of this.pending.requests.values()) this.#cancel(request)
    this.#closed(new TransportError({ peer, reason: "closed", outcome: "may-have-run", detail: "was disconnected" }))
  }

  #receiver(owner: Owner): Receiver {
    const { settings, limiters } = this.#target
    const { name: peer, limits, resumeSchedule } = settings
    const { pending } = this
    return {
      peer,
      limits,
      resumeSchedule,
      message: (text, origin, secrets) => {
        if (this.#closedWith !== undefined) return
        this.secrets = secrets
        const earlierItems = pending.awaitsPage()
          ? (id: unknown) => this.#requestOf(id)?.exchange.earlierItems
          : undefined
        for (const message of Incoming.read(text, limits, secrets, earlierItems)) this.#receive(message, origin)
      },
      awaits: (id) => pending.requests.has(id),
      failed: (id, error) => {
        if (error.outcome !== "not-sent") pending.markSeen(id)
        this.#settle(pending.requests.get(id), Effect.fail(error))
      },
      seen: (id) => pending.markSeen(id),
      pausing: (id, effect) => pending.setAside(id, effect, this.currentLogin),
      throttle: (exchange) =>
        limiters ? Effect.suspend(() => Limiter.holding(Permits.forNotification(limiters, owner), exchange)) : exchange,
      retired: (error) => {
        const isOutage = error._tag === "TransportError" && error.reason === "unreachable"
        if (!isOutage || this.#inbound.isKeptInOutage?.() !== true) this.retire(error)
      },
      closed: (error) => this.#closed(error)
    }
  }

  #receive(message: Incoming.Incoming, origin: number | undefined): void {
    if (message._tag !== "Noise") this.#received++
    switch (message._tag) {
      case "Reply":
        return this.#receiveReply(message, origin)
      case "Notification":
        return this.#receiveNotification(message.method, message.params, origin)
      case "Request":
        return this.#inbound.request?.(message.id, message.method, message.params, origin)
      case "Noise":
        return this.#onNoise()
      case "Unparsed": {
        const { name, limits } = this.#target.settings
        const error = LimitExceeded.of(name, limits, message.limit)
        if (origin === undefined) return this.#closed(error)
        return this.#settle(this.pending.requests.get(origin), Effect.fail(error))
      }
    }
  }

  #receiveReply({ reply, text, isTooDeep }: Incoming.Incoming & { _tag: "Reply" }, origin: number | undefined): void {
    const { requests } = this.pending
    const watched = this.#watched
    if (reply.jsonrpc === undefined && origin === undefined) {
      // A log line in JSON may have an `id` too. Only negotiation wants to know of a reply that lacks its envelope.
      const isShaped = reply.id !== undefined && (Json.isObject(reply.result) || JsonRpc.errorOf(reply) !== undefined)
      if (!isShaped || watched === undefined) return this.#onNoise()
    }
    const echoed = JsonRpc.ownId(reply.id)
    // An error with no id is a server that could not read a request. Only negotiation can guess which.
    const id =
      origin ?? (Predicate.isNullish(reply.id) ? [...(watched?.keys() ?? [])].find((own) => requests.has(own)) : echoed)
    if (id === undefined) return
    const watcher = watched?.get(id)
    // A guess must not keep the real reply from the watcher.
    if (watched !== undefined && (origin !== undefined || echoed === id)) watched.delete(id)
    if (watched?.size === 0) this.#watched = undefined
    watcher?.heard(id, reply, text)

    const request = requests.get(id)
    if (request === undefined) return
    const { call, method } = request.exchange
    const { name: peer, limits } = this.#target.settings
    call.wasSeen = true
    call.replyLength = text.length
    if (isTooDeep) return this.#settle(request, Effect.fail(LimitExceeded.of(peer, limits, "depth")))
    // A response belongs to its POST whatever its id, but a result under another id may be another caller's.
    if (echoed !== id && watcher === undefined && Predicate.isNullish(reply.error))
      return this.#settle(
        request,
        Effect.fail(new InvalidResult({ peer, method, detail: "its id is not the request's" }))
      )
    this.#settle(request, Effect.succeed(reply))
  }

  #receiveNotification(method: string, params: JsonObject, origin: number | undefined): void {
    if (method === "notifications/progress") {
      const request = this.#requestOf(params.progressToken)
      const report = decodeProgress(params)
      if (request === undefined || Result.isFailure(report)) return
      this.pending.touch(request)
      return request.exchange.call.onProgress?.(report.success)
    }
    // A modern server ends a subscription by cancelling its request.
    const cancelled = method === "notifications/cancelled" ? this.#requestOf(params.requestId) : undefined
    if (cancelled?.exchange.onEvent !== undefined) return cancelled.exchange.onEvent(method, params)
    const subscription = Json.at(params, ["_meta", Meta.subscriptionId])
    if (subscription === undefined) this.#inbound.notification?.(method, params, origin)
    else this.#requestOf(subscription)?.exchange.onEvent?.(method, params)
  }

  #requestOf(echo: unknown): Pending.InFlight | undefined {
    return this.pending.requests.get(JsonRpc.ownId(echo) ?? 0)
  }
}
