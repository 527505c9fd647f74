/** The ways in which one request to one server fails. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { excerpt, printable, quote, sentences, some } from "../internal/Text.ts"
import { Code } from "./JsonRpc.ts"
import * as Limits from "./Limits.ts"
import { Handle } from "./Task.ts"
import { AnyValue, CallToolResult, textOf } from "./Wire.ts"

/** What became of a request that failed. Only after `may-have-run` can sending it again repeat its effect. */
export const Outcome = Schema.Literals(["not-sent", "refused", "may-have-run"])
export type Outcome = typeof Outcome.Type

/** The `outcome` field of an error that has this one unless an earlier try of its call got further. */
export const outcomeField = (
  usual: Outcome
): Schema.withConstructorDefault<Schema.withDecodingDefaultKey<typeof Outcome>> =>
  Outcome.pipe(
    Schema.withDecodingDefaultKey(Effect.succeed(usual)),
    Schema.withConstructorDefault(Effect.succeed(usual))
  )

/** An error with the outcome of an earlier try, if that try got further. */
export const withEarlierOutcome = <E extends object>(outcome: Outcome, error: E): E => {
  const { outcome: own = outcome, cause } = error as { outcome?: Outcome; cause?: unknown }
  if (Outcome.literals.indexOf(own) >= Outcome.literals.indexOf(outcome)) return error
  return Reflect.construct(error.constructor, [{ ...error, ...(cause !== undefined && { cause }), outcome }])
}

/** What went wrong underneath the protocol. */
const TransportReason = Schema.Literals([
  /** The command or its folder is missing or not usable. */
  "cannot-start",
  /** No connection could be made, or no process started, for now. */
  "unreachable",
  /** HTTP 429, 502, 503 or 504. */
  "busy",
  /** Another HTTP status, with no JSON-RPC error in the body. */
  "status",
  /** The process, connection or stream ended first. */
  "closed",
  /** The response held no reply. */
  "empty",
  /** A legacy HTTP server no longer knows the session. */
  "expired",
  /** The application's own transport, HTTP client or source of credentials threw. */
  "defect",
  /** A test that replays a recording sent a request that is not in it. */
  "not-recorded"
])

/** What happened, as a sentence that follows the peer's name, and then the last lines of stderr if there are any. */
export const describeExit = (detail: string, stderr = ""): string => {
  const lines = printable(stderr)
    .split("\n")
    .filter((line) => line.trim() !== "")
  const tail = lines.slice(-12).map((line) => `\n  | ${line.slice(0, 300)}`)
  return tail.length === 0 ? `${detail}.` : `${detail}. Its stderr ends:${tail.join("")}\n`
}

/** The process or connection failed. */
export class TransportError extends Schema.TaggedError<TransportError>()("TransportError", {
  peer: Schema.String,
  reason: TransportReason,
  outcome: Outcome,
  /** What happened, as a phrase that follows the peer's name. */
  detail: Schema.String,
  status: Schema.optional(Schema.Number),
  retryAfterMs: Schema.optional(Schema.Number),
  exitCode: Schema.optional(Schema.Number),
  /** The end of what the process wrote to stderr. Absent if the process serves any user. */
  stderr: Schema.optional(Schema.String),
  /** What to do, where more is known than the reason says. */
  remedy: Schema.optional(Schema.String),
  /** A copy of the error underneath, with the URL and the credentials blanked. */
  cause: Schema.optional(Schema.Defect())
}) {
  /** The detail, and the end of stderr where there is any. */
  get evidence(): string {
    return describeExit(this.detail, this.stderr)
  }
  override get message(): string {
    const remedy = {
      "cannot-start": "Check its command and working folder.",
      unreachable: "Check that it is running and that its address is right.",
      busy: this.outcome === "may-have-run" ? "It is busy or down." : "Try again later.",
      status: "Check its URL, and the server's log.",
      closed: "Check the server's log.",
      empty: "Check its URL, and the server's log.",
      expired: "Connect again.",
      defect: "Fix that code.",
      "not-recorded": "If that is intended, record it again with MCP_RECORD=1."
    }[this.reason]
    return sentences(`${quote(this.peer)} ${this.evidence}`, this.remedy ?? remedy)
  }
}

/** The server wants credentials that the host does not have, or refused those that it has. */
export class Unauthorized extends Schema.TaggedError<Unauthorized>()("Unauthorized", {
  peer: Schema.String,
  /** `needs-login`: a person must sign in. `rejected`: the credentials were refused. `failed`: getting them failed. */
  reason: Schema.Literals(["needs-login", "rejected", "failed"]),
  /** What happened, as a phrase. It never holds a secret. */
  detail: Schema.String,
  status: Schema.optional(Schema.Number),
  outcome: outcomeField("refused")
}) {
  override get message(): string {
    const peer = quote(this.peer)
    return {
      "needs-login": `${peer} needs login: ${this.detail}. Sign in to use it.`,
      rejected: `${peer} refused the request: ${this.detail}. Check its credentials and what they may do.`,
      failed: `Could not authorize with ${peer}: ${this.detail}. Check its authorization settings.`
    }[this.reason]
  }
}

/** A message, list or call exceeded one of the peer's limits. */
export class LimitExceeded extends Schema.TaggedError<LimitExceeded>()("LimitExceeded", {
  peer: Schema.String,
  limit: Limits.Name,
  max: Schema.Number,
  /** Set if it is our request that is too large. */
  isRequest: Schema.optionalKey(Schema.Literal(true)),
  outcome: Outcome
}) {
  /** The error for one of a peer's limits. */
  static of(peer: string, limits: Limits.Limits, limit: Limits.Name, outcome: Outcome = "may-have-run"): LimitExceeded {
    const isRequest = limit === "messageBytes" && outcome === "not-sent"
    return new LimitExceeded({ peer, limit, max: limits[limit], outcome, ...(isRequest && { isRequest }) })
  }
  override get message(): string {
    const subject = this.isRequest
      ? `A request to ${quote(this.peer)}, with any that wait before it,`
      : quote(this.peer)
    return `${subject} exceeded the limit ${this.limit} (${this.max}). If that is expected, raise limits.${this.limit} for this peer.`
  }
}

/** The server found that the HTTP headers disagree with the body (-32020), also after they were built again. */
export class HeaderMismatch extends Schema.TaggedError<HeaderMismatch>()("HeaderMismatch", {
  peer: Schema.String,
  detail: Schema.String,
  outcome: outcomeField("refused")
}) {
  override get message(): string {
    return `${quote(this.peer)} says that the request's headers do not match its body (${excerpt(this.detail)}). Look for a proxy that drops or rewrites Mcp-* headers.`
  }
}

/** The server is modern, and shares no modern revision with this client (-32022). */
export class UnsupportedProtocolVersion extends Schema.TaggedError<UnsupportedProtocolVersion>()(
  "UnsupportedProtocolVersion",
  {
    peer: Schema.String,
    /** The client's modern revisions. */
    offered: Schema.Array(Schema.String),
    /** The revisions that the server named. */
    supported: Schema.Array(Schema.String),
    /** The newest legacy revision that both sides have, which an operator may pin. */
    pinnable: Schema.optional(Schema.String),
    outcome: outcomeField("refused")
  }
) {
  override get message(): string {
    const remedy =
      this.pinnable === undefined
        ? "Upgrade the older of the two."
        : `To use it as a legacy server, set "allowLegacy": true and "protocolVersion": "${this.pinnable}" for this peer.`
    return `${quote(this.peer)} refused ${this.offered.join(", ")} and names ${some(this.supported, quote) || "no revision"}. ${remedy}`
  }
}

/** The server needs a client capability that has no handler (-32021). */
export class MissingRequiredClientCapability extends Schema.TaggedError<MissingRequiredClientCapability>()(
  "MissingRequiredClientCapability",
  {
    peer: Schema.String,
    required: Schema.Array(Schema.String),
    outcome: outcomeField("refused")
  }
) {
  override get message(): string {
    return `${quote(this.peer)} needs the client to support ${some(this.required, quote) || "something that it did not name"}. Provide a handler with Input.layer, or declare the extension.`
  }
}

/** The server did not declare the capability that a request, or the peer's `requires`, needs. */
export class MissingCapability extends Schema.TaggedError<MissingCapability>()("MissingCapability", {
  peer: Schema.String,
  capability: Schema.String,
  outcome: outcomeField("not-sent")
}) {
  override get message(): string {
    return `${quote(this.peer)} does not declare the capability ${quote(this.capability)}. Use a server that does, or do without it.`
  }
}

const refusals: ReadonlySet<number> = new Set([Code.parseError, Code.invalidRequest, Code.methodNotFound])
const harmless = /^(tools\/list$|(server|prompts|resources|completion|subscriptions|logging)\/)/

/** Whether a code says that nothing ran. The official SDKs also say "invalid params" of a tool's malformed result. */
export const isRefusal = (method: string, code: number): boolean =>
  refusals.has(code) || (code === Code.invalidParams && harmless.test(method))

/** The server answered with a JSON-RPC error. */
export class ServerError extends Schema.TaggedError<ServerError>()("ServerError", {
  peer: Schema.String,
  method: Schema.String,
  code: Schema.Number,
  detail: Schema.String,
  data: Schema.optional(AnyValue),
  /** Given only where the code does not tell it. */
  outcome: Schema.optionalKey(Outcome)
}) {
  override readonly outcome: Outcome =
    (this as { outcome?: Outcome }).outcome ?? (isRefusal(this.method, this.code) ? "refused" : "may-have-run")
  override get message(): string {
    const isOurs = isRefusal(this.method, this.code) || this.code === Code.invalidParams
    const remedy = isOurs ? "Check the request." : "Check the server's log."
    return `${quote(this.peer)} answered ${this.method} with error ${this.code} (${excerpt(this.detail, 1000)}). ${remedy}`
  }
}

/** The server has no resource at this URI. */
export class ResourceNotFound extends Schema.TaggedError<ResourceNotFound>()("ResourceNotFound", {
  peer: Schema.String,
  uri: Schema.String,
  /** The server's own error. */
  code: Schema.Number,
  detail: Schema.String,
  data: Schema.optional(AnyValue),
  outcome: outcomeField("refused")
}) {
  override get message(): string {
    return `${quote(this.peer)} has no resource ${quote(this.uri)} (${excerpt(this.detail)}). List its resources and templates.`
  }
}

/** A deadline passed. A request that was in flight has been cancelled. */
export class RequestTimeout extends Schema.TaggedError<RequestTimeout>()("RequestTimeout", {
  peer: Schema.String,
  method: Schema.String,
  /** `callTimeout` measures silence; `totalTimeout` the whole call. */
  deadline: Schema.Literals(["callTimeout", "totalTimeout", "acknowledgement"]),
  afterMs: Schema.Number,
  outcome: Outcome,
  /** Set if the call is a task, which goes on. */
  task: Schema.optional(Handle)
}) {
  override get message(): string {
    if (this.task !== undefined)
      return `The task of ${quote(this.task.tool)} on ${quote(this.peer)} was given up after ${this.deadline} (${this.afterMs} ms), and may still be running. Await or cancel it by its handle.`
    const what = `${this.method} within ${this.afterMs} ms.`
    return this.deadline === "acknowledgement"
      ? `${quote(this.peer)} did not acknowledge ${what}`
      : `${quote(this.peer)} did not finish ${what} If it needs longer, raise ${this.deadline}.`
  }
}

/** The request cannot be sent as it was given. */
export class InvalidRequest extends Schema.TaggedError<InvalidRequest>()("InvalidRequest", {
  peer: Schema.String,
  method: Schema.String,
  detail: Schema.String,
  outcome: outcomeField("not-sent")
}) {
  override get message(): string {
    return `Cannot send ${excerpt(this.method)} to ${quote(this.peer)}: ${this.detail}. Correct the request.`
  }
}

/** The server's reply is not what the protocol prescribes. */
export class InvalidResult extends Schema.TaggedError<InvalidResult>()("InvalidResult", {
  peer: Schema.String,
  method: Schema.String,
  detail: Schema.String,
  /** What a tool returned, as it came. The tool has run, so this may be all that there is to show for it. */
  result: Schema.optional(AnyValue)
}) {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return `${quote(this.peer)} sent a malformed reply to ${this.method}: ${this.detail}. Report this to the server's authors.`
  }
}

/** The server asked for input that no handler gave. */
export class InputFailed extends Schema.TaggedError<InputFailed>()("InputFailed", {
  peer: Schema.String,
  method: Schema.String,
  /** `unsupported`: no handler. `invalid`: a malformed question. `failed`: the handler failed with `cause`. */
  reason: Schema.Literals(["unsupported", "invalid", "failed"]),
  detail: Schema.String,
  cause: Schema.optional(Schema.Defect())
}) {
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
export class InvalidOutput extends Schema.TaggedError<InvalidOutput>()("InvalidOutput", {
  peer: Schema.String,
  tool: Schema.String,
  detail: Schema.String,
  result: CallToolResult
}) {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return `The tool ${quote(this.tool)} of ${quote(this.peer)} ran, but its output breaks the schema: ${excerpt(this.detail)}. What it returned is in this error's result.`
  }
}

/** The tool reported `isError` to a caller that asked for a decoded value. */
export class ToolFailed extends Schema.TaggedError<ToolFailed>()("ToolFailed", {
  peer: Schema.String,
  tool: Schema.String,
  result: CallToolResult
}) {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return `The tool ${quote(this.tool)} of ${quote(this.peer)} failed (${excerpt(textOf(this.result.content))}). What it returned is in this error's result.`
  }
}

/** How a message fails to travel. */
export const DeliveryError = Schema.Union([TransportError, Unauthorized, LimitExceeded])
export type DeliveryError = typeof DeliveryError.Type

/** The errors that only a modern server sends. */
export const ModernError = Schema.Union([HeaderMismatch, UnsupportedProtocolVersion, MissingRequiredClientCapability])
export type ModernError = typeof ModernError.Type

/** How any request to a connected server can fail. */
export const RequestError = Schema.Union([
  ...DeliveryError.members,
  ...ModernError.members,
  ServerError,
  RequestTimeout,
  InvalidRequest,
  InvalidResult
])
export type RequestError = typeof RequestError.Type

/** How fetching a list can fail. The caller gives nothing that could be invalid. */
export type ListError = Exclude<RequestError, InvalidRequest> | MissingCapability
