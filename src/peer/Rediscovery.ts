/** Asks a connected server to describe itself again, which also shows that it is alive. No answer reopens the era. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Result from "effect/Result"
import * as Capability from "../core/Capability.ts"
import * as Fork from "../internal/Fork.ts"
import * as Json from "../internal/Json.ts"
import type { IdentityMismatch } from "../protocol/NegotiationError.ts"
import type { MissingCapability } from "../protocol/RequestError.ts"
import { TransportError } from "../protocol/RequestError.ts"
import * as Call from "../rpc/Call.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import type { Negotiated } from "./Negotiated.ts"

/** Why a server is asked: its description is `stale`, a user wants a `refresh`, or a request met a `timeout`. */
export type Reason = "stale" | "refresh" | "timeout"

/** After a failure, the old description is used for this long before it is asked for again. */
const cooldownMs = 30_000

/** The freshness of one session's description. */
export class Rediscovery {
  /** The operator's demand that the server has stopped meeting. The session is retired when there is one. */
  unmet: IdentityMismatch | MissingCapability | undefined
  readonly #connection: Negotiated
  readonly #after: (reason: Reason, isChanged: boolean) => Effect.Effect<void>
  #cooldownUntil = 0
  #running: Fiber.Fiber<void> | undefined

  /** `after` runs after each discovery that leaves the session open. */
  constructor(connection: Negotiated, after: (reason: Reason, isChanged: boolean) => Effect.Effect<void>) {
    this.#connection = connection
    this.#after = after
    connection.rpc.setHandlers({
      timedOut: (method) => {
        const isOwn = method === "server/discover" || method === "ping"
        if (!isOwn && !Fork.isRunning(this.#running)) connection.rpc.fork(this.run("timeout"))
      }
    })
  }

  isStale(): boolean {
    const { target, era } = this.#connection
    return target.clock.currentTimeMillisUnsafe() >= Math.max(era.staleAt(), this.#cooldownUntil)
  }

  /** Discovers again. A failure keeps the old description, with a notice, and silence ends the session. */
  run(reason: Reason): Effect.Effect<void> {
    const { rpc } = this.#connection
    return Effect.suspend(() => {
      // One that began earlier may predate the change that a refresh is for.
      if (Fork.isRunning(this.#running))
        return Effect.andThen(Fiber.await(this.#running), reason === "refresh" ? this.run(reason) : Effect.void)
      if (!rpc.isOpen() || (reason === "stale" && !this.isStale())) return Effect.void
      // It runs in the connection's own fiber, so that it holds nothing of a caller's and no caller can interrupt it.
      return Effect.asVoid(Fiber.await((this.#running = rpc.fork(this.#discover(reason)))))
    })
  }

  #discover(reason: Reason): Effect.Effect<void> {
    const { target, rpc, era, owner, notice, onHung } = this.#connection
    const { settings, clock } = target
    const retire = (detail: string): void =>
      rpc.retire(new TransportError({ peer: settings.name, reason: "closed", outcome: "not-sent", detail }))

    return Effect.gen({ self: this }, function* () {
      const [before, received] = [era.description(), rpc.received()]
      const asked = yield* Call.run(target, owner, { callTimeout: settings.probeMs }, era.rediscover).pipe(
        Effect.provideService(Foreground, reason === "refresh"),
        Effect.result
      )
      this.#cooldownUntil = Result.isFailure(asked) ? clock.currentTimeMillisUnsafe() + cooldownMs : 0
      if (Result.isFailure(asked)) {
        const { _tag, outcome, message } = asked.failure
        if (_tag === "RequestTimeout" && outcome !== "not-sent" && rpc.received() === received) {
          onHung()
          return retire("has stopped answering")
        }
        if (reason !== "timeout") notice({ _tag: "Stale", what: "discovery", reason: message })
      }
      this.unmet ??= Capability.unmet(settings, era.description())
      if (this.unmet !== undefined) return retire("has changed")
      yield* this.#after(reason, !Json.equals(before, era.description()))
    })
  }
}
