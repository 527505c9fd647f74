/** All that differs between the two eras. `Modern` and `Legacy` implement it, and nothing above them asks which. */
import * as Effect from "effect/Effect"
import type { Freshness } from "../core/Freshness.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { Description } from "../protocol/Description.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import type { InputFailed, Outcome, RequestError } from "../protocol/RequestError.ts"
import { InvalidResult, ServerError } from "../protocol/RequestError.ts"
import type { Tool } from "../protocol/Wire.ts"
import type { Call } from "../rpc/Call.ts"
import type { Owner } from "../rpc/Owner.ts"
import type { Exchange } from "../rpc/Pending.ts"
import type * as Rpc from "../rpc/Rpc.ts"
import type { Installed } from "./Handlers.ts"
import type { Tasks } from "./Tasks.ts"

/** An HTTP stream is replaced after this long, since one that has silently died looks like one with nothing to say. */
export const maxStreamMs = 10 * 60_000

/** A request, in terms that both eras share. */
export interface Operation {
  readonly method: string
  readonly params: JsonObject
  /** The definition of the tool that is being called. */
  readonly tool?: Tool | undefined
  readonly earlierItems?: Exchange["earlierItems"]
}

/** What to hear about, in the terms of `subscriptions/listen`. */
export interface Filter {
  readonly toolsListChanged?: boolean
  readonly promptsListChanged?: boolean
  readonly resourcesListChanged?: boolean
  readonly resourceSubscriptions?: ReadonlyArray<string>
}

/** Callbacks for a subscription's events. */
export interface Listener {
  /** The subscription is open, for the part of the filter that is given. If it is resumed, nothing was missed. */
  readonly opened: (acknowledged: JsonObject, isResumed?: boolean) => void
  readonly event: (method: string, params: JsonObject) => void
}

/** One era's way of doing things, on one connection. */
export interface Era {
  readonly description: () => Description
  /** Sends a request that the server must answer without asking anything back. */
  readonly request: (operation: Operation, call: Call) => Effect.Effect<JsonObject, RequestError>
  /** Sends a request, and answers the server's questions until it has a result. */
  readonly requestWithInput: (operation: Operation, call: Call) => Effect.Effect<JsonObject, RequestError | InputFailed>
  /** Holds a subscription until it is lost. */
  readonly listen: (filter: Filter, listener: Listener) => Effect.Effect<void, RequestError>
  /** Whether the server's questions may come on a subscription's stream, so that a call needs one open. */
  readonly asksOnStream: boolean
  /** Whether a request of the server's own is being answered. */
  readonly isAnswering: () => boolean
  /** Made on first use. */
  readonly tasks: () => Tasks
  /** When the description goes stale. */
  readonly staleAt: () => number
  /** Asks for the description again, or in an era that has none for any sign of life. */
  readonly rediscover: (call: Call) => Effect.Effect<void, RequestError>
  /** How long a page of a list, or a read, that arrived just now may be used. */
  readonly freshness: (result: JsonObject, of: "list" | "read") => Freshness
  /** Why a tool cannot be called in this era on this transport, if it cannot. */
  readonly whyUnusable: (tool: Tool) => string | undefined
}

/** What an era is built on. */
export interface EraDeps {
  readonly target: Rpc.Target
  readonly rpc: Rpc.Rpc
  /** Who gets what cannot be traced to one call. */
  readonly owner: Owner
  readonly handlers: Installed
  /** Raises a notice for everyone who uses the connection. */
  readonly notice: (data: NoticeData) => void
}

/** A server's JSON-RPC error as a typed one. */
export const serverError = (
  peer: string,
  method: string,
  error: JsonRpc.ErrorObject,
  known?: { outcome: Outcome }
): ServerError =>
  new ServerError({ peer, method, code: error.code, detail: JsonRpc.detailOf(error), data: error.data, ...known })

/** The result in a reply, or the error in it. */
export const unwrap = (
  peer: string,
  method: string,
  reply: JsonObject
): Effect.Effect<JsonObject, ServerError | InvalidResult> => {
  const result = JsonRpc.resultOf(reply)
  if (result !== undefined) return Effect.succeed(result)
  const error = JsonRpc.errorOf(reply)
  return Effect.fail(
    error === undefined
      ? new InvalidResult({ peer, method, detail: "it is not a JSON-RPC 2.0 result or error" })
      : serverError(peer, method, error)
  )
}
