/** Starting fibers from plain callbacks. */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"

/** Starts an Effect at once, in a scope that was chosen before. */
export type Fork = <A, E>(effect: Effect.Effect<A, E>) => Fiber.Fiber<A, E>

/** Forks into the current scope, with exactly these services. */
export const make = (services: Context.Context<never>): Effect.Effect<Fork, never, Scope.Scope> =>
  Effect.map(FiberSet.make(), (fibers) => (effect) => {
    const fiber = Effect.runForkWith(services)(effect)
    FiberSet.addUnsafe(fibers, fiber)
    return fiber
  })
