/** The capability table. */
import * as Schema from "effect/Schema"
import { Notice } from "../protocol/Notice.ts"
import { Era } from "../protocol/Revision.ts"
import { PeerError } from "../protocol/RoutingError.ts"
import * as Wire from "../protocol/Wire.ts"
import * as Pins from "../snapshot/Pins.ts"
import type { ContextPeer } from "./ContextPeer.ts"
import type { Events } from "./Events.ts"

/** One row of the table. */
export const PeerStatus = Schema.Struct({
  name: Schema.String,
  /** `idle`: it is not running, because nobody has needed it or it was stopped while unused. */
  state: Schema.Literals(["idle", "connecting", "ready", "needs-login", "unavailable", "disabled"]),
  /** `unknown` whenever there is no connection. */
  era: Schema.Literals([...Era.literals, "unknown"]),
  protocolVersion: Schema.optional(Schema.String),
  serverInfo: Schema.optional(Wire.Implementation),
  instructions: Schema.optional(Schema.String),
  capabilities: Wire.AnyObject,
  trust: Schema.Literals(["trusted", "untrusted"]),
  /** How many usable tools it lists. */
  tools: Schema.Number,
  /** Set while its tools and description are saved ones: when its server gave them, in milliseconds since 1970. */
  savedAt: Schema.optional(Schema.Number),
  /** Why it is unavailable or, if it is not, why its tools could not be listed. */
  error: Schema.optional(PeerError)
})
export type PeerStatus = typeof PeerStatus.Type

/** The table and the recent notices, as one authorization context sees them. Peers are in order of name. */
export const Status = Schema.Struct({ peers: Schema.Array(PeerStatus), notices: Schema.Array(Notice) })
export type Status = typeof Status.Type

const needsLogin = (error: PeerError | undefined): boolean =>
  error?._tag === "Unauthorized" && error.reason === "needs-login"

/** The row of a peer as it stands. */
export const rowOf = (peer: ContextPeer): PeerStatus => {
  const { name, trust = "untrusted" } = peer.hosted.connector.settings
  const { pins } = peer.hosted.connector
  const [about, saved] = [peer.saved?.about, peer.saved?.get("tools")]
  const known = about &&
    saved && { ...Pins.applyTo(pins, about), tools: saved.listing.items.length, savedAt: saved.savedAt }
  const row = { name, era: "unknown", capabilities: {}, trust, tools: 0, ...known } as const
  const { state } = peer.supervisor
  switch (state._tag) {
    case "Idle": {
      const { listing, error } = peer.lists("tools").answerFrom(peer.supervisor.lastSession) ?? {}
      return { ...row, state: "idle", ...(listing === undefined && error && { error }) }
    }
    case "Off":
      return { ...row, state: state.reason === "disabled" ? "disabled" : "unavailable" }
    // A peer that keeps failing stays unavailable while it is tried again.
    case "Connecting":
    case "Down":
      return state.error === undefined
        ? { ...row, state: "connecting" }
        : { ...row, state: needsLogin(state.error) ? "needs-login" : "unavailable", error: state.error }
    case "Ready": {
      const tools = peer.lists("tools")
      const answer = tools.answerFrom(state.session)
      if (answer === undefined) return { ...row, state: tools.isLoading() || peer.following ? "connecting" : "idle" }
      const { listing, error } = answer
      if (listing === undefined && needsLogin(error)) return { ...row, state: "needs-login", error }
      const listed = listing === undefined ? { error } : { tools: listing.items.length, error: undefined }
      return { ...row, ...Pins.applyTo(pins, state.session.description()), state: "ready", ...listed }
    }
  }
}

/** The recent notices about these peers that their user may see. */
const noticesOf = (peers: ReadonlyArray<ContextPeer>): ReadonlyArray<Notice> =>
  peers.flatMap(({ hosted, reporter, user }) => [
    ...hosted.toEveryone.recent(),
    ...(user === undefined ? hosted.toOperator.recent() : []),
    ...reporter.recent()
  ])

/** The status of a user's peers as it stands. */
export const of = (peers: ReadonlyArray<ContextPeer>, { aboutHost }: Events): Status => ({
  peers: peers.map(rowOf),
  notices: [...(aboutHost?.recent() ?? []), ...noticesOf(peers)]
})
