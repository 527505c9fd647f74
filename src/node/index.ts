/** Layers for Node. */
export * as NodeBrowser from "./NodeBrowser.ts"
export * as NodeHttp from "./NodeHttp.ts"
export * as NodeMcpHost from "./NodeMcpHost.ts"
export * as NodeRecording from "./NodeRecording.ts"
export * as NodeSpawner from "./NodeSpawner.ts"
export * as NodeTokenStore from "./NodeTokenStore.ts"
