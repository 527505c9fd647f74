/** One server without a host: no catalog, no policy, no restarts. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as AuthContext from "../auth/AuthContext.ts"
import * as Suggest from "../internal/Suggest.ts"
import type { Description } from "../protocol/Description.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { NegotiationError } from "../protocol/NegotiationError.ts"
import type { ListKind } from "../protocol/Notice.ts"
import * as Notice from "../protocol/Notice.ts"
import type { InputFailed, InvalidOutput, MissingCapability } from "../protocol/RequestError.ts"
import { UnknownTool } from "../protocol/RoutingError.ts"
import type { Step } from "../protocol/Step.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Call from "../rpc/Call.ts"
import type { Connector } from "./Connector.ts"
import * as NoticeLog from "./NoticeLog.ts"
import type { CompletionRequest, GatedError, RawRequest, ResourceEvent } from "./Session.ts"

/** A connected server. It belongs to the authorization context that connected it, and names are the server's own. */
export interface Client extends Description {
  readonly has: (capability: string) => boolean
  readonly tools: Effect.Effect<ReadonlyArray<Wire.Tool>, GatedError>
  readonly prompts: Effect.Effect<ReadonlyArray<Wire.Prompt>, GatedError>
  readonly resources: Effect.Effect<ReadonlyArray<Wire.Resource>, GatedError>
  readonly resourceTemplates: Effect.Effect<ReadonlyArray<Wire.ResourceTemplate>, GatedError>
  readonly callTool: (
    name: string,
    args?: JsonObject,
    options?: Call.CallOptions
  ) => Effect.Effect<Wire.CallToolResult, GatedError | UnknownTool | InputFailed | InvalidOutput>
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
  connector: Connector,
  { onStep, onNotice, onLog }: ConnectOptions
): Effect.fn.Return<Client, NegotiationError, Scope.Scope> {
  const peer = connector.settings.name
  const context = yield* AuthContext.Current
  const log = yield* NoticeLog.make
  let toolsChanged = false
  const scope = yield* Scope.fork(yield* Effect.scope)
  const session = yield* connector
    .open({
      step: (step) => onStep?.(step),
      log: (message) => onLog?.(message),
      notice: (fact) => {
        const notice = Notice.make(peer, fact)
        if (log(notice)) onNotice?.(notice)
      },
      changed: (what) => (toolsChanged ||= what === "tools")
    })
    .pipe(
      Scope.provide(scope),
      Effect.onError(() => Scope.close(scope, Exit.void))
    )

  const run = <A, E>(options: Call.CallOptions | undefined, body: (call: Call.Call) => Effect.Effect<A, E>) =>
    AuthContext.provide(context)(Call.run(connector, options, body))
  const list = <K extends ListKind>(kind: K) => run(undefined, (call) => session.listOrLast(kind, call))

  // A call lists only if it has no list yet or was told of a change, never because a TTL ran out.
  const toolsFor = (call: Call.Call) => {
    const known = toolsChanged ? undefined : connector.caches.lists.tools.last("tools", call.owner)
    toolsChanged = false
    return known === undefined ? session.list("tools", call) : Effect.succeed(known)
  }

  return {
    ...session.description(),
    has: session.has,
    tools: list("tools"),
    prompts: list("prompts"),
    resources: list("resources"),
    resourceTemplates: list("resourceTemplates"),
    callTool: (name, args = {}, options) =>
      run(options, (call) =>
        Effect.flatMapEager(toolsFor(call), ({ byKey }): ReturnType<Client["callTool"]> => {
          const tool = byKey.get(name)
          if (tool !== undefined) return session.callTool(tool, args, call)
          return Effect.fail(new UnknownTool({ peer, requested: name, suggestions: Suggest.near(name, byKey.keys()) }))
        })
      ),
    getPrompt: (name, args = {}, options) => run(options, (call) => session.getPrompt(name, args, call)),
    readResource: (uri, options) => run(options, (call) => session.readResource(uri, call)),
    subscribe: (uri) => Stream.suspend(() => session.watch(uri, context.key)),
    complete: (request, options) => run(options, (call) => session.complete(request, call)),
    request: (request, options) => run(options, (call) => session.request(request, call))
  }
})
