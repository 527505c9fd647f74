import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Schema } from "effect"
import { McpHost, Policy } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { Tool, Toolkit } from "effect/ai"
import { ResultStore } from "../../src/ai/ResultStore.ts"
import { advance, during } from "../support.ts"
import { objections } from "./providers.mjs"
import { argumentsAt, as, noticesOf, said, turn, using, usingUsers } from "./support.ts"

const many = (count: number) => Array.from({ length: count }, (_, at) => `tool_${at}`)
const namesOf = (toolkit) => Effect.map(toolkit, ({ tools }) => Object.keys(tools))
const fixed = ["search_tools", "describe_tool", "call_tool", "read_result"].map((name) => `mcp___${name}`)
const inputSchema = { type: "object", properties: { number: { type: "integer" } }, required: ["number"] }
const merge = { name: "merge.pr", description: "Merges a pull request.", inputSchema }

describe("a large catalog", () => {
  it.effect("is searched, described and called through a fixed set of tools", () => {
    const server = ScriptedServer.make({ tools: [...many(400), merge, "merge_hidden"] })
    const toolkit = McpToolkit.make({
      always: ({ name }) => name === "tool_7",
      visible: ({ name }) => name !== "merge_hidden"
    })
    return using(
      { git: server.peer() },
      Effect.gen(function* () {
        const { offered } = yield* turn(toolkit)
        expect([offered.map(({ name }) => name), objections(offered)]).toEqual([["tool_7", ...fixed], []])
        expect(yield* noticesOf("BudgetExceeded")).toMatchObject([{ peer: "git", total: 401 }])

        const { tools } = JSON.parse(yield* said(toolkit, "mcp___search_tools", { query: "merge a PR", limit: "3" }))
        expect(tools).toMatchObject([{ server: "git", description: merge.description, parameters: "number" }])
        const [{ name }] = tools
        expect(JSON.parse(yield* said(toolkit, "mcp___describe_tool", { name }))).toEqual({ ...merge, name })
        const call = (params) => said(toolkit, "mcp___call_tool", params)
        expect(yield* call({ name, arguments: '{"number":"4"}' })).toContain("scripted:merge.pr")

        expect(yield* call({ name: "merge_hidden", arguments: {} })).toContain("no tool of this name")
        expect(yield* call({ name, number: 4 })).toContain('inside "arguments"')
        const denying = Policy.layer({ decide: ({ tool }) => Effect.succeed(Policy.deny(`not ${tool.name}`)) })
        expect(yield* Effect.provide(call({ name, arguments: {} }), denying)).toContain("not merge.pr")
        expect(argumentsAt(server)).toEqual([{ number: 4 }])
      })
    )
  })

  it.effect("begins where a request would have more than 128 tools, the application's own among them", () => {
    const Own = Toolkit.make(Tool.make("now", { success: Schema.String }))
    return using(
      { p: ScriptedServer.make({ tools: many(127) }).peer() },
      Effect.gen(function* () {
        expect(yield* namesOf(McpToolkit.all)).toHaveLength(128)
        expect(yield* namesOf(McpToolkit.withOwn(Own))).toEqual([...fixed, "now"])
        expect(yield* namesOf(McpToolkit.make({ budget: { definitions: 1000 } }))).toEqual(fixed)
        expect(yield* namesOf(McpToolkit.make({ budget: { tools: 10 }, always: () => true }))).toHaveLength(10)
        expect(Exit.hasDies(yield* Effect.exit(McpToolkit.make({ budget: { tools: NaN } })))).toBe(true)
      }).pipe(Effect.provide(Own.toLayer({ now: () => Effect.succeed("noon") })))
    )
  })

  it.effect("can be left to the provider's own search", () =>
    Effect.gen(function* () {
      const toolkit = McpToolkit.make({ overBudget: "defer", always: ({ name }) => name === "tool_7" })
      const { offered, results } = yield* using(
        { p: ScriptedServer.make({ tools: many(200) }).peer() },
        turn(toolkit, ["tool_9"])
      )
      const loaded = offered.filter(({ annotations }) => !Context.get(annotations, Tool.DeferLoading))
      expect([offered.length, loaded.map(({ name }) => name)]).toEqual([201, ["tool_7", "mcp___read_result"]])
      expect(results[0].result.structuredContent.tool).toBe("tool_9")
    })
  )
})

describe("a long result", () => {
  const marker = /\n\[Cut at character \d+ of \d+\. To read on, call mcp___read_result with (\{.*\})\.\]$/
  const serverOf = (text: string, isError = false) =>
    ScriptedServer.make({
      kind: "http",
      tools: ["get"],
      on: { "tools/call": Reply.result({ isError, content: [{ type: "text", text }] }) }
    })

  it.effect.each([false, true])("reaches the application whole and the model in pages (isError: %s)", (isError) => {
    const whole = "a😀 ".repeat(1000)
    const toolkit = McpToolkit.make({ budget: { result: 1002 } })
    return using(
      { p: serverOf(whole, isError).peer() },
      Effect.gen(function* () {
        const [{ result, encodedResult }] = (yield* turn(toolkit, ["get"])).results
        expect((isError ? result.result : result).content[0].text).toBe(whole)
        if (isError) expect(Object.keys(encodedResult)).toEqual(["_tag", "outcome", "message"])
        const pages = [yield* said(toolkit, "get")]
        for (let next; (next = marker.exec(pages.at(-1)));)
          pages.push(yield* said(toolkit, "mcp___read_result", JSON.parse(next[1])))
        expect(pages.map((page) => page.isWellFormed())).toEqual([true, true, true, true])
        expect(pages.map((page) => page.replace(marker, "")).join("")).toBe(whole)
      })
    )
  })

  it.effect("is cut by default, and kept for its own user for an hour", () =>
    usingUsers(
      { p: serverOf("x".repeat(12_000_000)).peer() },
      Effect.gen(function* () {
        const first = yield* as("ann")(said(McpToolkit.all, "get"))
        expect(first.replace(marker, "")).toBe("x".repeat(50_000))
        const readOn = said(McpToolkit.make(), "mcp___read_result", JSON.parse(marker.exec(first)[1]))
        expect(yield* as("ann")(readOn)).toContain("Cut at character 100000 of 12000000")
        expect(yield* as("bob")(readOn)).toBe("No result is kept under this id.")
        yield* advance("1 hour")
        expect(yield* as("ann")(readOn)).toBe("No result is kept under this id.")
      })
    )
  )

  it("makes room at the cost of the user who holds most", () => {
    const [store, long] = [new ResultStore(), "x".repeat(15_000_000)]
    const kept = ["ann", ...Array(6).fill("bob")].map((user) => {
      const reader = { user, now: 0, length: 10 }
      const { id } = JSON.parse(marker.exec(store.cut(long, reader))[1])
      return () => store.read(id, 0, reader) !== undefined
    })
    expect(kept.map((isKept) => isKept())).toEqual([true, false, false, false, true, true, true])
  })
})

describe("a peer that is not ready", () => {
  const slow = (method: string, delay) =>
    ScriptedServer.make({ kind: "http", tools: ["late"], on: { [method]: () => Effect.sleep(delay) } })
  const offered = Effect.map(McpToolkit.all, ({ catalog }) => [...catalog.keys()])

  it.effect.each(["server/discover", "tools/list"])(
    "delays one turn by 3 seconds if %s is slow, and joins later",
    (method) =>
      usingUsers(
        {
          good: ScriptedServer.make({ kind: "http", tools: ["early"] }).peer(),
          slow: slow(method, "10 seconds").peer()
        },
        as("ann")(
          Effect.gen(function* () {
            expect(yield* during("3 seconds", offered)).toEqual(["early"])
            expect(yield* offered).toEqual(["early"])
            expect(yield* noticesOf("NotReady")).toMatchObject([{ peer: "slow", afterMs: 3000 }])
            yield* advance("7 seconds")
            expect(yield* during("3 seconds", offered)).toEqual(["early", "late"])
          })
        )
      )
  )

  it.effect("is not started by a turn or a search if it was stopped as idle", () => {
    const server = ScriptedServer.make({ tools: ["report"] })
    const toolkit = McpToolkit.make({ budget: { tools: 1 } })
    return using(
      { p: server.peer({ idleTimeout: "1 minute" }) },
      Effect.gen(function* () {
        yield* toolkit
        yield* advance("2 minutes")
        expect(yield* said(toolkit, "mcp___search_tools", { query: "reports" })).toContain('"name":"report"')
        expect(yield* McpHost.McpHost.use((host) => host.searchTools("reports"))).toHaveLength(1)
        expect(server.connections()).toEqual({ made: 1, open: 0 })
      })
    )
  })

  it.effect("is waited for by an operator who would have no tools, unless a wait is given", () =>
    using(
      { slow: slow("server/discover", "10 seconds").peer() },
      Effect.gen(function* () {
        const patient = yield* Effect.forkChild(offered)
        expect(yield* during("1 second", namesOf(McpToolkit.make({ wait: "1 second" })))).toEqual([])
        yield* advance("9 seconds")
        expect(yield* Fiber.join(patient)).toEqual(["late"])
      })
    )
  )
})
