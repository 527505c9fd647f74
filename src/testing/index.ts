/** Scripted MCP servers and recordings of real ones, for testing hosts under `TestClock`. */
export * as Recording from "./Recording.ts"
export * as Reply from "./Reply.ts"
export * as ScriptedServer from "./ScriptedServer.ts"
export * as SnapshotServer from "./SnapshotServer.ts"

// With `declaration: true`, TypeScript must be able to name what an exported value mentions from the imports of its file.
export type { Peer } from "../peer/Peer.ts"
