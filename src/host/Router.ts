/** From a catalog name to the peer that owns it, past the policy, and out. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import type { Address } from "../core/Naming.ts"
import * as Replay from "../core/Replay.ts"
import * as Call from "../rpc/Call.ts"
import type { Items } from "../peer/Listing.ts"
import * as Options from "../core/Options.ts"
import type { Session } from "../peer/Session.ts"
import * as Timing from "../rpc/Timing.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import { InvalidRequest, RequestTimeout } from "../protocol/RequestError.ts"
import type { Unknown } from "../protocol/RoutingError.ts"
import { PeerUnavailable, UnknownPrompt, UnknownTool } from "../protocol/RoutingError.ts"
import type * as Wire from "../protocol/Wire.ts"
import type { Directory } from "./Directory.ts"
import { dispatch, type ReplayState } from "./Dispatch.ts"
import type * as Feed from "./Feed.ts"
import type { Host, Tool, ToolCallError } from "./Host.ts"
import * as Policy from "./Policy.ts"
import type { Seat } from "./Seat.ts"
import type { View } from "./View.ts"

/** One of the two merged lists, as routing sees it. */
interface Merged<K extends Feed.Kind, E> {
  readonly kind: K
  readonly method: string
  readonly directory: (view: View) => Directory<Items[K]>
  readonly unknown: (unknown: Unknown) => E
}

const tools: Merged<"tools", UnknownTool> = {
  kind: "tools",
  method: "tools/call",
  directory: (view) => view.tools,
  unknown: (u) => new UnknownTool(u)
}
const prompts: Merged<"prompts", UnknownPrompt> = {
  kind: "prompts",
  method: "prompts/get",
  directory: (view) => view.prompts,
  unknown: (u) => new UnknownPrompt(u)
}

/** The seat that an address leads to. */
const seatAt = <K extends Feed.Kind, U>(
  view: View,
  merged: Merged<K, U>,
  name: string,
  address: Address | undefined
): Effect.Effect<readonly [Seat, Address], U | PeerUnavailable> => {
  if (address === undefined) return Effect.fail(merged.unknown(merged.directory(view).unknown(name)))
  const seat = view.seats().get(address.peer)
  return seat === undefined
    ? Effect.fail(new PeerUnavailable({ peer: address.peer, reason: "removed" }))
    : Effect.succeed([seat, address])
}

/** Finds the owner of a name. Only a name that nobody has claimed yet waits, and that counts against its deadline. */
const route = <K extends Feed.Kind, U, A, E>(
  view: View,
  merged: Merged<K, U>,
  name: string,
  options: Call.CallOptions | undefined,
  go: (seat: Seat, address: Address, options: Call.CallOptions | undefined) => Effect.Effect<A, E>
): Effect.Effect<A, E | U | PeerUnavailable | RequestTimeout> => {
  const directory = merged.directory(view)
  const arrive = (address: Address | undefined, remaining = options): Effect.Effect<A, E | U | PeerUnavailable> =>
    Effect.flatMapEager(seatAt(view, merged, name, address), ([seat, found]) => go(seat, found, remaining))
  const known = directory.resolve(name)
  if (known !== undefined) return arrive(known)

  const totalMs = options?.totalTimeout === undefined ? undefined : Options.millis(options.totalTimeout)
  if (totalMs === undefined) return Effect.flatMap(directory.await(name), arrive)
  const late = () => {
    const [peer, method] = [directory.waitingFor() ?? "", merged.method]
    return Effect.fail(
      new RequestTimeout({ peer, method, deadline: "totalTimeout", afterMs: totalMs, outcome: "not-sent" })
    )
  }
  return Effect.clockWith((clock) => {
    const expiresAt = Timing.now(clock) + totalMs
    return Effect.flatMap(Effect.timeoutOrElse(directory.await(name), { duration: totalMs, orElse: late }), (address) =>
      arrive(address, { ...options, totalTimeout: Math.max(expiresAt - Timing.now(clock), 0.001) })
    )
  })
}

/** The definition behind an address, in the list that the peer gave on its present connection. */
const find = <K extends Feed.Kind, U>(
  view: View,
  merged: Merged<K, U>,
  seat: Seat,
  name: string,
  localName: string
): Effect.Effect<Items[K], U | PeerUnavailable> => {
  const feed: Feed.Feed<Items[K]> = seat.feeds[merged.kind]
  const look = (): Items[K] | undefined => feed.listing()?.byKey.get(localName)
  const known = look()
  if (known !== undefined) return Effect.succeed(known)
  // It may be in a list that is on its way, that has just changed, or that could not be had before.
  const catchUp = Effect.andThen(feed.tried, () =>
    feed.isBehind() || feed.error() !== undefined ? feed.load : feed.landed
  )
  return Effect.flatMap(catchUp, (): Effect.Effect<Items[K], U | PeerUnavailable> => {
    const found = look()
    if (found !== undefined) return Effect.succeed(found)
    const reason = feed.error() ?? (feed.listing() === undefined ? seat.status().error : undefined)
    return Effect.fail(
      reason === undefined
        ? merged.unknown(merged.directory(view).unknown(name, seat.name))
        : new PeerUnavailable({ peer: seat.name, reason })
    )
  })
}

/** `find`, held to a call's deadline if it has to wait. */
const findFor = <K extends Feed.Kind, U>(call: Call.Call, ...args: Parameters<typeof find<K, U>>) => {
  const finding = find(...args)
  return Exit.isExit(finding) ? finding : Call.bounded(call, args[1].method, finding)
}

/** The catalog entry that a name routes to. */
export const tool = Effect.fnUntraced(function* (
  view: View,
  name: string
): Effect.fn.Return<Tool, UnknownTool | PeerUnavailable> {
  const [seat, address] = yield* seatAt(view, tools, name, view.tools.resolve(name) ?? (yield* view.tools.await(name)))
  yield* seat.connect
  return { ...(yield* find(view, tools, seat, name, address.localName)), ...address, name: view.tools.nameOf(address) }
})

/** Calls a tool. `rules` is the policy that the host was built with. */
export const callTool = (
  view: View,
  rules: ReadonlyArray<Policy.Rules>,
  name: string,
  args: JsonObject,
  given: Call.CallOptions | undefined
): Effect.Effect<Wire.CallToolResult, ToolCallError> =>
  route(view, tools, name, given, (seat, { peer, localName }, options) => {
    if (!Predicate.isObject(args))
      return Effect.fail(new InvalidRequest({ peer, method: tools.method, detail: "its arguments are not an object" }))
    const { trust = "untrusted" } = seat.connector.settings
    const journey: ReplayState = { method: tools.method, effect: "write" }
    let approved: Policy.Request | undefined

    const send = (
      session: Session,
      call: Call.Call,
      tool: Wire.Tool
    ): Effect.Effect<Wire.CallToolResult, ToolCallError> => {
      journey.effect = Replay.isRepeatable(tool, trust === "trusted", options?.idempotent === true)
        ? "idempotent"
        : "write"
      // The server that came back may no longer vouch for the tool.
      if (journey.lost !== undefined && journey.effect === "write") return Effect.fail(journey.lost)
      const own = Context.get(call.services, Policy.Policy)
      if (rules.length + own.length === 0) return session.callTool(tool, args, call)
      const request = { peer, trust, serverInfo: session.description().serverInfo, tool, arguments: args }
      // A replay is not put to a person again, unless the server came back as something else.
      const approval = Json.equals(approved, request)
        ? Effect.void
        : Call.offTheClock(call, Policy.enforce([...rules, ...own], request))
      return Effect.flatMap(approval, () => {
        approved = request
        return session.callTool(tool, args, call)
      })
    }

    return dispatch(seat, journey, options, (session, call) =>
      Effect.flatMapEager(findFor(call, view, tools, seat, name, localName), (tool) => send(session, call, tool))
    )
  })

/** Fills in a prompt. */
export const getPrompt = (
  view: View,
  name: string,
  args: JsonObject,
  given: Call.CallOptions | undefined
): ReturnType<Host["getPrompt"]> =>
  route(view, prompts, name, given, (seat, { localName }, options) =>
    dispatch(seat, { method: prompts.method, effect: "read" }, options, (session, call) =>
      Effect.flatMapEager(findFor(call, view, prompts, seat, name, localName), () =>
        session.getPrompt(localName, args, call)
      )
    )
  )
