/** The ways in which one request to one server fails. */
import * as Data from "effect/Data"
import type { Limits } from "./Limits.ts"
import { Code } from "./JsonRpc.ts"
import { excerpt, printable, quote, sentences, some } from "../internal/Text.ts"
import type { CallToolResult } from "./Wire.ts"
import { textOf } from "./Wire.ts"

/** What became of a request that failed. Only after `may-have-run` can sending it again repeat its effect. */
export type Outcome = "not-sent" | "refused" | "may-have-run"

/** What went wrong underneath the protocol. */
export type TransportReason =
  /** The command or its folder is missing or not usable. */
  | "cannot-start"
  /** No connection could be made, or no process started, for now. */
  | "unreachable"
  /** HTTP 429, 502, 503 or 504. */
  | "busy"
  /** Another HTTP status, with no JSON-RPC error in the body. */
  | "status"
  /** The process, connection or stream ended first. */
  | "closed"
  /** The response held no reply. */
  | "empty"
  /** A legacy HTTP server no longer knows the session. */
  | "expired"
  /** The application's own transport, HTTP client or source of credentials threw. */
  | "defect"

/** The process or connection failed. */
export class TransportError extends Data.TaggedError("TransportError")<{
  readonly peer: string
  readonly reason: TransportReason
  readonly outcome: Outcome
  /** What happened, as a phrase that follows the peer's name. */
  readonly detail: string
  readonly status?: number | undefined
  readonly retryAfterMs?: number | undefined
  readonly exitCode?: number | undefined
  /** The end of what the process wrote to stderr. */
  readonly stderr?: string | undefined
}> {
  /** The detail, and the end of stderr where there is any. */
  get evidence(): string {
    const lines = printable(this.stderr ?? "")
      .split("\n")
      .filter((line) => line.trim() !== "")
    const tail = lines.slice(-12).map((line) => `\n  | ${line.slice(0, 300)}`)
    return tail.length === 0 ? `${this.detail}.` : `${this.detail}. Its stderr ends:${tail.join("")}\n`
  }
  override get message(): string {
    const remedy = {
      "cannot-start": "Check its command and working folder.",
      unreachable: "Check that it is running and that its address is right.",
      busy: "Try again later.",
      status: "Check its URL, and the server's log.",
      closed: "Check the server's log.",
      empty: "Check its URL, and the server's log.",
      expired: "Connect again.",
      defect: "Mend that code."
    }[this.reason]
    return sentences(`${quote(this.peer)} ${this.evidence}`, remedy)
  }
}

/** An error as a context may see it. Only the default context, which is the operator's, sees a process's stderr. */
export const seenBy = <E>(owner: string, error: E): E | TransportError => {
  if (owner === "" || !(error instanceof TransportError) || error.stderr === undefined) return error
  const { peer, reason, outcome, detail, exitCode } = error
  return new TransportError({ peer, reason, outcome, detail, exitCode })
}

/** The server wants credentials that the host does not have, or refused those that it has. */
export class Unauthorized extends Data.TaggedError("Unauthorized")<{
  readonly peer: string
  /** `needs-login`: a person must sign in. `rejected`: the credentials were refused. `failed`: getting them failed. */
  readonly reason: "needs-login" | "rejected" | "failed"
  /** What happened, as a phrase. It never holds a secret. */
  readonly detail: string
  readonly status?: number | undefined
}> {
  readonly outcome: Outcome = "refused"
  override get message(): string {
    const peer = quote(this.peer)
    return {
      "needs-login": `${peer} needs login: ${this.detail}. Sign in (mcp-host login ${peer}), then refresh the peer.`,
      rejected: `${peer} refused the request: ${this.detail}. Check its credentials and what they may do.`,
      failed: `Could not authorize with ${peer}: ${this.detail}. Check its authorization settings.`
    }[this.reason]
  }
}

/** A message, list or call passed one of the peer's limits. */
export class LimitExceeded extends Data.TaggedError("LimitExceeded")<{
  readonly peer: string
  readonly limit: keyof Limits
  readonly max: number
  readonly outcome: Outcome
}> {
  /** The error for one of a peer's limits. */
  static of(peer: string, limits: Limits, limit: keyof Limits, outcome: Outcome = "may-have-run"): LimitExceeded {
    return new LimitExceeded({ peer, limit, max: limits[limit], outcome })
  }
  override get message(): string {
    return `${quote(this.peer)} passed the limit ${this.limit} (${this.max}). If that is expected, raise limits.${this.limit} for this peer.`
  }
}

/** The server found that the HTTP headers disagree with the body (-32020), also after they were built again. */
export class HeaderMismatch extends Data.TaggedError("HeaderMismatch")<{
  readonly peer: string
  readonly detail: string
}> {
  readonly outcome: Outcome = "refused"
  override get message(): string {
    return `${quote(this.peer)} says that the request's headers do not match its body (${excerpt(this.detail)}). Look for a proxy that drops or rewrites Mcp-* headers.`
  }
}

/** The server is modern, and shares no modern revision with this client (-32022). */
export class UnsupportedProtocolVersion extends Data.TaggedError("UnsupportedProtocolVersion")<{
  readonly peer: string
  /** The client's modern revisions. */
  readonly offered: ReadonlyArray<string>
  /** The revisions that the server named. */
  readonly supported: ReadonlyArray<string>
  /** The newest legacy revision that both sides have, which an operator may pin. */
  readonly pinnable?: string | undefined
}> {
  readonly outcome: Outcome = "refused"
  override get message(): string {
    const remedy =
      this.pinnable === undefined
        ? "Upgrade the older of the two."
        : `To use it as a legacy server, set "allowLegacy": true and "protocolVersion": "${this.pinnable}" for this peer.`
    return `${quote(this.peer)} refused ${this.offered.join(", ")} and names ${some(this.supported, quote) || "no revision"}. ${remedy}`
  }
}

/** The server needs a client capability that has no handler (-32021). */
export class MissingRequiredClientCapability extends Data.TaggedError("MissingRequiredClientCapability")<{
  readonly peer: string
  readonly required: ReadonlyArray<string>
}> {
  readonly outcome: Outcome = "refused"
  override get message(): string {
    return `${quote(this.peer)} needs the client to support ${some(this.required, quote) || "something that it did not name"}. Provide a handler with Input.layer, or declare the extension.`
  }
}

/** The server did not declare the capability that a request, or the peer's `requires`, needs. */
export class MissingCapability extends Data.TaggedError("MissingCapability")<{
  readonly peer: string
  readonly capability: string
}> {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    return `${quote(this.peer)} does not declare the capability ${quote(this.capability)}. Use a server that does, or do without it.`
  }
}

const refusals: ReadonlySet<number> = new Set([Code.parseError, Code.invalidRequest, Code.methodNotFound])
const harmless = /^(tools\/list$|(server|prompts|resources|completion|subscriptions|logging)\/)/

/** The official SDKs also say "invalid params" of a tool that has run and returned something malformed. */
const isRefusal = (method: string, code: number): boolean =>
  refusals.has(code) || (code === Code.invalidParams && harmless.test(method))

/** The server answered with a JSON-RPC error. */
export class ServerError extends Data.TaggedError("ServerError")<{
  readonly peer: string
  readonly method: string
  readonly code: number
  readonly detail: string
  readonly data?: unknown
}> {
  readonly outcome: Outcome = isRefusal(this.method, this.code) ? "refused" : "may-have-run"
  override get message(): string {
    const isOurs = this.outcome === "refused" || this.code === Code.invalidParams
    const remedy = isOurs ? "Check the request." : "Check the server's log."
    return `${quote(this.peer)} answered ${this.method} with error ${this.code} (${excerpt(this.detail, 1000)}). ${remedy}`
  }
}

/** A deadline passed. A request that was in flight has been cancelled. */
export class RequestTimeout extends Data.TaggedError("RequestTimeout")<{
  readonly peer: string
  readonly method: string
  /** `callTimeout` measures silence; `totalTimeout` the whole call. */
  readonly deadline: "callTimeout" | "totalTimeout" | "acknowledgement"
  readonly afterMs: number
  readonly outcome: Outcome
}> {
  override get message(): string {
    const what = `${this.method} within ${this.afterMs} ms.`
    return this.deadline === "acknowledgement"
      ? `${quote(this.peer)} did not acknowledge ${what}`
      : `${quote(this.peer)} did not finish ${what} If it needs longer, raise ${this.deadline}.`
  }
}

/** The request cannot be sent as it was given. */
export class InvalidRequest extends Data.TaggedError("InvalidRequest")<{
  readonly peer: string
  readonly method: string
  readonly detail: string
}> {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    return `Cannot send ${excerpt(this.method)} to ${quote(this.peer)}: ${this.detail}. Correct the request.`
  }
}

/** The server's reply is not what the protocol prescribes. */
export class InvalidResult extends Data.TaggedError("InvalidResult")<{
  readonly peer: string
  readonly method: string
  readonly detail: string
  /** What a tool returned, as it came. The tool has run, so this may be all that there is to show for it. */
  readonly result?: unknown
}> {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return `${quote(this.peer)} sent a malformed reply to ${this.method}: ${this.detail}. Report this to the server's authors.`
  }
}

/** The server asked for input that no handler gave. */
export class InputFailed extends Data.TaggedError("InputFailed")<{
  readonly peer: string
  readonly method: string
  /** `unsupported`: no handler. `invalid`: a malformed question. `failed`: the handler failed with `cause`. */
  readonly reason: "unsupported" | "invalid" | "failed"
  readonly detail: string
  readonly cause?: unknown
}> {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    const remedy = {
      unsupported: "Provide one to the host's Layer with Input.layer.",
      invalid: "Report this to the server's authors.",
      failed: "Check the handler."
    }[this.reason]
    return `${quote(this.peer)} asked for ${excerpt(this.method)}, but ${this.detail}. ${remedy}`
  }
}

/** The tool ran, and its structured content breaks its output schema or the caller's. */
export class InvalidOutput extends Data.TaggedError("InvalidOutput")<{
  readonly peer: string
  readonly tool: string
  readonly detail: string
  readonly result: CallToolResult
}> {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return `The tool ${quote(this.tool)} of ${quote(this.peer)} ran, but its output breaks the schema: ${excerpt(this.detail)}. What it returned is in this error's result.`
  }
}

/** The tool reported `isError` to a caller that asked for a decoded value. */
export class ToolFailed extends Data.TaggedError("ToolFailed")<{
  readonly peer: string
  readonly tool: string
  readonly result: CallToolResult
}> {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return `The tool ${quote(this.tool)} of ${quote(this.peer)} failed (${excerpt(textOf(this.result.content))}). What it returned is in this error's result.`
  }
}

/** How a message fails to travel. */
export type DeliveryError = TransportError | Unauthorized | LimitExceeded

/** The errors that only a modern server sends. */
export type ModernError = HeaderMismatch | UnsupportedProtocolVersion | MissingRequiredClientCapability

/** How any request to a connected server can fail. */
export type RequestError = DeliveryError | ModernError | ServerError | RequestTimeout | InvalidRequest | InvalidResult
