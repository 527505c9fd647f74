/** One peer as one context sees it: its link, its lists, its notices, and its row in the capability table. */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { Connector } from "../peer/Connector.ts"
import type { Items } from "../peer/Listing.ts"
import type { Session } from "../peer/Session.ts"
import * as Fork from "../internal/Fork.ts"
import * as Notice from "../protocol/Notice.ts"
import { seenBy } from "../protocol/RequestError.ts"
import { PeerUnavailable } from "../protocol/RoutingError.ts"
import * as Feed from "./Feed.ts"
import type { LogEntry } from "./Host.ts"
import * as Link from "./Link.ts"
import type { Member } from "./Member.ts"
import type { PeerStatus } from "./Status.ts"

/** A peer in one context. */
export interface Seat {
  readonly name: string
  readonly connector: Connector
  readonly link: Link.Link
  readonly feeds: { readonly [K in Feed.Kind]: Feed.Feed<Items[K]> }
  /** The session that calls may go out on right now: negotiated, listed and open. */
  readonly session: () => Session | undefined
  /** That session, after one attempt to connect if need be. */
  readonly connect: Effect.Effect<Session, PeerUnavailable>
  /** Discovers again if the description is stale, and does not wait long for it. */
  readonly freshen: Effect.Effect<void>
  /** Discovers and lists again, or connects. */
  readonly refresh: Effect.Effect<void>
  readonly status: () => PeerStatus
  readonly notices: () => Iterable<Notice.Notice>
  readonly notice: (fact: Notice.NoticeData) => void
  readonly scope: Scope.Closeable
}

/** What a seat reports to its context. */
export interface Audience {
  readonly owner: string
  readonly services: Context.Context<never>
  readonly listChanged: (peer: string, kind: Feed.Kind) => void
  readonly statusChanged: () => void
  readonly noticed: (notice: Notice.Notice) => void
  readonly logged: (entry: LogEntry) => void
}

/** Kept for each peer, so that a noisy one cannot push out another's. */
const noticesKept = 50

/** Seats a member. Nothing starts until a feed does. */
export const make = Effect.fnUntraced(function* (member: Member, audience: Audience): Effect.fn.Return<Seat> {
  const { connector } = member
  const { owner, services } = audience
  const { name, trust = "untrusted" } = connector.settings
  const scope = yield* Scope.fork(member.seats)
  // Forked first and so closed last: the feeds must hear that the link is off, and release whoever waits for them.
  const lastly = yield* Scope.fork(scope)
  const fork = yield* Scope.provide(Fork.make(services), scope)
  const link = member.link ?? (yield* Link.make(connector, services, scope, owner))

  const notices = new Map<string, Notice.Notice>()
  const notice = (fact: Notice.NoticeData): void => {
    const made = Notice.make(name, fact)
    const key = fact._tag === "PeerDown" ? `${fact.restarts} ${fact.error}` : made.message
    if (notices.has(key)) return
    if (notices.size === noticesKept) notices.delete(notices.keys().next().value ?? "")
    notices.set(key, made)
    member.log(made, key)
    audience.noticed(made)
  }

  const parts = { connector, link, owner, fork, notice }
  const tools = Feed.make("tools", { ...parts, connect: link.start }, () => audience.listChanged(name, "tools"))
  // A peer is not ready until it has listed its tools, so whatever connects it lists them.
  const prompts = Feed.make("prompts", { ...parts, connect: tools.start }, () => audience.listChanged(name, "prompts"))
  const feeds = { tools, prompts }

  const unwatch = link.watch({
    owner,
    notice,
    log: (message) => audience.logged({ ...message, peer: name }),
    changed: (what) => {
      if (what === "description") audience.statusChanged()
      if (what === "tools" || what === "prompts") feeds[what].listChanged()
    },
    stateChanged: () => {
      tools.linkChanged()
      prompts.linkChanged()
      audience.statusChanged()
    }
  })
  yield* Scope.addFinalizer(
    lastly,
    Effect.sync(() => {
      unwatch()
      for (const cache of connector.caches.all) cache.forget(owner)
    })
  )

  const session = (): Session | undefined => {
    const listed = tools.session()
    return listed?.isOpen() === true ? listed : undefined
  }

  const unavailable = (reason: PeerUnavailable["reason"]): Effect.Effect<never, PeerUnavailable> =>
    Effect.fail(new PeerUnavailable({ peer: name, reason: seenBy(owner, reason) }))

  const connect = Effect.gen(function* () {
    tools.start()
    const opened = yield* Effect.catch(link.demand(), ({ reason }) => unavailable(reason))
    if (tools.session() !== opened) yield* tools.landed
    return opened.isOpen() ? opened : yield* unavailable(yield* opened.ended)
  })

  const expireCaches = (): void => {
    const { lists, reads } = connector.caches
    for (const [kind, cache] of Object.entries(lists)) cache.invalidate(kind, owner)
    reads.clear(owner)
  }

  const refresh = Effect.gen(function* () {
    const current = session()
    if (current === undefined) {
      // A new connection would otherwise be served the public answers that another context left.
      expireCaches()
      tools.start()
      yield* Effect.ignore(link.demand(true))
      return yield* Effect.andThen(tools.landed, prompts.landed)
    }
    yield* current.rediscover(true)
    if (!current.isOpen()) return yield* Effect.ignore(connect)
    expireCaches()
    yield* Effect.all(
      [tools, prompts].map((feed) => Effect.andThen(feed.landed, feed.load)),
      { concurrency: 2, discard: true }
    )
  })

  const status = (): PeerStatus => {
    const state = link.state()
    const row = { name, era: "unknown", capabilities: {}, trust, tools: 0 } as const
    if (state._tag === "Off") return { ...row, state: state.reason === "disabled" ? "disabled" : "unavailable" }
    if (state._tag === "Down") return { ...row, state: "unavailable", error: seenBy(owner, state.error) }
    if (state._tag === "Connecting" || tools.session() !== state.session) return { ...row, state: "connecting" }
    return {
      ...row,
      ...state.session.description(),
      state: "ready",
      tools: tools.listing()?.items.length ?? 0,
      error: tools.error()
    }
  }

  return {
    name,
    connector,
    link,
    feeds,
    session,
    connect,
    freshen: Effect.suspend(() => {
      const current = session()
      return current?.isStale() === true
        ? Effect.asVoid(Effect.timeoutOption(current.rediscover(false), Feed.patienceMs))
        : Effect.void
    }),
    refresh,
    status,
    notices: () => notices.values(),
    notice,
    scope
  }
})
