/** The connection of a client without a host. It is replaced when its login changes, and never because it was lost. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import * as Fork from "../internal/Fork.ts"
import type { NegotiationError } from "../protocol/NegotiationError.ts"
import { DeliveryError, TransportError } from "../protocol/RequestError.ts"
import type { Step } from "../protocol/Step.ts"
import type { Owner } from "../rpc/Owner.ts"
import type { Connector } from "./Connector.ts"
import * as ListSync from "./ListSync.ts"
import type { Session } from "./Session.ts"

/** A session, and all that belongs to its login. */
export interface Connection {
  readonly session: Session
  readonly owner: Owner
  readonly lists: ListSync.Lists
  readonly scope: Scope.Closeable
}

/** A client's first connection, and the way to its present one. */
export interface ClientConnection {
  readonly first: Connection
  readonly current: Effect.Effect<Connection, DeliveryError>
}

/** Connects with the fiber's services, now and after each change of login. Closing the scope ends it. */
export const make = Effect.fnUntraced(function* (
  connector: Connector,
  template: Owner,
  step: (step: Step) => void
): Effect.fn.Return<ClientConnection, NegotiationError, Scope.Scope> {
  const services = yield* Effect.context<never>()
  const parent = yield* Effect.scope

  const open = Effect.gen(function* () {
    // Whatever is private is kept by owner, so each login gets one of its own.
    const [owner, scope] = [{ ...template }, yield* Scope.fork(parent)]
    const session = yield* connector
      .open({ owner, isShared: false, extraMs: 0, step, notice: owner.notice, stderr: undefined })
      .pipe(
        Scope.provide(scope),
        Effect.onError(() => Scope.close(scope, Exit.void))
      )
    const lists = ListSync.make({ connector, owner, fork: Fork.make(services, scope) })
    return { session, owner, lists, scope }
  }).pipe(Effect.setContext(services))

  const first = yield* open
  if (first.session.currentLogin === undefined) return { first, current: Effect.succeed(first) }

  let latest: Connection = first
  const replacing = Semaphore.makeUnsafe(1)
  const asDeliveryError = (error: NegotiationError): DeliveryError => {
    if (Schema.is(DeliveryError)(error)) return error
    const detail = `could not be connected to with the new login (${error._tag})`
    return new TransportError({ peer: connector.settings.name, reason: "closed", outcome: "not-sent", detail })
  }
  const replace = Effect.fnUntraced(
    function* (old: Connection) {
      if (latest !== old) return latest
      latest = yield* Effect.mapError(open, asDeliveryError)
      for (const cache of connector.caches.all) cache.forget(old.owner)
      Fork.make(services, parent)(Effect.andThen(old.session.drain(), Scope.close(old.scope, Exit.void)))
      return latest
    },
    (work) => replacing.withPermit(work)
  )

  const current = Effect.gen(function* () {
    const known = latest
    return (yield* known.session.isSameLogin ?? Effect.succeed(true)) ? known : yield* replace(known)
  })
  return { first, current }
})
