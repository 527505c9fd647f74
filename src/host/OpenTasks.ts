/** What a host does for each task that one of its calls creates. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { Session } from "../peer/Session.ts"
import * as TaskCall from "../peer/TaskCall.ts"
import type { Call, OpenTask } from "../rpc/Call.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { Contexts } from "./Contexts.ts"
import * as Readiness from "./Readiness.ts"
import * as TaskHandles from "./TaskHandles.ts"

/** A task with no limit of its own keeps its connection for this long at most. */
const maxKeepMs = 24 * 3_600_000

/** Keeps a connection from being stopped or evicted until a task on it has been collected, or may have expired. */
const keepConnection = Effect.fnUntraced(function* (
  contexts: Contexts,
  peer: ContextPeer,
  session: Session,
  task: OpenTask
) {
  yield* contexts.hold
  yield* peer.holdForCalls
  yield* Effect.raceAll([
    session.tasks.whenCollected(task),
    Effect.sleep(Math.min(task.status?.ttlMs ?? Infinity, maxKeepMs)),
    Effect.asVoid(session.ended()),
    Deferred.await(peer.retired)
  ])
}, Effect.scoped)

const cancelOnNextSession = (peer: ContextPeer, task: OpenTask, call: Call): Effect.Effect<void> =>
  Readiness.connect(peer).pipe(
    Effect.flatMap(({ tasks }) =>
      tasks.cancel(TaskCall.takeUp(task), TaskCall.callToCancel(peer.hosted.connector, call))
    ),
    Effect.catch((error) => TaskCall.notCancelled(task, call, error))
  )

/** Gives a new task its handle. If it lives in a process or a legacy session, keeps that for whoever takes it up. */
export const register = (
  contexts: Contexts,
  peer: ContextPeer,
  session: Session,
  task: OpenTask,
  call: Call
): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (task.handle !== undefined) return Effect.void
    const isProcess = peer.hosted.connector.transport.kind === "stdio"
    if (isProcess || session.description().era === "legacy") peer.fork(keepConnection(contexts, peer, session, task))
    task.cancelLater = () => {
      // A task ends with its process.
      if (!isProcess) peer.fork(cancelOnNextSession(peer, task, call))
    }
    const { id: taskId, tool, createdAt } = task
    const fields = { tool: tool.name, taskId, ...(createdAt !== undefined && { createdAt }) }
    return Effect.map(TaskHandles.make(peer, fields, call), (handle) => {
      task.handle = handle
    })
  })
