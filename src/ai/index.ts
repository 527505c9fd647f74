/** The merged catalog for Effect AI. */
export * as McpToolkit from "./McpToolkit.ts"
export * as ModelName from "./ModelName.ts"

// With `declaration: true`, TypeScript must be able to name what an exported value mentions from the imports of its file.
export type { McpHost } from "../host/Host.ts"
