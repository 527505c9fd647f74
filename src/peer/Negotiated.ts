/** What the parts of a session are built on. */
import type { Era } from "../era/Era.ts"
import type { Slots } from "../internal/Slots.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import type { Owner } from "../rpc/Owner.ts"
import type { Rpc, Target } from "../rpc/Rpc.ts"
import type { Pins } from "../snapshot/Pins.ts"
import type { PeerCaches } from "./PeerCaches.ts"
import type { Telemetry } from "./Telemetry.ts"

/** A connection whose era is known. */
export interface Negotiated {
  readonly target: Target
  readonly rpc: Rpc
  readonly era: Era
  /** Whose connection it is. A shared process is the operator's. */
  readonly owner: Owner
  /** The owner whose cached answers a change makes stale. For a shared process it is `undefined`, meaning all. */
  readonly affected: Owner | undefined
  readonly pins: Pins | undefined
  readonly caches: PeerCaches
  readonly telemetry: Telemetry
  /** Told when the server has stopped answering, just before the connection is retired. */
  readonly onHung: () => void
  /** What its subscriptions need one of, where each takes a socket and they are bounded. */
  readonly streams: Slots | undefined
  /** Raises a notice for everyone who uses the connection. */
  readonly notice: (data: NoticeData) => void
}
