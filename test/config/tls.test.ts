import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { McpHost } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import { KeyValueStore } from "effect/persistence"
import { join } from "node:path"
import { authority } from "../fixtures/http/Certificates.mjs"
import { said, site } from "../fixtures/http/Site.ts"
import { entry, folder } from "./files.ts"

it.live("a server is reached with the certificates in the files beside the config", () =>
  Effect.gen(function* () {
    const { ca, issue } = authority("Corp")
    const { cert, key } = issue("ann")
    const { url } = yield* site({ tls: { ...issue("server"), ca, requestCert: true } })
    const tls = { caFile: "ca.pem", certFile: "pki/ann.pem", keyFile: "pki/ann.key" }
    const files = { "ca.pem": ca, "pki/ann.pem": cert, "pki/ann.key": key }
    const root = folder({ ...files, "mcp.json": { mcpServers: { a: { url, tls } } } })
    const layer = Layer.provide(NodeMcpHost.layerConfigFile(join(root, "mcp.json")), KeyValueStore.layerMemory)
    const call = McpHost.McpHost.use((host) => host.callTool("a/echo", { text: "hi" }))
    expect(yield* Effect.provide(call, layer)).toEqual(said("hi"))
  })
)

it.each([
  [{ caFile: "missing.pem" }, /tls\.caFile.*missing\.pem/],
  [{ ca: "ca.pem" }, /tls\.ca\b/],
  [{ rejectUnauthorized: false }, /tls\.rejectUnauthorized/]
])("%j refuses the server", async (tls, message) => {
  expect((await entry({ url: "https://mcp.example", tls })).error).toMatch(message)
})
