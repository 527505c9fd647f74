/** One attempt at a tool call on a connected server: find the definition, ask the policies, send. */
import * as Effect from "effect/Effect"
import * as Replay from "../core/Replay.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import type { InputFailed, InvalidOutput, RequestError } from "../protocol/RequestError.ts"
import { InvalidRequest } from "../protocol/RequestError.ts"
import type { CallDenied, PeerUnavailable, UnknownTool } from "../protocol/RoutingError.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Call from "../rpc/Call.ts"
import type { Connector } from "./Connector.ts"
import * as Lookup from "./Lookup.ts"
import * as Enforcement from "./Enforcement.ts"
import type { ListSync } from "./ListSync.ts"
import type * as Policy from "./Policy.ts"
import type { Session } from "./Session.ts"

/** A tool call, and what its attempts have found so far. */
export interface ToolCall extends Replay.State {
  readonly connector: Connector
  readonly localName: string
  readonly args: object
  /** The caller's word that running it twice is harmless. */
  readonly idempotent: boolean
  readonly notFound: () => UnknownTool
  /** What the policies let through. It is not put to them, or to a person, again. */
  approved: Policy.Request | undefined
}

/** How an attempt fails. */
export type Error = RequestError | PeerUnavailable | UnknownTool | CallDenied | InputFailed | InvalidOutput

/** A call that has had no attempt. */
export const make = (
  connector: Connector,
  localName: string,
  args: object,
  options: Call.CallOptions | undefined,
  notFound: () => UnknownTool
): ToolCall => ({
  method: "tools/call",
  effect: "write",
  lost: undefined,
  connector,
  localName,
  args,
  idempotent: options?.idempotent === true,
  notFound,
  approved: undefined
})

/** The definition to send with, once every policy has allowed it. */
const authorize = (
  toolCall: ToolCall,
  args: JsonObject,
  list: ListSync<"tools">,
  session: Session,
  call: Call.Call
): Effect.Effect<Wire.Tool, Error> => {
  const { connector, localName, lost } = toolCall
  const { name: peer, trust = "untrusted" } = connector.settings
  const policies = Enforcement.inReach(connector.services, call.services)
  const query = { kind: "tools", list, localName, mustBeCurrent: policies.length > 0 || lost !== undefined } as const

  return Effect.flatMapEager(Lookup.find(query, session, call), (tool): Effect.Effect<Wire.Tool, Error> => {
    if (tool === undefined) return Effect.fail(toolCall.notFound())
    toolCall.effect = Replay.isRepeatable(tool, trust === "trusted", toolCall.idempotent) ? "idempotent" : "write"
    // The server that came back may no longer say that the tool is safe to repeat.
    if (lost !== undefined && toolCall.effect === "write") return Effect.fail(lost)
    if (policies.length === 0) return Effect.succeed(tool)

    const request = { peer, trust, serverInfo: session.description().serverInfo, tool, arguments: args }
    if (Json.equals(toolCall.approved, request)) return Effect.succeed(tool)
    const changes = session.lists.count("tools")
    return Effect.flatMap(Call.withDeadlinePaused(call, Enforcement.enforce(policies, request)), () => {
      toolCall.approved = request
      // The tool may have changed while a person was deciding.
      return session.lists.count("tools") === changes
        ? Effect.succeed(tool)
        : authorize(toolCall, args, list, session, call)
    })
  })
}

/** Makes one attempt. */
export const attempt = (
  toolCall: ToolCall,
  list: ListSync<"tools">,
  session: Session,
  call: Call.Call
): Effect.Effect<Wire.CallToolResult, Error> => {
  const { args, method } = toolCall
  if (!Json.isObject(args))
    return Effect.fail(new InvalidRequest({ peer: call.peer, method, detail: "its arguments are not an object" }))
  const send = (tool: Wire.Tool): Effect.Effect<Wire.CallToolResult, Error> => session.callTool(tool, args, call)

  return Effect.flatMapEager(authorize(toolCall, args, list, session, call), (tool) =>
    Effect.catch(send(tool), (error) => {
      if (error._tag !== "HeaderMismatch") return Effect.fail(error)
      // The tool's header annotations may have changed since it was listed, so it gets one more try.
      session.lists.expire("tools")
      return Effect.matchEffect(authorize(toolCall, args, list, session, call), {
        onFailure: () => Effect.fail(error),
        onSuccess: send
      })
    })
  )
}
