/** The capability table. */
import type { Trust } from "../core/Options.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { Notice } from "../protocol/Notice.ts"
import type { Era } from "../protocol/Revision.ts"
import type { PeerError } from "../protocol/RoutingError.ts"
import type { Implementation } from "../protocol/Wire.ts"

/** One row of the table. */
export interface PeerStatus {
  readonly name: string
  readonly state: "connecting" | "ready" | "unavailable" | "disabled"
  /** `unknown` whenever there is no connection. */
  readonly era: Era | "unknown"
  readonly protocolVersion?: string | undefined
  readonly serverInfo?: Implementation | undefined
  readonly instructions?: string | undefined
  readonly capabilities: JsonObject
  readonly trust: Trust
  /** How many usable tools it lists. */
  readonly tools: number
  /** Why it is unavailable or, if it is ready, why its tools could not be listed. */
  readonly error?: PeerError | undefined
}

/** The table and the recent notices, as one authorization context sees them. Peers are in order of name. */
export interface Status {
  readonly peers: ReadonlyArray<PeerStatus>
  readonly notices: ReadonlyArray<Notice>
}
