/** Finds the definition that a call is to be judged by and sent with. */
import * as Effect from "effect/Effect"
import type { RequestTimeout, TransportError } from "../protocol/RequestError.ts"
import { PeerUnavailable, ToolWithheld } from "../protocol/RoutingError.ts"
import * as Call from "../rpc/Call.ts"
import type { Items, Listing } from "./Listing.ts"
import type { ListSync } from "./ListSync.ts"
import type { Session } from "./Session.ts"

/** The lists whose items are called by name, and the method that calls each. */
export const methods = { tools: "tools/call", prompts: "prompts/get" } as const

/** A list whose items are called by name. */
export type Kind = keyof typeof methods

/** What to find. */
export interface Query<K extends Kind> {
  readonly kind: K
  readonly list: ListSync<K>
  /** The server's own name for it. */
  readonly localName: string
  /** A decision rests on it, so it must be from after every change that was announced before the call. */
  readonly mustBeCurrent: boolean
}

/** The error for a tool that is missing from a list because of its pin. */
export const withheld = (
  peer: string,
  listing: Listing<unknown> | undefined,
  tool: string
): ToolWithheld | undefined => {
  const changes = listing?.withheld?.get(tool)?.changes
  return changes && new ToolWithheld({ peer, tool, changes })
}

/** A server that announces a change with every listing would otherwise never be called. */
const maxListings = 3

const catchUp = Effect.fnUntraced(function* <K extends Kind>(
  { kind, list, localName, mustBeCurrent }: Query<K>,
  session: Session
) {
  const isListed = list.answerFrom(session)?.listing?.byKey.has(localName) === true
  if (isListed && !mustBeCurrent)
    return list.answerFrom(session)?.error === undefined ? yield* list.loadOrKeepStale(session) : undefined
  if (session.changes.mayMiss() && list.answerFrom(session) !== undefined) session.changes.expire(kind)
  // A listing that is under way is new enough for a TTL, so callers share it.
  else if (mustBeCurrent && list.isExpired(session)) yield* list.load(session)
  // The call before this one may have just added it.
  if (!list.isBehind(session) && !list.isLoading()) return
  for (let listings = 0; listings < (mustBeCurrent ? maxListings : 1); listings++) {
    yield* list.load(session)
    if (!list.isBehind(session) || list.answerFrom(session)?.error !== undefined) return
  }
})

const mayBeOld = <K extends Kind>({ list, mustBeCurrent }: Query<K>, session: Session): boolean =>
  list.isBehind(session) || (mustBeCurrent && (session.changes.mayMiss() || list.isExpired(session)))

type Found<K extends Kind> = Effect.Effect<Items[K] | undefined, PeerUnavailable | RequestTimeout | TransportError>

const findAfterCatchUp = <K extends Kind>(query: Query<K>, session: Session, call: Call.Call): Found<K> => {
  const { kind, list, localName, mustBeCurrent } = query
  return Effect.flatMap(Call.bounded(call, methods[kind], catchUp(query, session)), (): Found<K> => {
    if (!session.isOpen()) return Effect.fail(session.notSent())
    const { listing, error } = list.answerFrom(session) ?? {}
    const found = listing?.byKey.get(localName)
    const isInDoubt = mayBeOld(query, session) && (mustBeCurrent || found === undefined)
    return error !== undefined && isInDoubt
      ? Effect.fail(new PeerUnavailable({ peer: call.peer, reason: error }))
      : Effect.succeed(found)
  })
}

/** The item, or `undefined` if the server has none of that name. It waits only if the list may be out of date. */
export const find = <K extends Kind>(query: Query<K>, session: Session, call: Call.Call): Found<K> => {
  const known = query.list.answerFrom(session)?.listing?.byKey.get(query.localName)
  return known === undefined || mayBeOld(query, session)
    ? findAfterCatchUp(query, session, call)
    : Effect.succeed(known)
}
