/** The example of a chat service, with HTTP on both sides of it. */
import { NodeFileSystem, NodeHttpServer, NodePath } from "@effect/platform-node"
import { expect, it, vi } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { Peer } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import { HttpRouter } from "effect/http"
import { KeyValueStore } from "effect/persistence"
import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { scratch } from "../fixtures/stdio/support.ts"
import { quietly } from "./support.ts"

const log = vi.spyOn(console, "log").mockReturnValue()
const { Model, Routes, Rules, Sessions } = await import("../../docs/examples/chat.ts")
log.mockRestore()

const mailServer = Effect.gen(function* () {
  const sent: Array<unknown> = []
  const server = createServer(async (request, response) => {
    const { id, method, params } = await json(request)
    if (method === "tools/call") sent.push([request.headers.authorization, params.arguments.text])
    const result = {
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
      "tools/list": { tools: [{ name: "send", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "Sent." }] }
    }[method]
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ jsonrpc: "2.0", id, result }))
  })
  yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
  return { sent, url: `http://127.0.0.1:${server.address().port}/` }
})

/** Starts an instance that shares only a folder with the others, and gives a way to post to it. */
const start = Effect.fnUntraced(function* (url: string, folder: string) {
  const server = createServer()
  const find = (key?: string) => Effect.succeed(key && { key, credentials: { mail: Redacted.make(`token-of-${key}`) } })
  const App = HttpRouter.serve(Routes, { disableLogger: true, disableListenLog: true }).pipe(
    Layer.provide([
      Layer.provide(NodeMcpHost.layer({ multiUser: true, peers: { mail: Peer.http({ url }) } }), Rules),
      Layer.provide(KeyValueStore.layerFileSystem(folder), [NodeFileSystem.layer, NodePath.layer]),
      Layer.succeed(Sessions, { find }),
      NodeHttpServer.layer(() => server, { port: 0, host: "127.0.0.1" }),
      Model
    ])
  )
  yield* Layer.build(Layer.fresh(App))
  return (user: string | undefined, body: object) =>
    Effect.promise(async () => {
      const request = { method: "POST", headers: user ? { authorization: user } : {}, body: JSON.stringify(body) }
      const response = await fetch(`http://127.0.0.1:${server.address().port}/chats/1`, request)
      const lines = (await response.text()).split("\n").filter(Boolean)
      const encoding = response.headers.get("transfer-encoding")
      return { status: response.status, encoding, events: lines.map((line) => JSON.parse(line)) }
    })
})

it.live("streams answers, calls with each user's token, and takes an approval at another instance", () =>
  Effect.gen(function* () {
    const [{ sent, url }, folder] = [yield* mailServer, yield* scratch]
    const [first, second] = [yield* start(url, folder), yield* start(url, folder)]
    const users = ["ann", "bob", "cy"]
    const asked = yield* Effect.forEach(users, (user) => first(user, { message: `From ${user}` }), { concurrency: 3 })
    const [ann, bob, cy] = asked.map(({ events }) => events[0].approve)
    expect(asked[0].events).toEqual([
      { approve: ann, tool: "send", arguments: { text: "From ann" }, why: ["it acts in your name"] }
    ])

    expect((yield* second(undefined, { answers: { [ann]: true } })).status).toBe(401)
    yield* second("bob", { answers: { [ann]: true } })
    expect(sent).toEqual([])

    expect(yield* second("ann", { answers: { [ann]: true } })).toEqual({
      status: 200,
      encoding: "chunked",
      events: [{ text: "The tool said: " }, { text: "Sent." }]
    })
    yield* first("ann", { answers: { [ann]: true } })
    yield* second("bob", { answers: { [bob]: true } })
    expect((yield* second("cy", { answers: { [cy]: false } })).events[1].text).toContain("A person declined")
    expect(sent).toEqual([
      ["Bearer token-of-ann", "From ann"],
      ["Bearer token-of-bob", "From bob"]
    ])
  }).pipe(quietly)
)
