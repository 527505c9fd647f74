import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Scheduler } from "effect"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, during, hostOf, itAsOperator, settle } from "../support.ts"
import { as, begin, cancelled, eras, gate, names, serve, serveUsers, text } from "./world.ts"

const ticking = (every, times) => ({
  "tools/call": Effect.fnUntraced(function* ({ progress }) {
    for (let step = 1; step <= times; step++) {
      if (every > 0) yield* Effect.sleep(every)
      yield* progress({ progress: step, total: times })
    }
  })
})

describe.each(eras)("progress and deadlines (%s)", (era) => {
  it.effect("gives each caller its own reports, in order and before the result", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({ era, on: ticking(0, 3) })
      const reports = Effect.suspend(() => {
        const seen = []
        const onProgress = ({ progress }) => Effect.map(Effect.yieldNow, () => seen.push(progress))
        return Effect.map(host.callTool("echo", {}, { onProgress }), () => [...seen])
      })
      expect(yield* Effect.all([reports, reports], { concurrency: 2 })).toEqual([
        [1, 2, 3],
        [1, 2, 3]
      ])
    })
  )

  it.effect("leaves no listener behind a call that fails", () =>
    Effect.gen(function* () {
      const on = { "tools/call": ({ progress }) => Effect.as(progress({ progress: 1 }), Reply.error(-32603)) }
      const { host } = yield* serve({ era, on })
      const listeners = []
      const onProgress = () => Effect.map(Effect.fiber, (fiber) => listeners.push(fiber))
      yield* Effect.andThen(Effect.flip(host.callTool("echo", {}, { onProgress })), settle)
      expect(listeners.map((fiber) => fiber.pollUnsafe() !== undefined)).toEqual([true])
    })
  )

  it.effect("keeps a result whose listener throws or hangs", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({ era, on: ticking(0, 1) })
      for (const onProgress of [() => JSON.parse("{"), () => Effect.never]) {
        const call = yield* begin(text(host.callTool("echo", {}, { onProgress, totalTimeout: 1000 })))
        yield* advance(1000)
        expect(call.pollUnsafe()).toMatchObject({ _tag: "Success", value: "p:echo" })
      }
    })
  )

  it.effect("is not held up by another call's slow listener, which misses the oldest of a flood", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era, on: ticking(0, 9000) })
      const [door, seen] = [gate(), []]
      const slow = yield* begin(
        host.callTool("echo", {}, { onProgress: ({ progress }) => (seen.push(progress), door.wait) })
      )
      yield* Effect.andThen(server.update({ on: {} }), settle)
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
      yield* door.open
      yield* Fiber.join(slow)
      expect(seen.length).toBeLessThan(9000)
      expect(seen.at(-1)).toBe(9000)
    })
  )

  it.effect("cancels a silent call at 60 seconds, and ignores its late reply", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({
        era,
        on: { "tools/call": ({ count }) => (count === 1 ? Reply.silence : undefined) }
      })
      const call = yield* begin(Effect.flip(host.callTool("echo", {}, { idempotent: true })))
      yield* advance(59_999)
      expect(cancelled(server)).toEqual([])
      yield* advance(1)
      expect(yield* Fiber.join(call)).toMatchObject({
        _tag: "RequestTimeout",
        deadline: "callTimeout",
        outcome: "may-have-run"
      })
      const [{ id }] = sent("tools/call")
      expect(cancelled(server)).toEqual([id])
      yield* server.send(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [] } }))
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
    })
  )

  it.effect("lets progress extend a call, up to the total", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era, on: ticking(50_000, 3) })
      expect(yield* during(150_000, text(host.callTool("echo")))).toBe("p:echo")
      yield* server.update({ on: ticking(50_000, 1000) })
      const error = yield* during("10 minutes", Effect.flip(host.callTool("echo")))
      expect(error).toMatchObject({ _tag: "RequestTimeout", deadline: "totalTimeout", afterMs: 600_000 })
      expect(cancelled(server)).toHaveLength(1)
    })
  )

  it.effect("keeps each call's own deadline on one connection", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ era, on: { "tools/call": Reply.silence } })
      for (const callTimeout of [3000, 1000, 2000]) yield* begin(host.callTool("echo", {}, { callTimeout }))
      yield* advance(2000)
      expect(cancelled(server)).toEqual(
        sent("tools/call")
          .slice(1)
          .map(({ id }) => id)
      )
    })
  )

  it.effect("counts the wait for a peer against the total, and refuses a deadline that is none", () =>
    Effect.gen(function* () {
      const host = yield* hostOf({ p: ScriptedServer.make({ era, on: { "server/discover": Reply.silence } }).peer() })
      for (const name of ["echo", "p/echo"]) {
        const error = yield* during(500, Effect.flip(host.callTool(name, {}, { totalTimeout: 500 })))
        expect(error).toMatchObject({ _tag: "RequestTimeout", peer: "p", outcome: "not-sent" })
      }
      for (const callTimeout of [0, -1, Number.NaN, "soon"])
        expect((yield* Effect.flip(host.callTool("p/echo", {}, { callTimeout })))._tag).toBe("InvalidRequest")
    })
  )
})

describe.each(eras)("interruption (%s)", (era) => {
  it.effect("cancels a request in flight, and only that", () =>
    Effect.gen(function* () {
      const door = gate()
      const { host, server, sent } = yield* serve({ era, on: { "tools/call": () => door.wait } })
      const [first, second] = yield* Effect.replicateEffect(begin(text(host.callTool("echo"))), 2)
      yield* Fiber.interrupt(first)
      yield* door.open
      expect(yield* Fiber.join(second)).toBe("p:echo")
      yield* advance("1 hour")
      expect(cancelled(server)).toEqual([sent("tools/call")[0].id])
    })
  )

  it.effect("of the caller who started a peer neither stops it nor sends the call", () =>
    Effect.gen(function* () {
      const door = gate()
      const server = ScriptedServer.make({ era, tools: ["echo"], on: { "server/discover": () => door.wait } })
      const host = yield* hostOf({ p: server.peer({ allowLegacy: true }) }, { start: "onDemand" })
      const [first, second] = [yield* begin(host.callTool("echo")), yield* begin(names(host.tools))]
      yield* Fiber.interrupt(first)
      yield* door.open
      expect(yield* Fiber.join(second)).toEqual(["echo"])
      expect([server.received("tools/call"), cancelled(server), server.connections().made]).toEqual([[], [], 1])
    })
  )

  itAsOperator("at any step of a new context's first requests leaves nothing behind", () =>
    Effect.gen(function* () {
      const on = {
        "tools/call": Reply.silence,
        "resources/read": ({ params }) => (params.uri === stuck ? Reply.silence : undefined)
      }
      let stuck = "r:1"
      const { host, server, sent } = yield* serveUsers(
        { era, kind: "http", resources: [], on },
        {},
        { contextIdleTimeout: "1 minute" }
      )
      const steps = Array.from({ length: 25 }, (_, step) => step)
      for (const step of steps) {
        const work = [host.callTool("echo", {}, { onProgress: () => Effect.void }), host.readResource("p", "r:1")]
        const fibers = yield* Effect.forEach(work, (one) =>
          Effect.forkChild(Effect.provideService(as(`user${step}`, one), Scheduler.MaxOpsBeforeYield, 4))
        )
        yield* Effect.repeat(Effect.yieldNow, { times: step * 2 })
        yield* Fiber.interruptAll(fibers)
      }
      yield* settle
      const asked = [...sent("tools/call"), ...sent("resources/read")].map(({ id }) => id)
      expect(asked.length).toBeGreaterThan(0)
      expect(asked.length).toBeLessThan(2 * steps.length)
      expect(new Set(cancelled(server))).toEqual(new Set(asked))
      stuck = undefined
      yield* Effect.forEach(steps, (step) => as(`user${step}`, host.readResource("p", "r:1")))
      yield* advance("1 minute")
      expect(server.connections().open).toBe(1)
    })
  )
})
