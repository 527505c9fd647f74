/** Declares the Apps extension, reads a tool's view, and makes a call for that view. */
import { Apps, McpHost } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"

const uri = "ui://weather/map"
const inputSchema = { type: "object" }

const server = ScriptedServer.make({
  tools: [
    { name: "forecast", inputSchema, _meta: { ui: { resourceUri: uri } } },
    { name: "zoom", inputSchema, _meta: { ui: { visibility: ["app"] } } }
  ],
  resources: [],
  on: {
    "resources/read": Reply.result({
      contents: [{ uri, mimeType: "text/html;profile=mcp-app", text: "<!doctype html><title>Map</title>" }]
    })
  }
})

const Host = McpHost.layer({ peers: { weather: server.peer() }, defaults: { extensions: Apps.extension } })

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  const view = yield* Apps.view(yield* host.tool("weather/forecast"))
  if (view === undefined) return
  const result = yield* Apps.callTool(view, "zoom", { level: 3 })

  yield* Console.log(view.html, view.contentSecurityPolicy, result.content)
})

await Effect.runPromise(Effect.provide(program, Host))
