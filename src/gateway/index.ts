/** Serves a host as one MCP server, over stdio or HTTP. Nothing here imports Node. */
export * as Gateway from "./Gateway.ts"

// With `declaration: true`, TypeScript must be able to name what an exported value mentions from the imports of its file.
export type { McpHost } from "../host/Host.ts"
