/** Tasks: tool calls that a server goes on with after it has answered. */
import * as Schema from "effect/Schema"
import { AnyObject, CallToolResult } from "./Wire.ts"

/** Leads to a task from any host that has the same peer, for the user who began it. It can be stored. */
export const Handle = Schema.Struct({
  version: Schema.Literal(1),
  peer: Schema.String,
  /** The server's own name for the tool. */
  tool: Schema.String,
  /** The server's id for the task. Empty if the server made none, and gave `result` at once. */
  taskId: Schema.String,
  result: Schema.optionalKey(CallToolResult),
  /** Set where the id alone may not tell it from a later task. */
  createdAt: Schema.optionalKey(Schema.String),
  /** Binds the other fields to the user and the server. */
  signature: Schema.String
})
export type Handle = typeof Handle.Type

/** Where a task stands. */
export const Status = Schema.Struct({
  state: Schema.Literals(["working", "input_required", "completed", "failed", "cancelled"]),
  /** The server's words for it. */
  message: Schema.optional(Schema.String),
  /** How long after its creation the server may forget it. Absent if there is no limit. */
  ttlMs: Schema.optional(Schema.Number),
  /** How long the server wants to be left between two polls. */
  pollIntervalMs: Schema.optional(Schema.Number),
  /** What a modern server wants to know, by key. A legacy server asks only while the task is awaited. */
  questions: Schema.Record(
    Schema.String,
    Schema.Struct({ method: Schema.String, params: Schema.optionalKey(AnyObject) })
  )
})
export type Status = typeof Status.Type
