import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { clients, type Hit, notify, said, site, through, until } from "../../fixtures/http/Site.ts"

const calling = (answer: (hit: Hit, count: number) => unknown) => site({ on: { "tools/call": answer } })
const mirroring = (name: string, properties: object) => ({ name, inputSchema: { type: "object", properties } })
const region = { region: { type: "string", "x-mcp-header": "Region" } }

const losses: Record<string, (hit: Hit) => unknown> = {
  "a cut socket": (hit) => hit.cut(),
  "a stream that ends with no answer": (hit) => hit.write("id: 1\nretry: 1\ndata:\n\n").end(),
  "a stream cut inside an event": (hit) => hit.write(`data: {"jsonrpc":`).cut(),
  "a body cut short": (hit) => hit.response.writeHead(200, { "content-length": 99 }).write("{", hit.cut),
  "an empty 202": (hit) => hit.status(202),
  "a 500": (hit) => hit.status(500),
  "a 502": (hit) => hit.status(502),
  "a 503": (hit) => hit.status(503),
  "a 504": (hit) => hit.status(504)
}

describe.each(clients)("modern HTTP through %s", (_, client) => {
  const { connect, hostFor } = through(client)

  it.live("each request has its headers, and no session is taken up or invented", () =>
    Effect.gen(function* () {
      const server = yield* site({ capabilities: { tools: {}, resources: {} } })
      server.on["tools/list"] = (hit) => hit.result({ tools: server.tools }, { "mcp-session-id": "offered" })
      yield* Effect.scoped(
        Effect.gen(function* () {
          const peer = yield* connect(server, { headers: { "X-Team": "blue" } })
          yield* peer.callTool("echo")
          yield* peer.readResource("file:///é")
        })
      )
      expect(server.hits().map(({ headers }) => [headers["mcp-method"], headers["mcp-name"]])).toEqual([
        ["server/discover", undefined],
        ["tools/list", undefined],
        ["tools/call", "echo"],
        ["resources/read", "=?base64?ZmlsZTovLy/DqQ==?="]
      ])
      for (const { headers } of server.hits()) {
        expect(headers).toMatchObject({
          accept: "application/json, text/event-stream",
          "content-type": "application/json",
          "mcp-protocol-version": "2026-07-28",
          "x-team": "blue"
        })
        expect(Object.keys(headers).filter((name) => /session|event-id|trace|b3/.test(name))).toEqual([])
      }
    })
  )

  it.live("a stream gives progress and then the result, without waiting for its end", () =>
    Effect.gen(function* () {
      const server = yield* calling((hit) => {
        const { progressToken } = hit.message.params._meta
        hit.write(": hello\n\nevent: other\ndata: 1\n\n")
        for (const progress of [1, 2])
          hit.event({ method: "notifications/progress", params: { progressToken, progress } })
        hit.event(hit.reply(said("é😀")))
      })
      const seen: Array<number> = []
      const onProgress = ({ progress }) => Effect.sync(() => seen.push(progress))
      expect(yield* (yield* connect(server)).callTool("echo", {}, { onProgress })).toEqual(said("é😀"))
      expect(seen).toEqual([1, 2])
    })
  )

  it.live("replies that come in any order reach their own callers", () =>
    Effect.gen(function* () {
      const texts = Array.from({ length: 16 }, (_, n) => `é${n}`)
      const server = yield* calling(
        (_, n) =>
          n === 16 &&
          server
            .hits("tools/call")
            .reverse()
            .map((h) => h.usual())
      )
      const host = yield* hostFor(server)
      const results = yield* Effect.forEach(texts, (text) => host.callTool("echo", { text }), { concurrency: 16 })
      expect(results).toEqual(texts.map(said))
    })
  )

  it.live("an error belongs to its POST whatever its id, and a result under another's id reaches nobody", () =>
    Effect.gen(function* () {
      const server = yield* calling(() => {})
      const peer = yield* connect(server)
      const first = yield* Effect.forkChild(Effect.flip(peer.callTool("echo")))
      const waiting = yield* server.hit("tools/call")
      server.on["tools/call"] = (hit) => hit.status(200, waiting.reply(said("stolen")))
      expect((yield* Effect.flip(peer.callTool("echo")))._tag).toBe("InvalidResult")
      waiting.error(400, -32602, { id: null })
      expect(yield* Fiber.join(first)).toMatchObject({ _tag: "ServerError", code: -32602 })
    })
  )

  it.live("parameters and names are mirrored, each as one header value", () =>
    Effect.gen(function* () {
      const server = yield* site()
      const hostile = "a\r\nX-Injected: 1"
      server.tools = [mirroring(hostile, { ...region, n: { type: "integer", "x-mcp-header": "N" } })]
      const peer = yield* connect(server)
      yield* peer.callTool(hostile, { region: hostile, n: -7 })
      yield* peer.callTool(hostile, { region: "", n: null })
      const [first, second] = server.hits("tools/call").map(({ headers }) => headers)
      const encoded = `=?base64?${btoa(hostile)}?=`
      expect(first).toMatchObject({ "mcp-name": encoded, "mcp-param-region": encoded, "mcp-param-n": "-7" })
      expect(first).not.toHaveProperty("x-injected")
      expect(second).toHaveProperty("mcp-param-region", "")
      expect(second).not.toHaveProperty("mcp-param-n")
    })
  )

  it.live("a tool with an invalid annotation is left out, with a notice", () =>
    Effect.gen(function* () {
      const server = yield* site()
      server.tools.push(mirroring("bad", { a: { type: "string", "x-mcp-header": "A: b" } }))
      const host = yield* hostFor(server)
      expect((yield* host.tools).map(({ name }) => name)).toEqual(["echo"])
      expect((yield* host.status).notices).toMatchObject([{ _tag: "Skipped", items: [{ name: "bad" }] }])
      expect((yield* Effect.flip(host.callTool("site/bad")))._tag).toBe("UnknownTool")
    })
  )

  it.live("HeaderMismatch lists again, despite a fresh list, and retries once", () =>
    Effect.gen(function* () {
      const server = yield* calling((hit) => (hit.headers["mcp-param-region"] ? hit.usual() : hit.error(400, -32020)))
      server.on["tools/list"] = (hit) => hit.result({ tools: server.tools, ttlMs: 3_600_000 })
      const host = yield* hostFor(server)
      yield* host.tools
      server.tools = [mirroring("echo", region)]
      expect(yield* host.callTool("echo", { region: "eu", text: "ok" })).toEqual(said("ok"))
      expect(server.hits("tools/call")).toHaveLength(2)
      yield* host.callTool("echo", { region: "eu" })
      expect(server.hits("tools/call")).toHaveLength(3)

      expect(yield* Effect.flip(host.callTool("echo"))).toMatchObject({ _tag: "HeaderMismatch", outcome: "refused" })
      expect(server.hits("tools/call")).toHaveLength(5)
    })
  )

  it.live.each(["before", "after"])("interruption %s the response begins closes it, and sends nothing", (when) =>
    Effect.gen(function* () {
      const server = yield* calling((hit, n) => (n > 1 ? hit.usual() : when === "after" && hit.write(":\n\n")))
      const host = yield* hostFor(server)
      const call = yield* Effect.forkChild(host.callTool("echo"))
      const hit = yield* server.hit("tools/call")
      yield* Effect.andThen(Effect.sleep(5), Fiber.interrupt(call))
      yield* until(() => hit.isClosed)
      expect(yield* host.callTool("echo", { text: "next" })).toEqual(said("next"))
      expect(server.hits("notifications/cancelled")).toEqual([])
    })
  )

  it.live("a deadline closes the stream", () =>
    Effect.gen(function* () {
      const server = yield* calling((hit) => hit.write(":\n\n"))
      const host = yield* hostFor(server)
      yield* host.tools
      const error = yield* Effect.flip(host.callTool("echo", {}, { callTimeout: 40 }))
      expect(error).toMatchObject({ _tag: "RequestTimeout", outcome: "may-have-run" })
      yield* until(() => server.hits().every(({ isClosed }) => isClosed))
    })
  )

  it.live.each(Object.keys(losses))("after %s a write is not sent again, and an idempotent call is", (name) =>
    Effect.gen(function* () {
      const server = yield* calling((hit, n) => (n <= 2 ? losses[name](hit) : hit.usual()))
      const host = yield* hostFor(server)
      expect((yield* Effect.flip(host.callTool("echo")))._tag).toBe("OutcomeUnknown")
      expect(server.hits("tools/call")).toHaveLength(1)

      expect(yield* host.callTool("echo", { text: "again" }, { idempotent: true })).toEqual(said("again"))
      expect(new Set(server.hits("tools/call").map(({ message }) => message.id)).size).toBe(3)
      expect(server.hits("GET")).toEqual([])
      expect(server.hits("server/discover")).toHaveLength(1)
    })
  )

  it.live.each([400, 401, 403, 404, 413, 429])("HTTP %i refuses a call once, and keeps the era", (status) =>
    Effect.gen(function* () {
      const server = yield* calling((hit, n) => (n === 1 ? hit.status(status) : hit.usual()))
      const host = yield* hostFor(server, { allowLegacy: true })
      expect(yield* Effect.flip(host.callTool("echo"))).toMatchObject({ status, outcome: "refused" })
      yield* host.callTool("echo")
      expect(server.hits("tools/call")).toHaveLength(2)
      expect(server.hits("initialize")).toEqual([])
    })
  )

  it.live("a lost listen stream is opened with a new id and no Last-Event-ID, and the list fetched again", () =>
    Effect.gen(function* () {
      const server = yield* site({ capabilities: { tools: { listChanged: true } } })
      const host = yield* hostFor(server)
      const counts = (tools: number) =>
        Stream.runHead(Stream.filter(host.changes, ({ peers }) => peers[0].tools === tools))
      const first = yield* server.hit("subscriptions/listen")
      expect(first.message.params.notifications).toEqual({ toolsListChanged: true })
      yield* counts(1)

      server.tools.push(mirroring("announced", {}))
      notify(first.write("id: 7\n"), "notifications/tools/list_changed")
      yield* counts(2)

      server.tools.push(mirroring("missed", {}))
      first.cut()
      yield* counts(3)
      const second = yield* server.hit("subscriptions/listen", 2)
      expect(second.message.id).not.toBe(first.message.id)
      expect(second.headers).not.toHaveProperty("last-event-id")
    })
  )

  it.live("a resource's stream closes when its last reader leaves", () =>
    Effect.gen(function* () {
      const server = yield* site({ capabilities: { resources: { subscribe: true } } })
      const host = yield* hostFor(server)
      const events = yield* Effect.forkChild(Stream.runCollect(Stream.take(host.subscribe("site", "a:b"), 2)))
      const listen = yield* server.hit("subscriptions/listen")
      yield* Effect.sleep(10)
      notify(listen, "notifications/resources/updated", { uri: "a:b" })
      expect((yield* Fiber.join(events)).map(({ reason }) => reason)).toEqual(["opened", "changed"])
      yield* until(() => listen.isClosed)
    })
  )

  it.live("a refused listen is a notice, and calls go on", () =>
    Effect.gen(function* () {
      const on = { "subscriptions/listen": (hit: Hit) => hit.error(404, -32601) }
      const server = yield* site({ capabilities: { tools: { listChanged: true } }, on })
      const host = yield* hostFor(server)
      yield* Stream.runHead(Stream.filter(host.notices, ({ _tag }) => _tag === "NotListening"))
      expect(yield* host.callTool("echo", { text: "on" })).toEqual(said("on"))
      expect(server.hits("subscriptions/listen")).toHaveLength(1)
    })
  )
})
