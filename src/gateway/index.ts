/** Serves a host as one MCP server, over stdio or HTTP. Nothing here imports Node. */
export * as Gateway from "./Gateway.ts"
