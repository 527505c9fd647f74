/** The members of a host that act within one authorization context. */
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import * as Suggest from "../internal/Suggest.ts"
import type * as Call from "../rpc/Call.ts"
import * as Listing from "../peer/Listing.ts"
import type { ResourceEvent, Session } from "../peer/Session.ts"
import * as ToolResult from "../peer/ToolResult.ts"
import type { MissingCapability, Outcome } from "../protocol/RequestError.ts"
import type { PeerUnavailable } from "../protocol/RoutingError.ts"
import { UnknownPeer } from "../protocol/RoutingError.ts"
import type { Contexts } from "./Contexts.ts"
import { dispatch, type ReplayState } from "./Dispatch.ts"
import type { Host } from "./Host.ts"
import type { Rules } from "./Policy.ts"
import * as Router from "./Router.ts"
import type { Seat } from "./Seat.ts"
import type { View } from "./View.ts"

/** The error for a name that is none of these peers'. */
export const unknownPeer = (requested: string, peers: Iterable<string>): UnknownPeer =>
  new UnknownPeer({ requested, suggestions: Suggest.near(requested, peers) })

const seatOf = (view: View, peer: string): Effect.Effect<Seat, UnknownPeer> => {
  const seat = view.seats().get(peer)
  return seat === undefined ? Effect.fail(unknownPeer(peer, view.seats().keys())) : Effect.succeed(seat)
}

const eachSeat = (view: View, run: (seat: Seat) => Effect.Effect<void>): Effect.Effect<void> =>
  Effect.forEach(view.seats().values(), run, { concurrency: "unbounded", discard: true })

/** Waits until each peer's first attempt has ended. */
export const allTried = (view: View): Effect.Effect<void> => eachSeat(view, (seat) => seat.feeds.tools.tried)

const status = (view: View): Effect.Effect<ReturnType<View["status"]>> => {
  const stale = [...view.seats().values()].some((seat) => seat.session()?.isStale())
  return Effect.map(stale ? eachSeat(view, (seat) => seat.freshen) : Effect.void, view.status)
}

const has = (seat: Seat, capability: string): Effect.Effect<boolean> =>
  seat.feeds.tools.tried.pipe(
    Effect.andThen(seat.freshen),
    Effect.map(() => seat.session()?.has(capability) === true)
  )

/** Watches a resource on this session, and then on each one after it. */
const watch = (
  seat: Seat,
  session: Session,
  uri: string,
  owner: string
): Stream.Stream<ResourceEvent, PeerUnavailable | MissingCapability> =>
  Stream.concat(
    session.watch(uri, owner),
    Stream.unwrap(Effect.map(Effect.andThen(session.ended, seat.link.next), (next) => watch(seat, next, uri, owner)))
  )

/** `rules` is the policy that the host was built with. */
export const make = ({ use, stream }: Contexts, rules: ReadonlyArray<Rules>): Omit<Host, "setPeer" | "removePeer"> => {
  const withSeat = <A, E>(peer: string, body: (seat: Seat) => Effect.Effect<A, E>): Effect.Effect<A, E | UnknownPeer> =>
    use((view) => Effect.flatMapEager(seatOf(view, peer), body))

  const send = <A, E extends Error & { readonly _tag: string; readonly outcome: Outcome }>(
    peer: string,
    method: string,
    effect: ReplayState["effect"],
    options: Call.CallOptions | undefined,
    body: (session: Session, call: Call.Call) => Effect.Effect<A, E>
  ) => withSeat(peer, (seat) => dispatch(seat, { method, effect }, options, body))

  const list = <K extends "resources" | "resourceTemplates">(peer: string, kind: K) =>
    send(peer, Listing.kinds[kind].method, "read", undefined, (session, call) => session.listOrLast(kind, call))

  return {
    tools: use((view) => view.tools.list),
    prompts: use((view) => view.prompts.list),
    tool: (name) => use((view) => Router.tool(view, name)),
    callTool: (name, args = {}, options) => use((view) => Router.callTool(view, rules, name, args, options)),
    callToolAs: (schema, name, args = {}, options) =>
      use((view) =>
        Effect.flatMap(Router.callTool(view, rules, name, args, options), (result) => {
          const { peer = "", localName = name } = view.tools.resolve(name) ?? {}
          return ToolResult.decodeAs(schema, peer, localName, result)
        })
      ),
    getPrompt: (name, args = {}, options) => use((view) => Router.getPrompt(view, name, args, options)),
    resources: (peer) => list(peer, "resources"),
    resourceTemplates: (peer) => list(peer, "resourceTemplates"),
    readResource: (peer, uri, options) =>
      send(peer, "resources/read", "read", options, (session, call) => session.readResource(uri, call)),
    subscribe: (peer, uri) =>
      stream((view) =>
        Stream.unwrap(
          Effect.flatMap(seatOf(view, peer), (seat) =>
            Effect.map(seat.connect, (session) => watch(seat, session, uri, view.key))
          )
        )
      ),
    complete: (peer, request, options) =>
      send(peer, "completion/complete", "read", options, (session, call) => session.complete(request, call)),
    request: (peer, request, options) =>
      send(peer, request.method, options?.idempotent === true ? "idempotent" : "write", options, (session, call) =>
        session.request(request, call)
      ),
    status: use(status),
    ready: use((view) => Effect.andThen(allTried(view), () => status(view))),
    changes: stream((view) => Stream.map(view.changes, view.status)),
    notices: stream((view) => view.notices),
    logs: stream((view) => view.logs),
    has: (peer, capability) =>
      Effect.orElseSucceed(
        withSeat(peer, (seat) => has(seat, capability)),
        () => false
      ),
    withCapability: (peer, capability, options) =>
      Effect.gen(function* () {
        const isThere = yield* withSeat(peer, (seat) =>
          Effect.tap(has(seat, capability), (found) =>
            Effect.sync(() => found || seat.notice({ _tag: "FallbackUsed", capability }))
          )
        )
        return isThere ? yield* options.use : yield* options.fallback
      }),
    refresh: (peer) =>
      peer === undefined
        ? use((view) => eachSeat(view, (seat) => seat.refresh))
        : withSeat(peer, (seat) => seat.refresh),
    explain: (peer) => withSeat(peer, (seat) => Effect.map(seat.feeds.tools.tried, seat.link.steps))
  }
}
