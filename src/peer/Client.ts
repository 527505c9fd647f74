/** One server without a host: no catalog and no restarts. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as CurrentContext from "../auth/CurrentContext.ts"
import * as Fork from "../internal/Fork.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Suggest from "../internal/Suggest.ts"
import type { Description } from "../protocol/Description.ts"
import type { NegotiationError } from "../protocol/NegotiationError.ts"
import * as Notice from "../protocol/Notice.ts"
import type { InputFailed, InvalidOutput, ListError, RequestError } from "../protocol/RequestError.ts"
import { MissingCapability } from "../protocol/RequestError.ts"
import type { CallDenied, PeerUnavailable } from "../protocol/RoutingError.ts"
import { UnknownTool } from "../protocol/RoutingError.ts"
import type { Step } from "../protocol/Step.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Call from "../rpc/Call.ts"
import type { Owner } from "../rpc/Owner.ts"
import * as Connector from "./Connector.ts"
import * as ListSync from "./ListSync.ts"
import * as NoticeLog from "./NoticeLog.ts"
import type { ResourceEvent } from "./ResourceWatch.ts"
import type { CompletionRequest, GatedError, RawRequest } from "./Session.ts"
import * as ToolCall from "./ToolCall.ts"

/** A connected server. It belongs to the authorization context that connected it, and names are the server's own. */
export interface Client extends Description {
  readonly has: (capability: string) => boolean
  readonly tools: Effect.Effect<ReadonlyArray<Wire.Tool>, ListError>
  readonly prompts: Effect.Effect<ReadonlyArray<Wire.Prompt>, ListError>
  readonly resources: Effect.Effect<ReadonlyArray<Wire.Resource>, ListError>
  readonly resourceTemplates: Effect.Effect<ReadonlyArray<Wire.ResourceTemplate>, ListError>
  readonly callTool: (
    name: string,
    args?: object,
    options?: Call.CallOptions
  ) => Effect.Effect<
    Wire.CallToolResult,
    RequestError | PeerUnavailable | UnknownTool | CallDenied | InputFailed | InvalidOutput
  >
  readonly getPrompt: (
    name: string,
    args?: Readonly<Record<string, string>>,
    options?: Call.CallOptions
  ) => Effect.Effect<Wire.GetPromptResult, GatedError | InputFailed>
  readonly readResource: (
    uri: string,
    options?: Call.CallOptions
  ) => Effect.Effect<Wire.ReadResourceResult, GatedError | InputFailed>
  /** Ends when the connection does. */
  readonly subscribe: (uri: string) => Stream.Stream<ResourceEvent, MissingCapability>
  readonly complete: (
    request: CompletionRequest,
    options?: Call.CallOptions
  ) => Effect.Effect<Wire.Completion, GatedError>
  readonly request: (
    request: RawRequest,
    options?: Call.CallOptions
  ) => Effect.Effect<JsonObject, GatedError | InputFailed>
}

/** What to tell whoever connects. Notices are logged in any case. */
export interface ConnectOptions {
  readonly onStep?: ((step: Step) => void) | undefined
  readonly onNotice?: ((notice: Notice.Notice) => void) | undefined
  readonly onLog?: ((message: Wire.LogMessage) => void) | undefined
}

/** Connects once. The connection ends with the scope. */
export const make = Effect.fnUntraced(function* (
  definition: Connector.Definition,
  { onStep, onNotice, onLog }: ConnectOptions
): Effect.fn.Return<Client, NegotiationError, Scope.Scope> {
  const peer = definition.options.name ?? "server"
  const connector = yield* Connector.make(
    peer,
    definition,
    Connector.hostLimits({ maxRequests: Infinity, maxStreams: Infinity })
  )
  const context = yield* CurrentContext.Current
  const log = yield* NoticeLog.make
  const scope = yield* Scope.fork(yield* Effect.scope)
  const owner: Owner = {
    user: context.key || undefined,
    idleMs: () => undefined,
    log: (message) => onLog?.(message),
    notice: (data) => {
      const notice = Notice.make(peer, data)
      if (log(notice)) onNotice?.(notice)
    }
  }
  const step = (taken: Step): void => onStep?.(taken)
  const session = yield* connector
    .open({ owner, isShared: false, extraMs: 0, step, notice: owner.notice, stderr: undefined })
    .pipe(
      Scope.provide(scope),
      Effect.onError(() => Scope.close(scope, Exit.void))
    )

  const deps = { connector, owner, fork: Fork.make(yield* Effect.context<never>(), scope), onChange: () => {} }
  let [lists, login] = [ListSync.make(deps), session.login]
  const forgetOtherLogin = Effect.map(session.loginChanges ?? Effect.succeed(login), (latest) => {
    if (latest === login) return
    for (const cache of connector.caches.all) cache.clear()
    ;[lists, login] = [ListSync.make(deps), latest]
  })

  /** Runs in the context that connected. Another user's call would be made with that context's credentials. */
  const use = <A, E>(body: () => Effect.Effect<A, E>): Effect.Effect<A, E> =>
    CurrentContext.Current.use((caller) =>
      caller !== CurrentContext.unset && caller.key !== context.key
        ? Effect.die(
            new Error("This client was connected in another authorization context. Connect one for each user.")
          )
        : Effect.provideService(Effect.flatMap(forgetOtherLogin, body), CurrentContext.Current, context)
    )
  const run = <A, E>(options: Call.CallOptions | undefined, body: (call: Call.Call) => Effect.Effect<A, E>) =>
    use(() => Call.run(connector, owner, options, body))
  const list = <K extends Notice.ListKind>(kind: K) => use(() => lists(kind).read(session))

  return {
    ...session.description(),
    has: (capability) => session.has(capability),
    tools: list("tools"),
    prompts: list("prompts"),
    resources: list("resources"),
    resourceTemplates: list("resourceTemplates"),
    callTool: (name, args = {}, options) =>
      run(options, (call) => {
        const suggestions = () => Suggest.near(name, lists("tools").lastKnown?.byKey.keys() ?? [])
        const notFound = () => new UnknownTool({ peer, requested: name, suggestions: suggestions() })
        return ToolCall.attempt(ToolCall.make(connector, name, args, options, notFound), lists("tools"), session, call)
      }),
    getPrompt: (name, args = {}, options) =>
      session.has("prompts")
        ? run(options, (call) => session.getPrompt(name, args, call))
        : Effect.fail(new MissingCapability({ peer, capability: "prompts" })),
    readResource: (uri, options) => run(options, (call) => session.readResource(uri, call)),
    subscribe: (uri) => Stream.unwrap(use(() => Effect.succeed(session.watch(uri, owner)))),
    complete: (request, options) => run(options, (call) => session.complete(request, call)),
    request: (request, options) => run(options, (call) => session.request(request, call))
  }
})
