/** Bounds on what one server can make a host hold or do. */
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"

/** Exceeding one is a `LimitExceeded` that names it. Only `requests` makes a caller wait instead. */
export interface Limits {
  /** Bytes in one message. Also characters in all pages of one list, and waiting for a server to read them. */
  readonly messageBytes: number
  /** Items in one list. */
  readonly listItems: number
  /** Pages in one list. */
  readonly listPages: number
  /** Times that one call may be asked for input. */
  readonly inputRounds: number
  /** Questions in one round of input. */
  readonly inputRequests: number
  /** Nesting of objects and arrays in one message. */
  readonly depth: number
  /** Objects, arrays and large numbers in one message. Parsed, each takes some twenty times the room of its text. */
  readonly containers: number
  /** HTTP requests in flight, of all users together. */
  readonly requests: number
  /** Processes that run for users, one each. */
  readonly processes: number
}

/** The limits of a peer that sets none. */
export const defaults: Limits = {
  messageBytes: 64 * 1024 * 1024,
  listItems: 50_000,
  listPages: 1_000,
  inputRounds: 10,
  inputRequests: 100,
  depth: 256,
  containers: 4_000_000,
  requests: 128,
  processes: 32
}

/** The name of a limit. */
export const Name = Schema.Literals(Struct.keys(defaults))
export type Name = keyof Limits
