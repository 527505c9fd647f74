/** The ways in which a host fails to get a call to its owner and back. */
import * as Schema from "effect/Schema"
import { about, excerpt, quote, sentences, some } from "../internal/Text.ts"
import { NegotiationError } from "./NegotiationError.ts"
import type { Outcome } from "./RequestError.ts"
import {
  InputFailed,
  InvalidOutput,
  InvalidRequest,
  InvalidResult,
  outcomeField,
  RequestError,
  RequestTimeout,
  ResourceNotFound,
  ServerError
} from "./RequestError.ts"
import { Handle } from "./Task.ts"
import { TaskCancelled, TaskExpired } from "./TaskError.ts"

/** The fields of an error for a name that leads nowhere. */
const NotFound = Schema.Struct({
  requested: Schema.String,
  /** The names that come close. */
  suggestions: Schema.Array(Schema.String),
  /** The peer that the name belongs to, where it belongs to one. */
  peer: Schema.optional(Schema.String),
  outcome: outcomeField("not-sent")
})

const notFound = (what: string, { requested, suggestions }: typeof NotFound.Type, otherwise: string): string =>
  `There is no ${what} ${quote(requested)}. ${suggestions.length === 0 ? otherwise : `Did you mean ${some(suggestions, quote)}?`}`

/** No tool has this name, or a filter hides it. */
export class UnknownTool extends Schema.TaggedError<UnknownTool>()("UnknownTool", NotFound.fields) {
  override get message(): string {
    return notFound("tool", this, "List the tools, and check that its peer is available.")
  }
}

/** No prompt has this name. */
export class UnknownPrompt extends Schema.TaggedError<UnknownPrompt>()("UnknownPrompt", NotFound.fields) {
  override get message(): string {
    return notFound("prompt", this, "List the prompts, and check that its peer is available.")
  }
}

/** The host has no peer of this name. */
export class UnknownPeer extends Schema.TaggedError<UnknownPeer>()("UnknownPeer", NotFound.fields) {
  override get message(): string {
    return notFound("peer", this, "The host's status lists its peers.")
  }
}

/** A bare name was refused, because it may belong to a peer whose list is not known. */
export class UncertainName extends Schema.TaggedError<UncertainName>()("UncertainName", {
  list: Schema.Literals(["tools", "prompts"]),
  requested: Schema.String,
  /** The address of the first known item of that name. */
  address: Schema.String,
  /** The peers that come first and have no known list. */
  unlisted: Schema.Array(Schema.String),
  outcome: outcomeField("not-sent")
}) {
  override get message(): string {
    return `The ${this.list} of ${some(this.unlisted, quote)} could not be listed, and might include the name ${quote(this.requested)}. Nothing was sent. To mean the one that is listed, use its address: ${quote(this.address)}.`
  }
}

/** Two peers offer the same tool name, and `collisions` is `reject`. */
export class ToolCollision extends Schema.TaggedError<ToolCollision>()("ToolCollision", {
  tool: Schema.String,
  peers: Schema.Tuple([Schema.String, Schema.String])
}) {
  override get message(): string {
    return `Both ${quote(this.peers[0])} and ${quote(this.peers[1])} claim the tool name ${quote(this.tool)}. Leave one out with excludeTools, or set collisions to "prefix" or "qualify".`
  }
}

/** Why a peer cannot be used. */
export const PeerError = Schema.Union([
  ...NegotiationError.members,
  ServerError,
  RequestTimeout,
  InvalidRequest,
  InvalidResult
])
export type PeerError = typeof PeerError.Type

/** The peer is configured, and is never started. */
export class PeerDisabled extends Schema.TaggedError<PeerDisabled>()("PeerDisabled", { peer: Schema.String }) {
  override get message(): string {
    return `${quote(this.peer)} is disabled. Enable it in its entry.`
  }
}

/** The peer is no longer part of a running host. */
export class PeerRemoved extends Schema.TaggedError<PeerRemoved>()("PeerRemoved", { peer: Schema.String }) {
  override get message(): string {
    return `${quote(this.peer)} was removed or replaced, or its host has shut down.`
  }
}

/** The peer is down, disabled or gone, and the call did not run. */
export class PeerUnavailable extends Schema.TaggedError<PeerUnavailable>()("PeerUnavailable", {
  peer: Schema.String,
  reason: Schema.Union([...PeerError.members, PeerDisabled, PeerRemoved]),
  outcome: outcomeField("not-sent")
}) {
  override get message(): string {
    const { _tag, message } = this.reason
    return _tag === "PeerDisabled" || _tag === "PeerRemoved" ? message : about(this.peer, `is unavailable. ${message}`)
  }
}

/** A user may not add, replace or remove this peer. */
export class PeerDenied extends Schema.TaggedError<PeerDenied>()("PeerDenied", {
  peer: Schema.String,
  reason: Schema.String
}) {
  override get message(): string {
    return `A user cannot add or remove the peer ${quote(this.peer)}: ${this.reason}.`
  }
}

/** The policy refused the call. */
export class CallDenied extends Schema.TaggedError<CallDenied>()("CallDenied", {
  peer: Schema.String,
  tool: Schema.String,
  reason: Schema.String,
  outcome: outcomeField("not-sent")
}) {
  override get message(): string {
    return `The call to ${quote(this.tool)} of ${quote(this.peer)} was denied: ${excerpt(this.reason)}. Only a change of policy allows it.`
  }
}

/** The tool is new, or differs from its pin. A model may be shown the message, so only `changes` quotes the server. */
export class ToolWithheld extends Schema.TaggedError<ToolWithheld>()("ToolWithheld", {
  peer: Schema.String,
  tool: Schema.String,
  /** A sentence for each difference. */
  changes: Schema.Array(Schema.String),
  outcome: outcomeField("not-sent")
}) {
  override get message(): string {
    return `The tool ${quote(this.tool)} of ${quote(this.peer)} is withheld, because it is new or differs from its pin. A person can review it with mcp-host approve.`
  }
}

/** How an attempt to send a call can end. */
export const AttemptError = Schema.Union([
  ...PeerError.members,
  PeerUnavailable,
  UnknownTool,
  UnknownPrompt,
  ToolWithheld,
  CallDenied,
  InputFailed,
  InvalidOutput,
  ResourceNotFound,
  TaskExpired,
  TaskCancelled
])
export type AttemptError = typeof AttemptError.Type

/** The request was lost after it was sent. It may have run, and it was not sent again. */
export class OutcomeUnknown extends Schema.TaggedError<OutcomeUnknown>()("OutcomeUnknown", {
  peer: Schema.String,
  method: Schema.String,
  /** What ended the last attempt. */
  reason: AttemptError,
  /** Set if the call is a task, which may be going on. */
  task: Schema.optional(Handle)
}) {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return sentences(
      this.task === undefined
        ? `${this.method} to ${quote(this.peer)} may or may not have run: check its effect before you send it again.`
        : `The task of ${quote(this.task.tool)} on ${quote(this.peer)} could not be followed, and may still be running. Await or cancel it by its handle.`,
      this.reason.message
    )
  }
}

/** How any request through a host can fail. */
export const CallError = Schema.Union([...RequestError.members, PeerUnavailable, OutcomeUnknown])
export type CallError = typeof CallError.Type

/** How a tool call can fail. */
export const ToolCallError = Schema.Union([
  ...CallError.members,
  UnknownTool,
  UncertainName,
  ToolWithheld,
  CallDenied,
  InputFailed,
  InvalidOutput,
  TaskExpired,
  TaskCancelled
])
export type ToolCallError = typeof ToolCallError.Type
