/** Starting fibers from plain callbacks. */
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"

/** Starts an Effect at once, in a scope that was chosen before. */
export type Fork = <A, E>(effect: Effect.Effect<A, E>) => Fiber.Fiber<A, E>

/** Forks into `scope`, with exactly these services and none of the caller's. */
export const make =
  (services: Context.Context<never>, scope: Scope.Scope): Fork =>
  (effect) =>
    Fiber.runIn(Effect.runForkWith(services)(scope.state._tag === "Closed" ? Effect.interrupt : effect), scope)

/** Whether there is a fiber, and it has not ended. */
export const isRunning = <A, E>(fiber: Fiber.Fiber<A, E> | undefined): fiber is Fiber.Fiber<A, E> =>
  fiber !== undefined && fiber.pollUnsafe() === undefined
