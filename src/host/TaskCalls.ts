/** The members of a host for tasks that outlive their caller. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Lookup from "../peer/Lookup.ts"
import type { Session } from "../peer/Session.ts"
import * as TaskCall from "../peer/TaskCall.ts"
import * as ToolCall from "../peer/ToolCall.ts"
import { InvalidRequest, MissingCapability } from "../protocol/RequestError.ts"
import type { AttemptError } from "../protocol/RoutingError.ts"
import { Handle, type Status } from "../protocol/Task.ts"
import { InvalidTaskHandle } from "../protocol/TaskError.ts"
import type * as Call from "../rpc/Call.ts"
import { findPeer, toolCallOf } from "./Calls.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { Contexts } from "./Contexts.ts"
import { dispatch } from "./Dispatch.ts"
import type { Host } from "./Host.ts"
import * as OpenTasks from "./OpenTasks.ts"
import * as Router from "./Router.ts"
import * as TaskHandles from "./TaskHandles.ts"

const isHandle = Schema.is(Handle)
const done: Status = { state: "completed", questions: {} }

const taskOf = (handle: Handle): Call.OpenTask => {
  const { taskId: id, createdAt, tool: name } = handle
  return { ...TaskCall.open({ id, createdAt }, { name, inputSchema: {} }, true), handle, isTakenUp: true }
}

const findTool = (peer: ContextPeer, localName: string, session: Session, call: Call.Call) =>
  Lookup.find({ kind: "tools", list: peer.lists("tools"), localName, mustBeCurrent: false }, session, call)

/** The members, for these contexts. */
export const make = (
  contexts: Contexts
): Pick<Host, "startTask" | "taskStatus" | "awaitTask" | "answerTask" | "cancelTask"> => {
  const { use, operator } = contexts

  const startTask: Host["startTask"] = (name, args = {}, options) =>
    use((caller) => {
      const query = { caller, operator, kind: "tools", name } as const
      return Effect.flatMap(Router.route(query, options), (route) => {
        const toolCall = toolCallOf(query, route, args)
        const send = Effect.fnUntraced(function* (session: Session, call: Call.Call, peer: ContextPeer) {
          const tool = yield* findTool(peer, route.localName, session, call)
          if (tool === undefined) return yield* toolCall.notFound()
          const capability = session.lacksForTask(tool)
          if (capability !== undefined) return yield* new MissingCapability({ peer: call.peer, capability })
          const onTask = (task: Call.OpenTask) =>
            OpenTasks.register(contexts, peer, session, task, call).pipe(
              // The caller would have no handle to cancel it by.
              Effect.onInterrupt(() => session.tasks.abandon(task, call)),
              Effect.as(undefined)
            )
          const result = yield* ToolCall.attempt(toolCall, peer.lists("tools"), session, call, {
            isDetached: true,
            onTask
          })
          if (result === undefined) return call.task?.handle as Handle
          return yield* TaskHandles.make(peer, { tool: route.localName, taskId: "", result }, call)
        })
        return dispatch(caller, route.hosted, toolCall, route.options, send)
      })
    })

  /** Sends about the task of a handle that is the caller's. `ifDone` stands in where the server made no task. */
  const withTask = <A, E extends AttemptError>(
    handle: Handle,
    method: string,
    options: Call.CallOptions | undefined,
    ifDone: (result: NonNullable<Handle["result"]>) => Effect.Effect<A, E>,
    body: (session: Session, task: Call.OpenTask, call: Call.Call, peer: ContextPeer) => Effect.Effect<A, E>
  ) =>
    use(
      Effect.fnUntraced(function* (caller) {
        if (!isHandle(handle)) return yield* new InvalidTaskHandle()
        const hosted = yield* findPeer(caller, handle.peer)
        if (!(yield* TaskHandles.isValid(caller.peer(hosted), handle))) return yield* new InvalidTaskHandle()
        if (handle.result !== undefined) return yield* ifDone(handle.result)
        return yield* dispatch(
          caller,
          hosted,
          { method, effect: "read", lost: undefined },
          options,
          (session, call, peer) => body(session, call.task ?? taskOf(handle), call, peer)
        )
      })
    )

  return {
    startTask,
    taskStatus: (handle, options) =>
      withTask(
        handle,
        "tasks/get",
        options,
        () => Effect.succeed(done),
        (session, task, call) => session.tasks.status(task, call)
      ),
    awaitTask: (handle, options) =>
      withTask(handle, "tasks/get", options, Effect.succeed, (session, task, call, peer) =>
        // The output is checked by today's definition, if the tool is still there.
        Effect.flatMap(findTool(peer, handle.tool, session, call), (tool = task.tool) =>
          session.tasks.result((call.task ??= { ...task, tool }), call)
        )
      ),
    answerTask: (handle, answers, options) =>
      withTask(
        handle,
        "tasks/update",
        options,
        () =>
          Effect.fail(new InvalidRequest({ peer: handle.peer, method: "tasks/update", detail: "the task has ended" })),
        (session, task, call) => session.tasks.answer(task, answers, call)
      ),
    cancelTask: (handle, options) =>
      withTask(
        handle,
        "tasks/cancel",
        options,
        () => Effect.void,
        (session, task, call) => session.tasks.cancel(task, call)
      )
  }
}
