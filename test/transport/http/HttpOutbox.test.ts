import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Logger, Semaphore } from "effect"
import { NodeHttp } from "effect-mcp-host/node"
import { defaults } from "../../../src/protocol/Limits.ts"
import { open, transportOf } from "../../fixtures/http/Bare.ts"
import { site, through, until } from "../../fixtures/http/Site.ts"

const cancel = (requestId: number) => ({ method: "notifications/cancelled", params: { requestId } })
const session = Effect.fnUntraced(function* (server, receiver = {}) {
  const bare = yield* open(yield* transportOf(server, NodeHttp.layer), receiver)
  yield* Effect.andThen(bare.handshake, bare.ask("ping"))
  return bare
})
const logTo = (lines: Array<string>) =>
  Effect.provide(Logger.layer([Logger.make(({ message }) => void lines.push(String(message)))]))

it.live("2,000 calls that are interrupted at once are all cancelled", () =>
  Effect.gen(function* () {
    // Each response ends early and is polled again in an hour, so no call holds a socket.
    const server = yield* site({
      era: "legacy",
      on: { "tools/call": (hit) => hit.write("id: 1\nretry: 3600000\ndata:\n\n").end() }
    })
    const peer = yield* through().connect(server, { allowLegacy: true, limits: { requests: 3000 } })
    const calls = []
    while (calls.length < 2000) {
      for (let n = 0; n < 100; n++) calls.push(yield* Effect.forkChild(peer.callTool("echo")))
      yield* server.hit("tools/call", calls.length)
    }
    yield* Fiber.interruptAll(calls)
    yield* server.hit("notifications/cancelled", 2000)
    expect(new Set(server.hits("notifications/cancelled").map(({ message }) => message.params.requestId))).toEqual(
      new Set(server.hits("tools/call").map(({ message }) => message.id))
    )
  })
)

it.live("notifications, replies and DELETE go through the throttle, and leave before the session ends", () =>
  Effect.gen(function* () {
    const server = yield* site({ era: "legacy" })
    const sockets = Semaphore.makeUnsafe(1)
    let throttled = 0
    const throttle = (exchange) => sockets.withPermit(Effect.suspend(() => (throttled++, exchange)))
    yield* Effect.scoped(
      Effect.map(session(server, { throttle }), ({ connection, tell }) => {
        for (let id = 0; id < 200; id++) tell(cancel(id))
        connection.send({ text: JSON.stringify({ jsonrpc: "2.0", id: "a", result: {} }) })
      })
    )
    expect(server.hits("notifications/cancelled")).toHaveLength(200)
    expect(
      server
        .hits()
        .slice(-2)
        .map(({ what }) => what)
    ).toEqual(["reply", "DELETE"])
    expect(throttled).toBe(203)
    expect(server.connections).toBeLessThan(5)
  })
)

it.live("a throttle that stays full delays the end by seconds only, and what it held back is logged", () =>
  Effect.gen(function* () {
    const [server, lines] = [yield* site({ era: "legacy" }), []]
    let isFull = false
    const throttle = (exchange) => (isFull ? Effect.never : exchange)
    yield* Effect.map(session(server, { throttle }), ({ tell }) => {
      isFull = true
      for (let id = 0; id < 50; id++) tell(cancel(id))
    }).pipe(Effect.scoped, logTo(lines))
    expect(server.hits("DELETE")).toEqual([])
    expect(lines).toEqual([expect.stringMatching(/^50 of the notifications and replies to "site" did not arrive/)])
  })
)

it.live("notifications that the server turns away are logged once", () =>
  Effect.gen(function* () {
    const [server, lines] = [
      yield* site({ era: "legacy", on: { "notifications/cancelled": (hit) => hit.status(503) } }),
      []
    ]
    const { tell } = yield* logTo(lines)(session(server))
    for (let id = 0; id < 50; id++) tell(cancel(id))
    yield* until(() => lines.length > 0)
    expect(lines).toEqual([expect.stringMatching(/^50 .* HTTP 503/)])
  })
)

it.live.each([
  ["many", 110_000, "", defaults],
  ["large", 100, "x".repeat(10_000), { ...defaults, messageBytes: 100_000 }]
] as const)("a server that leaves too %s replies unread loses its connection", ([, count, padding, limits]) =>
  Effect.gen(function* () {
    const server = yield* site({ era: "legacy", on: { reply: () => {} } })
    const { connection, heard } = yield* session(server, { limits })
    for (let n = 0; n < count; n++) connection.send({ text: JSON.stringify({ id: `${padding}${n}`, result: {} }) })
    expect(heard.closed).toMatchObject([{ reason: "closed" }])
    yield* Effect.andThen(server.hit("reply", 32), Effect.sleep(50))
    expect(server.hits("reply")).toHaveLength(32)
  })
)
