import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Schema } from "effect"
import { AuthContext, Policy } from "effect-mcp-host"
import { Reply } from "effect-mcp-host/testing"
import { advance, itAsOperator, settle } from "../support.ts"
import { as, begin, eras, gate, names, noticed, row, serve, serveUsers, text } from "./world.ts"

const always = (decision) => () => Effect.succeed(decision)

describe.each(eras)("the policy (%s)", (era) => {
  const ruled = (rules, script, options) => Effect.provide(serve({ era, ...script }, options), Policy.layer(rules))

  itAsOperator("sees peer, trust, identity, tool and arguments, in the caller's context", () =>
    Effect.gen(function* () {
      const seen = []
      const decide = (request) =>
        Effect.map(Effect.service(AuthContext.Current), ({ key }) => (seen.push({ ...request, key }), Policy.allow))
      const { host } = yield* Effect.provide(serveUsers({ era }), Policy.layer({ decide }))
      expect(yield* as("alice", text(host.callTool("p/echo", { n: 1 })))).toBe("p:echo")
      expect(seen).toMatchObject([
        {
          peer: "p",
          trust: "untrusted",
          serverInfo: { name: "p" },
          tool: { name: "echo" },
          arguments: { n: 1 },
          key: "alice"
        }
      ])
    })
  )

  it.effect.each([
    ["denies", { decide: always(Policy.deny("no")) }],
    ["asks, with nobody to ask", { decide: always(Policy.ask("sure?")) }],
    ["asks, and is told no", { decide: always(Policy.ask("sure?")), confirm: always(false) }],
    ["asks, and the asking fails", { decide: always(Policy.ask("sure?")), confirm: () => Effect.fail("closed") }],
    ["throws", { decide: () => JSON.parse("{") }],
    ["gives no decision", { decide: always(undefined) }]
  ])("sends nothing if it %s", ([, rules]) =>
    Effect.gen(function* () {
      const { host, sent } = yield* ruled(rules)
      for (const call of [host.callTool("echo"), host.callToolAs(Schema.Unknown, "p/echo")])
        expect(yield* Effect.flip(call)).toMatchObject({
          _tag: "CallDenied",
          peer: "p",
          tool: "echo",
          outcome: "not-sent"
        })
      expect(sent("tools/call")).toEqual([])
    })
  )

  it.effect("is not passed by a tool that changed before a retry", () =>
    Effect.gen(function* () {
      const tools = (readOnlyHint) => [{ name: "echo", inputSchema: {}, annotations: { readOnlyHint } }]
      const decide = ({ tool }) => Effect.succeed(tool.annotations.readOnlyHint ? Policy.allow : Policy.deny("writes"))
      const on = { "tools/call": ({ count }) => (count === 1 ? Reply.error(-32020) : undefined) }
      const { host, server, sent } = yield* ruled({ decide }, { kind: "http", tools: tools(true), on })
      yield* server.update({ tools: tools(false) }, { quietly: true })
      yield* Effect.flip(host.callTool("echo"))
      expect(sent("tools/call")).toHaveLength(1)
    })
  )

  it.effect("can be narrowed by a caller, and never widened", () =>
    Effect.gen(function* () {
      for (const [outer, inner] of [
        [Policy.allow, Policy.deny("no")],
        [Policy.deny("no"), Policy.allow]
      ]) {
        const { host } = yield* ruled({ decide: always(outer) })
        const error = yield* Effect.flip(Effect.provide(host.callTool("echo"), Policy.layer({ decide: always(inner) })))
        expect(error._tag).toBe("CallDenied")
      }
    })
  )

  it.effect("stays in force under a second policy that a part of the caller adds", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({ era })
      const call = host
        .callTool("echo")
        .pipe(
          Effect.provide(Policy.layer({ decide: always(Policy.allow) })),
          Effect.provide(Policy.layer({ decide: always(Policy.deny("no")) }))
        )
      expect((yield* Effect.exit(call))._tag).toBe("Failure")
    })
  )

  const confirming = Effect.fnUntraced(function* () {
    const [door, asked] = [gate(), []]
    const confirm = ({ serverInfo }) => (asked.push(serverInfo.name), Effect.as(door.wait, true))
    const world = yield* ruled({ decide: always(Policy.ask("sure?")), confirm })
    return { ...world, door, asked, call: yield* begin(text(world.host.callTool("echo"))) }
  })

  it.effect("asks off the clock, and once, though the server restarts meanwhile", () =>
    Effect.gen(function* () {
      const { door, asked, call, server, sent } = yield* confirming()
      yield* server.crash
      yield* advance("1 hour")
      yield* door.open
      expect(yield* Fiber.join(call)).toBe("p:echo")
      expect([asked, sent("tools/call").length]).toEqual([["p"], 1])
    })
  )

  it.effect("asks again if the server comes back as another", () =>
    Effect.gen(function* () {
      const { door, asked, call, server } = yield* confirming()
      yield* Effect.andThen(server.update({ name: "other" }), server.crash)
      yield* door.open
      yield* Fiber.join(call)
      expect(asked).toEqual(["p", "other"])
    })
  )

  it.effect("sends nothing for a caller who is interrupted while it asks", () =>
    Effect.gen(function* () {
      const { door, call, sent } = yield* confirming()
      yield* Fiber.interrupt(call)
      yield* door.open
      expect(sent("tools/call")).toEqual([])
    })
  )
})

describe.each(eras)("what the operator sets (%s)", (era) => {
  it.effect("a pinned identity holds on every connection, and grants no trust", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ era }, { serverName: "p" })
      expect(yield* row(host)).toMatchObject({ state: "ready", trust: "untrusted" })
      yield* Effect.andThen(server.update({ name: "other" }), server.crash)
      const error = yield* Effect.flip(host.callTool("echo"))
      expect(error).toMatchObject({
        _tag: "PeerUnavailable",
        reason: { _tag: "IdentityMismatch", expected: "p", actual: "other" }
      })
      yield* advance("1 hour")
      expect(server.connections()).toEqual({ made: 2, open: 0 })
      expect([sent("tools/list").length, sent("tools/call").length]).toEqual([1, 0])
    })
  )

  it.effect.each([
    [{ includeTools: ["read"] }, ["read"]],
    [{ excludeTools: ["wipe", "later"] }, ["read"]],
    [{ includeTools: ["read", "wipe"], excludeTools: ["wipe"] }, ["read"]],
    [{ includeTools: [] }, []]
  ])("the filter %j holds in the list and at call time", ([filter, left]) =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ era, tools: ["read", "wipe"] }, filter)
      yield* Effect.andThen(server.update({ tools: ["read", "wipe", "later"] }), settle)
      expect(yield* names(host.tools)).toEqual(left)
      for (const name of ["wipe", "p/wipe", "later", "wip"]) {
        expect(yield* Effect.flip(host.callTool(name))).toMatchObject({ _tag: "UnknownTool", suggestions: [] })
      }
      expect(sent("tools/call")).toEqual([])
    })
  )
})

describe.each(eras)("a tool's result (%s)", (era) => {
  const counted = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] }
  /** The tool returns its arguments as the whole result. */
  const mirror = (outputSchema) =>
    serve({
      era,
      tools: [{ name: "echo", inputSchema: {}, outputSchema }],
      on: { "tools/call": ({ params }) => Reply.result(params.arguments) }
    })

  it.effect("is held to its outputSchema, unless it is an error", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* mirror(counted)
      expect((yield* host.callTool("echo", { structuredContent: { n: 1 } })).structuredContent).toEqual({ n: 1 })
      expect((yield* host.callTool("echo", { structuredContent: {}, isError: true })).isError).toBe(true)
      for (const result of [{ structuredContent: { n: "1" } }, { content: [] }]) {
        const error = yield* Effect.flip(host.callTool("echo", result, { idempotent: true }))
        expect(error).toMatchObject({ _tag: "InvalidOutput", outcome: "may-have-run", result })
      }
      expect(sent("tools/call")).toHaveLength(4)
    })
  )

  it.effect("is passed on, with a notice, if its schema cannot be compiled without fetching", () =>
    Effect.gen(function* () {
      const { host } = yield* mirror({ $ref: "other.json" })
      expect((yield* host.callTool("echo", { structuredContent: { n: 1 } })).structuredContent).toEqual({ n: 1 })
      expect(yield* noticed(host, "OutputUnchecked")).toMatchObject([{ tool: "echo" }])
    })
  )

  it.effect("is decoded by the caller's Schema", () =>
    Effect.gen(function* () {
      const { host } = yield* mirror()
      const Count = Schema.Struct({ n: Schema.FiniteFromString })
      const said = (words) => ({ content: [{ type: "text", text: words }] })
      expect(yield* host.callToolAs(Count, "echo", { structuredContent: { n: "1" } })).toEqual({ n: 1 })
      expect(yield* host.callToolAs(Count, "echo", said('{"n":"2"}'))).toEqual({ n: 2 })
      expect(yield* host.callToolAs(Schema.String, "echo", said("42"))).toBe("42")
      expect(yield* Effect.flip(host.callToolAs(Count, "p/echo", said("two")))).toMatchObject({
        _tag: "InvalidOutput",
        peer: "p",
        tool: "echo",
        result: said("two")
      })
      expect(yield* Effect.flip(host.callToolAs(Count, "echo", { ...said("no"), isError: true }))).toMatchObject({
        _tag: "ToolFailed",
        result: said("no")
      })
    })
  )
})
