/** The ways in which a task fails that a plain call cannot. */
import * as Schema from "effect/Schema"
import { excerpt, quote } from "../internal/Text.ts"
import type { Outcome } from "./RequestError.ts"

/** The server no longer knows the task. */
export class TaskExpired extends Schema.TaggedError<TaskExpired>()("TaskExpired", {
  peer: Schema.String,
  tool: Schema.String
}) {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    return `${quote(this.peer)} no longer knows this task of ${quote(this.tool)}: it has expired, or was lost with the process, legacy session or login in which it began. Check its effect before you call again.`
  }
}

/** The task was cancelled, by the server or by another holder of its handle. */
export class TaskCancelled extends Schema.TaggedError<TaskCancelled>()("TaskCancelled", {
  peer: Schema.String,
  tool: Schema.String,
  /** What the server said of it. */
  detail: Schema.optional(Schema.String)
}) {
  readonly outcome: Outcome = "may-have-run"
  override get message(): string {
    const detail = this.detail === undefined ? "" : ` (${excerpt(this.detail)})`
    return `The task of ${quote(this.tool)} on ${quote(this.peer)} was cancelled${detail}. Some of it may have run.`
  }
}

/** The handle is not this user's, not for this server, or not a handle at all. */
export class InvalidTaskHandle extends Schema.TaggedError<InvalidTaskHandle>()("InvalidTaskHandle", {}) {
  readonly outcome: Outcome = "not-sent"
  override get message(): string {
    return "This task handle is another user's or another server's, or has been changed. Use it unchanged, as the user who began the task, on a host with the same peer and store."
  }
}
