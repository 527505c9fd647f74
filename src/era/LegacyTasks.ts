/** The tasks of 2025-11-25: the client asks for one, and `tasks/result` waits for it and carries its questions. */
import * as Effect from "effect/Effect"
import * as Capability from "../core/Capability.ts"
import * as Json from "../internal/Json.ts"
import { MissingCapability } from "../protocol/RequestError.ts"
import type * as Call from "../rpc/Call.ts"
import * as Era from "./Era.ts"
import type { Responder } from "./LegacyRequests.ts"
import * as Tasks from "./Tasks.ts"

const capability = "tasks.requests.tools.call"

/** What a server lacks to run a tool as a task, if anything. */
export const lacks = (
  capabilities: Json.JsonObject,
  { execution }: Parameters<Tasks.Tasks["lacks"]>[0]
): string | undefined => {
  if (!Capability.has(capabilities, capability)) return capability
  return ["optional", "required"].includes(execution?.taskSupport ?? "") ? undefined : "execution.taskSupport"
}

/** The tasks of a legacy connection. */
export const make = (
  deps: Era.EraDeps,
  { request, description }: Pick<Era.Era, "request" | "description">,
  responder: () => Responder
): Tasks.Tasks => {
  const sender = { ...deps, request }
  const method = "tasks/result"

  /** It is silent for as long as the task runs. The polls beside it are the signs of life. */
  const awaitResult = (task: Call.OpenTask, call: Call.Call) =>
    deps.rpc.request({ method, params: { taskId: task.id }, call, interactive: true, idleMs: Infinity }).pipe(
      Effect.flatMap((reply) => Era.unwrap(call.peer, "tools/call", reply)),
      (send) => Tasks.persistently(sender, task, call, send)
    )

  const result: Tasks.Tasks["result"] = (task, call) => {
    // The total deadline is the other request's, which a question can pause.
    const polling = { ...call, expiresAt: Infinity }
    const ended = Effect.matchEffect(awaitResult(task, call), {
      onSuccess: (found) => Effect.sync(() => ((task.isOver = true), found)),
      // An error may be the tool's own, or say that the task is gone or cancelled.
      onFailure: (error): Effect.Effect<never, Tasks.ResultError> => {
        if (error._tag !== "ServerError") return Effect.fail(error)
        task.status = undefined
        return Effect.andThen(Tasks.poll(sender, task, { ...call, onProgress: undefined }), () =>
          Tasks.end(task, error)
        )
      }
    })
    return Effect.acquireUseRelease(
      Effect.sync(() => responder().follow(task.id, call)),
      () => Effect.raceFirst(ended, Effect.forever(Tasks.poll(sender, task, polling))),
      (unfollow) => Effect.sync(unfollow)
    )
  }

  return {
    lacks: (tool) => lacks(description().capabilities, tool),
    params: { task: {} },
    // A server may answer at once after all.
    createdBy: (created, wasAsked) => (wasAsked && Json.isObject(created.task) ? created.task : undefined),
    result,
    answer: (_task, _answers, { peer }) => Effect.fail(new MissingCapability({ peer, capability: "tasks/update" })),
    cancelCapability: "tasks.cancel"
  }
}
