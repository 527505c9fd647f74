/** The modern era: every request describes itself, input comes in rounds, and changes come by subscription. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Capability from "../core/Capability.ts"
import * as Freshness from "../core/Freshness.ts"
import * as HeaderMirror from "../core/HeaderMirror.ts"
import * as Probe from "../core/Probe.ts"
import * as Decode from "../internal/Decode.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import type { InputFailed, RequestError } from "../protocol/RequestError.ts"
import { InvalidResult, LimitExceeded, RequestTimeout } from "../protocol/RequestError.ts"
import { Meta } from "../protocol/Revision.ts"
import * as Wire from "../protocol/Wire.ts"
import * as Answers from "./Answers.ts"
import * as Call from "../rpc/Call.ts"
import * as Era from "./Era.ts"
import type { Exchange } from "../rpc/Pending.ts"

const plans = new WeakMap<Wire.Tool, ReturnType<typeof HeaderMirror.plan>>()
const planOf = (tool: Wire.Tool): ReturnType<typeof HeaderMirror.plan> => {
  const known = plans.get(tool)
  if (known !== undefined) return known
  const plan = HeaderMirror.plan(tool.inputSchema)
  plans.set(tool, plan)
  return plan
}

/** Builds modern requests at one version. The probe is one of them. */
export const envelope = (
  { target: { settings, transport }, handlers }: Pick<Era.EraDeps, "target" | "handlers">,
  version: string,
  logLevel?: Wire.LogLevel
): ((operation: Era.Operation, call: Call.Call, interactive?: boolean) => Exchange) => {
  const own = {
    [Meta.protocolVersion]: version,
    [Meta.clientCapabilities]: Answers.capabilities(handlers, settings),
    [Meta.clientInfo]: settings.clientInfo
  }
  const ownWithLogs = { ...own, [Meta.logLevel]: logLevel }
  return ({ method, params, tool }, call, interactive) => {
    const usual = interactive ? ownWithLogs : own
    return {
      method,
      params: interactive && call.answers ? { ...params, ...call.answers } : params,
      meta: call.meta ? { ...usual, ...call.meta, ...own } : usual,
      call,
      interactive,
      headers:
        transport.kind === "http"
          ? HeaderMirror.headers(version, method, params, tool && Result.getOrUndefined(planOf(tool)))
          : undefined
    }
  }
}

const decodeInputRequired = Decode.make(Wire.InputRequired)
const acknowledgementMs = 10_000

/** The era of a server that has answered the probe. */
export const make = (deps: Era.EraDeps, discovered: Probe.Discovered): Era.Era => {
  const { target, rpc, handlers } = deps
  const { settings, clock, transport } = target
  const { name: peer, limits } = settings

  const adopt = ({ description, ttlMs }: Probe.Discovered) => ({
    description,
    staleAt: Freshness.discoveryStaleAt(ttlMs, clock.currentTimeMillisUnsafe(), transport.kind),
    wrap: envelope(
      deps,
      description.protocolVersion,
      Capability.has(description.capabilities, "logging") ? settings.logLevel : undefined
    )
  })
  let known = adopt(discovered)

  const send = (build: () => Exchange, mayRetry = true): Effect.Effect<JsonObject, RequestError> => {
    const exchange = build()
    return Effect.flatMap(rpc.request(exchange), (reply) => {
      const error = JsonRpc.errorOf(reply)
      const verdict = error && Probe.classifyError(settings, error)
      if (verdict?._tag !== "Refused") return Era.unwrap(peer, exchange.method, reply)
      if (!mayRetry || verdict.retryAt === undefined) return Effect.fail(verdict.error)
      // The server has moved to another modern revision. No error moves it to the other era.
      known = adopt({
        _tag: "Modern",
        description: { ...known.description, protocolVersion: verdict.retryAt },
        ttlMs: 1
      })
      return send(build, false)
    })
  }

  const answerRound = Effect.fnUntraced(function* (method: string, result: JsonObject, call: Call.Call) {
    const asked = decodeInputRequired(result)
    if (Result.isFailure(asked)) return yield* new InvalidResult({ peer, method, detail: asked.failure })
    const { inputRequests, requestState } = asked.success
    const questions = Object.entries(inputRequests ?? {})
    // Sending the very same request again would only repeat whatever it did.
    if (questions.length === 0 && requestState === undefined) {
      return yield* new InvalidResult({ peer, method, detail: "it asks for input and names none" })
    }
    if (++call.rounds > limits.inputRounds) return yield* LimitExceeded.of(peer, limits, "inputRounds")
    if (questions.length > limits.inputRequests) return yield* LimitExceeded.of(peer, limits, "inputRequests")
    const answers = yield* Call.offTheClock(
      call,
      Effect.forEach(questions, ([key, question]) =>
        Effect.map(
          Answers.answer(handlers, { peer }, question.method, question.params),
          (answer) => [key, answer] as const
        )
      )
    )
    call.answers = { inputResponses: inputRequests && Object.fromEntries(answers), requestState }
  })

  const requestWithInput = (
    operation: Era.Operation,
    call: Call.Call
  ): Effect.Effect<JsonObject, RequestError | InputFailed> =>
    Effect.flatMap(
      send(() => known.wrap(operation, call, true)),
      (result) =>
        result.resultType === "input_required"
          ? Effect.andThen(answerRound(operation.method, result, call), () => requestWithInput(operation, call))
          : Effect.succeed(result)
    )

  rpc.setHandlers({
    notification: (method, params, origin) => {
      if (method === "notifications/message") deps.log(params, origin)
    }
  })

  const listen = Effect.fnUntraced(function* (filter: Era.Filter, listener: Era.Listener) {
    if (Object.keys(filter).length === 0)
      return yield* Effect.andThen(
        Effect.sync(() => listener.opened({})),
        Effect.never
      )
    const method = "subscriptions/listen"
    const call = Call.make(target, yield* Effect.context<never>(), "", Infinity, Infinity)
    const acknowledged = Deferred.makeUnsafe<void>()
    const ended = Deferred.makeUnsafe<void>()
    const onEvent: Exchange["onEvent"] = (event, params) => {
      if (event === "notifications/cancelled") Deferred.doneUnsafe(ended, Effect.void)
      else if (event !== "notifications/subscriptions/acknowledged") listener.event(event, params)
      else if (Deferred.doneUnsafe(acknowledged, Effect.void))
        listener.opened(Predicate.isObject(params.notifications) ? params.notifications : {})
    }
    const stream = send(() => ({ ...known.wrap({ method, params: { notifications: filter } }, call), onEvent }))
    const unacknowledged = () =>
      Effect.fail(
        new RequestTimeout({
          peer,
          method,
          deadline: "acknowledgement",
          afterMs: acknowledgementMs,
          outcome: "may-have-run"
        })
      )
    const standing = Deferred.await(acknowledged).pipe(
      Effect.timeoutOrElse({ duration: acknowledgementMs, orElse: unacknowledged }),
      Effect.andThen(Deferred.await(ended))
    )
    yield* Effect.raceFirst(stream, standing)
  })

  const request: Era.Era["request"] = (operation, call) => send(() => known.wrap(operation, call))

  return {
    description: () => known.description,
    staleAt: () => known.staleAt,
    request,
    requestWithInput,
    listen,
    rediscover: (call) =>
      Effect.flatMap(
        request({ method: "server/discover", params: {} }, call),
        (result): Effect.Effect<void, RequestError> => {
          const verdict = Probe.readDiscovery(settings, result)
          if (verdict._tag === "Modern") return Effect.sync(() => void (known = adopt(verdict)))
          if (verdict._tag === "Refused") return Effect.fail(verdict.error)
          return Effect.fail(
            new InvalidResult({ peer, method: "server/discover", detail: "it names no supportedVersions" })
          )
        }
      ),
    freshness: (result) => Freshness.hinted(result, clock.currentTimeMillisUnsafe()),
    objection: (tool) => (transport.kind === "http" ? Result.getOrUndefined(Result.flip(planOf(tool))) : undefined)
  }
}
