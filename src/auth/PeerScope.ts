/** The scope of a peer, for work on its credentials that must outlive a connection. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { Scope } from "effect/Scope"

class PeerScope extends Context.Service<PeerScope, Scope>()("effect-mcp-host/PeerScope") {}

/** To be provided to a peer's transport. It is a function, so that each peer gets its own. */
export const layer = (): Layer.Layer<PeerScope> => Layer.effect(PeerScope, Effect.scope)

/** The peer's scope, else the current one. */
export const current: Effect.Effect<Scope | undefined> = Effect.map(Effect.context<never>(), (services) =>
  Option.getOrElse(Context.getOption(services, PeerScope), () => Context.getOrUndefined(services, Scope))
)
