/** The fibers of one HTTP connection, which end with it. */
import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { Foreground } from "./Authorizer.ts"
import { withSafeDefaults } from "./ClientDefaults.ts"

type Running = Fiber.Fiber<unknown, unknown>

/** Like a `FiberSet`, but it holds no set while no fiber runs: most connections are idle. */
export class HttpFibers {
  readonly #callers: Context.Context<never>
  readonly #provided: Context.Context<never>
  #running: Set<Running> | undefined
  #isClosed = false

  /** The services of the fiber that connected, and those that the Layer was given, which win. */
  constructor(callers: Context.Context<never>, provided: Context.Context<never>) {
    this.#callers = callers
    this.#provided = provided
  }

  /** The services for work that nobody waits for. The connection's own are merged each time, to keep no copy. */
  background(services = Context.merge(this.#callers, this.#provided)): Context.Context<never> {
    return Context.add(services, Foreground, false)
  }

  /** The time on the connection's clock. */
  now(): number {
    return Context.get(this.#callers, Clock).currentTimeMillisUnsafe()
  }

  /** Starts an exchange with its caller's services. */
  fork<A, E>(effect: Effect.Effect<A, E>, services = this.background()): Fiber.Fiber<A, E> {
    const fiber = Effect.runForkWith(withSafeDefaults(services))(effect)
    if (this.#isClosed) fiber.interruptUnsafe()
    else {
      const running = (this.#running ??= new Set()).add(fiber)
      fiber.addObserver(() => {
        if (running.delete(fiber) && running.size === 0) this.#running = undefined
      })
    }
    return fiber
  }

  /** Starts work that nobody waits for. */
  forkBackground<A, E>(effect: Effect.Effect<A, E>, services?: Context.Context<never>): Fiber.Fiber<A, E> {
    return this.fork(effect, this.background(services))
  }

  /** Interrupts every fiber, and any that is started later. */
  close(): Effect.Effect<void> {
    this.#isClosed = true
    return Fiber.interruptAll([...(this.#running ?? [])])
  }
}
