import { Effect } from "effect"
import { ScriptedServer } from "effect-mcp-host/testing"
import { during } from "../support.ts"
import { connectTo } from "../peer/connect.ts"

export const modern = "2026-07-28"
export const legacy = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
export const probe = "server/discover"
export const allowed = { allowLegacy: true }
export const discovered = { supportedVersions: [modern], capabilities: { tools: {} } }
export const initialized = {
  protocolVersion: "2025-11-25",
  capabilities: { tools: {} },
  serverInfo: { name: "old", version: "1" }
}

export const connect = (server, options = {}, notices?) => connectTo(server.peer({ name: "p", ...options }), notices)
export const failure = (server, options = {}) => during("1 minute", Effect.flip(connect(server, options)))
export const answering = (reply, script = {}) =>
  ScriptedServer.make({ era: "legacy", ...script, on: { [probe]: reply } })
