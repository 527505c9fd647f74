/** The merged catalog for Effect AI. */
export * as McpToolkit from "./McpToolkit.ts"
export * as ModelName from "./ModelName.ts"
