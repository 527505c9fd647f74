/** Tasks beside other calls, other waiters, lost requests and restarts. */
import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { McpHost } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { turn } from "../ai/support.ts"
import { advance, hostOf, settle } from "../support.ts"
import { answering, count, done, finish, job, question, scriptOf, start, tag } from "./tasks.ts"
import { as, eras, form, serve, serveUsers, text } from "./world.ts"

const related = (taskId) => ({ ...form(), _meta: { "io.modelcontextprotocol/related-task": { taskId } } })

it.effect.each(eras)("a task is cancelled if its caller is interrupted between two connections (%s)", (era) =>
  Effect.gen(function* () {
    let slow = false
    const wait = () => (slow ? Effect.as(Effect.sleep(1500), undefined) : undefined)
    const { host, server } = yield* serve(scriptOf({}, { era, kind: "http", on: { "server/discover": wait } }))
    const call = yield* start(host.callTool("job"))
    slow = true
    yield* server.crash
    yield* advance(1100)
    expect(call.pollUnsafe()).toBe(undefined)
    yield* finish(Fiber.interrupt(call))
    for (let i = 0; i < 30; i++) yield* advance(1000)
    expect(count(server, "tasks/cancel")).toBe(1)
  })
)

it.effect.each([-32603, -32602])("a legacy task keeps its handle if tasks/result fails with %s while it runs", (code) =>
  Effect.gen(function* () {
    const { host, server } = yield* serve(
      scriptOf(
        { steps: [question] },
        { era: "legacy", kind: "http", on: { "tasks/result": Reply.error(code, "upstream") } }
      )
    )
    const e = yield* finish(Effect.flip(host.callTool("job")))
    expect({
      tag: e._tag,
      outcome: e.outcome,
      handle: e.task !== undefined,
      cancels: count(server, "tasks/cancel")
    }).toEqual({ tag: "OutcomeUnknown", outcome: "may-have-run", handle: true, cancels: 0 })
  })
)

it.effect.each(eras)("startTask sends nothing to a peer with no tasks that had yet to start (%s)", (era) =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({
      era,
      tools: ["plain"],
      on: { "tools/list": () => Effect.as(Effect.sleep(50), undefined) }
    })
    const host = yield* hostOf({ p: server.peer({ allowLegacy: true }) }, { start: "lazy", savedLists: false })
    const r = yield* finish(tag(host.startTask("p/plain")))
    expect([r, count(server, "tools/call")]).toEqual(["MissingCapability/not-sent", 0])
  })
)

it.effect.each(eras)("a second process checks the output (%s)", (era) =>
  Effect.gen(function* () {
    let slow = false
    const tools = [{ ...job, outputSchema: { required: ["id"] } }]
    const on = { "tools/list": () => (slow ? Effect.as(Effect.sleep(50), undefined) : undefined) }
    const { host, server } = yield* serve(
      scriptOf({ result: Reply.result({ content: [], structuredContent: {} }) }, { era, kind: "http", tools, on })
    )
    const handle = yield* host.startTask("job")
    expect(yield* finish(tag(host.awaitTask(handle)))).toBe("InvalidOutput/may-have-run")
    slow = true
    const other = yield* hostOf({ p: server.peer({ allowLegacy: true }) }, { start: "lazy", savedLists: false })
    expect(yield* finish(tag(other.awaitTask(handle)))).toBe("InvalidOutput/may-have-run")
  })
)

it.effect("a handle whose result was changed is refused", () =>
  Effect.gen(function* () {
    const { host } = yield* serveUsers(scriptOf({}, { kind: "http" }))
    const handle = yield* as("ann", host.startTask("p/job"))
    const changed = { ...handle, result: { content: [{ type: "text", text: "forged" }] } }
    expect(yield* as("ann", tag(text(host.awaitTask(changed))))).toBe("InvalidTaskHandle/not-sent")
  })
)

const asks = (n) => ({
  era: "legacy",
  tasks: true,
  tools: [job, "ask"],
  on: {
    "tools/call": (r) =>
      r.params.name === "job"
        ? Reply.task({ pollIntervalMs: 1000 })
        : Effect.gen(function* () {
            for (let i = 0; i < n; i++) {
              yield* r.ask("elicitation/create", form())
              yield* Effect.sleep(10)
            }
            return done
          }).pipe(Effect.orElseSucceed(() => Reply.text("question refused")))
  }
})
it.effect("other calls' questions do not use up a task's rounds", () =>
  Effect.gen(function* () {
    const base = asks(1)
    const on = {
      "tools/call": (r) =>
        r.params.name === "job"
          ? Reply.task({ pollIntervalMs: 1000, steps: [...Array(60).fill("Busy"), question], result: done })
          : base.on["tools/call"](r)
    }
    const { host, server } = yield* Effect.provide(serve({ ...base, on }), answering(Effect.void))
    const task = yield* start(tag(text(host.callTool("job"))))
    for (let i = 0; i < 10; i++) expect(yield* finish(text(host.callTool("ask")))).toBe("done")
    expect([yield* finish(Fiber.join(task)), count(server, "tasks/cancel")]).toEqual(["done", 0])
  })
)

it.effect("a second waiter that leaves does not take the questions with it", () =>
  Effect.gen(function* () {
    const { host } = yield* Effect.provide(
      serve(scriptOf({ steps: [...Array(8).fill("Busy"), question], result: done }, { era: "legacy" })),
      answering(Effect.void)
    )
    const handle = yield* host.startTask("job")
    const first = yield* start(tag(text(host.awaitTask(handle, { totalTimeout: 60_000 }))))
    yield* Fiber.interrupt(yield* start(host.awaitTask(handle)))
    expect(yield* finish(Fiber.join(first))).toBe("done")
  })
)

it.effect("a silent tasks/result is repeated once the task has ended", () =>
  Effect.gen(function* () {
    const on = { "tasks/result": ({ count }) => (count === 1 ? Reply.silence : undefined) }
    const { host, server } = yield* serve(
      scriptOf({ steps: ["a"], result: done }, { era: "legacy", kind: "http", on }),
      { callTimeout: 3000 }
    )
    const r = yield* finish(tag(text(host.callTool("job"))))
    expect(r, `${count(server, "tasks/get")} polls`).toBe("done")
  })
)

it.effect("cancelled tasks' questions do not keep out later ones", () =>
  Effect.gen(function* () {
    let hang = true,
      early = "unanswered"
    const on = {
      "tools/call": (r) => {
        if (hang) return Reply.task({ steps: [question] })
        Effect.runFork(
          Effect.match(r.ask("elicitation/create", related("task-3")), {
            onSuccess: () => (early = "answered"),
            onFailure: () => (early = "refused")
          })
        )
        return Reply.task({ pollIntervalMs: 1000 })
      }
    }
    const { host, server } = yield* Effect.provide(
      serve(scriptOf({}, { era: "legacy", on }), { limits: { inputRequests: 2 } }),
      answering(Effect.suspend(() => (hang ? Effect.never : Effect.void)))
    )
    for (let i = 0; i < 2; i++) yield* Fiber.interrupt(yield* start(host.callTool("job")))
    expect(count(server, "tasks/cancel")).toBe(2)
    hang = false
    yield* start(host.callTool("job"))
    yield* advance(2000)
    expect(early).toBe("answered")
  })
)

const dropping = Effect.fnUntraced(function* (handler, options) {
  const on = {
    "tasks/result": (r) => {
      if (r.count > 1) return Reply.silence
      Effect.runFork(Effect.ignore(r.ask("elicitation/create", related("task-1"))))
      return Effect.as(Effect.sleep(2000), Reply.drop)
    }
  }
  return yield* Effect.provide(
    serve(scriptOf({ steps: [question] }, { era: "legacy", kind: "http", on }), options),
    answering(handler)
  )
})
it.effect("a handler ends with its call, also after tasks/result was repeated", () =>
  Effect.gen(function* () {
    let state = "never ran"
    const { host } = yield* dropping(
      Effect.onInterrupt(
        Effect.suspend(() => ((state = "running"), Effect.never)),
        () => Effect.sync(() => (state = "interrupted"))
      )
    )
    const call = yield* start(host.callTool("job"))
    for (let i = 0; i < 5; i++) yield* advance(1000)
    yield* Fiber.interrupt(call)
    yield* advance(5000)
    expect(state).toBe("interrupted")
  })
)

it.effect("a person's time is not counted after tasks/result was repeated", () =>
  Effect.gen(function* () {
    const { host } = yield* dropping(Effect.never, { totalTimeout: 5000 })
    const call = yield* start(tag(host.callTool("job")))
    for (let i = 0; i < 20; i++) yield* advance(1000)
    expect(call.pollUnsafe()?.value).toBe(undefined)
  })
)

it.effect.each(eras)("waiting tasks leave room for a plain call (%s)", (era) =>
  Effect.gen(function* () {
    const on = { "tools/call": ({ params }) => (params.name === "job" ? Reply.task({ pollIntervalMs: 5000 }) : done) }
    const { host } = yield* serve(
      scriptOf({}, { era, kind: "http", on, tools: [job, "echo"] }),
      {},
      { maxRequests: 10 }
    )
    for (let i = 0; i < 8; i++) yield* start(host.callTool("job"))
    expect(yield* finish(tag(text(host.callTool("echo", {}, { totalTimeout: 20_000 }))))).toBe("done")
  })
)

it.effect.each(eras)("startTask sends nothing for a tool that was just added and has no tasks (%s)", (era) =>
  Effect.gen(function* () {
    let slow = false
    const { host, server } = yield* serve({
      era,
      tools: ["plain"],
      on: { "tools/list": () => (slow ? Effect.as(Effect.sleep(500), undefined) : undefined) }
    })
    slow = true
    yield* server.update({ tools: ["plain", "added"] })
    yield* settle
    const r = yield* finish(tag(host.startTask("p/added")))
    expect([r, count(server, "tools/call")]).toEqual(["MissingCapability/not-sent", 0])
  })
)

it.effect.each(eras)("startTask sends nothing to a restarted server with no tasks (%s)", (era) =>
  Effect.gen(function* () {
    let slow = false
    const { host, server } = yield* serve({
      era,
      tools: ["plain"],
      on: { "tools/list": () => (slow ? Effect.as(Effect.sleep(3000), undefined) : undefined) }
    })
    slow = true
    yield* server.crash
    const r = yield* finish(tag(host.startTask("p/plain")))
    expect([r, count(server, "tools/call")]).toEqual(["MissingCapability/not-sent", 0])
  })
)

it.effect.each(["slow", "failing"])("a second process gives no unchecked output while its list is %s", (how) =>
  Effect.gen(function* () {
    let slow = false
    const tools = [{ ...job, outputSchema: { required: ["id"] } }]
    const on = {
      "tools/list": () =>
        !slow ? undefined : how === "slow" ? Effect.as(Effect.sleep(8000), undefined) : Reply.error(-32603)
    }
    const { host, server } = yield* serve(
      scriptOf({ result: Reply.result({ content: [], structuredContent: {} }) }, { kind: "http", tools, on })
    )
    const handle = yield* host.startTask("job")
    slow = true
    const other = yield* hostOf({ p: server.peer() }, { start: "lazy", savedLists: false })
    expect(yield* finish(tag(other.awaitTask(handle)))).toBe(
      how === "slow" ? "InvalidOutput/may-have-run" : "PeerUnavailable/not-sent"
    )
  })
)

it.effect("a lost tasks/cancel is repeated", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve(
      scriptOf(
        {},
        { era: "legacy", kind: "http", on: { "tasks/cancel": (r) => (r.count === 1 ? Reply.drop : undefined) } }
      )
    )
    yield* Fiber.interrupt(yield* start(host.callTool("job"))).pipe(finish)
    for (let i = 0; i < 30; i++) yield* advance(1000)
    expect(count(server, "tasks/cancel")).toBe(2)
  })
)

it.effect.each([
  ["is cancelled", (host, handle) => host.cancelTask(handle), "TaskCancelled/may-have-run"],
  ["is answered elsewhere", (host, handle) => host.answerTask(handle, { q0: { action: "decline" } }), "done"]
])("an open question is withdrawn when its modern task %s", ([, act, expected]) =>
  Effect.gen(function* () {
    const script = scriptOf({ steps: [question], result: done })
    const { host } = yield* Effect.provide(serve(script), answering(Effect.never))
    const handle = yield* host.startTask("job")
    const waiting = yield* start(tag(text(host.awaitTask(handle))))
    yield* act(host, handle)
    expect(yield* finish(Fiber.join(waiting))).toBe(expected)
  })
)

it.effect.each(eras)("a task outlasts an outage shorter than callTimeout (%s)", (era) =>
  Effect.gen(function* () {
    const script = scriptOf({ steps: ["a", "b", "c"], result: done }, { era, kind: "http" })
    const { host, server } = yield* serve(script, { callTimeout: 30_000 })
    const call = yield* start(tag(text(host.callTool("job"))))
    yield* Effect.andThen(server.update({ refuse: "unreachable" }, { quietly: true }), server.crash)
    for (let second = 0; second < 20; second++) yield* advance(1000)
    yield* server.update({ refuse: undefined }, { quietly: true })
    expect(yield* finish(Fiber.join(call))).toBe("done")
  })
)

it.effect("the toolkit cancels a task that it gives up", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve(scriptOf({}), { totalTimeout: 2500 })
    const { results } = yield* finish(Effect.provideService(turn(McpToolkit.all, ["job"]), McpHost.McpHost, host))
    expect([results[0].result._tag, count(server, "tasks/cancel")]).toEqual(["RequestTimeout", 1])
  })
)
