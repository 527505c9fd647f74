/** JSON-RPC over one connection: gives requests their ids, and each reply to the caller that waits for it. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import * as Decode from "../internal/Decode.ts"
import * as Incoming from "../protocol/Incoming.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import type { InvalidConfig } from "../protocol/NegotiationError.ts"
import type { DeliveryError } from "../protocol/RequestError.ts"
import { InvalidRequest, InvalidResult, LimitExceeded, TransportError } from "../protocol/RequestError.ts"
import { Meta } from "../protocol/Revision.ts"
import * as Text from "../internal/Text.ts"
import * as Wire from "../protocol/Wire.ts"
import type { Connection, Outgoing, Receiver, Transport } from "../transport/Transport.ts"
import * as Call from "./Call.ts"
import type { Owner } from "./Owner.ts"
import type { Limiter } from "../internal/Limiter.ts"
import * as Pending from "./Pending.ts"
import * as Fork from "../internal/Fork.ts"

/** What a server says of its own accord. `origin` is the request on whose HTTP response it came. */
export interface Inbound {
  readonly request?: (id: unknown, method: string, params: JsonObject, origin: number | undefined) => void
  readonly notification?: (method: string, params: JsonObject, origin: number | undefined) => void
  /** One of our requests was given up. */
  readonly abandoned?: () => void
  /** One of our requests was sent, and its deadline passed. */
  readonly timedOut?: (method: string) => void
}

/** An open connection. */
export interface Rpc {
  /** Sends a request and gives its reply, unread. Interruption and deadlines cancel it on the server. */
  readonly request: (exchange: Pending.Exchange) => Effect.Effect<JsonObject, Pending.ExchangeError>
  /** Sends a notification or a reply, and gives its text. */
  readonly tell: (message: JsonObject & { readonly method?: string }, headers?: Outgoing["headers"]) => string
  /** Until there is a handler for it, what the server says of its own accord is dropped. */
  readonly setHandlers: (inbound: Inbound) => void
  readonly candidateCalls: Pending.Pending["candidateCalls"]
  readonly likelyOwner: Pending.Pending["likelyOwner"]
  readonly pausing: Pending.Pending["pausing"]
  /** Cancels a request on the server, and fails its caller. */
  readonly abort: (request: Pending.InFlight, error: Pending.ExchangeError) => void
  /** Starts a fiber that ends with the connection. */
  readonly fork: Fork.Fork
  /** Whether it takes requests. */
  readonly isOpen: () => boolean
  /** Takes no more requests, and lets those in flight end. */
  readonly retire: (error: DeliveryError) => void
  /** Waits until it takes no more requests, and says why. */
  readonly retired: Effect.Effect<DeliveryError>
  /** Waits until it is retired and nothing is in flight. */
  readonly drained: Effect.Effect<void>
  readonly close: Effect.Effect<void>
  /** The error of a request that finds the connection ended. */
  readonly notSent: () => TransportError
  /** How many messages have arrived. */
  readonly received: () => number
  readonly listen: Connection["listen"]
  readonly loginChanges: Connection["loginChanges"]
}

/** A request needs a permit of its peer's, and then one of its host's. */
export interface Limiters {
  /** Keyed by user. */
  readonly peer: Limiter
  /** Keyed by peer. */
  readonly host: Limiter
  /** Apart from requests, which may be waiting for what these carry. Keyed by peer. */
  readonly notifications: Limiter
}

/** What all connections to one peer have in common. */
export interface Target extends Call.Target {
  readonly transport: Transport["Service"]
  readonly nextId: () => number
  /** What bounds the sockets of an HTTP peer. */
  readonly limiters: Limiters | undefined
}

const decodeProgress = Decode.make(Wire.Progress)

/** Opens a connection for `owner`. `onNoise` hears of text that is no message. */
export const open = Effect.fnUntraced(function* (
  target: Target,
  owner: Owner,
  onNoise: () => void
): Effect.fn.Return<Rpc, DeliveryError | InvalidConfig, Scope.Scope> {
  const { settings, transport, nextId, limiters } = target
  const { name: peer, limits } = settings
  const scope = yield* Scope.fork(yield* Effect.scope)
  const fork = Fork.make(yield* Effect.context<never>(), scope)
  const retired = Deferred.makeUnsafe<DeliveryError>()
  const drained = Deferred.makeUnsafe<void>()
  const watched = new Map<number, Pending.Watcher>()
  let connection: Connection | undefined
  const inbound: Inbound = {}
  let isOpen = true
  let received = 0

  const tell: Rpc["tell"] = (message, headers) => {
    const text = JsonRpc.serializeMessage(message)
    connection?.send({ text, method: message.method, headers })
    return text
  }

  const checkDrained = (): void => {
    if (!isOpen && pending.requests.size === 0) Deferred.doneUnsafe(drained, Effect.void)
  }

  const settle = (
    request: Pending.InFlight | undefined,
    reply: Effect.Effect<JsonObject, Pending.ExchangeError>
  ): void => {
    if (request === undefined || !pending.remove(request)) return
    request.resume(reply)
    checkDrained()
  }

  const cancel = (request: Pending.InFlight): void => {
    const { id, exchange, stop } = request
    if (exchange.watcher !== undefined) return
    tell({ method: "notifications/cancelled", params: { requestId: id } })
    stop?.()
    pending.abandon(request)
    inbound.abandoned?.()
  }

  const abort: Rpc["abort"] = (request, error) => {
    if (!pending.requests.has(request.id)) return
    cancel(request)
    settle(request, Effect.fail(error))
  }

  const pending = Pending.make(target.clock, owner, fork, (request, error) => {
    abort(request, error)
    inbound.timedOut?.(request.exchange.method)
  })

  const retire = (error: DeliveryError): void => {
    isOpen = false
    Deferred.doneUnsafe(retired, Effect.succeed(error))
    checkDrained()
  }

  let closedWith: DeliveryError | undefined
  const closed = (error: DeliveryError): void => {
    const first = (closedWith ??= error)
    connection = undefined
    retire(first)
    for (const request of pending.requests.values()) settle(request, Effect.fail(first))
  }

  const receiveReply = (
    { reply, text, isTooDeep }: Incoming.Incoming & { _tag: "Reply" },
    origin: number | undefined
  ): void => {
    if (reply.jsonrpc === undefined && origin === undefined) {
      // A log line in JSON may have an `id` too. Only negotiation wants to hear of a reply that lacks its envelope.
      const isShaped = reply.id !== undefined && (Json.isObject(reply.result) || JsonRpc.errorOf(reply) !== undefined)
      if (!isShaped || watched.size === 0) return onNoise()
    }
    const echoed = JsonRpc.ownId(reply.id)
    // An error with no id is a server that could not read a request. Only negotiation can guess which.
    const id = origin ?? (Predicate.isNullish(reply.id) ? [...watched.keys()].find(receiver.awaits) : echoed)
    if (id === undefined) return
    const watcher = watched.get(id)
    // A guess must not stop the watcher from hearing the real reply.
    if (watcher !== undefined && (origin !== undefined || echoed === id)) watched.delete(id)
    watcher?.heard(id, reply, text)

    const request = pending.requests.get(id)
    if (request === undefined) return
    const { call, method } = request.exchange
    call.reply = text
    if (isTooDeep) return settle(request, Effect.fail(LimitExceeded.of(peer, limits, "depth")))
    // A response belongs to its POST whatever its id, but a result under another id may be another caller's.
    if (echoed !== id && watcher === undefined && Predicate.isNullish(reply.error)) {
      return settle(request, Effect.fail(new InvalidResult({ peer, method, detail: "its id is not the request's" })))
    }
    settle(request, Effect.succeed(reply))
  }

  const requestOf = (echo: unknown): Pending.InFlight | undefined => pending.requests.get(JsonRpc.ownId(echo) ?? 0)

  const receiveNotification = (method: string, params: JsonObject, origin: number | undefined): void => {
    if (method === "notifications/progress") {
      const request = requestOf(params.progressToken)
      const report = decodeProgress(params)
      if (request === undefined || Result.isFailure(report)) return
      pending.touch(request)
      return request.exchange.call.onProgress?.(report.success)
    }
    // A modern server ends a subscription by cancelling its request.
    const cancelled = method === "notifications/cancelled" ? requestOf(params.requestId)?.exchange.onEvent : undefined
    if (cancelled !== undefined) return cancelled(method, params)
    const subscription = Json.at(params, ["_meta", Meta.subscriptionId])
    if (subscription === undefined) inbound.notification?.(method, params, origin)
    else requestOf(subscription)?.exchange.onEvent?.(method, params)
  }

  const receive = (message: Incoming.Incoming, origin: number | undefined): void => {
    if (message._tag !== "Noise") received++
    switch (message._tag) {
      case "Reply":
        return receiveReply(message, origin)
      case "Notification":
        return receiveNotification(message.method, message.params, origin)
      case "Request":
        return inbound.request?.(message.id, message.method, message.params, origin)
      case "Noise":
        return onNoise()
      case "Unparsed":
        return origin === undefined
          ? closed(LimitExceeded.of(peer, limits, message.limit))
          : receiver.failed(origin, LimitExceeded.of(peer, limits, message.limit))
    }
  }

  const receiver: Receiver = {
    peer,
    limits,
    message: (text, origin, secrets) => {
      if (closedWith === undefined) for (const message of Incoming.read(text, limits, secrets)) receive(message, origin)
    },
    awaits: (id) => pending.requests.has(id),
    failed: (id, error) => settle(pending.requests.get(id), Effect.fail(error)),
    pausing: (id, effect) => {
      const request = pending.requests.get(id)
      return request === undefined ? effect : pending.pausing([request], effect)
    },
    throttle: (exchange) => limiters?.notifications.run(peer, exchange) ?? exchange,
    resumeSchedule: settings.resumeSchedule,
    retired: retire,
    closed
  }

  const close = Scope.close(scope, Exit.void)
  const opened = yield* transport.connect(receiver).pipe(
    Scope.provide(scope),
    Effect.onError(() => close)
  )
  if (closedWith === undefined) connection = opened
  yield* Scope.addFinalizer(
    scope,
    Effect.sync(() => {
      for (const request of pending.requests.values()) cancel(request)
      closed(new TransportError({ peer, reason: "closed", outcome: "may-have-run", detail: "was disconnected" }))
    })
  )

  const send: Rpc["request"] = (exchange) =>
    Effect.callback((resume) => {
      const { method, headers, call, watcher } = exchange
      if (connection === undefined || !isOpen) return resume(Effect.fail(notSent(peer, closedWith)))
      const id = nextId()
      let text: string
      try {
        text = JsonRpc.serialize(id, exchange)
      } catch (cause) {
        return resume(
          Effect.fail(new InvalidRequest({ peer, method, detail: `it is not JSON (${Text.reasonOf(cause)})` }))
        )
      }
      const request = pending.add(id, exchange, resume)
      if (watcher !== undefined) {
        watched.set(id, watcher)
        watcher.sent(id, text)
      }
      request.stop = connection.send({ text, id, method, headers, context: call.services })
      return Effect.sync(() => {
        if (!pending.remove(request)) return
        cancel(request)
        checkDrained()
      })
    })

  /** The wait for a permit counts against the call's total deadline. Its deadline for silence begins when it is sent. */
  const sendInTurn = ({ peer: ofPeer, host: ofHost }: Limiters, exchange: Pending.Exchange) => {
    const { call, method } = exchange
    const wait = (granted: Effect.Effect<void>) => Call.bounded(call, method, granted)
    return ofPeer.run(call.owner.user, ofHost.run(peer, send(exchange), wait), wait)
  }

  return {
    // A subscription would keep its permit for ever. Streams have a limit of their own.
    request: (exchange) =>
      limiters === undefined || exchange.onEvent !== undefined ? send(exchange) : sendInTurn(limiters, exchange),
    tell,
    setHandlers: (handlers) => void Object.assign(inbound, handlers),
    candidateCalls: pending.candidateCalls,
    likelyOwner: pending.likelyOwner,
    pausing: pending.pausing,
    abort,
    fork,
    isOpen: () => isOpen,
    retire,
    retired: Deferred.await(retired),
    drained: Deferred.await(drained),
    close,
    notSent: () => notSent(peer, closedWith),
    received: () => received,
    listen: opened.listen,
    loginChanges: opened.loginChanges
  }
})

/** What a request meets on a connection that has ended, with the evidence of that end. */
const notSent = (peer: string, end: DeliveryError | undefined): TransportError => {
  const { detail = "was disconnected", exitCode, stderr } = end?._tag === "TransportError" ? end : {}
  return new TransportError({ peer, reason: "closed", outcome: "not-sent", detail, exitCode, stderr })
}
