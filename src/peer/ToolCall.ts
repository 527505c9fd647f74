/** One attempt at a tool call on a connected server: find the definition, ask the policies, send. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Replay from "../core/Replay.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import type { InputFailed, InvalidOutput, RequestError } from "../protocol/RequestError.ts"
import { InvalidRequest } from "../protocol/RequestError.ts"
import type { CallDenied, PeerUnavailable, ToolWithheld, UnknownTool } from "../protocol/RoutingError.ts"
import type { TaskCancelled, TaskExpired } from "../protocol/TaskError.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Call from "../rpc/Call.ts"
import * as Login from "../rpc/Login.ts"
import type { Owner } from "../rpc/Owner.ts"
import type { Connector } from "./Connector.ts"
import * as Enforcement from "./Enforcement.ts"
import type { ListSync } from "./ListSync.ts"
import * as Lookup from "./Lookup.ts"
import type * as Policy from "./Policy.ts"
import type { Session, TaskUse } from "./Session.ts"

/** A tool call, and what its attempts have found so far. */
export interface ToolCall extends Replay.State {
  readonly connector: Connector
  readonly localName: string
  /** Once a policy has seen them, a copy that the caller cannot change. */
  args: object
  isCopied: boolean
  /** The caller's word that running it twice is harmless. */
  readonly idempotent: boolean
  readonly notFound: () => UnknownTool | ToolWithheld
  /** What the policies let through. It is not put to them, or to a person, again. */
  approved: { readonly request: Policy.Request; readonly owner: Owner } | undefined
}

/** How an attempt fails. */
export type Error =
  | RequestError
  | PeerUnavailable
  | UnknownTool
  | ToolWithheld
  | CallDenied
  | InputFailed
  | InvalidOutput
  | TaskExpired
  | TaskCancelled

/** A call that has had no attempt. */
export const make = (
  connector: Connector,
  localName: string,
  args: object,
  options: Call.CallOptions | undefined,
  notFound: ToolCall["notFound"]
): ToolCall => ({
  method: "tools/call",
  effect: "write",
  lost: undefined,
  connector,
  localName,
  args,
  isCopied: false,
  idempotent: options?.idempotent === true,
  notFound,
  approved: undefined
})

const invalid = ({ method }: ToolCall, { peer }: Call.Call, detail: string): Effect.Effect<never, InvalidRequest> =>
  Effect.fail(new InvalidRequest({ peer, method, detail }))

/** Puts a call to the policies, as the JSON that would be sent. What they allow holds for one login only. */
const enforce = Effect.fnUntraced(function* (
  toolCall: ToolCall,
  policies: ReadonlyArray<Policy.Rules>,
  tool: Wire.Tool,
  session: Session,
  call: Call.Call
): Effect.fn.Return<void, Error> {
  if (!toolCall.isCopied) {
    const copy = Result.try(() => JsonRpc.copyOf(toolCall.args))
    if (Result.isFailure(copy)) return yield* invalid(toolCall, call, `it is not JSON (${Text.reasonOf(copy.failure)})`)
    ;[toolCall.args, toolCall.isCopied] = [copy.success, true]
  }
  const { name: peer, trust = "untrusted" } = toolCall.connector.settings
  const { serverInfo } = session.description()
  const request = { peer, trust, serverInfo, tool, arguments: toolCall.args as JsonObject }
  call.approvedLogin = yield* Login.read(call, session.currentLogin)
  if (toolCall.approved?.owner === call.owner && Json.equals(toolCall.approved.request, request)) return

  const login =
    call.owner.token === undefined ? (session.loginId ?? Effect.undefined) : Effect.succeed(call.owner.token)
  yield* Call.withDeadlinePaused(call, Enforcement.enforce(policies, request, login))
  yield* Login.expect(call, session.currentLogin, call.approvedLogin)
  toolCall.approved = { request, owner: call.owner }
})

/** The definition to send with, once every policy has allowed it. */
const authorize = (
  toolCall: ToolCall,
  list: ListSync<"tools">,
  session: Session,
  call: Call.Call
): Effect.Effect<Wire.Tool, Error> => {
  const { connector, localName, lost } = toolCall
  const policies = Enforcement.inReach(connector.services, call.services)
  const mustBeCurrent = policies.length > 0 || connector.pins !== undefined || lost !== undefined
  const query = { kind: "tools", list, localName, mustBeCurrent } as const

  return Effect.flatMapEager(Lookup.find(query, session, call), (tool): Effect.Effect<Wire.Tool, Error> => {
    if (tool === undefined) return Effect.fail(toolCall.notFound())
    const flaw = call.relay?.inspect(call.peer, tool)
    if (flaw !== undefined) return invalid(toolCall, call, flaw)
    const isTrusted = connector.settings.trust === "trusted"
    toolCall.effect = Replay.isRepeatable(tool, isTrusted, toolCall.idempotent) ? "idempotent" : "write"
    // The server that came back may no longer say that the tool is safe to repeat.
    if (lost !== undefined && toolCall.effect === "write") return Effect.fail(lost)
    if (policies.length === 0 && !Enforcement.isDryRun(call.services)) return Effect.succeed(tool)

    const [version, approved] = [session.changes.version("tools"), toolCall.approved]
    return Effect.flatMap(enforce(toolCall, policies, tool, session, call), () =>
      // The tool may have changed while a person was deciding.
      toolCall.approved === approved || session.changes.version("tools") === version
        ? Effect.succeed(tool)
        : authorize(toolCall, list, session, call)
    )
  })
}

/** Waits for a task's result. */
export const awaiting: TaskUse<Wire.CallToolResult, Error> = {
  isAsked: false,
  isDetached: false,
  onTask: (task, session, call) => session.tasks.result(task, call)
}

/** Makes one attempt. If an earlier one made a task, this one goes on with that. */
export const attempt = <A>(
  toolCall: ToolCall,
  list: ListSync<"tools">,
  session: Session,
  call: Call.Call,
  use: TaskUse<A, Error>
): Effect.Effect<Wire.CallToolResult | A, Error> => {
  if (call.task !== undefined) return use.onTask(call.task, session, call)
  if (!Json.isObject(toolCall.args)) return invalid(toolCall, call, "its arguments are not an object")
  const send = (tool: Wire.Tool): Effect.Effect<Wire.CallToolResult | A, Error> =>
    session.callTool(tool, toolCall.args as JsonObject, call, use)

  return Effect.flatMapEager(authorize(toolCall, list, session, call), (tool) =>
    Effect.catch(send(tool), (error) => {
      if (error._tag !== "HeaderMismatch" || call.task !== undefined) return Effect.fail(error)
      // The tool's header annotations may have changed since it was listed, so it gets one more try.
      session.changes.expire("tools")
      return Effect.matchEffect(authorize(toolCall, list, session, call), {
        onFailure: () => Effect.fail(error),
        onSuccess: send
      })
    })
  )
}
