import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Metric, Tracer } from "effect"
import { Reply } from "effect-mcp-host/testing"
import { begin, eras, serve } from "../host/world.ts"
import { during } from "../support.ts"

const recording = () => {
  const spans = []
  const tracer = Tracer.make({ span: (options) => spans[spans.push(new Tracer.NativeSpan(options)) - 1] })
  return { spans, traced: Effect.withTracer(tracer), named: (name) => spans.filter((span) => span.name === name) }
}

describe.each(eras)("telemetry (%s)", (era) => {
  it.effect("names spans by OpenTelemetry's conventions, and sends traceparent", () =>
    Effect.gen(function* () {
      const { traced, named } = recording()
      const { host, sent } = yield* traced(serve({ era, prompts: ["greet"] }))
      yield* traced(Effect.withSpan(host.callTool("p/echo", {}, { meta: { own: 1 } }), "turn"))
      yield* traced(host.getPrompt("greet"))
      const [span] = named("tools/call echo")
      expect(span).toMatchObject({ kind: "client", parent: { value: { name: "turn" } }, status: { _tag: "Ended" } })
      expect(Object.fromEntries(span.attributes)).toEqual({
        "mcp.peer.name": "p",
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": era === "modern" ? "2026-07-28" : "2025-11-25",
        "network.transport": "pipe",
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "echo"
      })
      expect(sent("tools/call")[0].params._meta).toMatchObject({
        own: 1,
        traceparent: `00-${span.traceId}-${span.spanId}-01`
      })
      expect([named("server/discover").length, named("prompts/get greet").length]).toEqual([1, 1])
    })
  )

  it.effect("holds an error's tag, and no argument, URI or message", () =>
    Effect.gen(function* () {
      const { traced, named, spans } = recording()
      const replies = [
        Reply.error(-32603, "hunter2"),
        Reply.result({ isError: true, content: [{ type: "text", text: "hunter2" }] }),
        Reply.silence
      ]
      const { host } = yield* serve({ era, resources: [], on: { "tools/call": ({ count }) => replies[count - 1] } })
      for (let count = 0; count < 3; count++)
        yield* Fiber.interrupt(yield* begin(traced(host.callTool("echo", { password: "hunter2" }))))
      yield* traced(host.readResource("p", "r:hunter2"))
      expect(named("tools/call echo").map(({ attributes }) => attributes.get("error.type"))).toEqual([
        "ServerError",
        "tool_error",
        "interrupted"
      ])
      expect(
        JSON.stringify(spans.map(({ name, attributes, status }) => [name, [...attributes], status.exit]))
      ).not.toContain("hunter2")
    })
  )

  it.effect("sends no traceparent when nobody traces", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era })
      yield* Effect.withSpan(host.callTool("echo"), "turn")
      yield* recording().traced(Effect.withTracerEnabled(host.callTool("echo"), false))
      expect(JSON.stringify(server.received())).not.toContain("traceparent")
    })
  )

  it.effect("counts calls, latency, restarts and cache hits", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era, ttlMs: 60_000, on: { "tools/call": () => Effect.sleep(1500) } })
      yield* server.crash
      yield* during(1500, host.callTool("echo"))
      yield* Effect.replicateEffect(host.tools, 2)
      const all = yield* Metric.snapshot
      const state = (name, method) =>
        all.find(({ id, attributes }) => id === name && attributes["mcp.method.name"] === method).state
      expect(state("mcp.client.calls", "tools/call").count).toBe(1)
      expect(state("mcp.client.operation.duration", "tools/call")).toMatchObject({ count: 1, sum: 1.5 })
      expect([state("mcp.client.restarts").count, state("mcp.client.cache.hits").count]).toEqual([1, 2])
    }).pipe(Effect.provideService(Metric.MetricRegistry, new Map()))
  )

  it.effect("take a caller's attributes beside their own, and never in their place", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({ era })
      const given = { team: "x", "mcp.method.name": "prompts/get", "error.type": "mine" }
      yield* Effect.provideService(host.callTool("echo"), Metric.CurrentMetricAttributes, given)
      const tagged = (yield* Metric.snapshot).filter(({ attributes }) => attributes?.team === "x")
      expect(tagged.map(({ attributes }) => attributes)).toEqual(
        Array(2).fill({ team: "x", "mcp.method.name": "tools/call", "mcp.peer.name": "p" })
      )
    }).pipe(Effect.provideService(Metric.MetricRegistry, new Map()))
  )
})
