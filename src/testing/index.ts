/** Scripted MCP servers and recordings of real ones, for testing hosts under `TestClock`. */
export * as Recording from "./Recording.ts"
export * as Reply from "./Reply.ts"
export * as ScriptedServer from "./ScriptedServer.ts"
export * as SnapshotServer from "./SnapshotServer.ts"
