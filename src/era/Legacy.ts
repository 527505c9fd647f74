/** The legacy era: a handshake fixes the version, and the server sends requests and notifications of its own. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Capability from "../core/Capability.ts"
import * as Freshness from "../core/Freshness.ts"
import type { Description } from "../protocol/Description.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import { Code } from "../protocol/JsonRpc.ts"
import type { InputFailed, RequestError, ServerError } from "../protocol/RequestError.ts"
import { InvalidRequest, LimitExceeded } from "../protocol/RequestError.ts"
import * as Answers from "./Answers.ts"
import * as Call from "../rpc/Call.ts"
import * as Era from "./Era.ts"
import * as LegacyRequests from "./LegacyRequests.ts"

/** No subscription id says whom a notification is for, so one about a resource goes by its URI or a parent's. */
const covers = ({ resourceSubscriptions }: Era.Filter, uri: unknown): boolean =>
  resourceSubscriptions?.some(
    (own) => Predicate.isString(uri) && (uri === own || uri.startsWith(own.replace(/\/?$/, "/")))
  ) ?? true

/** The era of a server whose `initialize` passed the checks. Building it completes the handshake. */
export const make = (deps: Era.EraDeps, description: Description, onInitialized: (text: string) => void): Era.Era => {
  const { target, rpc, handlers } = deps
  const { settings, clock } = target
  const { name: peer, limits } = settings
  const listeners = new Map<Era.Listener, Era.Filter>()
  const responder = LegacyRequests.make(deps)

  rpc.setHandlers({
    request: responder.request,
    abandoned: responder.abandoned,
    notification: (method, params, origin) => {
      if (method === "notifications/message") deps.log(params, origin)
      else if (method === "notifications/cancelled") responder.cancel(params.requestId)
      else for (const [listener, filter] of listeners) if (covers(filter, params.uri)) listener.event(method, params)
    },
    gap: () => listeners.forEach((filter, listener) => listener.opened({ ...filter }))
  })
  // An HTTP transport keeps this header for the rest of the session.
  onInitialized(
    rpc.tell({ method: "notifications/initialized" }, { "mcp-protocol-version": description.protocolVersion })
  )

  const request = (
    { method, params }: Era.Operation,
    call: Call.Call,
    interactive?: boolean
  ): Effect.Effect<JsonObject, RequestError> =>
    Effect.flatMap(
      rpc.request({
        method,
        call,
        interactive,
        params,
        meta: call.meta && { ...call.meta }
      }),
      (reply) => Era.unwrap(peer, method, reply)
    )

  const send = (method: string, params: JsonObject): Effect.Effect<JsonObject, RequestError> =>
    Call.run(target, undefined, (call) => request({ method, params }, call))

  /** A legacy server refuses a request with the pages that a person must visit first. */
  const visitPages = Effect.fnUntraced(function* (refusal: ServerError, call: Call.Call) {
    const pages = [Json.at(refusal.data, ["elicitations"])].flat().filter(Predicate.isObject)
    if (refusal.code !== Code.urlElicitationRequired || pages.length === 0 || handlers.url === undefined)
      return yield* refusal
    if (++call.rounds > limits.inputRounds) return yield* LimitExceeded.of(peer, limits, "inputRounds")
    if (pages.length > limits.inputRequests) return yield* LimitExceeded.of(peer, limits, "inputRequests")
    for (const page of pages) {
      const answer = yield* Call.offTheClock(
        call,
        Answers.answer(handlers, { peer }, "elicitation/create", { ...page, mode: "url" })
      )
      if (Json.at(answer, ["action"]) !== "accept") return yield* refusal
    }
  })

  const requestWithInput = (
    operation: Era.Operation,
    call: Call.Call
  ): Effect.Effect<JsonObject, RequestError | InputFailed> =>
    Effect.catch(request(operation, call, true), (error) =>
      error._tag === "ServerError"
        ? Effect.andThen(visitPages(error, call), () => requestWithInput(operation, call))
        : Effect.fail(error)
    )

  const listen = Effect.fnUntraced(function* (filter: Era.Filter, listener: Era.Listener) {
    yield* Effect.acquireRelease(
      Effect.sync(() => listeners.set(listener, filter)),
      () => Effect.sync(() => listeners.delete(listener))
    )
    for (const uri of filter.resourceSubscriptions ?? []) {
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => rpc.fork(Effect.ignore(send("resources/unsubscribe", { uri }))))
      )
      yield* send("resources/subscribe", { uri })
    }
    listener.opened({ ...filter })
    yield* rpc.retired
  }, Effect.scoped)

  if (settings.logLevel !== undefined && Capability.has(description.capabilities, "logging")) {
    const refused = (error: RequestError) =>
      Effect.sync(() =>
        deps.notice({ _tag: "SettingIgnored", key: "logLevel", reason: `the server did not take it (${error._tag})` })
      )
    rpc.fork(Effect.catch(send("logging/setLevel", { level: settings.logLevel }), refused))
  }

  return {
    description: () => description,
    staleAt: () => Infinity,
    request: (operation, call) => request(operation, call),
    requestWithInput: (operation, call) => {
      if (call.answers === undefined) return requestWithInput(operation, call)
      const detail = "it was begun with a modern server, and this one would begin it again"
      return Effect.fail(new InvalidRequest({ peer, method: operation.method, detail }))
    },
    listen,
    // There is nothing to discover again, but a server that has hung can still be found out.
    rediscover: (call) =>
      request({ method: "ping", params: {} }, call).pipe(
        Effect.catchTag("ServerError", () => Effect.void),
        Effect.asVoid
      ),
    freshness: (_, of) => ({
      staleAt: clock.currentTimeMillisUnsafe() + (of === "list" ? Freshness.unhintedMs : 0),
      isPublic: false
    }),
    objection: () => undefined
  }
}
