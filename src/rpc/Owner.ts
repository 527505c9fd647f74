/** Whose a call or a connection is. */
import type { Holder } from "../internal/Slots.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import type { LogMessage } from "../protocol/Wire.ts"

/** One login of one user to one peer. It is compared by identity, and all that is private is kept by it. */
export interface Owner extends Holder {
  /** The key of the user's authorization context, or `undefined` for the operator. */
  readonly user: string | undefined
  /** The token that the context gave for this peer. Without one, the peer's own `auth` is used. */
  readonly token?: string | undefined
  /** Raises a notice that only this owner sees. */
  readonly notice: (data: NoticeData) => void
  /** Passes on a server's log message. */
  readonly log: (message: LogMessage) => void
}
