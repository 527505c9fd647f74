/** Spans and metrics, named by OpenTelemetry's conventions for MCP. They hold names and tags, never values. */
import * as Cause from "effect/Cause"
import type * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Metric from "effect/Metric"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Struct from "effect/Struct"
import * as Tracer from "effect/Tracer"
import type { Operation } from "../era/Era.ts"
import * as Timer from "../internal/Timer.ts"
import type { Description } from "../protocol/Description.ts"
import type { Call } from "../rpc/Call.ts"

type Tagged = { readonly _tag: string }

type Attributes = Readonly<Record<string, string>>

// `Metric.withAttributes` would make a new Context for each update.
const counter = (name: string, description: string) => (attributes: Attributes) =>
  Metric.counter(name, { description, attributes, incremental: true })

const calls = counter("mcp.client.calls", "Operations sent to a server")
const restarts = counter("mcp.client.restarts", "Connections made after a loss")
const cacheHits = counter("mcp.client.cache.hits", "Answers served from a cache")
const duration = (attributes: Attributes) =>
  Metric.histogram("mcp.client.operation.duration", {
    description: "Seconds from sending an operation to its result",
    boundaries: [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300],
    attributes
  })

const ownKeys = ["mcp.peer.name", "mcp.method.name", "error.type"]

/** The services to update a metric with. A caller's attributes are added to ours, and would otherwise replace them. */
const forMetrics = (services: Context.Context<never>): Context.Context<never> => {
  const given = Context.get(services, Metric.CurrentMetricAttributes)
  for (const key in given)
    if (ownKeys.includes(key)) return Context.add(services, Metric.CurrentMetricAttributes, Struct.omit(given, ownKeys))
  return services
}

const errorType = (exit: Exit.Exit<unknown, Tagged>): string | undefined => {
  if (Exit.isSuccess(exit))
    return Predicate.isObject(exit.value) && exit.value.isError === true ? "tool_error" : undefined
  return (
    Option.getOrUndefined(Exit.findErrorOption(exit))?._tag ?? (Cause.hasDies(exit.cause) ? "defect" : "interrupted")
  )
}

/** Effect's default tracer exports no spans, so a span is only worth its cost under another. */
const isTraced = (services: Context.Context<never>): boolean =>
  Context.get(services, Tracer.Tracer) !== Tracer.nativeTracer

/** The instruments of one peer. */
export interface Telemetry {
  /** Measures an operation. Where somebody is tracing, it gets a span, and the server its `traceparent`. */
  readonly operation: <A, E extends Tagged>(
    operation: Operation,
    server: Description,
    call: Call,
    send: (operation: Operation, call: Call) => Effect.Effect<A, E>
  ) => Effect.Effect<A, E>
  readonly negotiation: <A, E extends Tagged, R>(
    negotiate: Effect.Effect<A, E, R>,
    describe: (agreement: A) => Description
  ) => Effect.Effect<A, E, R>
  readonly restarted: (services: Context.Context<never>) => void
  readonly cacheHit: (services: Context.Context<never>) => void
}

/** Makes a peer's instruments. */
export const make = (peer: string, kind: "stdio" | "http", clock: Clock.Clock): Telemetry => {
  const own = { "mcp.peer.name": peer }
  const series = new Map<string, readonly [Metric.Metric<number, unknown>, Metric.Metric<number, unknown>]>()
  const seriesOf = (method: string, error: string | undefined) => {
    const key = error === undefined ? method : `${method} ${error}`
    const known = series.get(key)
    if (known !== undefined) return known
    const attributes = { "mcp.method.name": method, ...own, ...(error !== undefined && { "error.type": error }) }
    const made = [calls(attributes), duration(attributes)] as const
    series.set(key, made)
    return made
  }

  // The span is ended by hand, with the error's tag alone: its message and fields can echo arguments.
  const inSpan = <A, E extends Tagged, R>(
    name: string,
    attributes: object,
    body: (span: Tracer.Span) => Effect.Effect<A, E, R>
  ) =>
    Effect.acquireUseRelease(
      Effect.makeSpan(name, {
        kind: "client",
        attributes: { ...own, "network.transport": kind === "stdio" ? "pipe" : "tcp", ...attributes }
      }),
      (span) => Effect.withParentSpan(body(span), span, { captureStackTrace: false }),
      (span, exit) =>
        Effect.sync(() => {
          const error = errorType(exit)
          if (error !== undefined) span.attribute("error.type", error)
          span.end(clock.currentTimeNanosUnsafe(), error === undefined ? Exit.void : Exit.fail(error))
        })
    )

  const traced: Telemetry["operation"] = (operation, server, call, send) => {
    const { method, tool, params } = operation
    const prompt = method === "prompts/get" ? String(params.name) : undefined
    const attributes = {
      "mcp.method.name": method,
      "mcp.protocol.version": server.protocolVersion,
      ...(tool && { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name }),
      ...(prompt !== undefined && { "gen_ai.prompt.name": prompt })
    }
    return inSpan(`${method} ${tool?.name ?? prompt ?? ""}`.trim(), attributes, (span) => {
      // With tracing switched off, Effect hands out a placeholder span whose ids mean nothing.
      if (span.traceId.length === 32)
        call.meta = { ...call.meta, traceparent: `00-${span.traceId}-${span.spanId}-0${Number(span.sampled)}` }
      return send(operation, call)
    })
  }

  const [ownRestarts, ownHits] = [restarts(own), cacheHits(own)]
  return {
    operation: (operation, server, call, send) => {
      const startedAt = Timer.now(clock)
      return Effect.onExitPrimitive(
        isTraced(call.services) ? traced(operation, server, call, send) : send(operation, call),
        (exit) => {
          const [count, seconds] = seriesOf(operation.method, errorType(exit))
          const services = forMetrics(call.services)
          count.updateUnsafe(1, services)
          seconds.updateUnsafe((Timer.now(clock) - startedAt) / 1000, services)
          return undefined
        }
      )
    },
    negotiation: (negotiate, describe) =>
      Effect.contextWith((services: Context.Context<never>) =>
        isTraced(services)
          ? inSpan("server/discover", { "mcp.method.name": "server/discover" }, (span) =>
              Effect.tap(negotiate, (agreement) =>
                Effect.sync(() => span.attribute("mcp.protocol.version", describe(agreement).protocolVersion))
              )
            )
          : negotiate
      ),
    restarted: (services) => ownRestarts.updateUnsafe(1, forMetrics(services)),
    cacheHit: (services) => ownHits.updateUnsafe(1, forMetrics(services))
  }
}
