/** The state of a connection to a peer, and every way in which it changes. `S` is a session, which is never looked into. */
import type { Era } from "../protocol/Revision.ts"
import type { PeerError } from "../protocol/RoutingError.ts"
import * as Replay from "./Replay.ts"

/** Who wants a connection. Nobody waits for a `background` one. */
export type Demand = "call" | "listing" | "refresh" | "background"

/** What is carried from state to state. */
export interface History {
  /** How many connections there have been since it was last idle, and the era of the last one. */
  readonly connections: number
  readonly era: Era | undefined
  /** Attempts in a row that failed. */
  readonly failures: number
  /** Connections in a row that closed within a second. */
  readonly crashes: number
}

/** An attempt to connect is under way. */
export interface Connecting {
  readonly _tag: "Connecting"
  readonly by: Demand
  readonly since: number
  /** Whether it began from `Idle`. */
  readonly isFirst: boolean
  /** Why the attempt before this one failed, if it did. */
  readonly error: PeerError | undefined
}

/** There is no connection, because of an error. */
export interface Down {
  readonly _tag: "Down"
  readonly error: PeerError
  /** From when each kind of demand gets an attempt. `background` may be never. */
  readonly retryAt: Readonly<Record<Demand, number>>
}

/** Where a peer stands. */
export type State<S> = History &
  (
    | { readonly _tag: "Idle" }
    | Connecting
    | { readonly _tag: "Ready"; readonly session: S; readonly since: number; readonly mayLogIn: boolean }
    | Down
    | { readonly _tag: "Off"; readonly reason: "disabled" | "removed" }
  )

/** The attempt failed, or the connection was lost. */
export interface Failed {
  readonly _tag: "Failed"
  readonly error: PeerError
  /** What the reconnect Schedule says. */
  readonly retryInMs: number
  /** Whether another attempt would start a process. */
  readonly isProcess: boolean
}

/** What can happen to a peer. */
export type Event<S> =
  | { readonly _tag: "Demanded"; readonly by: Demand }
  | { readonly _tag: "Connected"; readonly session: S; readonly era: Era }
  | Failed
  /** The host ended an idle connection, which is no fault. */
  | { readonly _tag: "Stopped" }
  | { readonly _tag: "Removed" }

/** After a failed attempt, calls fail at once for this long. Otherwise a busy caller would respawn without pause. */
export const cooldownMs = 1000
/** The cooldown also applies after more crashes in a row than this. */
const maxCrashes = 3
const maxListingCooldownMs = 30_000

/** The state of a new peer. */
export const initial = <S>(off: "disabled" | "removed" | undefined): State<S> => ({
  connections: 0,
  era: undefined,
  failures: 0,
  crashes: 0,
  ...(off === undefined ? { _tag: "Idle" } : { _tag: "Off", reason: off })
})

/** Whether somebody is waiting who could sign in. A listing asks that of a person only once. */
export const mayLogIn = ({ by, isFirst }: Connecting): boolean =>
  by === "call" || by === "refresh" || (by === "listing" && isFirst)

/** A process that started, and was refused for what it is. Starting it for every listing would slow each one. */
const isRefusedProcess = ({ error, isProcess }: Failed): boolean =>
  isProcess && !Replay.isRetryable(error) && !["TransportError", "InvalidConfig", "LimitExceeded"].includes(error._tag)

const retryTimes = (event: Failed, { failures, crashes }: History, now: number): Down["retryAt"] => {
  const { error, retryInMs } = event
  // Credentials, and room for a process, can appear at any time. A lack of them never delays the next use.
  const isLacking = error._tag === "Unauthorized" || (error._tag === "LimitExceeded" && error.limit === "processes")
  const mustWait = !isLacking && (failures > 0 || crashes > maxCrashes)
  const callMs = Math.max(mustWait ? cooldownMs : 0, Replay.retryAfterMs(error))
  const listingMs = isRefusedProcess(event) ? Math.min(callMs * 2 ** (failures - 1), maxListingCooldownMs) : callMs
  return { call: now + callMs, listing: now + listingMs, refresh: now, background: now + retryInMs }
}

/** The state after an event. It is the same object if the event changes nothing. */
export const next = <S>(state: State<S>, event: Event<S>, now: number): State<S> => {
  if (state._tag === "Off") return state
  const { connections, era, failures, crashes } = state
  const history: History = { connections, era, failures, crashes }

  switch (event._tag) {
    case "Demanded": {
      const { by } = event
      if (state._tag === "Idle")
        return { _tag: "Connecting", ...history, by, since: now, isFirst: true, error: undefined }
      if (state._tag !== "Down" || now < state.retryAt[by]) return state
      const error = failures > 0 ? state.error : undefined
      return { _tag: "Connecting", ...history, by, since: now, isFirst: false, error }
    }
    case "Connected": {
      if (state._tag !== "Connecting") return state
      const after = { connections: connections + 1, era: event.era, failures: 0, crashes }
      return { _tag: "Ready", ...after, session: event.session, since: now, mayLogIn: mayLogIn(state) }
    }
    case "Failed": {
      if (state._tag !== "Connecting" && state._tag !== "Ready") return state
      const after =
        state._tag === "Ready"
          ? { ...history, crashes: now - state.since < cooldownMs ? crashes + 1 : 0 }
          : { ...history, failures: failures + 1, crashes: 0 }
      return { _tag: "Down", ...after, error: event.error, retryAt: retryTimes(event, after, now) }
    }
    case "Stopped":
      return { ...initial<S>(undefined), era }
    case "Removed":
      return { _tag: "Off", ...history, reason: "removed" }
  }
}
