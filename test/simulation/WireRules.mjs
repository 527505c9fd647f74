/**
 * The invariants of one connection, judged from the messages alone. Nothing here comes from the library, so a mistake
 * there cannot excuse itself.
 */
import * as CallRules from "./CallRules.mjs"
import * as Pins from "./Pins.mjs"

const modernVersion = "2026-07-28"
const legacyVersions = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]
const meta = (params, key) => params?._meta?.[`io.modelcontextprotocol/${key}`]
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value)
const isName = (value) => typeof value === "string" && value !== ""
const isModernError = ({ error }) => [-32020, -32021, -32022].includes(error?.code)

const isValidHandshake = ({ jsonrpc, id, error, result }, sentId) =>
  jsonrpc === "2.0" &&
  id === sentId &&
  error === undefined &&
  legacyVersions.includes(result?.protocolVersion) &&
  isObject(result.capabilities) &&
  isName(result.serverInfo?.name) &&
  isName(result.serverInfo.version)

const isDescribed = ({ method, params }, headers, kind) =>
  meta(params, "protocolVersion") === modernVersion &&
  isObject(meta(params, "clientCapabilities")?.elicitation) &&
  meta(params, "clientInfo")?.name === "effect-mcp-host" &&
  (kind === "stdio" || (headers?.["mcp-protocol-version"] === modernVersion && headers["mcp-method"] === method))

/** The rules for a connection to `peer` that the login `opener` has just asked for. */
export const make = (world, peer, opener) => {
  const { options, kind } = peer
  const openerKey = JSON.stringify(opener)
  const isShared = kind === "stdio" && options.shared
  /** Who sent each request. */
  const senders = new Map()
  const label = `${peer.name}#${++peer.connections}`
  const fail = (rule, detail) => world.fail(rule, `${label}: ${detail}`)
  /** The method of each request that has had no answer. */
  const unanswered = new Map()
  let isOpen = true
  let hasHandshake = false
  let isHandshakeValid = false
  let isLegacy = false
  let isEraHidden = false
  let modernSince
  /** The tools that have been listed on this connection, each with every definition that it had. */
  const definitions = new Map()
  const followsLateEvidence = peer.lateEvidence.delete(openerKey)

  const initialize = () => {
    world.count("initialize")
    if (options.allowLegacy !== true) fail("allowlist", "initialize went to a peer that is not allowlisted")
    if (modernSince !== undefined) fail("downgrade", "initialize followed modern evidence")
    if (followsLateEvidence) fail("downgrade", "initialize followed late modern evidence on the connection before")
    if (isEraHidden) fail("downgrade", "initialize followed an answer that says nothing of the era")
    if (hasHandshake) fail("downgrade", "a second initialize")
    hasHandshake = true
  }

  /** A call goes by a live list: this connection's, or a public one. A saved list is never enough. */
  const checkDefinition = (tool) => {
    const known = [...(definitions.get(tool) ?? []), ...(peer.definitions.get(tool) ?? [])]
    if (known.length === 0) return fail("live definition", `${tool} was called before it was listed`)
    Pins.check(world, peer.name, known)
  }

  const request = (message, headers, sender) => {
    const { id, method } = message
    if (!Number.isInteger(id) || peer.ids.has(id)) fail("ids", `the id ${id} is not a new integer`)
    peer.ids.add(id)
    unanswered.set(id, method)
    senders.set(id, sender)
    const senderKey = JSON.stringify(sender)
    if (!isShared && senderKey !== openerKey) fail("privacy", `${senderKey} used the connection of ${openerKey}`)
    if (peer.user !== undefined && sender.context !== peer.user) fail("privacy", `${senderKey} used another's peer`)
    if (sender.token !== undefined) CallRules.tokenSent(world, sender, method)
    if (method === "initialize") return initialize()
    world.count(`${isLegacy ? "legacy" : "modern"} requests on ${kind}`)
    if (!isLegacy && !isDescribed(message, headers, kind)) fail("metadata", `${method} does not describe itself`)
    if (isLegacy && modernSince < world.now()) fail("downgrade", `a legacy ${method} followed modern evidence`)
    if (method === "tools/call") checkDefinition(message.params.name)
    if (method === "tools/call" || method === "prompts/get") {
      const isWaiting = () => isOpen && unanswered.has(id)
      CallRules.arrived(world, peer, message, { id, sender, isModern: !isLegacy, isWaiting })
    }
  }

  const evidence = () => {
    if (modernSince !== undefined) return
    modernSince = world.now()
    if (!hasHandshake || options.protocolVersion !== undefined) return
    world.count("late modern evidence")
    peer.lateEvidence.add(openerKey)
  }

  return {
    isOpen: () => isOpen,
    closed: () => {
      if (isOpen) world.log(label, "closed")
      isOpen = false
    },
    /** The server has been sent a message. */
    received: (message, headers, sender) => {
      const { id, method, params } = message
      peer.received++
      world.log(label, `<- "${sender.context}" ${sender.token ?? ""}`, message)
      if (method === "notifications/cancelled") unanswered.delete(params.requestId)
      else if (method === "notifications/initialized") {
        if (!isHandshakeValid) fail("handshake", "notifications/initialized without a valid result")
        isLegacy = true
      } else if (id !== undefined && method !== undefined) request(message, headers, sender)
    },
    /** The host is about to be given a line. */
    delivered: (line, origin) => {
      world.log(label, "->", line)
      if (line.method !== undefined || (line.result === undefined && line.error === undefined)) {
        // Whatever else a POST is answered with, the host may take it for the answer.
        if (origin !== undefined && isObject(line) && line.method === undefined) unanswered.delete(origin)
        return
      }
      const id = origin ?? Number(line.id)
      const method = unanswered.get(id)
      unanswered.delete(id)
      if (method === "tools/call" && line.id === id) CallRules.answered(world, peer, id)
      if (method?.endsWith("/list") && line.result !== undefined) {
        const audience = line.result.cacheScope === "public" ? "public" : senders.get(id).context
        const table = audience === "public" ? peer.definitions : definitions
        for (const tool of line.result.tools ?? []) table.set(tool.name, [...(table.get(tool.name) ?? []), tool])
        peer.listed.add(`${method.slice(0, -5)} ${audience}`)
      }
      if (method === "initialize") isHandshakeValid = isValidHandshake(line, id)
      if (method === "initialize" && isModernError(line)) evidence()
      if (method === "server/discover" && (isModernError(line) || line.result?.supportedVersions)) evidence()
    },
    /** The host is about to be told that a request will get no reply. */
    failed: (id, error) => {
      world.log(label, `-> ${id} fails`, error.detail)
      if (unanswered.get(id) === "server/discover") isEraHidden = [401, 429, 503].includes(error.status)
      unanswered.delete(id)
    }
  }
}
