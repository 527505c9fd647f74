/** The merged catalog as an Effect AI toolkit. */
import * as AiTool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { restrictionsOf } from "../auth/Services.ts"
import type { Host, Tool } from "../host/Host.ts"
import { McpHost } from "../host/Host.ts"
import type { CallOptions } from "../rpc/Call.ts"
import * as Json from "../internal/Json.ts"
import { quote, some } from "../internal/Text.ts"
import * as Wire from "../protocol/Wire.ts"
import * as ModelName from "./ModelName.ts"
import * as ModelNumbers from "./ModelNumbers.ts"
import * as ModelOutput from "./ModelOutput.ts"

export { Failure } from "./ModelOutput.ts"

/** A catalog tool as Effect AI sees it. It succeeds with the server's result, and its failures go to the model. */
export type ModelTool = AiTool.Tool<
  string,
  {
    readonly parameters: typeof Schema.Unknown
    readonly success: typeof Wire.CallToolResult
    readonly failure: typeof ModelOutput.Failure
    readonly failureMode: "return"
  }
>

/** The tools of one version of the catalog, by model name, with their handlers. */
export interface McpToolkit extends Toolkit.WithHandler<Record<string, ModelTool>> {
  /** The catalog tool behind each model name. */
  readonly catalog: ReadonlyMap<string, Tool>
}

/** Which tools a model gets, and how they are called. */
export interface Options {
  /** Keeps a tool. It must depend on the tool alone: it is asked once for each version of the catalog. */
  readonly filter?: ((tool: Tool) => boolean) | undefined
  /** Options for each call, such as a deadline or a progress handler. */
  readonly callOptions?: ((tool: Tool) => CallOptions | undefined) | undefined
}

/** The MCP Apps extension lets a server keep a tool for its own user interface. */
const isForModels = (tool: Tool): boolean => {
  const visibility = Json.at(tool._meta, ["ui", "visibility"])
  return !Array.isArray(visibility) || visibility.includes("model")
}

const define = (name: string, tool: Tool): ModelTool =>
  AiTool.dynamic(name, {
    description: tool.description ?? tool.title,
    parameters: ModelNumbers.plainSchema(tool.inputSchema),
    success: Wire.CallToolResult,
    failure: ModelOutput.Failure,
    failureMode: "return",
    toModelOutput: ModelOutput.parts
    // A provider's strict mode refuses most schemas that were not written for it.
  }).annotate(AiTool.Strict, false)

const invalidRequest = (message: string): Effect.Effect<never, ModelOutput.Failure> =>
  Effect.fail({ _tag: "InvalidRequest", outcome: "not-sent", message })

const handler =
  (host: Host, tool: Tool, options: Options) =>
  (params: unknown): Effect.Effect<Wire.CallToolResult, ModelOutput.Failure> => {
    const given = params ?? {}
    if (!Json.isObject(given)) return invalidRequest("The arguments must be a JSON object.")
    const args = ModelNumbers.exactArguments(tool.inputSchema, given)
    if (Result.isFailure(args)) return invalidRequest(args.failure)
    return Effect.matchEffect(host.callTool(tool.name, args.success, options.callOptions?.(tool)), {
      onFailure: (error) => Effect.fail(ModelOutput.hostFailure(error)),
      onSuccess: (result) =>
        result.isError === true ? Effect.fail(ModelOutput.toolFailure(result)) : Effect.succeed(result)
    })
  }

const build = Effect.fnUntraced(function* (host: Host, tools: ReadonlyArray<Tool>, options: Options) {
  const kept = tools.filter((tool) => isForModels(tool) && (options.filter?.(tool) ?? true))
  const named = yield* Effect.forEach(kept, (tool) => Effect.map(ModelName.of(tool.name), (name) => ({ name, tool })))
  const definitions = Toolkit.make(...named.map(({ name, tool }) => define(name, tool)))
  const handlers = Object.fromEntries(named.map(({ name, tool }) => [name, handler(host, tool, options)]))
  // Handlers keep the services of the fiber that makes them. With none, one user's credentials cannot reach another.
  const services = yield* Effect.setContext(definitions.toHandlers(handlers), Context.empty())
  const resolved = yield* Effect.provideContext(definitions, services)
  return { ...resolved, catalog: new Map(named.map(({ name, tool }) => [name, tool])) } satisfies McpToolkit
})

/**
 * A toolkit to pass to `generateText`, `streamText` or a `Chat`. Each use reads the catalog in the authorization
 * context of its fiber. Keep the Effect: it builds again only when the catalog has changed.
 */
export const make = (options: Options = {}): Effect.Effect<McpToolkit, never, McpHost> => {
  // Users who are given the same array of tools share a toolkit. It holds nothing of any user, but it calls one host.
  const cache = new WeakMap<Host, WeakMap<ReadonlyArray<Tool>, McpToolkit>>()
  return Effect.gen(function* () {
    const host = yield* McpHost
    const built = cache.get(host) ?? new WeakMap<ReadonlyArray<Tool>, McpToolkit>()
    cache.set(host, built)
    const tools = yield* host.tools
    const toolkit = built.get(tools) ?? (yield* build(host, tools, options))
    built.set(tools, toolkit)
    // A policy that is provided to the toolkit's Effect holds for its calls, which run later and elsewhere.
    const policies = restrictionsOf(yield* Effect.context<never>())
    if (policies.mapUnsafe.size === 0) return toolkit
    return { ...toolkit, handle: (...call) => Effect.provideContext(toolkit.handle(...call), policies) }
  })
}

/** Every tool of the host. */
export const all: Effect.Effect<McpToolkit, never, McpHost> = make()

/**
 * The application's own tools beside the catalog's. An own tool keeps its name whatever a server lists: the server's
 * tool of that name is left out, with a warning in the log.
 */
export const withOwn = <Own extends Record<string, AiTool.Any>, E, R>(
  own: Effect.Effect<Toolkit.WithHandler<Own>, E, R>,
  mcp: Effect.Effect<McpToolkit, never, McpHost> = all
): Effect.Effect<Toolkit.WithHandler<Record<string, Own[keyof Own] | ModelTool>>, E, R | McpHost> =>
  Effect.gen(function* () {
    const local = yield* own
    const remote = yield* mcp
    const hidden = Object.keys(local.tools).filter((name) => remote.catalog.has(name))
    if (hidden.length > 0) {
      yield* Effect.logWarning(
        `The application's own tools hide the servers' ${some(hidden, quote)}. Rename them to offer both.`
      )
    }
    const handle = (...call: Parameters<McpToolkit["handle"]>): unknown =>
      Object.hasOwn(local.tools, call[0]) ? local.handle(...call) : remote.handle(...call)
    // Each handler gets only its own names, which a type keyed by `string` cannot say.
    return { tools: { ...remote.tools, ...local.tools }, handle } as Toolkit.WithHandler<
      Record<string, Own[keyof Own] | ModelTool>
    >
  })
