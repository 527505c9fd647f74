/** JSON-RPC over one connection: gives requests their ids, and each reply to the caller that waits for it. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberSet from "effect/FiberSet"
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
import { InvalidRequest, InvalidResult, LimitExceeded, seenBy, TransportError } from "../protocol/RequestError.ts"
import { Meta } from "../protocol/Revision.ts"
import * as Text from "../internal/Text.ts"
import * as Wire from "../protocol/Wire.ts"
import type { Connection, Outgoing, Receiver, Transport } from "../transport/Transport.ts"
import type * as Call from "./Call.ts"
import * as Pending from "./Pending.ts"
import type { Fork } from "../internal/Fork.ts"

/** What a server says of its own accord. `origin` is the request on whose HTTP response it came. */
export interface Inbound {
  readonly request?: (id: unknown, method: string, params: JsonObject, origin: number | undefined) => void
  readonly notification?: (method: string, params: JsonObject, origin: number | undefined) => void
  /** Notifications may have been missed. */
  readonly gap?: () => void
  /** One of our requests was given up. */
  readonly abandoned?: () => void
}

/** An open connection. */
export interface Rpc {
  /** Sends a request and gives its reply, unread. Interruption and deadlines cancel it on the server. */
  readonly request: (exchange: Pending.Exchange) => Effect.Effect<JsonObject, Pending.ExchangeError>
  /** Sends a notification or a reply, and gives its text. */
  readonly tell: (message: JsonObject & { readonly method?: string }, headers?: Outgoing["headers"]) => string
  /** Until somebody attends, what the server says of its own accord is dropped. */
  readonly setHandlers: (inbound: Inbound) => void
  readonly callsBehind: Pending.Pending["callsBehind"]
  readonly ownerBehind: Pending.Pending["ownerBehind"]
  readonly pausing: Pending.Pending["pausing"]
  /** Cancels a request on the server, and fails its caller. */
  readonly abort: (request: Pending.InFlight, error: Pending.ExchangeError) => void
  /** Starts a fiber that ends with the connection. */
  readonly fork: Fork
  /** Whether it takes requests. */
  readonly isOpen: () => boolean
  /** Takes no more requests, and lets those in flight end. */
  readonly retire: (error: DeliveryError) => void
  /** Waits until it takes no more requests, and says why. */
  readonly retired: Effect.Effect<DeliveryError>
  /** Waits until it is retired and nothing is in flight. */
  readonly drained: Effect.Effect<void>
  readonly close: Effect.Effect<void>
}

/** What all connections to one peer have in common. */
export interface Target extends Call.Target {
  readonly transport: Transport["Service"]
  /** Whether one connection serves every authorization context, as a process does. */
  readonly isShared: boolean
  readonly nextId: () => number
}

const decodeProgress = Decode.make(Wire.Progress)

/** Opens a connection. `onNoise` hears of text that is no message. */
export const open = Effect.fnUntraced(function* (
  target: Target,
  onNoise: () => void
): Effect.fn.Return<Rpc, DeliveryError | InvalidConfig, Scope.Scope> {
  const { settings, transport, nextId } = target
  const { name: peer, limits } = settings
  const scope = yield* Scope.fork(yield* Effect.scope)
  const fork: Fork = yield* Scope.provide(FiberSet.makeRuntime(), scope)
  const retired = Deferred.makeUnsafe<DeliveryError>()
  const drained = Deferred.makeUnsafe<void>()
  const watched = new Map<number, Pending.Watcher>()
  let connection: Connection | undefined
  let inbound: Inbound = {}
  let isOpen = true

  const tell: Rpc["tell"] = (message, headers) => {
    const text = JSON.stringify({ jsonrpc: "2.0", ...message })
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

  const pending = Pending.make(target, fork, abort)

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
    for (const request of pending.requests.values())
      settle(request, Effect.fail(seenBy(request.exchange.call.owner, first)))
  }

  const receiveReply = (
    { reply, text, isTooDeep }: Incoming.Incoming & { _tag: "Reply" },
    origin: number | undefined
  ): void => {
    if (reply.jsonrpc === undefined && origin === undefined) {
      // A log line in JSON may have an `id` too. Only negotiation wants to hear of a reply that lacks its envelope.
      const isShaped =
        reply.id !== undefined && (Predicate.isObject(reply.result) || JsonRpc.errorOf(reply) !== undefined)
      if (!isShaped || watched.size === 0) return onNoise()
    }
    const echoed = JsonRpc.ownId(reply.id)
    // An error with no id is a server that could not read a request. Only negotiation can guess which.
    const id = origin ?? (Predicate.isNullish(reply.id) ? [...watched.keys()].find(receiver.awaits) : echoed)
    if (id === undefined) return
    const watcher = watched.get(id)
    // A guess must not deafen the watcher to the real reply.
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
    throttle: (exchange) => exchange,
    resumeSchedule: settings.replaySchedule,
    gap: () => inbound.gap?.(),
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

  const request: Rpc["request"] = (exchange) =>
    Effect.callback((resume) => {
      const { method, headers, call, watcher } = exchange
      if (connection === undefined || !isOpen) return resume(Effect.fail(notSent(peer, seenBy(call.owner, closedWith))))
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

  return {
    request,
    tell,
    setHandlers: (handlers) => void (inbound = { ...inbound, ...handlers }),
    callsBehind: pending.callsBehind,
    ownerBehind: pending.ownerBehind,
    pausing: pending.pausing,
    abort,
    fork,
    isOpen: () => isOpen,
    retire,
    retired: Deferred.await(retired),
    drained: Deferred.await(drained),
    close
  }
})

/** What a request meets on a connection that has ended, with the evidence of that end. */
const notSent = (peer: string, end: DeliveryError | undefined): TransportError => {
  const { detail = "was disconnected", exitCode, stderr } = end?._tag === "TransportError" ? end : {}
  return new TransportError({ peer, reason: "closed", outcome: "not-sent", detail, exitCode, stderr })
}
