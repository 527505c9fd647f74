import { McpHost, Peer } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { effectful } from "./effects.mjs"

/** A host with default options over these peers, and the runtime that it lives in. */
export const hostOf = async (peers, provided = Layer.empty, behaviour = {}) => {
  const runtime = ManagedRuntime.make(
    NodeMcpHost.layer({ peers, ...behaviour }).pipe(Layer.provide([Logger.layer([]), provided]))
  )
  return { runtime, host: await runtime.runPromise(McpHost.McpHost) }
}

export const peerOf = (target) =>
  target.url ? Peer.http({ ...target, allowLegacy: true }) : Peer.stdio({ ...target, allowLegacy: true, shared: true })

export const connect = async (...targets) => {
  const { runtime, host } = await hostOf(
    Object.fromEntries(targets.map((target, index) => [`peer${index}`, peerOf(target)]))
  )
  return effectful(runtime, { call: host.callTool, list: host.tools })
}
