/** A negotiated connection to one server, in either era: its methods, gated by its capabilities and cached. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import * as Capability from "../core/Capability.ts"
import * as Freshness from "../core/Freshness.ts"
import * as Decode from "../internal/Decode.ts"
import type { Description } from "../protocol/Description.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import type { IdentityMismatch } from "../protocol/NegotiationError.ts"
import type { NoticeData, ListKind } from "../protocol/Notice.ts"
import type { DeliveryError, InputFailed, InvalidOutput, RequestError } from "../protocol/RequestError.ts"
import { InvalidRequest, InvalidResult, MissingCapability } from "../protocol/RequestError.ts"
import { quote } from "../internal/Text.ts"
import * as Wire from "../protocol/Wire.ts"
import type * as Call from "../rpc/Call.ts"
import * as Changes from "./Changes.ts"
import type { Operation } from "../era/Era.ts"
import type { Line } from "./Subscription.ts"
import * as Listing from "./Listing.ts"
import * as Rediscovery from "./Rediscovery.ts"
import type { PeerCaches } from "./PeerCaches.ts"
import type { Telemetry } from "./Telemetry.ts"
import * as ToolResult from "./ToolResult.ts"

export type { ResourceEvent } from "./Changes.ts"

/** The argument to suggest values for. */
export interface CompletionRequest {
  readonly ref:
    | { readonly type: "ref/prompt"; readonly name: string }
    | { readonly type: "ref/resource"; readonly uri: string }
  readonly argument: { readonly name: string; readonly value: string }
  /** The arguments that are filled in already. */
  readonly context?: { readonly arguments: Readonly<Record<string, string>> } | undefined
}

/** A method that the protocol itself does not define. */
export interface RawRequest {
  /** The capability or extension id that the server must have declared. */
  readonly capability: string
  readonly method: string
  readonly params?: JsonObject | undefined
}

/** How a request fails that is only sent to a server which declared the capability for it. */
export type GatedError = RequestError | MissingCapability

/** Whoever owns a session hears these. */
export interface Observer {
  /** `owner` is given where the fact is one context's business. */
  readonly notice: (fact: NoticeData, owner?: string) => void
  readonly changed: (what: ListKind | "description") => void
}

/** The methods of a connected server. Each takes the call that it is a part of. */
export interface Session {
  readonly description: () => Description
  readonly has: (capability: string) => boolean
  readonly isOpen: () => boolean
  /** Waits until it takes no more requests, and says why. */
  readonly ended: Effect.Effect<DeliveryError | IdentityMismatch | MissingCapability>
  /** Waits until it has ended and nothing is in flight. */
  readonly drained: Effect.Effect<void>
  readonly isStale: Rediscovery.Rediscovery["isStale"]
  readonly rediscover: Rediscovery.Rediscovery["run"]
  /** As `list`, but a failed refresh gives the old items, with a notice. */
  readonly listOrLast: <K extends ListKind>(
    list: K,
    call: Call.Call
  ) => Effect.Effect<ReadonlyArray<Listing.Items[K]>, GatedError>
  /** From the cache while it is fresh. */
  readonly list: <K extends ListKind>(
    list: K,
    call: Call.Call
  ) => Effect.Effect<Listing.Listing<Listing.Items[K]>, GatedError>
  readonly callTool: (
    tool: Wire.Tool,
    args: JsonObject,
    call: Call.Call
  ) => Effect.Effect<Wire.CallToolResult, RequestError | InputFailed | InvalidOutput>
  readonly getPrompt: (
    name: string,
    args: JsonObject,
    call: Call.Call
  ) => Effect.Effect<Wire.GetPromptResult, GatedError | InputFailed>
  readonly readResource: (
    uri: string,
    call: Call.Call
  ) => Effect.Effect<Wire.ReadResourceResult, GatedError | InputFailed>
  /** Ends with the session. */
  readonly watch: (uri: string, owner: string) => Stream.Stream<Changes.ResourceEvent, MissingCapability>
  readonly complete: (request: CompletionRequest, call: Call.Call) => Effect.Effect<Wire.Completion, GatedError>
  readonly request: (request: RawRequest, call: Call.Call) => Effect.Effect<JsonObject, GatedError | InputFailed>
}

/** What a session is built on. */
export interface Parts extends Line {
  readonly caches: PeerCaches
  readonly telemetry: Telemetry
  /** The one context that the connection serves. A process serves them all. */
  readonly serves: string | undefined
}

const decodePrompt = Decode.make(Wire.GetPromptResult)
const decodeRead = Decode.make(Wire.ReadResourceResult)
const decodeCompletion = Decode.make(Schema.Struct({ completion: Wire.Completion }))
const ownMethods = /^(initialize$|(server|tools|prompts|resources|subscriptions|completion|logging|notifications)\/)/

/** Starts listening, and gives the session. */
export const make = Effect.fnUntraced(function* (parts: Parts, observer: Observer): Effect.fn.Return<Session> {
  const { target, rpc, era, caches, telemetry, serves } = parts
  const { settings } = target
  const peer = settings.name
  const has: Session["has"] = (capability) => Capability.has(era.description().capabilities, capability)

  const gated = <A, E>(capability: string, send: () => Effect.Effect<A, E>): Effect.Effect<A, E | MissingCapability> =>
    Effect.suspend((): Effect.Effect<A, E | MissingCapability> =>
      has(capability) ? send() : Effect.fail(new MissingCapability({ peer, capability }))
    )

  const finished = (method: string, result: JsonObject): Effect.Effect<JsonObject, InvalidResult> => {
    const type = result.resultType ?? "complete"
    if (type === "complete") return Effect.succeed(result)
    return Effect.fail(
      new InvalidResult({
        peer,
        method,
        detail: `its resultType is ${Predicate.isString(type) ? quote(type) : "no string"}`
      })
    )
  }

  const decoded = <A>(method: string, decode: Decode.Decoder<A>, result: JsonObject): Effect.Effect<A, InvalidResult> =>
    Effect.flatMapEager(finished(method, result), () =>
      Effect.fromResult(Result.mapError(decode(result), (detail) => new InvalidResult({ peer, method, detail })))
    )

  const request = (operation: Operation, call: Call.Call): Effect.Effect<JsonObject, RequestError> =>
    Effect.flatMap(telemetry.operation(operation, era.description(), call, era.request), (result) =>
      finished(operation.method, result)
    )

  const requestWithInput = (
    operation: Operation,
    call: Call.Call
  ): Effect.Effect<JsonObject, RequestError | InputFailed> =>
    telemetry.operation(operation, era.description(), call, era.requestWithInput)

  const audience: Changes.Audience = {
    notice: observer.notice,
    listChanged: (list) => {
      caches.lists[list].invalidate(list, serves)
      observer.changed(list)
    },
    resourceChanged: (uri) => caches.reads.invalidate(uri, serves)
  }
  let following = yield* Changes.followLists(parts, audience)
  const watch = Changes.watchResources(parts, audience)

  const list: Session["list"] = (kind, call) =>
    gated(Listing.kinds[kind].capability, () => {
      const cache = caches.lists[kind]
      const earlier = () => [cache.last(kind, call.owner), caches.latest[kind]]
      return cache.get(kind, call, Listing.fetch({ settings, era, request }, kind, call, earlier)).pipe(
        Effect.map((listing) => {
          Object.assign(caches.latest, { [kind]: listing })
          for (const fact of listing.facts) observer.notice(fact, call.owner)
          return listing
        })
      )
    })

  const callTool = (
    tool: Wire.Tool,
    args: JsonObject,
    call: Call.Call,
    mayList: boolean
  ): ReturnType<Session["callTool"]> =>
    Effect.matchEffect(
      requestWithInput({ method: "tools/call", params: { name: tool.name, arguments: args }, tool }, call),
      {
        onSuccess: (result) =>
          Effect.flatMapEager(finished("tools/call", result), () =>
            ToolResult.read(peer, tool, result, (fact) => observer.notice(fact, call.owner))
          ),
        onFailure: (error) => {
          if (error._tag !== "HeaderMismatch" || !mayList) return Effect.fail(error)
          // The tool's header annotations may have changed since it was listed.
          audience.listChanged("tools")
          return Effect.flatMap(
            Effect.mapError(list("tools", call), () => error),
            ({ byKey }) => {
              const current = byKey.get(tool.name)
              // The policy and the replay rule have judged the old definition, so nothing but the schema may differ.
              const isSame = current !== undefined && Json.equals({ ...current, inputSchema: tool.inputSchema }, tool)
              return isSame ? callTool(current, args, call, false) : Effect.fail(error)
            }
          )
        }
      }
    )

  const fetchResource = (uri: string, call: Call.Call) =>
    Effect.flatMap(requestWithInput({ method: "resources/read", params: { uri } }, call), (result) =>
      Effect.mapEager(decoded("resources/read", decodeRead, result), (value) => ({
        value,
        weight: call.reply.length,
        // What came of somebody's input is for that call alone.
        ...(call.rounds > 0 ? { staleAt: -Infinity, isPublic: false } : era.freshness(result, "read"))
      }))
    )

  const rediscovery = Rediscovery.make(
    parts,
    observer.notice,
    Effect.fnUntraced(function* ({ isChanged, force }) {
      if (isChanged || (force && following.pollUnsafe() !== undefined)) {
        yield* Fiber.interrupt(following)
        following = yield* Changes.followLists(parts, audience)
      }
      if (!isChanged) return
      observer.changed("description")
      for (const kind of Listing.all) audience.listChanged(kind)
    })
  )

  return {
    description: era.description,
    has,
    isOpen: rpc.isOpen,
    ended: Effect.map(rpc.retired, (error) => rediscovery.unmet() ?? error),
    drained: rpc.drained,
    isStale: rediscovery.isStale,
    rediscover: rediscovery.run,
    listOrLast: (kind, call) =>
      Effect.catch(
        Effect.map(list(kind, call), ({ items }) => items),
        (error) => {
          const old =
            rpc.isOpen() && Freshness.mayServeStale(error) ? caches.lists[kind].last(kind, call.owner) : undefined
          if (old === undefined) return Effect.fail(error)
          observer.notice({ _tag: "Stale", what: kind, reason: error.message }, call.owner)
          return Effect.succeed(old.items)
        }
      ),
    list,
    callTool: (tool, args, call) => callTool(tool, args, call, true),
    getPrompt: (name, args, call) =>
      gated("prompts", () =>
        Effect.flatMap(requestWithInput({ method: "prompts/get", params: { name, arguments: args } }, call), (result) =>
          decoded("prompts/get", decodePrompt, result)
        )
      ),
    readResource: (uri, call) =>
      gated("resources", () => {
        // The caller's own `_meta` is a parameter like any other, and the cache is keyed by URI alone.
        if (call.meta !== undefined) return Effect.map(fetchResource(uri, call), ({ value }) => value)
        return caches.reads.get(
          uri,
          call,
          Effect.suspend(() => fetchResource(uri, call))
        )
      }),
    watch: (uri, watcher) => Stream.unwrap(gated("resources.subscribe", () => Effect.succeed(watch(uri, watcher)))),
    complete: (params, call) =>
      gated("completions", () =>
        Effect.flatMap(request({ method: "completion/complete", params: { ...params } }, call), (result) =>
          Effect.mapEager(decoded("completion/complete", decodeCompletion, result), ({ completion }) => completion)
        )
      ),
    request: ({ capability, method, params: { _meta, ...params } = {} }, call) => {
      if (ownMethods.test(method))
        return Effect.fail(new InvalidRequest({ peer, method, detail: "it is one of the protocol's own methods" }))
      if (Predicate.isObject(_meta)) call.meta = { ..._meta, ...call.meta }
      return gated(capability, () => requestWithInput({ method, params }, call))
    }
  }
})
