/** A negotiated connection to one server, in either era: its methods, gated by its capabilities and cached. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Capability from "../core/Capability.ts"
import type { Operation } from "../era/Era.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import type { Description } from "../protocol/Description.ts"
import { Code } from "../protocol/JsonRpc.ts"
import type { IdentityMismatch } from "../protocol/NegotiationError.ts"
import type { ListKind } from "../protocol/Notice.ts"
import type {
  DeliveryError,
  InputFailed,
  InvalidOutput,
  InvalidResult,
  RequestError
} from "../protocol/RequestError.ts"
import { InvalidRequest, MissingCapability, ResourceNotFound, type TransportError } from "../protocol/RequestError.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Call from "../rpc/Call.ts"
import type { Owner } from "../rpc/Owner.ts"
import type { Fetched } from "./Cache.ts"
import { ListChanges } from "./ListChanges.ts"
import * as Listing from "./Listing.ts"
import type { Negotiated } from "./Negotiated.ts"
import { type Reason, Rediscovery } from "./Rediscovery.ts"
import * as ResourceWatch from "./ResourceWatch.ts"
import * as Results from "./Results.ts"
import { SessionTasks } from "./TaskCall.ts"
import * as ToolResult from "./ToolResult.ts"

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

/** What a caller does with a tool call that becomes a task. */
export interface TaskUse<A, E> {
  /** Whether to ask for a task where the client is the one to ask. */
  readonly isAsked: boolean
  readonly isDetached: boolean
  readonly onTask: (task: Call.OpenTask, session: Session, call: Call.Call) => Effect.Effect<A, E>
}

/** How a request fails that is only sent to a server which declared the capability for it. */
export type GatedError = RequestError | MissingCapability

const notFoundCodes: ReadonlySet<number> = new Set([Code.invalidParams, Code.legacyResourceNotFound])
const ownMethods =
  /^(initialize$|(server|tools|prompts|resources|subscriptions|completion|logging|tasks|notifications)\/)/

/** The methods of a connected server. Each takes the call that it is a part of. */
export class Session {
  readonly changes: ListChanges
  /** Whether it has been sent anything but listings, and so may have left state in the server. */
  hasBeenCalled = false
  /** What `currentLogin` gave when the session began. */
  readonly #openedLogin: number | undefined
  readonly #connection: Negotiated
  readonly #rediscovery: Rediscovery
  #tasks: SessionTasks | undefined
  #watched: ResourceWatch.ResourceWatch | undefined

  constructor(connection: Negotiated, login: number | undefined) {
    this.#connection = connection
    this.#openedLogin = login
    this.changes = new ListChanges(connection)
    this.#rediscovery = new Rediscovery(connection, (reason, isChanged) => this.#rediscovered(reason, isChanged))
    this.#reportDescription()
  }

  /** Set where the credentials can change. Counts the times that they have become another login's. */
  get currentLogin(): Effect.Effect<number> | undefined {
    return this.#connection.rpc.currentLogin
  }

  /** Set where the credentials can change. Tells whether they are still the login's that it began with. */
  get isSameLogin(): Effect.Effect<boolean> | undefined {
    const { currentLogin } = this
    return currentLogin && Effect.map(currentLogin, (login) => login === this.#openedLogin)
  }

  /** Set where there are credentials: the name of its login in every process. */
  get loginId(): Effect.Effect<string | undefined> | undefined {
    return this.#connection.rpc.loginId
  }

  /** What the server says of itself, before any pin is applied. Show it only through `Pins.applyTo`. */
  description(): Description {
    return this.#connection.era.description()
  }

  /** What the server has been given that must not be stored. */
  secrets(): ReadonlyArray<string> {
    return this.#connection.rpc.secrets?.() ?? []
  }

  /** Whether a question that the server asked of its own accord is being answered. */
  isAnswering(): boolean {
    return this.#connection.era.isAnswering()
  }

  has(capability: string): boolean {
    return Capability.has(this.description().capabilities, capability)
  }

  isOpen(): boolean {
    return this.#connection.rpc.isOpen()
  }

  /** Waits until it takes no more requests, and says why. */
  ended(): Effect.Effect<DeliveryError | IdentityMismatch | MissingCapability> {
    return Effect.map(this.#connection.rpc.retired, (error) => this.#rediscovery.unmet ?? error)
  }

  /** Takes no more requests. */
  stop(): void {
    const { rpc } = this.#connection
    if (rpc.isOpen()) rpc.retire(rpc.notSent())
  }

  /** Takes no more requests, and waits until nothing is in flight. */
  drain(): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.stop()
      return this.#connection.rpc.drained
    })
  }

  /** The error of a request that finds the session ended. */
  notSent(): TransportError {
    return this.#connection.rpc.notSent()
  }

  /** Whether its description is past its TTL. */
  isStale(): boolean {
    return this.#rediscovery.isStale()
  }

  rediscover(reason: Reason): Effect.Effect<void> {
    return this.#rediscovery.run(reason)
  }

  /** From the cache while it is fresh. */
  list<K extends ListKind>(kind: K, call: Call.Call): Effect.Effect<Listing.Listing<Listing.Items[K]>, RequestError> {
    const { target, era, pins, caches } = this.#connection
    const cache = caches.lists[kind]
    const fetcher = {
      settings: target.settings,
      era,
      pins,
      secrets: () => this.secrets(),
      version: () => this.changes.version(kind),
      request: (operation: Operation) => this.#request(operation, call)
    }
    const earlier = () => [cache.last(kind, call.owner), caches.latest[kind]]
    return Effect.map(cache.get(kind, call, Listing.fetch(fetcher, kind, call, earlier)), (listing) => {
      Object.assign(caches.latest, { [kind]: listing })
      return listing
    })
  }

  /** Made on first use. */
  get tasks(): SessionTasks {
    return (this.#tasks ??= new SessionTasks(this.#connection))
  }

  /** Calls a tool. If the server makes a task of it, `onTask` goes on from there. */
  callTool<A, E>(
    tool: Wire.Tool,
    args: JsonObject,
    call: Call.Call,
    { isAsked, isDetached, onTask }: TaskUse<A, E>
  ): Effect.Effect<Wire.CallToolResult | A, RequestError | InputFailed | InvalidOutput | E> {
    const { era } = this.#connection
    const wasAsked = isAsked || tool.execution?.taskSupport === "required"
    const own = { name: tool.name, arguments: args }
    const operation = { method: "tools/call", params: wasAsked ? { ...own, ...era.tasks().params } : own, tool }
    const read = (result: JsonObject) =>
      Effect.flatMapEager(Results.completed(call, "tools/call", result), () =>
        ToolResult.read(call.peer, tool, result, call.owner.notice)
      )
    return Effect.flatMap(this.#requestWithInput(operation, call), (result) =>
      wasAsked || result.resultType === "task"
        ? Effect.flatMap(
            this.tasks.adopt(tool, result, call, { wasAsked, isDetached }),
            (task): Effect.Effect<Wire.CallToolResult | A, InvalidResult | InvalidOutput | E> =>
              task === undefined ? read(result) : onTask(task, this, call)
          )
        : read(result)
    )
  }

  /** The capability that the server lacks to run a tool as a task, if it lacks one. */
  lacksForTask(tool: Wire.Tool): string | undefined {
    return this.#connection.era.tasks().lacks(tool)
  }

  getPrompt(
    name: string,
    args: JsonObject,
    call: Call.Call
  ): Effect.Effect<Wire.GetPromptResult, RequestError | InputFailed> {
    return Effect.flatMap(
      this.#requestWithInput({ method: "prompts/get", params: { name, arguments: args } }, call),
      (result) => Results.prompt(call, result)
    )
  }

  /** From the cache while it is fresh. */
  readResource(
    uri: string,
    call: Call.Call
  ): Effect.Effect<Wire.ReadResourceResult, GatedError | InputFailed | ResourceNotFound> {
    const fetch = Effect.suspend(() => this.#fetchResource(uri, call))
    const read = this.gated("resources", () =>
      // The cache is keyed by URI alone. A client of the gateway has a cache of its own, and gets the server's hints.
      call.meta === undefined && call.relay === undefined
        ? this.#connection.caches.reads.get(uri, call, fetch)
        : Effect.map(fetch, ({ value }) => value)
    )
    return Effect.mapError(read, (error) => {
      if (error._tag !== "ServerError" || !notFoundCodes.has(error.code)) return error
      const { peer, code, detail, data } = error
      return new ResourceNotFound({ peer, uri, code, detail, data })
    })
  }

  /** Ends with the session. */
  watch(uri: string, owner: Owner): Stream.Stream<ResourceWatch.ResourceEvent, MissingCapability> {
    this.hasBeenCalled = true
    const watch = () => (this.#watched ??= ResourceWatch.make(this.#connection)).watch(uri, owner)
    return Stream.unwrap(this.gated("resources.subscribe", () => Effect.sync(watch)))
  }

  complete(params: CompletionRequest, call: Call.Call): Effect.Effect<Wire.Completion, GatedError> {
    return Effect.map(this.completionResult({ ...params }, call), ({ completion }) => completion)
  }

  /** As `complete`, with the rest of the server's result. */
  completionResult(
    params: JsonObject,
    call: Call.Call
  ): Effect.Effect<{ readonly completion: Wire.Completion }, GatedError> {
    const method = "completion/complete"
    const send = () =>
      Effect.flatMap(this.#request({ method, params }, call), (result) => Results.completion(call, result))
    if (this.description().protocolVersion !== "2024-11-05") return this.gated("completions", send)
    // That revision has no way to declare completion, so only the answer tells.
    return Effect.mapError(send(), (error) =>
      error._tag === "ServerError" && error.code === Code.methodNotFound
        ? new MissingCapability({ peer: call.peer, capability: "completions" })
        : error
    )
  }

  request(
    { capability, method, params: { _meta, ...params } = {} }: RawRequest,
    call: Call.Call
  ): Effect.Effect<JsonObject, GatedError | InputFailed> {
    if (ownMethods.test(method))
      return Effect.fail(
        new InvalidRequest({ peer: call.peer, method, detail: "it is one of the protocol's own methods" })
      )
    if (Json.isObject(_meta)) call.meta = { ..._meta, ...call.meta }
    return this.gated(capability, () => this.#requestWithInput({ method, params }, call))
  }

  /** Sends only to a server that has declared the capability. */
  gated<A, E>(capability: string, send: () => Effect.Effect<A, E>): Effect.Effect<A, E | MissingCapability> {
    const peer = this.#connection.target.settings.name
    return Effect.suspend((): Effect.Effect<A, E | MissingCapability> =>
      this.has(capability) ? send() : Effect.fail(new MissingCapability({ peer, capability }))
    )
  }

  #request(operation: Operation, call: Call.Call): Effect.Effect<JsonObject, RequestError> {
    const { era, telemetry } = this.#connection
    return Effect.flatMap(telemetry.operation(operation, era.description(), call, era.request), (result) =>
      Results.completed(call, operation.method, result)
    )
  }

  #requestWithInput(operation: Operation, call: Call.Call): Effect.Effect<JsonObject, RequestError | InputFailed> {
    const { era, telemetry } = this.#connection
    this.hasBeenCalled = true
    const unknown = call.relay?.params
    const whole = unknown === undefined ? operation : { ...operation, params: { ...operation.params, ...unknown } }
    return telemetry.operation(whole, era.description(), call, era.requestWithInput)
  }

  #fetchResource(
    uri: string,
    call: Call.Call
  ): Effect.Effect<Fetched<Wire.ReadResourceResult>, RequestError | InputFailed> {
    return Effect.flatMap(this.#requestWithInput({ method: "resources/read", params: { uri } }, call), (result) =>
      Effect.mapEager(Results.resource(call, result), (value) => ({
        value,
        weight: call.replyLength,
        // A result that took somebody's input is for that call alone.
        ...(Call.hasBegun(call)
          ? { staleAt: -Infinity, isPublic: false }
          : this.#connection.era.freshness(result, "read"))
      }))
    )
  }

  #reportDescription(): void {
    const { target, pins, notice } = this.#connection
    const change = pins?.changeToInstructions(this.description().instructions, this.secrets())
    if (change !== undefined) notice({ _tag: "InstructionsWithheld", change })
    for (const capability of target.settings.wants ?? [])
      if (!this.has(capability)) notice({ _tag: "CapabilityMissing", capability })
  }

  #rediscovered(reason: Reason, isChanged: boolean): Effect.Effect<void> {
    if (reason !== "refresh" && !isChanged) return Effect.void
    const { changes } = this
    // A legacy server's subscriptions share one stream, which is replaced only if all of them end first.
    const stop = (reason === "refresh" ? this.#watched?.resubscribe(changes.pause()) : undefined) ?? changes.pause()
    return Effect.map(Effect.andThen(stop, changes.subscribe()), () => {
      this.#reportDescription()
      for (const kind of Listing.all) changes.expire(kind)
    })
  }
}

/** Subscribes to list changes, and gives the session. */
export const make = Effect.fnUntraced(function* (connection: Negotiated): Effect.fn.Return<Session> {
  const { currentLogin } = connection.rpc
  const session = new Session(connection, currentLogin && (yield* currentLogin))
  yield* session.changes.subscribe()
  return session
})
