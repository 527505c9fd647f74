/** The tasks extension: the server decides on a task, and its polls carry the questions and the result. */
import * as Effect from "effect/Effect"
import * as Capability from "../core/Capability.ts"
import * as Probe from "../core/Probe.ts"
import * as Json from "../internal/Json.ts"
import { quote, reasonOf } from "../internal/Text.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import { type InputFailed, InvalidRequest, InvalidResult, ServerError } from "../protocol/RequestError.ts"
import { tasksExtension } from "../protocol/Revision.ts"
import type * as Call from "../rpc/Call.ts"
import * as Answers from "./Answers.ts"
import type { Era, EraDeps } from "./Era.ts"
import * as ModernRounds from "./ModernRounds.ts"
import * as Tasks from "./Tasks.ts"

/** What the tool call would have answered, from the poll that shows its task as ended. */
const outcomeOf = (task: Call.OpenTask, peer: string, raw: Json.JsonObject) => {
  const [error, method] = [JsonRpc.errorOf(raw), "tools/call"]
  task.isOver = true
  if (raw.status === "completed" && Json.isObject(raw.result)) return Effect.succeed(raw.result)
  return Effect.fail(
    error === undefined
      ? new InvalidResult({ peer, method, detail: "its task has ended with no result and no error" })
      : new ServerError({ peer, method, code: error.code, detail: Probe.detailOf(error), data: error.data })
  )
}

/** The tasks of a modern connection. */
export const make = (deps: EraDeps, { request, description }: Pick<Era, "request" | "description">): Tasks.Tasks => {
  const sender = { ...deps, request }

  /** A server ignores an answer that it has had. It refuses one to a task that is gone, which a poll tells apart. */
  const update = (task: Call.OpenTask, call: Call.Call, inputResponses: Json.JsonObject) =>
    Tasks.persistently(
      sender,
      task,
      call,
      request({ method: "tasks/update", params: { taskId: task.id, inputResponses } }, call)
    ).pipe(
      Effect.catchTag("ServerError", (error) =>
        Effect.flatMap(Tasks.get(sender, task, call), ({ status }) =>
          status.state === "input_required" ? Effect.fail(error) : Effect.void
        )
      ),
      Effect.asVoid
    )

  /** Ends once none of these questions is open. A failed poll must not cost a person their answer, so it only stops polling. */
  const whenWithdrawn = (task: Call.OpenTask, call: Call.Call, keys: ReadonlyArray<string>) =>
    Tasks.poll(sender, task, { ...call, expiresAt: Infinity, nextPollDelay: undefined }).pipe(
      Effect.repeat({ while: ({ status }) => keys.some((key) => Object.hasOwn(status.questions, key)) }),
      Effect.as([]),
      Effect.catch((error) => (task.isOver ? Effect.fail(error) : Effect.never))
    )

  const result: Tasks.Tasks["result"] = Effect.fnUntraced(function* (task, call) {
    while (true) {
      const unsent = [...task.answers].filter(([, answer]) => answer !== undefined)
      if (unsent.length > 0) yield* update(task, call, Object.fromEntries(unsent))
      for (const [key] of unsent) task.answers.set(key, undefined)

      const { status, raw } = yield* Tasks.poll(sender, task, call)
      if (status.state === "completed" || status.state === "failed") return yield* outcomeOf(task, call.peer, raw)
      // A question stays in the polls until the server has acted on its answer.
      const questions = Object.entries(status.questions).filter(([key]) => !task.answers.has(key))
      if (questions.length === 0) continue
      const keys = questions.map(([key]) => key)
      const answers = yield* Effect.raceFirst(ModernRounds.ask(deps, questions, call), whenWithdrawn(task, call, keys))
      for (const [key, answer] of answers) task.answers.set(key, answer)
      call.nextPollDelay = task.lostAt = undefined
    }
  })

  const answer: Tasks.Tasks["answer"] = Effect.fnUntraced(function* (task, given, call) {
    const { peer } = call
    const invalid = (detail: string) => new InvalidRequest({ peer, method: "tasks/update", detail })
    const { questions } = (yield* Tasks.get(sender, task, call)).status
    const answers = yield* Effect.forEach(
      Object.entries(given),
      Effect.fnUntraced(function* ([key, own]) {
        const question = Object.hasOwn(questions, key) ? questions[key] : undefined
        if (question === undefined) return yield* invalid(`the task has no open question ${quote(key)}`)
        const checked = Answers.answer(Answers.giving(own), { peer }, question.method, question.params)
        const refusal = (error: InputFailed) =>
          error.reason === "failed" ? invalid(`its answer to ${quote(key)} is wrong: ${reasonOf(error.cause)}`) : error
        return [key, yield* Effect.mapError(checked, refusal)] as const
      })
    )
    yield* update(task, call, Object.fromEntries(answers))
  })

  return {
    lacks: () => (Capability.has(description().capabilities, tasksExtension) ? undefined : tasksExtension),
    params: {},
    createdBy: (created) => (created.resultType === "task" ? created : undefined),
    result,
    answer
  }
}
