/** Connects an Effect application to many MCP servers at once. Nothing here imports Node. */
export * as Auth from "./auth/Auth.ts"
export * as AuthContext from "./auth/AuthContext.ts"
export * as ConfigFile from "./config/ConfigFile.ts"
export * as CatalogDiff from "./snapshot/CatalogDiff.ts"
export * as Snapshot from "./snapshot/Snapshot.ts"
export * as McpHost from "./host/McpHost.ts"
export * as Policy from "./host/Policy.ts"
export * as Input from "./era/Input.ts"
export * as Peer from "./peer/Peer.ts"
export type { Description } from "./protocol/Description.ts"
export type { JsonObject } from "./internal/Json.ts"
export type { Limits } from "./protocol/Limits.ts"
export type { NegotiationError, Signal } from "./protocol/NegotiationError.ts"
export { Ambiguous, IdentityMismatch, InvalidConfig, LegacyProbeFailed } from "./protocol/NegotiationError.ts"
export type { Notice } from "./protocol/Notice.ts"
export type { DeliveryError, Outcome, RequestError } from "./protocol/RequestError.ts"
export {
  HeaderMismatch,
  InputFailed,
  InvalidOutput,
  InvalidRequest,
  InvalidResult,
  LimitExceeded,
  MissingCapability,
  MissingRequiredClientCapability,
  RequestTimeout,
  ServerError,
  ToolFailed,
  TransportError,
  Unauthorized,
  UnsupportedProtocolVersion
} from "./protocol/RequestError.ts"
export type { PeerError } from "./protocol/RoutingError.ts"
export {
  CallDenied,
  OutcomeUnknown,
  PeerUnavailable,
  ToolCollision,
  UnknownPeer,
  UnknownPrompt,
  UnknownTool
} from "./protocol/RoutingError.ts"
export type { Step } from "./protocol/Step.ts"
export * as Wire from "./protocol/Wire.ts"
export * as Transport from "./transport/Transport.ts"
