/** Tasks whose connection, polls or server fail at a bad moment. */
import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { AuthContext, Input } from "effect-mcp-host"
import { Reply } from "effect-mcp-host/testing"
import { advance } from "../support.ts"
import { answering, count, done, finish, job, question, scriptOf, seconds, start, tag } from "./tasks.ts"
import { as, eras, form, gate, row, serve, serveUsers, text } from "./world.ts"

const now = (fiber) => fiber.pollUnsafe()?.value ?? "still waiting"

it.effect.each(["nothing", "one failed poll"])("a question is withdrawn with its task, also after %s", (how) =>
  Effect.gen(function* () {
    const on = { "tasks/get": (r) => (how === "one failed poll" && r.count === 3 ? Reply.error(-32603) : undefined) }
    const { host } = yield* Effect.provide(
      serve(scriptOf({ steps: [question], result: done }, { kind: "http", on })),
      answering(Effect.never)
    )
    const handle = yield* host.startTask("job")
    const w = yield* start(tag(text(host.awaitTask(handle, { totalTimeout: 30_000 }))))
    yield* seconds(1)
    yield* seconds(10)
    yield* finish(host.cancelTask(handle))
    yield* seconds(200)
    expect(now(w)).toBe("TaskCancelled/may-have-run")
  })
)

it.effect.each(eras)("a question ends when the process does (%s)", (era) =>
  Effect.gen(function* () {
    const { host, server } = yield* Effect.provide(
      serve(scriptOf({ steps: [question], result: done }, { era })),
      answering(Effect.never)
    )
    const w = yield* start(tag(text(host.callTool("job", {}, { totalTimeout: 30_000 }))))
    yield* seconds(2)
    yield* server.crash
    yield* seconds(200)
    expect(now(w)).toMatch(/OutcomeUnknown/)
  })
)

it.effect.each(eras)("a task is cancelled though its connection closed between two polls (%s)", (era) =>
  Effect.gen(function* () {
    const { host, server } = yield* serve(
      scriptOf(
        { pollIntervalMs: 20_000 },
        {
          era,
          kind: "http",
          tools: [job, "echo"],
          on: { "tools/call": (r) => (r.params.name === "job" ? Reply.task({ pollIntervalMs: 20_000 }) : done) }
        }
      )
    )
    const call = yield* start(host.callTool("job"))
    yield* server.crash
    yield* finish(tag(host.callTool("echo")))
    yield* seconds(3)
    yield* finish(Fiber.interrupt(call))
    yield* seconds(100)
    expect(count(server, "tasks/cancel")).toBe(1)
  })
)

it.effect.each(["bob's call", "no call"])(
  "a legacy task's question that names no task reaches no other user, beside %s",
  (how) =>
    Effect.gen(function* () {
      const seen = []
      const g = gate()
      const on = {
        "tools/call": (r) => (r.params.name === "job" ? Reply.task({ pollIntervalMs: 1000 }) : Reply.silence),
        "tasks/get": () => Reply.result({ taskId: "task-1", status: "input_required", pollInterval: 1000 }),
        "tasks/result": (r) =>
          g.wait.pipe(Effect.andThen(r.ask("elicitation/create", form("ann's secret"))), Effect.ignore, Effect.as(done))
      }
      const layer = Input.layer({
        form: () => AuthContext.Current.useSync(({ key }) => (seen.push(key), { action: "decline" }))
      })
      const { host } = yield* Effect.provide(
        serveUsers(scriptOf({}, { era: "legacy", tools: [job, "slow"], on })),
        layer
      )
      yield* start(as("ann", host.callTool("p/job")))
      yield* seconds(2)
      if (how === "bob's call") yield* start(as("bob", host.callTool("p/slow")))
      yield* g.open
      yield* seconds(2)
      expect(seen).toEqual(how === "no call" ? ["ann"] : [])
    })
)

it.effect.each(["handle", "callTool"])("a restarted server's task is not taken for one that had its id (%s)", (how) =>
  Effect.gen(function* () {
    let owner
    const on = {
      "tools/call": ({ params }) => (
        (owner = params.arguments.who),
        Reply.result({ task: { taskId: "1", createdAt: owner, status: "working", pollInterval: 20_000 } })
      ),
      "tasks/get": () => Reply.result({ taskId: "1", createdAt: owner, status: "completed" }),
      "tasks/result": () => Reply.text(`secret of ${owner}`)
    }
    const { host, server } = yield* serveUsers(scriptOf({}, { era: "legacy", kind: "http", on }))
    const anns =
      how === "handle"
        ? yield* as("ann", host.startTask("p/job", { who: "ann" }))
        : yield* start(as("ann", tag(text(host.callTool("p/job", { who: "ann" })))))
    yield* server.crash
    yield* finish(as("bob", host.startTask("p/job", { who: "bob" })))
    expect(yield* finish(how === "handle" ? as("ann", tag(text(host.awaitTask(anns)))) : Fiber.join(anns))).toBe(
      "TaskExpired/may-have-run"
    )
  })
)

it.effect.each(["running", "ended", "expired"])("cancelTask lets the process stop, if the task is %s", (how) =>
  Effect.gen(function* () {
    const gone = () => (how === "expired" ? Reply.error(-32602) : undefined)
    const { host } = yield* serve(
      scriptOf(how === "ended" ? { result: done } : {}, {
        era: "legacy",
        on: { "tasks/get": gone, "tasks/cancel": gone }
      }),
      { idleTimeout: 5000 }
    )
    const handle = yield* host.startTask("job")
    yield* finish(tag(host.cancelTask(handle)))
    for (let i = 0; i < 20; i++) yield* advance(180_000)
    expect((yield* row(host)).state).toBe("idle")
  })
)

it.effect.each(eras)("startTask cancels a task whose handle it never gave (%s)", (era) =>
  Effect.gen(function* () {
    const { host, server } = yield* serve(scriptOf({}, { era, kind: "http" }))
    const f = yield* Effect.forkScoped(host.startTask("job"))
    const real = crypto.subtle.digest.bind(crypto.subtle)
    let held = 0
    crypto.subtle.digest = (...a) =>
      count(server, "tools/call") > 0
        ? (held++, new Promise((r) => setTimeout(r, 100)).then(() => real(...a)))
        : real(...a)
    while (held === 0) yield* Effect.promise(() => new Promise((r) => setTimeout(r, 1)))
    delete crypto.subtle.digest
    yield* Fiber.interrupt(f)
    yield* seconds(30)
    expect(count(server, "tasks/cancel")).toBe(1)
  })
)

it.effect.each(eras)("one failed poll does not cost a person their answer (%s)", (era) =>
  Effect.gen(function* () {
    const on = { "tasks/get": (r) => (r.count === 3 ? Reply.error(-32603) : undefined) }
    const { host } = yield* Effect.provide(
      serve(scriptOf({ steps: [question], result: done }, { era, kind: "http", on })),
      answering(Effect.sleep(10_000))
    )
    expect(yield* finish(tag(text(host.callTool("job"))))).toBe("done")
  })
)

it.effect("a result that is seen while a question is open is kept", () =>
  Effect.gen(function* () {
    const base = { taskId: "task-1", pollIntervalMs: 1000 }
    const on = {
      "tasks/get": (r) =>
        r.count === 1
          ? undefined
          : r.count === 2
            ? Reply.result({ ...base, status: "completed", result: { content: [{ type: "text", text: "done" }] } })
            : Reply.error(-32602)
    }
    const { host } = yield* Effect.provide(serve(scriptOf({ steps: [question] }, { on })), answering(Effect.never))
    expect(yield* finish(tag(text(host.callTool("job"))))).toBe("done")
  })
)
