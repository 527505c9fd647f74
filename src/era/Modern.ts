/** The modern era: every request describes itself, input comes in rounds, and changes come by subscription. */
import * as Effect from "effect/Effect"
import { constFalse } from "effect/Function"
import * as Result from "effect/Result"
import * as Capability from "../core/Capability.ts"
import * as Freshness from "../core/Freshness.ts"
import * as HeaderMirror from "../core/HeaderMirror.ts"
import * as Probe from "../core/Probe.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { Description } from "../protocol/Description.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import type { InputFailed, RequestError } from "../protocol/RequestError.ts"
import { InvalidResult } from "../protocol/RequestError.ts"
import { Meta, tasksExtension } from "../protocol/Revision.ts"
import type * as Wire from "../protocol/Wire.ts"
import type * as Call from "../rpc/Call.ts"
import type { Exchange } from "../rpc/Pending.ts"
import * as Answers from "./Answers.ts"
import * as Era from "./Era.ts"
import * as ModernRounds from "./ModernRounds.ts"
import * as ModernSubscription from "./ModernSubscription.ts"
import * as ModernTasks from "./ModernTasks.ts"
import * as ServerLog from "./ServerLog.ts"
import type { Tasks } from "./Tasks.ts"

const mirroredOf = ({ inputSchema }: Wire.Tool) => Result.getOrUndefined(HeaderMirror.plan(inputSchema))

/** Builds modern requests at one version. The probe is one of them. */
export const envelope = (
  { target: { settings, transport }, handlers }: Pick<Era.EraDeps, "target" | "handlers">,
  version: string,
  hasLogging = false,
  hasTasks = false
): ((operation: Era.Operation, call: Call.Call, interactive?: boolean) => Exchange) => {
  const declaring = (capabilities: JsonObject): JsonObject => ({
    [Meta.protocolVersion]: version,
    [Meta.clientCapabilities]: capabilities,
    [Meta.clientInfo]: settings.clientInfo
  })
  const extensions = hasTasks ? { [tasksExtension]: {}, ...settings.extensions } : settings.extensions
  const plain = declaring(Answers.capabilities(handlers, { extensions }))
  const logLevel = hasLogging ? settings.logLevel : undefined
  const withLogs = logLevel === undefined ? plain : { ...plain, [Meta.logLevel]: logLevel }
  let byClient: WeakMap<object, JsonObject> | undefined

  /** What a call with a client of its own declares. The same object is serialized only once. */
  const ofClient = (call: Call.Call, key: object): JsonObject => {
    const known = (byClient ??= new WeakMap()).get(key)
    if (known !== undefined) return known
    const declared =
      call.relay?.capabilities ?? Answers.capabilities(Answers.handlersOf(handlers, call), { extensions })
    const merged = settings.extensions && { extensions: { ...(declared.extensions as object), ...settings.extensions } }
    const made = declaring({ ...declared, ...merged })
    byClient.set(key, made)
    return made
  }

  const metaOf = (call: Call.Call, interactive: boolean | undefined): JsonObject => {
    const key = interactive ? (call.relay?.capabilities ?? call.input) : undefined
    if (key === undefined && call.meta === undefined) return interactive ? withLogs : plain
    const own = key === undefined ? plain : ofClient(call, key)
    const level = interactive && hasLogging ? (call.relay?.logLevel ?? logLevel) : undefined
    if (level === undefined && call.meta === undefined) return own
    return { [Meta.logLevel]: level, ...call.meta, ...own }
  }

  return ({ method, params, tool, earlierItems }, call, interactive) => ({
    method,
    params: interactive && call.answers ? { ...params, ...call.answers } : params,
    meta: metaOf(call, interactive),
    call,
    interactive,
    earlierItems,
    headers:
      transport.kind === "http" ? HeaderMirror.headers(version, method, params, tool && mirroredOf(tool)) : undefined
  })
}

/** The era of a server that has answered the probe. */
export const make = (deps: Era.EraDeps, discovered: Probe.Discovered): Era.Era => {
  const { target, rpc } = deps
  const { settings, clock, transport } = target
  const peer = settings.name

  /** Tasks are declared only to a server that has them, or says that it needs them. Others would only read more bytes. */
  let isTaskDemanded = false
  let tasks: Tasks | undefined

  const envelopeFor = ({ protocolVersion, capabilities }: Description) =>
    envelope(
      deps,
      protocolVersion,
      Capability.has(capabilities, "logging"),
      isTaskDemanded || Capability.has(capabilities, tasksExtension)
    )
  const adopt = ({ description, ttlMs }: Probe.Discovered) => ({
    description,
    staleAt: Freshness.discoveryStaleAt(ttlMs, clock.currentTimeMillisUnsafe(), transport.kind),
    wrap: envelopeFor(description)
  })
  let known = adopt(discovered)

  /** Changes later requests as a refusal asks. Answers `false` if no change would help. */
  const adaptTo = ({ error, retryAt }: Probe.Verdict & { _tag: "Refused" }): boolean => {
    if (error._tag === "MissingRequiredClientCapability" && error.required.includes(tasksExtension)) {
      isTaskDemanded = true
      known = { ...known, wrap: envelopeFor(known.description) }
      return true
    }
    if (retryAt === undefined) return false
    // The server has moved to another modern revision, so its description is stale. No error moves it to the other era.
    const description = { ...known.description, protocolVersion: retryAt }
    known = { description, staleAt: -Infinity, wrap: envelopeFor(description) }
    return true
  }

  /** `next` goes on with the result. It is a parameter, and no second `flatMap`, because each call comes this way. */
  const send = <E extends InputFailed | RequestError = never>(
    build: () => Exchange,
    next: (result: JsonObject) => Effect.Effect<JsonObject, E> = Effect.succeed,
    mayRetry = true
  ): Effect.Effect<JsonObject, RequestError | E> => {
    const exchange = build()
    return Effect.flatMap(rpc.request(exchange), (reply) => {
      const error = JsonRpc.errorOf(reply)
      // What the gateway's client lacks is for that client to hear, in the server's own words.
      if (error?.code === JsonRpc.Code.missingClientCapability && exchange.interactive && exchange.call.relay)
        return Effect.fail(Era.serverError(peer, exchange.method, error, { outcome: "refused" }))
      const verdict = error && Probe.classifyError(settings, error)
      if (verdict?._tag !== "Refused") return Effect.flatMapEager(Era.unwrap(peer, exchange.method, reply), next)
      return mayRetry && adaptTo(verdict) ? send(build, next, false) : Effect.fail(verdict.error)
    })
  }

  const requestWithInput = (
    operation: Era.Operation,
    call: Call.Call
  ): Effect.Effect<JsonObject, RequestError | InputFailed> =>
    send(
      () => known.wrap(operation, call, true),
      (result) =>
        result.resultType === "input_required"
          ? Effect.andThen(ModernRounds.answer(deps, operation.method, result, call), () =>
              requestWithInput(operation, call)
            )
          : Effect.succeed(result)
    )

  rpc.setHandlers({
    notification: (method, params, origin) => {
      if (method === ServerLog.method) ServerLog.deliver(deps, params, origin)
    }
  })

  const request: Era.Era["request"] = (operation, call) => send(() => known.wrap(operation, call))

  return {
    description: () => known.description,
    staleAt: () => known.staleAt,
    request,
    requestWithInput,
    listen: (filter, listener) =>
      ModernSubscription.listen(deps, filter, listener, (operation, call, onEvent) =>
        send(() => ({ ...known.wrap(operation, call), onEvent }))
      ),
    asksOnStream: false,
    isAnswering: constFalse,
    tasks: () => (tasks ??= ModernTasks.make(deps, { request, description: () => known.description })),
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
    whyUnusable: (tool) => (transport.kind === "http" ? HeaderMirror.faultOf(tool.inputSchema) : undefined)
  }
}
