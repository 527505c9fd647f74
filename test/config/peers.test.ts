import * as NodeServices from "@effect/platform-node/NodeServices"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import { once } from "node:events"
import { readFileSync, realpathSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"
import * as ConfigFile from "../../src/config/ConfigFile.ts"
import * as NodeMcpHost from "../../src/node/NodeMcpHost.ts"
import * as Peer from "../../src/peer/Peer.ts"
import { folder, reading } from "./files.ts"

/** Connects to the one server of a project's file, which is expected to refuse. */
const refused = (root: string) =>
  reading(join(root, ".mcp.json")).pipe(
    Effect.flatMap((config) => Effect.provide(Effect.scoped(Peer.connect()), ConfigFile.peers(config)["a"]!)),
    Effect.provide([NodeServices.layer, FetchHttpClient.layer, KeyValueStore.layerMemory]),
    Effect.flip,
    Effect.runPromise
  )

it("a program gets its arguments, environment and folder, and cannot echo its secret into an error", async () => {
  const a = { command: process.execPath, args: ["my server.mjs", "${REGION}; b"], env: { KEY: "${TOKEN}-long" } }
  const root = folder({
    ".mcp.json": { mcpServers: { a } },
    "my server.mjs": `import { writeFileSync } from "node:fs"
      writeFileSync("seen.json", JSON.stringify([process.cwd(), process.argv.slice(2), process.env.KEY]))
      console.error("bad key", process.env.KEY)`
  })
  const { message } = await refused(root)
  expect(JSON.parse(readFileSync(join(root, "seen.json"), "utf8"))).toEqual([
    realpathSync(root),
    ["north; b"],
    "t0k3n-long"
  ])
  expect(message).toContain("bad key <redacted>")
})

it("an endpoint gets its headers, and `type: sse` does not allowlist it", async () => {
  const seen: Array<unknown> = []
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      seen.push([request.headers["x-key"], body && JSON.parse(body).method])
      response.writeHead(405, { connection: "close" }).end()
    })
  }).listen(0, "127.0.0.1")
  onTestFinished(() => void server.close())
  await once(server, "listening")
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/sse`
  const a = { type: "sse", url, headers: { "X-Key": "${TOKEN}" } }
  expect((await refused(folder({ ".mcp.json": { mcpServers: { a } } })))._tag).toBe("Ambiguous")
  expect(seen).toEqual([["t0k3n", "server/discover"]])
})

it("a program cannot echo a URL argument that holds a key", async () => {
  const args = ["server.mjs", "https://mcp.example/sse?k=hunter2hunter2"]
  const root = folder({
    ".mcp.json": { mcpServers: { a: { command: process.execPath, args } } },
    "server.mjs": `console.error("cannot reach", process.argv[2])`
  })
  const { message } = await refused(root)
  expect(message).toContain("cannot reach")
  expect(message).not.toContain("hunter2")
})

/** The options that the one server of a file gives its peer. */
const optionsOf = (a: object) =>
  reading(join(folder({ "mcp.json": { mcpServers: { a } } }), "mcp.json")).pipe(
    Effect.flatMap((config) =>
      Effect.provide(
        Peer.Peer.useSync(({ options }) => options),
        ConfigFile.peers(config)["a"]!
      )
    ),
    Effect.provide([NodeServices.layer, FetchHttpClient.layer, KeyValueStore.layerMemory]),
    Effect.runPromise
  )

it("shared and allowInsecureHttp reach the peer", async () => {
  expect(await optionsOf({ command: "a", shared: true })).toMatchObject({ shared: true })
  expect(await optionsOf({ url: "http://a.example", allowInsecureHttp: true })).toMatchObject({
    allowInsecureHttp: true
  })
})

it.each([
  { required: true },
  { required: true, command: "${UNSET}" },
  { required: true, command: "never-started", sandboxEnabled: true },
  { required: true, command: "never-started", tools: 1 },
  { required: "true", command: "never-started" },
  { requierd: true, command: "never-started" }
])("a required entry that is invalid stops the host: %j", async (a) => {
  const path = join(folder({ "mcp.json": { mcpServers: { a } } }), "mcp.json")
  const error = await Effect.runPromise(Effect.flip(Effect.provide(Effect.void, NodeMcpHost.layerConfigFile(path))))
  expect(error.message).toContain(path)
})

it("a bad entry is a peer that fails with its own error", async () => {
  const root = folder({ ".mcp.json": { mcpServers: { a: { command: "a", wants: "tools" } } } })
  expect(await refused(root)).toMatchObject({ _tag: "InvalidConfig", file: join(root, ".mcp.json"), key: "wants" })
})
