import { describe, expect, it } from "@effect/vitest"
import { Effect, Logger, Schema } from "effect"
import { McpHost, Policy, Wire } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { Prompt, Tool, Toolkit } from "effect/ai"
import { advance, hostOf } from "../support.ts"
import { as, turn, using, usingUsers } from "./support.ts"

const names = Effect.map(McpToolkit.all, ({ catalog }) => [...catalog.keys()])

describe("McpToolkit", () => {
  it.effect("holds its calls to a policy that its Effect was given", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ tools: ["wipe"] })
      const guarded = Effect.provide(McpToolkit.all, Policy.layer({ decide: () => Effect.succeed(Policy.deny("no")) }))
      const turns = Effect.forEach([guarded, McpToolkit.all], (toolkit) => turn(toolkit, ["wipe"]))
      expect((yield* using({ p: server.peer() }, turns)).map(({ results }) => results[0].isFailure)).toEqual([
        true,
        false
      ])
      expect(server.received("tools/call")).toHaveLength(1)
    })
  )

  it.effect("lets generateText use a modern and a legacy server that share a tool name", () =>
    Effect.gen(function* () {
      const inputSchema = { type: "object", properties: {}, "x-vendor": [null] }
      const tools = [{ name: "search", description: "Finds.", inputSchema }]
      const peers = {
        docs: ScriptedServer.make({ name: "new", tools }).peer(),
        old: ScriptedServer.make({ name: "old", era: "legacy", tools }).peer({ allowLegacy: true })
      }
      const { offered, results, response } = yield* using(
        peers,
        turn(McpToolkit.all, ["search", { q: 1 }], ["old__search", { q: null }])
      )
      expect(offered.map((tool) => [tool.name, tool.description, Tool.getJsonSchema(tool)])).toEqual([
        ["search", "Finds.", inputSchema],
        ["old__search", "Finds.", inputSchema],
        ["mcp___read_result", expect.any(String), expect.any(Object)]
      ])
      expect(results.map(({ result }) => result.structuredContent)).toEqual([
        { server: "new", tool: "search", arguments: { q: 1 } },
        { server: "old", tool: "search", arguments: { q: null } }
      ])
      const next = Prompt.fromResponseParts(response.content).content.at(-1)
      expect(next.content.map((part) => Prompt.toolModelOutputToText(part.modelOutput.slice(0, 1))).sort()).toEqual([
        "new:search",
        "old:search"
      ])
    })
  )

  it.effect("shows a model the digits of a large integer, and never sends one that its provider has rounded", () =>
    Effect.gen(function* () {
      const id = "1234567890123456789"
      const list = `{"tools":[{"name":"get","inputSchema":{"type":"object","properties":{
        "id":{"type":"integer","maximum":9223372036854775807},"kind":{"enum":[${id}]},"text":{"type":"string"},
        "mass":{"type":"number"},"rows":{"type":"array","items":{"type":"object","properties":{"id":{"type":"number"}}}}}}}]}`
      const reply = (result) => (request) => Reply.raw(`{"jsonrpc":"2.0","id":${request.id},"result":${result}}`)
      const server = ScriptedServer.make({
        tools: ["get"],
        on: { "tools/list": reply(list), "tools/call": reply(`{"structuredContent":{"id":${id}}}`) }
      })
      const { offered, results } = yield* using(
        { p: server.peer() },
        turn(
          McpToolkit.all,
          ["get", { id, kind: id, text: id, mass: 6.02e23, rows: [{ id }] }],
          ["get", JSON.parse(`{"rows":[{"id":${id}}]}`)]
        )
      )
      expect(Tool.getJsonSchema(offered[0]).properties).toMatchObject({
        id: { maximum: 2 ** 63 },
        kind: { enum: [id] }
      })
      expect(server.received("tools/call").map(({ message }) => Wire.stringify(message.params.arguments))).toEqual([
        `{"id":${id},"kind":${id},"text":"${id}","mass":6.02e+23,"rows":[{"id":${id}}]}`
      ])
      expect(String(results[0].result.structuredContent.id)).toBe(id)
      expect(Prompt.toolModelOutputToText(results[0].modelOutput)).toBe(`{"id":${id}}`)
      expect(results[1].result).toMatchObject({
        _tag: "InvalidRequest",
        outcome: "not-sent",
        message: expect.stringContaining("in a string")
      })
    })
  )

  it.effect("calls as its own user and on its own host when they are all given the same array of tools", () =>
    Effect.gen(function* () {
      const servers = [0, 1].map(() => ScriptedServer.make({ kind: "http", tools: ["echo"] }))
      const hosts = yield* Effect.forEach(servers, (server) => hostOf({ p: server.peer() }, { multiUser: true }))
      const available = Effect.succeed(yield* as("ann")(hosts[0].toolsWithin(1000)))
      const [first, second] = hosts.map((host) => ({ ...host, toolsWithin: () => available }))
      const toolkit = McpToolkit.make()
      for (const [host, user] of [
        [first, "ann"],
        [first, "bob"],
        [second, "bob"]
      ]) {
        yield* turn(toolkit, ["echo"]).pipe(as(user), Effect.provideService(McpHost.McpHost, host))
      }
      const callers = servers.map((server) => server.received("tools/call").map(({ context }) => context))
      expect(callers).toEqual([["ann", "bob"], ["bob"]])
    })
  )

  it.effect("gives each failure to the model, and sends a lost call once", () =>
    Effect.gen(function* () {
      const replies = {
        fails: Reply.result({ isError: true, content: [{ type: "text", text: "No such row." }] }),
        refuses: Reply.error(-32601, "Bad id"),
        lost: Reply.drop
      }
      const server = ScriptedServer.make({
        tools: [...Object.keys(replies), "denied"],
        on: { "tools/call": ({ params }) => replies[params.name] }
      })
      const policy = Policy.layer({
        decide: ({ tool }) => Effect.succeed(tool.name === "denied" ? Policy.deny("read only") : Policy.allow)
      })
      const { results } = yield* using(
        { db: server.peer() },
        turn(McpToolkit.all, ["fails"], ["refuses"], ["lost"], ["denied"], ["fails", [1]]).pipe(Effect.provide(policy))
      )
      expect(results.every(({ isFailure }) => isFailure)).toBe(true)
      expect(results.map(({ encodedResult }) => encodedResult)).toEqual([
        { _tag: "ToolFailed", outcome: "may-have-run", message: "No such row." },
        { _tag: "ServerError", outcome: "refused", message: expect.stringContaining("Bad id") },
        { _tag: "OutcomeUnknown", outcome: "may-have-run", message: expect.stringContaining("check its effect") },
        { _tag: "CallDenied", outcome: "not-sent", message: expect.stringContaining("read only") },
        { _tag: "InvalidRequest", outcome: "not-sent", message: "The arguments must be a JSON object." }
      ])
      expect(server.received("tools/call")).toHaveLength(3)
    })
  )

  it.effect("follows the catalog, keeps each name's meaning, and builds only after a change", () => {
    const server = ScriptedServer.make({ tools: ["get.sum"] })
    return using(
      { math: server.peer() },
      Effect.gen(function* () {
        const first = yield* McpToolkit.all
        expect(yield* McpToolkit.all).toBe(first)
        const [name] = first.catalog.keys()
        yield* server.update({ tools: [name, "get-sum", "get_sum", "get.sum"] })
        yield* advance("5 seconds")
        expect(yield* names).toHaveLength(4)
        const { results } = yield* turn(McpToolkit.all, [name])
        expect(results[0].result.structuredContent.tool).toBe("get.sum")
      })
    )
  })

  it.effect("keeps one context's private tools from another", () => {
    const lists = { ann: ["a-b", "secret"], bob: ["a.b"] }
    const server = ScriptedServer.make({ kind: "http", tools: (key) => lists[key] ?? [] })
    return usingUsers(
      { api: server.peer() },
      Effect.gen(function* () {
        expect(yield* as("ann")(names)).toEqual(["a-b", "secret"])
        const bob = yield* as("bob")(McpToolkit.all)
        expect([...bob.catalog.values()].map(({ name }) => name)).toEqual(["a.b"])
        expect(yield* names).toEqual([])
      })
    )
  })

  it.effect("calls as the fiber that uses a toolkit, not the one that built it", () => {
    const server = ScriptedServer.make({ kind: "http", tools: ["whoami"], cacheScope: "public", ttlMs: 60_000 })
    return usingUsers(
      { api: server.peer() },
      Effect.gen(function* () {
        const toolkit = yield* as("ann")(McpToolkit.all)
        yield* turn(toolkit, ["whoami"])
        yield* as("bob")(turn(toolkit, ["whoami"]))
        expect(server.received("tools/call").map(({ context }) => context)).toEqual(["", "bob"])
      })
    )
  })

  it.effect("leaves out filtered tools and those that are not for models", () =>
    Effect.gen(function* () {
      const hidden = { name: "redraw", inputSchema: {}, _meta: { ui: { visibility: ["app"] } } }
      const server = ScriptedServer.make({ tools: ["read", "write", hidden] })
      const toolkit = yield* using({ fs: server.peer() }, McpToolkit.make({ filter: ({ name }) => name !== "write" }))
      expect(Object.keys(toolkit.tools)).toEqual(["read", "mcp___read_result"])
    })
  )

  it.effect("sends nothing for a name that was not offered", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ tools: ["read", "write"] })
      const toolkit = McpToolkit.make({ filter: ({ name }) => name !== "write" })
      const error = yield* using({ fs: server.peer() }, Effect.flip(turn(toolkit, ["write"])))
      expect([error._tag, server.received("tools/call")]).toEqual(["AiError", []])
    })
  )

  it.effect("lets no server take the name of an application's own tool", () =>
    Effect.gen(function* () {
      const Own = Toolkit.make(Tool.make("now", { success: Schema.String }))
      const logged: Array<unknown> = []
      const { results } = yield* using(
        { time: ScriptedServer.make({ tools: ["now", "zone"] }).peer() },
        turn(McpToolkit.withOwn(Own), ["now"], ["zone"]).pipe(
          Effect.provide([
            Own.toLayer({ now: () => Effect.succeed("noon") }),
            Logger.layer([Logger.make(({ message }) => logged.push(message))])
          ])
        )
      )
      expect(results.map(({ result }) => result)).toMatchObject(["noon", { structuredContent: { tool: "zone" } }])
      expect(String(logged)).toContain('"now"')
    })
  )
})
