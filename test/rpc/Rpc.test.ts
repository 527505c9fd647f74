import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { Wire } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { during, hostOf, settle } from "../support.ts"
import { connectTo, line } from "../peer/connect.ts"

const said = (text: string) => ({ content: [{ type: "text", text }] })

describe.each(["modern", "legacy"])("a %s connection", (era) => {
  const open = Effect.fnUntraced(function* (call, options = {}) {
    const server = ScriptedServer.make({ era, tools: ["t"], on: { "tools/call": call } })
    const notices = []
    const client = yield* connectTo(server.peer({ allowLegacy: true, ...options }), notices)
    yield* client.tools
    notices.length = 0
    return { server, client, notices }
  })

  it.effect("gives each caller its own reply, in whatever order they come", () =>
    Effect.gen(function* () {
      const { client } = yield* open(({ params: { arguments: args } }) =>
        Effect.as(Effect.sleep(100 - args.n), Reply.text(`${args.n}`))
      )
      const numbers = Array.from({ length: 50 }, (_, n) => n)
      const results = yield* during(
        100,
        Effect.forEach(numbers, (n) => client.callTool("t", { n }), { concurrency: "unbounded" })
      )
      expect(results.map(({ content }) => Number(Wire.textOf(content)))).toEqual(numbers)
    })
  )

  it.effect("matches an id that is echoed as a string", () =>
    Effect.gen(function* () {
      const { client } = yield* open(({ id }) => Reply.raw(line({ id: `${id}`, result: said("yes") })))
      expect(yield* client.callTool("t")).toEqual(said("yes"))
    })
  )

  it.effect("takes for the reply neither a request or log line with its id, nor a stray or second reply", () =>
    Effect.gen(function* () {
      const { client } = yield* open(({ id }) =>
        Reply.raw(
          line({ id, method: "ping" }),
          JSON.stringify({ id, error: "a log line" }),
          line({ id: id + 100, result: said("stray") }),
          line({ id: null, error: { code: -32700 } }),
          line({ id, result: said("first") }),
          line({ id, result: said("second") })
        )
      )
      expect([yield* client.callTool("t"), yield* client.callTool("t")]).toEqual([said("first"), said("first")])
    })
  )

  it.effect("skips what is not JSON-RPC with one notice, and unknown notifications and blank lines with none", () =>
    Effect.gen(function* () {
      const { server, client, notices } = yield* open(undefined)
      yield* server.send("", " \r", line({ method: "notifications/vendor", params: { a: 1 } }))
      expect(notices).toEqual([])
      yield* server.send("Listening", "42", "null", `{"level":30}`, "[INFO] up", "{broken", "[[1]]")
      expect((yield* client.callTool("t")).content).toEqual(said("scripted:t").content)
      expect(notices).toMatchObject([{ _tag: "Noise" }])
    })
  )

  it.effect("reads a batch", () =>
    Effect.gen(function* () {
      const { client } = yield* open(({ id }) =>
        Reply.raw(`[${line({ method: "x" })},${line({ id, result: said("in") })}]`)
      )
      expect(yield* client.callTool("t")).toEqual(said("in"))
    })
  )

  const kept = { content: [{ type: "hologram", depth: null }], structuredContent: { a: null }, vendor: [null] }
  it.effect.each([
    ["no content as none", {}, { content: [] }],
    [
      "null protocol fields as absent",
      { content: null, isError: null, structuredContent: null, _meta: null },
      { content: [] }
    ],
    ["a null in a block as absent", { content: [{ type: "text", text: "a", annotations: null }] }, said("a")],
    ["unknown fields, unknown content and the user's nulls as they are", kept, kept]
  ])("reads %s", ([, sent, read]) =>
    Effect.gen(function* () {
      const { client } = yield* open(Reply.result(sent))
      expect(yield* client.callTool("t")).toStrictEqual(read)
    })
  )

  it.effect.each([
    [
      "an error",
      Reply.error(-32602, "Bad", { a: 1 }),
      { _tag: "ServerError", code: -32602, data: { a: 1 }, outcome: "may-have-run" }
    ],
    ["a result that is no object", Reply.result(7), { _tag: "InvalidResult", outcome: "may-have-run" }],
    ["content that is no list", Reply.result({ content: "a" }), { _tag: "InvalidResult" }],
    [
      "endless nesting",
      ({ id }) => Reply.raw(`{"jsonrpc":"2.0","id":${id},"result":{"a":${"[".repeat(1e5)}${"]".repeat(1e5)}}}`),
      { _tag: "LimitExceeded", limit: "depth" }
    ]
  ])("fails one call on %s, and serves the next", ([, reply, error]) =>
    Effect.gen(function* () {
      const { server, client } = yield* open(reply)
      expect(yield* Effect.flip(client.callTool("t"))).toMatchObject(error)
      yield* server.update({ on: {} })
      expect((yield* client.callTool("t")).structuredContent.tool).toBe("t")
    })
  )

  it.effect("sends nothing for arguments that are not JSON", () =>
    Effect.gen(function* () {
      const { server, client } = yield* open(undefined)
      expect(yield* Effect.flip(client.callTool("t", { n: NaN }))).toMatchObject({
        _tag: "InvalidRequest",
        outcome: "not-sent"
      })
      expect(server.received("tools/call")).toEqual([])
    })
  )

  it.effect("fails the calls in flight when it closes, and says of later ones that they were not sent", () =>
    Effect.gen(function* () {
      const { server, client } = yield* open(Reply.silence)
      const call = Effect.flip(client.callTool("t"))
      const fiber = yield* Effect.forkChild(Effect.all([call, call], { concurrency: 2 }))
      yield* Effect.andThen(settle, server.crash)
      expect([...(yield* Fiber.join(fiber)), yield* call].map(({ outcome }) => outcome)).toEqual([
        "may-have-run",
        "may-have-run",
        "not-sent"
      ])
    })
  )
})

it.effect("ids are integers from 1, and are not used again on a second connection", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({ era: "legacy", tools: ["t"], on: { "server/discover": Reply.crash() } })
    const host = yield* hostOf({ p: server.peer({ allowLegacy: true }) })
    yield* host.callTool("t")
    expect(server.received().flatMap(({ message }) => message.id ?? [])).toEqual([1, 2, 3, 4])
  })
)

it.effect("a legacy server's ping is answered and its other requests are refused, during the handshake too", () =>
  Effect.gen(function* () {
    const requests = [
      line({ id: 0, method: "roots/list" }),
      line({ id: 2, method: "ping" }),
      line({ id: "x", method: "vendor/ask" })
    ]
    const server = ScriptedServer.make({ era: "legacy", on: { initialize: () => server.send(...requests) } })
    yield* connectTo(server.peer({ allowLegacy: true }))
    yield* Effect.andThen(server.send(...requests), settle)
    const replies = server.received().flatMap(({ method, message }) => (method === undefined ? [message] : []))
    const refusal = { error: { code: -32601, message: "Method not found" } }
    for (const reply of [
      { id: 0, ...refusal },
      { id: 2, result: {} },
      { id: "x", ...refusal }
    ]) {
      expect(replies.filter(({ id }) => id === reply.id)).toEqual(Array(2).fill({ jsonrpc: "2.0", ...reply }))
    }
  })
)

it.effect("a JSON log line with an id and an error is not taken for the answer to the probe", () =>
  Effect.gen(function* () {
    const log = JSON.stringify({ level: "warn", id: 1, error: "no cache yet" })
    const server = ScriptedServer.make({ on: { "server/discover": () => server.send(log) } })
    expect((yield* connectTo(server.peer())).era).toBe("modern")
  })
)
