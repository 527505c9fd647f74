/** A host as one authorization context sees it. Everything that may be private hangs from here. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import * as AuthContext from "../auth/AuthContext.ts"
import * as Naming from "../core/Naming.ts"
import * as Broadcast from "../internal/Broadcast.ts"
import type { Notice } from "../protocol/Notice.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Directory from "./Directory.ts"
import type * as Feed from "./Feed.ts"
import type { LogEntry } from "./Host.ts"
import type { Member } from "./Member.ts"
import * as Seat from "./Seat.ts"
import type { Status } from "./Status.ts"

/** The names that a context has been given. */
export type Claims = { readonly [K in Feed.Kind]: Iterable<readonly [string, Naming.Address]> }

/** One context's peers, catalog and table. */
export interface View {
  readonly key: string
  /** In order of name. */
  readonly seats: () => ReadonlyMap<string, Seat.Seat>
  readonly tools: Directory.Directory<Wire.Tool>
  readonly prompts: Directory.Directory<Wire.Prompt>
  readonly status: () => Status
  /** Emits at once, and after each change. */
  readonly changes: Stream.Stream<void>
  readonly notices: Stream.Stream<Notice>
  readonly logs: Stream.Stream<LogEntry>
  /** Work that nobody waits for uses the credentials that the context was last seen with. */
  credentials: AuthContext.AuthContext["credentials"]
  /** Seats a member, in place of any of the same name, or with no member unseats that name. */
  readonly seat: (name: string, member: Member | undefined) => Effect.Effect<void>
  readonly close: Effect.Effect<void>
}

/** What all views of a host share. */
export interface Shared extends Omit<Directory.Source, "seats"> {
  readonly members: ReadonlyMap<string, Member>
  readonly services: Context.Context<never>
}

const inOrder = (seats: Iterable<Seat.Seat>): ReadonlyMap<string, Seat.Seat> =>
  new Map([...seats].sort((a, b) => Naming.byCodePoint(a.name, b.name)).map((seat) => [seat.name, seat]))

/** Builds a view without waiting for anything, so no other fiber sees it half made. Nothing starts yet. */
export const make = Effect.fnUntraced(function* (key: string, shared: Shared, claims?: Claims): Effect.fn.Return<View> {
  const changes = Broadcast.make<void>(1)
  const notices = Broadcast.make<Notice>(1024)
  const logs = Broadcast.make<LogEntry>(1024)
  let status: Status | undefined

  const statusChanged = (): void => {
    status = undefined
    changes.publish()
  }
  const context: AuthContext.AuthContext = {
    key,
    get credentials() {
      return view.credentials
    }
  }
  const audience: Seat.Audience = {
    owner: key,
    services: Context.add(shared.services, AuthContext.Current, context),
    statusChanged,
    listChanged: (peer, kind) => {
      view[kind].update(peer)
      statusChanged()
    },
    noticed: (notice) => {
      notices.publish(notice)
      statusChanged()
    },
    logged: logs.publish
  }

  let seats = inOrder(yield* Effect.forEach([...shared.members.values()], (member) => Seat.make(member, audience)))
  const source = { ...shared, seats: () => seats }
  const recent = (): Array<Notice> => [...seats.values()].flatMap((seat) => [...seat.notices()])

  const view: View = {
    key,
    seats: source.seats,
    tools: Directory.make("tools", source, new Map(claims?.tools)),
    prompts: Directory.make("prompts", source, new Map(claims?.prompts)),
    status: () => (status ??= { peers: Array.from(seats.values(), (seat) => seat.status()), notices: recent() }),
    changes: changes.stream(() => [undefined]),
    notices: notices.stream(recent),
    logs: logs.stream(),
    credentials: undefined,
    seat: Effect.fnUntraced(function* (name: string, member: Member | undefined) {
      const others = [...seats.values()].filter((seat) => seat.name !== name)
      seats = inOrder(member === undefined ? others : [...others, yield* Seat.make(member, audience)])
      audience.listChanged(name, "tools")
      audience.listChanged(name, "prompts")
    }),
    close: Effect.suspend(() => {
      for (const broadcast of [changes, notices, logs]) broadcast.end()
      return Effect.forEach(seats.values(), (seat) => Scope.close(seat.scope, Exit.void), {
        concurrency: "unbounded",
        discard: true
      })
    })
  }
  return view
})
