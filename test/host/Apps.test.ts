import { describe, expect, it } from "@effect/vitest"
import { Effect, Schema } from "effect"
import { Apps, McpHost, Policy } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { said, turn, using } from "../ai/support.ts"
import { settle } from "../support.ts"

const uri = "ui://chart"
const mimeType = "text/html;profile=mcp-app"
const toolOf = (name: string, ui?: object) => ({ name, inputSchema: { type: "object" }, _meta: { ui } })

const serverOf = (content: object = {}, tools: Array<unknown> = [toolOf("chart", { resourceUri: uri })]) =>
  ScriptedServer.make({
    tools,
    resources: [],
    on: { "resources/read": Reply.result({ contents: [{ uri, mimeType, text: "<p>Hi", ...content }] }) }
  })

const viewOf = (name: string) => McpHost.McpHost.use((host) => Effect.flatMap(host.tool(name), Apps.view))
const called = (server) => server.received("tools/call").map(({ message }) => message.params.name)

describe("a view", () => {
  it.effect.each(["modern", "legacy"])("is declared to a %s server", (era) =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era })
      const defaults = { extensions: Apps.extension }
      yield* using(
        { a: server.peer({ allowLegacy: true }) },
        McpHost.McpHost.use((host) => host.ready),
        { defaults }
      )
      const [{ text }] = server.received(era === "modern" ? "tools/list" : "initialize")
      expect(text).toContain(`"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["${mimeType}"]}}`)
    })
  )

  it.effect("comes from its tool's server, with a policy that allows only what was declared", () => {
    const csp = { connectDomains: ["wss://live.example.com:8443"], resourceDomains: ["https://*.example.com"] }
    const [a, b] = [
      serverOf(),
      serverOf({ text: undefined, blob: btoa("<p>B"), _meta: { ui: { csp, prefersBorder: true } } })
    ]
    return using(
      { a: a.peer(), b: b.peer() },
      Effect.gen(function* () {
        const view = yield* viewOf("b/chart")
        expect(view).toMatchObject({ peer: "b", uri, html: "<p>B", meta: { csp, prefersBorder: true } })
        expect(yield* Schema.encodeEffect(Apps.View)(view)).toEqual(view)
        expect(a.received("resources/read")).toEqual([])
        expect(view.contentSecurityPolicy.split("; ")).toEqual(
          expect.arrayContaining([
            "connect-src wss://live.example.com:8443",
            "script-src 'self' 'unsafe-inline' https://*.example.com",
            "frame-src 'none'"
          ])
        )
        const { contentSecurityPolicy } = yield* viewOf("a/chart")
        expect(contentSecurityPolicy).toMatch(/^default-src 'none'; .*connect-src 'none'/)
        expect(contentSecurityPolicy).not.toMatch(/[.*]/)
      })
    )
  })

  it.effect("is found under the deprecated key, and a plain tool has none", () => {
    const server = serverOf({}, ["plain", { ...toolOf("old"), _meta: { "ui/resourceUri": uri } }])
    return using(
      { a: server.peer() },
      Effect.gen(function* () {
        expect([yield* viewOf("plain"), server.received("resources/read")]).toEqual([undefined, []])
        expect((yield* viewOf("old")).html).toBe("<p>Hi")
      })
    )
  })

  it.effect.each([
    ["another scheme", serverOf({ uri: "file:///a" }, [toolOf("chart", { resourceUri: "file:///a" })])],
    ["another type", serverOf({ mimeType: "text/html" })],
    ["another resource", serverOf({ uri: "ui://other" })],
    ["broken Base64", serverOf({ text: undefined, blob: "%" })],
    ["origins that are no list", serverOf({ _meta: { ui: { csp: { frameDomains: "a.com" } } } })],
    ...["*", "https:", "https://*", "'unsafe-eval'", "a.com; script-src *", "a.com *", "a.com\n", 'a.com/"', 1].map(
      (origin) => [JSON.stringify(origin), serverOf({ _meta: { ui: { csp: { resourceDomains: [origin] } } } })]
    )
  ])("is refused for %s", ([, server]) =>
    Effect.map(using({ a: server.peer() }, Effect.flip(viewOf("chart"))), (error) =>
      expect(error).toMatchObject({ _tag: "InvalidView", peer: "a" })
    )
  )
})

const tools = [
  "plain",
  toolOf("refresh", { visibility: ["app"] }),
  toolOf("malformed", { visibility: "app" }),
  toolOf("secret", { visibility: ["model"] }),
  toolOf("nobody", { visibility: [] })
]

describe("a view's call", () => {
  const view = { peer: "a" }
  const outcome = (name: string) =>
    Effect.match(Apps.callTool(view, name, { n: 1 }), { onSuccess: () => "ran", onFailure: ({ _tag }) => _tag })

  it.effect("reaches only the tools of its own server that are visible to apps", () => {
    const [a, b] = [ScriptedServer.make({ tools }), ScriptedServer.make({ tools: ["other", "a/missing"] })]
    return using(
      { a: a.peer(), b: b.peer() },
      Effect.gen(function* () {
        const outcomes = yield* Effect.forEach(
          ["plain", "refresh", "secret", "nobody", "other", "b/other", "missing"],
          outcome
        )
        expect(outcomes).toEqual([
          "ran",
          "ran",
          "CallDenied",
          "CallDenied",
          "UnknownTool",
          "UnknownTool",
          "UnknownTool"
        ])
        expect((yield* Effect.flip(Apps.callTool(view, undefined)))._tag).toBe("InvalidRequest")
        expect((yield* Effect.flip(Apps.callTool(view, "secre"))).message).not.toContain("secret")
        yield* McpHost.McpHost.use((host) => host.callTool("secret"))
        expect([called(a), called(b)]).toEqual([["plain", "refresh", "secret"], []])
      })
    )
  })

  it.effect("cannot spell the address of another server's tool", () => {
    const other = ScriptedServer.make({ tools: ["pay"] })
    return using(
      { a: ScriptedServer.make().peer(), "a/b": other.peer() },
      Effect.map(outcome("b/pay"), (tag) => expect([tag, called(other)]).toEqual(["CallDenied", []]))
    )
  })

  it.effect("is judged by the present definition, and by every other policy", () => {
    const server = ScriptedServer.make({ tools })
    const Deny = Policy.layer({ decide: () => Effect.succeed(Policy.deny("no")) })
    return using(
      { a: server.peer() },
      Effect.gen(function* () {
        expect([yield* outcome("plain"), yield* Effect.provide(outcome("plain"), Deny)]).toEqual(["ran", "CallDenied"])
        yield* Effect.andThen(server.update({ tools: [toolOf("plain", { visibility: ["model"] })] }), settle)
        expect([yield* outcome("plain"), called(server)]).toEqual(["CallDenied", ["plain"]])
      })
    )
  })
})

it.effect("a tool that is not for models is not offered, deferred, found, described, suggested or called", () => {
  const server = ScriptedServer.make({ tools })
  const budget = { definitions: 1 }
  const searching = McpToolkit.make({ budget, always: () => true })
  const hidden = /refresh|malformed|nobody/
  return using(
    { a: server.peer() },
    Effect.gen(function* () {
      for (const toolkit of [McpToolkit.all, McpToolkit.make({ budget, overBudget: "defer" })]) {
        const names = (yield* turn(toolkit)).offered.map(({ name }) => name)
        expect(names.filter((name) => !name.startsWith("mcp___"))).toEqual(["plain", "secret"])
      }
      const found = yield* said(searching, "mcp___search_tools", { query: "refresh malformed nobody secret" })
      expect(found).toContain("secret")
      expect(found).not.toMatch(hidden)
      for (const name of ["refresh", "refres", "a/refresh", "malformed"]) {
        for (const call of [
          ["mcp___describe_tool", { name }],
          ["mcp___call_tool", { name, arguments: {} }]
        ]) {
          const answer = yield* said(searching, ...call)
          expect(answer).toContain("There is no tool of this name.")
          expect(answer).not.toMatch(hidden)
        }
      }
      expect(called(server)).toEqual([])
    })
  )
})
