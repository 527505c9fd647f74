import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from "node:zlib"
import { type Hit, said, site, through, until } from "../fixtures/http/Site.ts"

const { connect } = through()

const encoded = (hit: Hit, encoding: string, body: Uint8Array) =>
  hit.response.writeHead(200, { "content-type": "application/json", "content-encoding": encoding }).end(body)

it.live.each([
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
  ["identity", (text: string) => Buffer.from(text)]
] as const)("a reply in %s is decoded", ([encoding, encode]) =>
  Effect.gen(function* () {
    const text = "é".repeat(100_000)
    const server = yield* site({
      on: { "tools/call": (hit) => encoded(hit, encoding, encode(JSON.stringify(hit.reply(said(text))))) }
    })
    expect(yield* (yield* connect(server)).callTool("echo")).toEqual(said(text))
    expect(server.hits("tools/call")[0].headers["accept-encoding"]).toBe("gzip, br")
  })
)

it.live("the events of a compressed stream arrive as they are flushed, and cancelling closes it", () =>
  Effect.gen(function* () {
    const server = yield* site({
      on: {
        "tools/call": ({ response, message }) => {
          const gzip = createGzip()
          gzip.pipe(response.writeHead(200, { "content-type": "text/event-stream", "content-encoding": "gzip" }))
          const params = { progressToken: message.params._meta.progressToken, progress: 1 }
          gzip.write(`data: ${JSON.stringify({ jsonrpc: "2.0", method: "notifications/progress", params })}\n\n`)
          gzip.flush()
        }
      }
    })
    const reports: Array<unknown> = []
    const peer = yield* connect(server)
    const call = yield* Effect.forkChild(peer.callTool("echo", {}, { onProgress: (report) => reports.push(report) }))
    yield* until(() => reports.length > 0)
    yield* Fiber.interrupt(call)
    yield* until(() => server.hits("tools/call")[0].isClosed)
    expect(reports).toMatchObject([{ progress: 1 }])
  })
)

it.live("the limit holds for the decoded size, and the rest is never decoded", () =>
  Effect.gen(function* () {
    // Four gigabytes, as gzip members one after another.
    const bomb = Buffer.concat(Array(4096).fill(gzipSync(Buffer.alloc(1024 * 1024))))
    const server = yield* site({ on: { "tools/call": (hit) => encoded(hit, "gzip", bomb) } })
    const peer = yield* connect(server, { limits: { messageBytes: 8 * 1024 * 1024 }, callTimeout: "5 seconds" })
    expect(yield* Effect.flip(peer.callTool("echo"))).toMatchObject({ _tag: "LimitExceeded", limit: "messageBytes" })
  })
)

it.live("a body that is not what its header says is an error that names the fault", () =>
  Effect.gen(function* () {
    const server = yield* site({ on: { "tools/call": (hit) => encoded(hit, "gzip", Buffer.from("plain text")) } })
    const error = yield* Effect.flip((yield* connect(server)).callTool("echo"))
    expect(error).toMatchObject({ outcome: "may-have-run", message: expect.stringContaining("Z_DATA_ERROR") })
  })
)
