/** What negotiation learns about a server. */
import type { JsonObject } from "../internal/Json.ts"
import type { Era } from "./Revision.ts"
import type { Implementation } from "./Wire.ts"

/** A server's era, version, identity and capabilities. */
export interface Description {
  readonly era: Era
  readonly protocolVersion: string
  readonly capabilities: JsonObject
  readonly serverInfo?: Implementation | undefined
  readonly instructions?: string | undefined
}
