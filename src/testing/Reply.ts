/** What a scripted server does about a request. */
import type { JsonObject } from "../internal/Json.ts"
import type { DeliveryError } from "../protocol/RequestError.ts"
import { TransportError, Unauthorized } from "../protocol/RequestError.ts"
import * as HttpStatus from "../core/HttpStatus.ts"

/** An answer, or a way of not giving one. To be slow, a handler sleeps before it returns. */
export type Reply =
  | { readonly _tag: "Message"; readonly body: JsonObject }
  | { readonly _tag: "Task"; readonly script: TaskScript }
  | { readonly _tag: "Raw"; readonly lines: ReadonlyArray<string> }
  | { readonly _tag: "Crash"; readonly exitCode: number; readonly stderr: string }
  | { readonly _tag: "Failure"; readonly error: (peer: string) => DeliveryError }

/** What a scripted task does. Each poll takes it one step on, so it needs no clock. */
export interface TaskScript {
  /** A text is a status message. Anything else is a question, at which the task waits for the answer. */
  readonly steps?: ReadonlyArray<string | { readonly method: string; readonly params?: JsonObject }>
  /** How it ends, given the answers: as a result or an error. Without this it never ends. */
  readonly result?: Reply | ((answers: ReadonlyArray<JsonObject>) => Reply)
  readonly pollIntervalMs?: number
  readonly ttlMs?: number
}

/** A tool call becomes a task, in either era. The script needs `tasks: true`. */
export const task = (script: TaskScript): Reply => ({ _tag: "Task", script })

/** A JSON-RPC result. */
export const result = (value: unknown): Reply => ({ _tag: "Message", body: { result: value } })

/** A tool's result that is one block of text. */
export const text = (value: string): Reply => result({ content: [{ type: "text", text: value }] })

/** A JSON-RPC error. */
export const error = (code: number, message = "Scripted error", data?: unknown): Reply => ({
  _tag: "Message",
  body: { error: { code, message, data } }
})

/** These lines exactly, however malformed. */
export const raw = (...lines: ReadonlyArray<string>): Reply => ({ _tag: "Raw", lines })

/** No answer, ever. */
export const silence: Reply = raw()

/** The process exits, and every request in flight is lost. */
export const crash = (exitCode = 1, stderr = ""): Reply => ({ _tag: "Crash", exitCode, stderr })

/** This one request's stream ends with no answer. The connection stays. */
export const drop: Reply = {
  _tag: "Failure",
  error: (peer) =>
    new TransportError({ peer, reason: "closed", outcome: "may-have-run", detail: "ended its stream before the reply" })
}

/** An HTTP status with no JSON-RPC error in the body. */
export const status = (code: number): Reply => ({
  _tag: "Failure",
  error: (peer) =>
    code === 401 || code === 403
      ? new Unauthorized({ peer, reason: "rejected", detail: `it answered HTTP ${code}`, status: code })
      : HttpStatus.error(peer, code)
})
