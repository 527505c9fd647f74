/** The ways in which a host fails to get a call to its owner and back. */
import * as Data from "effect/Data"
import type { NegotiationError } from "./NegotiationError.ts"
import type { Outcome, RequestError } from "./RequestError.ts"
import { about, excerpt, quote, sentences, some } from "../internal/Text.ts"

/** A name that leads nowhere, and the names that come close. */
export interface Unknown {
  readonly requested: string
  readonly suggestions: ReadonlyArray<string>
  /** The peer that the name belongs to, where it belongs to one. */
  readonly peer?: string | undefined
}

const notFound = (what: string, { requested, suggestions }: Unknown, otherwise: string): string =>
  `There is no ${what} ${quote(requested)}. ${suggestions.length === 0 ? otherwise : `Did you mean ${some(suggestions, quote)}?`}`

/** No tool has this name, or a filter hides it. */
export class UnknownTool extends Data.TaggedError("UnknownTool")<Unknown> {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    return notFound("tool", this, "List the tools, and check that its peer is available.")
  }
}

/** No prompt has this name. */
export class UnknownPrompt extends Data.TaggedError("UnknownPrompt")<Unknown> {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    return notFound("prompt", this, "List the prompts, and check that its peer is available.")
  }
}

/** The host has no peer of this name. */
export class UnknownPeer extends Data.TaggedError("UnknownPeer")<Unknown> {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    return notFound("peer", this, "The host's status lists its peers.")
  }
}

/** Two peers offer the same tool name, and `collisions` is `reject`. */
export class ToolCollision extends Data.TaggedError("ToolCollision")<{
  readonly tool: string
  readonly peers: readonly [string, string]
}> {
  override get message(): string {
    return `Both ${quote(this.peers[0])} and ${quote(this.peers[1])} claim the tool name ${quote(this.tool)}. Leave one out with excludeTools, or set collisions to "prefix" or "qualify".`
  }
}

/** Why a peer cannot be used. */
export type PeerError = NegotiationError | RequestError

/** The peer is down, disabled or gone, and nothing was sent to it. */
export class PeerUnavailable extends Data.TaggedError("PeerUnavailable")<{
  readonly peer: string
  readonly reason: PeerError | "disabled" | "removed"
}> {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    const peer = quote(this.peer)
    if (this.reason === "disabled") return `${peer} is disabled. Enable it in its entry.`
    if (this.reason === "removed") return `${peer} was removed or replaced, or its host has shut down.`
    return about(this.peer, `is unavailable. ${this.reason.message}`)
  }
}

/** The policy refused the call. */
export class CallDenied extends Data.TaggedError("CallDenied")<{
  readonly peer: string
  readonly tool: string
  readonly reason: string
}> {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    return `The call to ${quote(this.tool)} of ${quote(this.peer)} was denied: ${excerpt(this.reason)}. Only a change of policy allows it.`
  }
}

/** The request was lost after it was sent. It may have run, and it was not sent again. */
export class OutcomeUnknown extends Data.TaggedError("OutcomeUnknown")<{
  readonly peer: string
  readonly method: string
  /** What ended the last attempt. */
  readonly reason: Error & { readonly _tag: string }
}> {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return sentences(
      `${this.method} to ${quote(this.peer)} may or may not have run: check its effect before you send it again.`,
      this.reason.message
    )
  }
}
