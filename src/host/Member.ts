/** One peer of a host, with all that its contexts share. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import * as Connector from "../peer/Connector.ts"
import * as NoticeLog from "../peer/NoticeLog.ts"
import { Peer } from "../peer/Peer.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import * as Text from "../internal/Text.ts"
import * as Link from "./Link.ts"

/** A built peer Layer. */
export interface Member {
  readonly connector: Connector.Connector
  /** The link of a process, which serves every context. A URL has one for each. */
  readonly link: Link.Link | undefined
  readonly log: NoticeLog.NoticeLog
  /** The scope that its seats are forked from. */
  readonly seats: Scope.Scope
  /** Closing it stops the peer for every context. */
  readonly scope: Scope.Closeable
}

/** Builds a peer's Layer. One that fails gives a member that is unavailable and says why. */
export const make = Effect.fnUntraced(function* <E, R>(
  name: string,
  layer: Layer.Layer<Peer, E, R>,
  host: { readonly scope: Scope.Scope; readonly services: Context.Context<never> }
): Effect.fn.Return<Member, never, R> {
  const scope = yield* Scope.fork(host.scope)
  // Fresh, or peers that share a Layer underneath would share its transport too.
  const { options, transport } = yield* Layer.buildWithScope(Layer.fresh(layer), scope).pipe(
    Effect.map(Context.get(Peer)),
    Effect.catchCause((cause) => {
      const detail = `Its Layer failed: ${Text.reasonOf(Cause.squash(cause))}`
      return Effect.succeed({ options: {}, transport: Connector.unusable(new InvalidConfig({ peer: name, detail })) })
    })
  )
  const inHost = Effect.setContext(host.services)
  const connector = yield* inHost(Connector.make(name, options, transport))
  const seats = yield* Scope.fork(scope, "parallel")
  const link = connector.isShared ? yield* Link.make(connector, host.services, scope, undefined) : undefined
  return { connector, link, log: yield* inHost(NoticeLog.make), seats, scope }
})
