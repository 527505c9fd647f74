import { it } from "@effect/vitest"
import { Effect, Fiber, Logger } from "effect"
import { AuthContext, McpHost } from "effect-mcp-host"
import { TestClock } from "effect/testing"

/** A host in the test's scope, with its notices kept out of the test's output. */
export const hostOf = (peers, options = {}) =>
  McpHost.make({ peers, ...options }).pipe(Effect.provideService(Logger.CurrentLoggers, new Set()))

/** A host that serves many users. */
export const multiUserHostOf = (peers, options = {}) => hostOf(peers, { multiUser: true, ...options })

/** `it.effect` for a test of a multi-user host. Whatever is not done as a user is done as the operator. */
export const itAsOperator = Object.assign((name, body) => it.effect(name, () => AuthContext.operator(body())), {
  each: (cases) => (name, body) => it.effect.each(cases)(name, (each) => AuthContext.operator(body(each)))
})

/** Lets every fiber that can run do so, without moving the clock. */
export const settle = Effect.repeat(Effect.yieldNow, { times: 20 })

/** Moves the test clock, with everything settled before and after. */
export const advance = (duration) => settle.pipe(Effect.andThen(TestClock.adjust(duration)), Effect.andThen(settle))

/** Runs an Effect while the test clock moves. */
export const during = (duration, effect) =>
  Effect.flatMap(Effect.forkChild(effect), (fiber) => Effect.andThen(advance(duration), Fiber.join(fiber)))

/** An unsigned token with these claims. */
export const jwt = (claims) => `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.`
