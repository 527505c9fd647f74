/** The smaller demands of the specification on a client. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, PubSub, Stream } from "effect"
import { Input, Peer } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { settle } from "../support.ts"
import { begin, eras, erasAndKinds, form, names, serve, text } from "./world.ts"

const accept = Effect.succeed({ action: "accept" })
const page = { mode: "url", message: "Sign in", url: "https://example.com/login", elicitationId: "e1" }
const notification = (method, params) => JSON.stringify({ jsonrpc: "2.0", method, params })

/** A server whose one tool puts these questions at once, and a call of it that says how it ended. */
const asking = Effect.fnUntraced(function* (era, handlers, method, params, times = 1) {
  const askAll = ({ ask }) =>
    Effect.asVoid(Effect.replicateEffect(ask(method, params), times, { concurrency: "unbounded" }))
  const world = yield* Effect.provide(serve({ era, on: { "tools/call": askAll } }), Input.layer(handlers))
  const replies = () => world.server.received().flatMap(({ method, message }) => (method === undefined ? message : []))
  return {
    ...world,
    replies,
    call: Effect.match(world.host.callTool("echo"), {
      onSuccess: () => "answered",
      onFailure: (error) => error.message
    })
  }
})

describe.each(eras)("in the %s era", (era) => {
  it.effect("a form's answer that breaks its schema is not sent", () =>
    Effect.gen(function* () {
      const handlers = { form: () => Effect.succeed({ action: "accept", content: { age: "thirty" } }) }
      const { call, server } = yield* asking(era, handlers, "elicitation/create", form())
      expect(yield* call).toMatch(era === "modern" ? /"age" is not of the type integer/ : /client refused/)
      expect(JSON.stringify(server.received())).not.toContain("thirty")
    })
  )

  it.effect.each(["/srv/app", "https://example.com", "file:///srv/../etc", "file:///srv/%2E%2e/etc", "file:///srv/.."])(
    "the root %s is not sent",
    (uri) =>
      Effect.gen(function* () {
        const { call, server } = yield* asking(
          era,
          { roots: () => Effect.succeed([{ uri: "file:///a..b" }, { uri }]) },
          "roots/list"
        )
        expect(yield* call).toContain(era === "modern" ? `the root "${uri}"` : "client refused")
        expect(JSON.stringify(server.received())).not.toContain(uri)
      })
  )

  it.effect.each([true, false])("sampling with tools needs samplingTools (%s)", (samplingTools) =>
    Effect.gen(function* () {
      const given = []
      const sampling = ({ tools }) =>
        Effect.sync(() => (given.push(tools), { role: "assistant", model: "m", content: [] }))
      const request = { messages: [], maxTokens: 1, tools: [{ name: "t", inputSchema: {} }] }
      const { call, server } = yield* asking(era, { sampling, samplingTools }, "sampling/createMessage", request)
      expect([(yield* call) === "answered", given.length]).toEqual([samplingTools, Number(samplingTools)])
      expect(server.received().some(({ text }) => text.includes(`"sampling":{"tools":{}}`))).toBe(samplingTools)
    })
  )

  it.effect("a list begins again after an invalid cursor, and not for ever", () =>
    Effect.gen(function* () {
      let refusals = 1
      const on = { "tools/list": ({ params }) => (params.cursor && refusals-- > 0 ? Reply.error(-32602) : undefined) }
      const { host, server, sent } = yield* serve({ era, tools: ["a", "b"], pageSize: 1, on, ttlMs: 1000 })
      expect([yield* names(host.tools), sent("tools/list").map(({ params }) => params.cursor)]).toEqual([
        ["a", "b"],
        [undefined, "1", undefined, "1"]
      ])
      refusals = Infinity
      yield* host.refresh()
      expect(server.received("tools/list").length).toBeLessThanOrEqual(4 + 12)
    })
  )

  it.effect("a list begins again if it changes between two pages", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({
        era,
        tools: ["a", "b", "c"],
        pageSize: 2,
        on: {
          "tools/list": ({ count }) =>
            count === 2 ? Effect.as(server.update({ tools: ["b", "c"] }), undefined) : undefined
        }
      })
      const client = yield* Effect.provide(Peer.connect(), server.peer({ allowLegacy: true }))
      expect(yield* names(client.tools)).toEqual(["b", "c"])
    })
  )

  it.effect.each([-32602, -32002])("a resource that is missing (%i) is a typed error", (code) =>
    Effect.gen(function* () {
      const { host } = yield* serve({
        era,
        resources: [],
        on: { "resources/read": Reply.error(code, "No such thing") }
      })
      expect(yield* Effect.flip(host.readResource("p", "doc:x"))).toMatchObject({
        _tag: "ResourceNotFound",
        uri: "doc:x",
        code,
        outcome: "refused"
      })
    })
  )
})

it.effect.each(erasAndKinds)("messageBytes counts the bytes that would be sent ($era, $kind)", (script) =>
  Effect.gen(function* () {
    const { host, sent } = yield* serve(
      { ...script, on: { "tools/call": Reply.text("") } },
      { limits: { messageBytes: 2000 } }
    )
    yield* host.callTool("echo", { text: "a".repeat(1000) })
    expect(yield* Effect.flip(host.callTool("echo", { text: "語".repeat(1000) }))).toMatchObject({
      limit: "messageBytes",
      outcome: "not-sent"
    })
    expect(sent("tools/call")).toHaveLength(1)
  })
)

describe("a legacy server", () => {
  it.effect("of 2024-11-05 is asked for completions, which it cannot declare", () =>
    Effect.gen(function* () {
      const request = { ref: { type: "ref/prompt", name: "x" }, argument: { name: "a", value: "" } }
      const { host, server } = yield* serve({ era: "legacy", versions: ["2024-11-05"], prompts: ["x"] })
      expect((yield* Effect.flip(host.complete("p", request)))._tag).toBe("MissingCapability")
      yield* server.update({ on: { "completion/complete": Reply.result({ completion: { values: ["b"] } }) } })
      expect((yield* host.complete("p", request)).values).toEqual(["b"])
    })
  )

  it.effect.each([
    [{ form: () => accept }, -32602],
    [{}, -32601]
  ])("that asks in a mode with no handler gets the right code (%#)", ([handlers, code]) =>
    Effect.gen(function* () {
      const { call, replies } = yield* asking("legacy", handlers, "elicitation/create", page)
      yield* call
      expect(replies()).toMatchObject([{ error: { code } }])
    })
  )

  it.effect.each([
    [100, "answered"],
    [101, "limit inputRequests"]
  ])("may ask %i questions at once: %s", ([times, outcome]) =>
    Effect.gen(function* () {
      expect(
        yield* (yield* asking("legacy", { form: () => accept }, "elicitation/create", form(), times)).call
      ).toContain(outcome)
    })
  )

  it.effect("is told when the roots change", () =>
    Effect.gen(function* () {
      const changes = yield* PubSub.unbounded()
      const { sent } = yield* asking("legacy", {
        roots: () => Effect.succeed([]),
        rootChanges: Stream.fromPubSub(changes)
      })
      expect(sent("initialize")[0].params.capabilities).toEqual({ roots: { listChanged: true } })
      yield* Effect.all([settle, PubSub.publish(changes, "moved"), settle])
      expect(sent("notifications/roots/list_changed")).toHaveLength(1)
    })
  )

  it.effect("that says a page is complete has the call sent again, with no word from the person", () =>
    Effect.gen(function* () {
      const on = {
        "tools/call": ({ count }) =>
          count === 1 ? Reply.error(-32042, "Sign in", { elicitations: [page] }) : undefined
      }
      const { host, server } = yield* Effect.provide(
        serve({ era: "legacy", on }),
        Input.layer({ url: () => Effect.never })
      )
      const call = yield* begin(text(host.callTool("echo")))
      const complete = (elicitationId) =>
        Effect.andThen(server.send(notification("notifications/elicitation/complete", { elicitationId })), settle)
      yield* complete("another")
      expect(call.pollUnsafe()).toBeUndefined()
      yield* complete("e1")
      expect(yield* Fiber.join(call)).toBe("p:echo")
    })
  )
})
