/** What a client is told when the host fails a request. A server's own error passes, unless its code would mislead. */
import * as Effect from "effect/Effect"
import * as Explanation from "../ai/Explanation.ts"
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import { excerpt, sentences } from "../internal/Text.ts"
import { Code, isModernCode } from "../protocol/JsonRpc.ts"
import { isRefusal, type ServerError, withEarlierOutcome } from "../protocol/RequestError.ts"
import { UnknownPrompt, UnknownTool } from "../protocol/RoutingError.ts"
import * as ErrorReply from "./ErrorReply.ts"
import type { Failure, Request, Served } from "./Request.ts"

type HostFailure = Exclude<Failure, ErrorReply.ErrorReply>

/** Under the name that the client gave, and with suggestions that it can use. */
const notFound = (
  { params }: Request,
  error: UnknownTool | UnknownPrompt,
  suggestions: ReadonlyArray<string>
): string => {
  const requested = typeof params.name === "string" ? params.name : error.requested
  const usable = suggestions.filter((name) => !name.includes("__")).map((name) => name.replace("/", "__"))
  return new (error._tag === "UnknownTool" ? UnknownTool : UnknownPrompt)({ requested, suggestions: usable }).message
}

/** The operator is told all. A user is not told of addresses, commands or what a server printed. */
const messageOf = (request: Request, error: HostFailure): string => {
  const { isOperator } = request
  switch (error._tag) {
    case "UnknownTool":
    case "UnknownPrompt":
      return notFound(request, error, isOperator ? error.suggestions : [])
    case "InvalidTaskHandle":
      return "There is no such task."
    case "InputFailed":
      return `The server asked for ${excerpt(error.method)}, but ${error.detail}.`
    case "OutcomeUnknown":
      if (error.reason._tag === "InvalidRequest" && request.params.requestState !== undefined)
        return "This requestState has been used, has expired, or belongs to another request or replica."
      return isOperator ? sentences(Explanation.of(error), error.reason.message) : Explanation.of(error)
    default:
      return isOperator ? error.message : Explanation.of(error)
  }
}

const aboutParams: ReadonlySet<Failure["_tag"]> = new Set([
  "UnknownTool",
  "UnknownPrompt",
  "UnknownPeer",
  "UncertainName",
  "InvalidRequest",
  "InvalidTaskHandle",
  "TaskExpired"
])

/** The error for a URI that leads nowhere. The code is another in each era. */
export const resourceNotFound = (
  { profile, params }: Request,
  message: string,
  data?: unknown
): ErrorReply.ErrorReply =>
  ErrorReply.make({
    code: profile.era === "modern" ? Code.invalidParams : Code.legacyResourceNotFound,
    message,
    data: data === undefined || Json.isObject(data) ? { ...data, uri: params.uri } : data
  })

const isLaterRound = ({ profile, method, params }: Request): boolean =>
  profile.era === "modern" && method !== "tasks/update" && (params.requestState ?? params.inputResponses) !== undefined

/** A server has had the earlier rounds, even if this one finds no way to it. */
const coverAllRounds = (request: Request, error: Failure): Failure =>
  isLaterRound(request) ? withEarlierOutcome("may-have-run", error) : error

/** Whether a client would take a server's code to mean that nothing ran, and so might send the request again. */
const wouldMislead = (request: Request, { method, code, outcome }: ServerError): boolean => {
  if (outcome !== "may-have-run" || method !== request.method) return false
  if (request.profile.era === "legacy") return isRefusal(method, code)
  // This client knows that it has had a round, and still has to hear what it lacks.
  if (isLaterRound(request)) return isModernCode(code) && code !== Code.missingClientCapability
  return isModernCode(code) || isRefusal(method, code)
}

/** A failure as a JSON-RPC error. */
export const toErrorReply = (request: Request, failure: Failure): ErrorReply.ErrorReply => {
  const error = coverAllRounds(request, failure)
  if (error._tag === "ErrorReply") return error
  if (error._tag === "ResourceNotFound") return resourceNotFound(request, error.detail, error.data)
  if (error._tag === "ServerError") {
    const { detail: message, data } = error
    const code = wouldMislead(request, error) ? Code.internalError : error.code
    if (request.profile.era === "legacy") return ErrorReply.make({ code, message, data })
    const isLegacyOnly = code === Code.legacyResourceNotFound || code === Code.urlElicitationRequired
    const own = isLegacyOnly ? Code.invalidParams : code
    return ErrorReply.make({ code: own, message, data }, isModernCode(code) ? 400 : undefined)
  }
  const unsupported = error._tag === "MissingCapability" ? Code.methodNotFound : Code.internalError
  const code = aboutParams.has(error._tag) ? Code.invalidParams : unsupported
  const warning = error.outcome === "may-have-run" ? " The request may have run." : ""
  return ErrorReply.make({ code, message: messageOf(request, error) + warning, data: ErrorReply.detailsOf(error) })
}

/** A tool call's failure as a result, which its model gets to read, unless the protocol has an error for it. */
export const toToolResult = (request: Request, failure: Failure): Served => {
  const error = coverAllRounds(request, failure)
  if (error._tag === "ErrorReply" || error._tag === "ServerError" || error._tag === "MissingCapability")
    return Effect.fail(error)
  if (aboutParams.has(error._tag) && error.outcome !== "may-have-run") return Effect.fail(error)
  const isOutput = error._tag === "InvalidOutput"
  const text = isOutput
    ? `The tool ran, but its output breaks its schema (${error.detail}). What it returned follows.`
    : messageOf(request, error) + Explanation.warning(error.outcome)
  const { content = [], structuredContent } = isOutput ? error.result : {}
  const data = structuredContent === undefined ? [] : [{ type: "text", text: ExactJson.stringify(structuredContent) }]
  return Effect.succeed({
    content: [{ type: "text", text }, ...content, ...data],
    isError: true,
    _meta: ErrorReply.detailsOf(error)
  })
}
