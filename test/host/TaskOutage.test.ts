/** A legacy session that holds a task, while its server cannot be reached. */
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Schedule } from "effect"
import { said, site, through } from "../fixtures/http/Site.ts"
import { answering, job } from "./tasks.ts"
import { form, gate, text } from "./world.ts"

const { hostFor } = through()

const serve = Effect.fnUntraced(function* (task, on = {}) {
  const server = yield* site({
    era: "legacy",
    capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } },
    on: { "tools/call": (hit) => hit.result({ task: task() }), "tasks/get": (hit) => hit.result(task()), ...on }
  })
  server.tools = [job]
  return server
})

it.live("it outlasts each outage that is shorter than callTimeout", () =>
  Effect.gen(function* () {
    const server = yield* serve(() => ({ taskId: "t", status: "working" }))
    const host = yield* hostFor(server, { allowLegacy: true, callTimeout: 1000 })
    const handle = yield* host.startTask("job")
    for (const gapMs of [1100, 0]) {
      yield* server.stop
      yield* Effect.flip(host.taskStatus(handle))
      yield* server.resume
      yield* Effect.sleep(gapMs)
    }
    yield* host.taskStatus(handle)
    expect(server.hits("tasks/get").map(({ headers }) => headers["mcp-session-id"])).toEqual(["session-1"])
  })
)

it.live("an answer that is given during an outage arrives", () =>
  Effect.gen(function* () {
    let isAnswered = false
    const params = { ...form(), _meta: { "io.modelcontextprotocol/related-task": { taskId: "t" } } }
    const question = { id: "q", method: "elicitation/create", params }
    const server = yield* serve(() => ({ taskId: "t", status: isAnswered ? "completed" : "input_required" }), {
      reply: (hit) => ((isAnswered = true), hit.status(202)),
      "tasks/result": (hit, n) => (n === 1 ? hit.event(question) : isAnswered ? hit.result(said("done")) : hit.cut())
    })
    const [asked, person] = [gate(), gate()]
    const host = yield* Effect.provide(
      hostFor(server, { allowLegacy: true, resumeSchedule: Schedule.spaced(20) }),
      answering(Effect.andThen(asked.open, person.wait))
    )
    const call = yield* Effect.forkScoped(text(host.callTool("job")))
    yield* asked.wait
    yield* server.stop
    yield* person.open
    yield* Effect.sleep(100)
    yield* server.resume
    expect(yield* Fiber.join(call)).toBe("done")
  })
)

it.live.each([500, 503])("an answer that meets a %i is sent again", (status) =>
  Effect.gen(function* () {
    const params = { ...form(), _meta: { "io.modelcontextprotocol/related-task": { taskId: "t" } } }
    const server = yield* serve(() => ({ taskId: "t", status: "input_required" }), {
      reply: (hit, n) => hit.status(n === 1 ? status : 202),
      "tasks/result": (hit) => hit.event({ id: "q", method: "elicitation/create", params })
    })
    const host = yield* Effect.provide(hostFor(server, { allowLegacy: true }), answering(Effect.void))
    yield* Effect.forkScoped(host.callTool("job"))
    expect((yield* server.hit("reply", 2)).message).toEqual(server.hits("reply")[0].message)
  })
)
