import { describe, expect, it } from "@effect/vitest"
import { Effect, Result, Schema } from "effect"
import { HttpClientRequest, HttpClientResponse } from "effect/http"
import * as HttpReply from "../../../src/transport/http/HttpReply.ts"
import { clients, type Hit, said, site, through, until } from "../../fixtures/http/Site.ts"

/** The messages in an event stream that arrives in pieces of these sizes, and the error that ended it. */
const read = Effect.fnUntraced(function* (bytes: Uint8Array, sizes: ReadonlyArray<number>, messageBytes = 1e6) {
  const body = new ReadableStream({
    start(controller) {
      for (let at = 0, n = 0; at < bytes.length; n++)
        controller.enqueue(bytes.subarray(at, (at += sizes[n % sizes.length] ?? Infinity)))
      controller.close()
    }
  })
  const messages: Array<string> = []
  const response = HttpClientResponse.fromWeb(HttpClientRequest.empty, new Response(body))
  const end = yield* Effect.result(
    HttpReply.readEvents({ receiver: { peer: "site", limits: { messageBytes } } }, response, (event) => {
      if (HttpReply.isMessage(event)) messages.push(event.data)
    })
  )
  return { messages, error: Result.isFailure(end) ? end.failure._tag : undefined }
})

const utf8 = (text: string) => new TextEncoder().encode(text)
const Sizes = Schema.Array(Schema.Literals([1, 1, 2, 3, 5, 17, 64]))
const Text = Schema.Array(
  Schema.Union([Schema.String, Schema.Literals(["é", "😀", "\u2028", "\uFEFF", "\n", "data:"])])
)
const Noise = Schema.Literals(["", ": ping\n", "id: 1\n", "retry: 10\n", "event: message\n", "x: y\n", "data:\n\n"])
const seeded = { arbitrary: { seed: 20_260_728, runs: 150 } }

describe("an event stream in any chunks", () => {
  it.effect.prop(
    "gives the messages that were sent",
    [Schema.Array(Schema.Tuple([Noise, Text])), Schema.Literals(["\n", "\r\n", "\r"]), Schema.Boolean, Sizes],
    ([events, newline, bom, sizes]) =>
      Effect.gen(function* () {
        const messages = events.map(([, text]) => JSON.stringify([text.join("")], null, 1))
        const stream = events.map(([noise], n) => `${noise}data: ${messages[n].replaceAll("\n", "\ndata:")}\n\n`)
        const bytes = utf8((bom ? "\uFEFF" : "") + stream.join("").replaceAll("\n", newline))
        const expected = messages.map((message) => message.replaceAll("\n ", "\n"))
        expect(yield* read(bytes, sizes)).toEqual({ messages: expected, error: undefined })
      }),
    seeded
  )

  it.effect.prop(
    "reads any bytes as it does in one piece",
    [Schema.Array(Schema.Union([Schema.Uint8Array, Noise, Schema.Literals(["data:", "\r", "\n", "\n\n"])])), Sizes],
    ([parts, sizes]) =>
      Effect.gen(function* () {
        const bytes = Buffer.concat(parts.map((part) => (typeof part === "string" ? utf8(part) : part)))
        expect(yield* read(bytes, sizes)).toEqual(yield* read(bytes, []))
      }),
    seeded
  )

  it.effect.each(["a", "é", "世", "😀"])("holds a message of %s to the limit in bytes", (character) =>
    Effect.gen(function* () {
      const message = character.repeat(120 / utf8(character).length)
      for (const sizes of [[], [1], [7]]) {
        const bytes = utf8(`data: ${message}\nid: 0123456789\n\n`.repeat(2))
        expect(yield* read(bytes, sizes, 120)).toEqual({ messages: [message, message], error: undefined })
        expect(yield* read(bytes, sizes, 119)).toEqual({ messages: [], error: "LimitExceeded" })
      }
    })
  )
})

describe.each(clients)("the message limit through %s", (_, client) => {
  const { hostFor } = through(client)
  const limited = { allowLegacy: true, limits: { messageBytes: 4096 } }
  const flood = (hit: Hit, piece: string) =>
    hit.isClosed || hit.response.write(piece, () => setImmediate(flood, hit, piece))
  const big = said("x".repeat(4096))

  const excesses: Record<string, (hit: Hit) => unknown> = {
    "a body": (hit) => hit.result(big),
    "an event": (hit) => hit.event(hit.reply(big)),
    "a body that never ends": (hit) => flood(hit, " ".repeat(1000)),
    "a line that never ends": (hit) => flood(hit.write("data: "), "x".repeat(1000)),
    "an event that never ends": (hit) => flood(hit.write(""), "data: x\n".repeat(200))
  }

  it.live.each(Object.keys(excesses))("%s fails its call alone, and is closed", (name) =>
    Effect.gen(function* () {
      const fitting = said("x".repeat(4000))
      const server = yield* site({
        on: { "tools/call": (hit, n) => (n === 1 ? excesses[name](hit) : hit.result(fitting)) }
      })
      const host = yield* hostFor(server, limited)
      const error = yield* Effect.flip(host.callTool("echo", {}, { idempotent: true }))
      expect(error).toMatchObject({ _tag: "LimitExceeded", limit: "messageBytes", max: 4096 })
      yield* until(() => server.hits("tools/call")[0].isClosed)
      expect(yield* host.callTool("echo")).toEqual(fitting)
    })
  )

  it.live("an error page that never ends is cut off, and reported by its status", () =>
    Effect.gen(function* () {
      const page = (hit: Hit) => (hit.response.writeHead(400), flood(hit, "x".repeat(1000)))
      const server = yield* site({ on: { "tools/call": page } })
      expect(yield* Effect.flip((yield* hostFor(server, limited)).callTool("echo"))).toMatchObject({ status: 400 })
      yield* until(() => server.hits("tools/call")[0].isClosed)
    })
  )

  it.live("it counts each event, not the stream", () =>
    Effect.gen(function* () {
      const chatty = (hit: Hit) => hit.write(`: ${"x".repeat(4000)}\n\n`.repeat(20)).event(hit.reply(said("ok")))
      const host = yield* hostFor(yield* site({ on: { "tools/call": chatty } }), limited)
      expect(yield* host.callTool("echo")).toEqual(said("ok"))
    })
  )

  it.live("on HTTP+SSE it costs the session, not the peer", () =>
    Effect.gen(function* () {
      const host = yield* hostFor(yield* site({ era: "sse" }), limited)
      expect((yield* Effect.flip(host.callTool("echo", { text: "x".repeat(4096) })))._tag).toBe("LimitExceeded")
      expect(yield* host.callTool("echo", { text: "ok" })).toEqual(said("ok"))
    })
  )
})
