/** One server without a host: no catalog and no restarts. */
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as CurrentContext from "../auth/CurrentContext.ts"
import type { SkillEntry } from "../core/SkillManifest.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Suggest from "../internal/Suggest.ts"
import { quote } from "../internal/Text.ts"
import type { Description } from "../protocol/Description.ts"
import type { NegotiationError } from "../protocol/NegotiationError.ts"
import * as Notice from "../protocol/Notice.ts"
import type {
  DeliveryError,
  InputFailed,
  ListError,
  MissingCapability,
  ResourceNotFound
} from "../protocol/RequestError.ts"
import { withEarlierOutcome } from "../protocol/RequestError.ts"
import type { OutcomeUnknown } from "../protocol/RoutingError.ts"
import { UnknownTool } from "../protocol/RoutingError.ts"
import type { SkillRefused, UnknownSkill } from "../protocol/SkillError.ts"
import type { Step } from "../protocol/Step.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Call from "../rpc/Call.ts"
import * as Login from "../rpc/Login.ts"
import type { Owner } from "../rpc/Owner.ts"
import * as Pins from "../snapshot/Pins.ts"
import * as ClientConnection from "./ClientConnection.ts"
import type { Connection } from "./ClientConnection.ts"
import * as Connector from "./Connector.ts"
import * as Lookup from "./Lookup.ts"
import * as NoticeLog from "./NoticeLog.ts"
import type { ResourceEvent } from "./ResourceWatch.ts"
import type { CompletionRequest, GatedError, RawRequest } from "./Session.ts"
import * as Skills from "./Skills.ts"
import * as TaskCall from "./TaskCall.ts"
import * as ToolCall from "./ToolCall.ts"

type ReadError = GatedError | InputFailed | ResourceNotFound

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
  ) => Effect.Effect<Wire.CallToolResult, ToolCall.Error | OutcomeUnknown>
  readonly getPrompt: (
    name: string,
    args?: Readonly<Record<string, string>>,
    options?: Call.CallOptions
  ) => Effect.Effect<Wire.GetPromptResult, GatedError | InputFailed>
  readonly readResource: (uri: string, options?: Call.CallOptions) => Effect.Effect<Wire.ReadResourceResult, ReadError>
  readonly skills: Effect.Effect<ReadonlyArray<SkillEntry>, ListError>
  readonly skill: (uri: string, options?: Call.CallOptions) => Effect.Effect<SkillEntry, ReadError | UnknownSkill>
  readonly loadSkill: (
    entry: SkillEntry,
    options?: Call.CallOptions
  ) => Effect.Effect<Skills.LoadedSkill<ReadError>, ReadError | SkillRefused>
  /** Fails if the connection is lost. */
  readonly subscribe: (uri: string) => Stream.Stream<ResourceEvent, MissingCapability | DeliveryError>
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

const tokenOf = (context: CurrentContext.AuthContext, peer: string): string | undefined => {
  const token = CurrentContext.tokenFor(context, peer)
  return token && Redacted.value(token)
}

/** Connects once. The connection ends with the scope. */
export const make = Effect.fnUntraced(function* (
  definition: Connector.Definition,
  { onStep, onNotice, onLog }: ConnectOptions
): Effect.fn.Return<Client, NegotiationError, Scope.Scope> {
  const peer = definition.options.name ?? "server"
  const context = yield* CurrentContext.Current
  if (Object.keys(context.credentials ?? {}).length > 0 && tokenOf(context, peer) === undefined) {
    const message = `The authorization context has credentials, but none for ${quote(peer)}. Use the peer's name as their key.`
    return yield* Effect.die(new Error(message))
  }
  const limits = Connector.hostLimits({ maxRequests: Infinity, maxStreams: Infinity })
  const connector = yield* Connector.make(peer, definition, { limits })
  const log = yield* NoticeLog.make
  const template: Owner = {
    user: context.key || undefined,
    idleMs: () => undefined,
    log: (message) => onLog?.(message),
    notice: (data) => {
      const notice = Notice.make(peer, data)
      if (log(notice)) onNotice?.(notice)
    }
  }
  const scope = yield* Effect.scope
  const { first, current } = yield* ClientConnection.make(connector, template, (step) => onStep?.(step))

  /** Runs in the context that connected. A call in any other would be made with that context's credentials. */
  const use = <A, E>(body: (connection: Connection) => Effect.Effect<A, E>): Effect.Effect<A, E | DeliveryError> =>
    CurrentContext.Current.use((caller) =>
      caller !== CurrentContext.unset &&
      (caller.key !== context.key || tokenOf(caller, peer) !== tokenOf(context, peer))
        ? Effect.die(
            new Error(
              "This client was connected in another authorization context. Connect one for each user and token."
            )
          )
        : Effect.provideService(Effect.flatMapEager(current, body), CurrentContext.Current, context)
    )
  const runOnce = <A, E extends object>(
    options: Call.CallOptions | undefined,
    body: (connection: Connection, call: Call.Call) => Effect.Effect<A, E>
  ) =>
    use((connection) =>
      Call.run(connector, connection.owner, options, (call) =>
        Effect.mapError(body(connection, call), (error) => Call.coverAllTries(call, error))
      )
    )
  /** A call that a new login has kept from being sent begins again, on that login's connection. */
  const run: typeof runOnce = (options, body) =>
    Effect.catch(runOnce(options, body), (first) =>
      Login.isChanged(first)
        ? Effect.mapError(runOnce(options, body), (error) => withEarlierOutcome(first.outcome, error))
        : Effect.fail(first)
    )
  const list = <K extends Notice.ListKind>(kind: K) => use(({ lists, session }) => lists(kind).read(session))

  const watch = (uri: string): Stream.Stream<ResourceEvent, MissingCapability | DeliveryError> =>
    Stream.unwrap(
      use((connection) => {
        const { session, owner } = connection
        const afterwards = use((next) => {
          if (next !== connection) return Effect.succeed(watch(uri))
          return scope.state._tag === "Closed" ? Effect.succeed(Stream.empty) : Effect.fail(session.notSent())
        })
        return Effect.succeed(Stream.concat(session.watch(uri, owner), Stream.unwrap(afterwards)))
      })
    )

  const client: Client = {
    ...Pins.applyTo(connector.pins, first.session.description()),
    has: (capability) => first.session.has(capability),
    tools: list("tools"),
    prompts: list("prompts"),
    resources: list("resources"),
    resourceTemplates: list("resourceTemplates"),
    callTool: (name, args = {}, options) =>
      run(options, ({ lists, session }, call) => {
        const notFound = () => {
          const listing = lists("tools").lastKnown
          const suggestions = Suggest.near(name, listing?.byKey.keys() ?? [])
          return Lookup.withheld(peer, listing, name) ?? new UnknownTool({ peer, requested: name, suggestions })
        }
        return ToolCall.attempt(
          ToolCall.make(connector, name, args, options, notFound),
          lists("tools"),
          session,
          call,
          ToolCall.awaiting
        ).pipe(
          // Nobody could take a task up again, so one that is given up is cancelled.
          Effect.catch((error) => {
            const { task } = call
            if (task === undefined) return Effect.fail(error)
            const final = TaskCall.conclude(call, task, error)
            return Effect.andThen(session.tasks.abandon(task, call), Effect.fail(final))
          })
        )
      }),
    getPrompt: (name, args = {}, options) =>
      run(options, ({ session }, call) => session.gated("prompts", () => session.getPrompt(name, args, call))),
    readResource: (uri, options) => run(options, ({ session }, call) => session.readResource(uri, call)),
    skills: Effect.map(list("skills"), (skills) => Skills.entriesOf(peer, skills)),
    skill: (uri, options) => Skills.get<ReadError>({ ...client, peer }, uri, options),
    loadSkill: (entry, options) => Skills.load<ReadError>({ ...client, peer }, entry, options),
    subscribe: watch,
    complete: (request, options) => run(options, ({ session }, call) => session.complete(request, call)),
    request: (request, options) => run(options, ({ session }, call) => session.request(request, call))
  }
  return client
})
