/** Keeps a session's description fresh. No answer that it gets can reopen the era. */
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Result from "effect/Result"
import * as Capability from "../core/Capability.ts"
import * as Json from "../internal/Json.ts"
import type { IdentityMismatch } from "../protocol/NegotiationError.ts"
import type { NoticeData } from "../protocol/Notice.ts"
import type { MissingCapability } from "../protocol/RequestError.ts"
import { TransportError } from "../protocol/RequestError.ts"
import * as Call from "../rpc/Call.ts"
import type { Line } from "./Subscription.ts"

/** The freshness of one session's description. */
export interface Rediscovery {
  readonly isStale: () => boolean
  /** Discovers again, if the description is stale or `force` is set. A failure keeps the old one, with a notice. */
  readonly run: (force: boolean) => Effect.Effect<void>
  /** The operator's demand that the server has stopped meeting. The session is retired when there is one. */
  readonly unmet: () => IdentityMismatch | MissingCapability | undefined
}

/** After a failure, the old description serves for this long before it is asked for again. */
const restMs = 30_000

/** `after` runs after each discovery that leaves the session standing. */
export const make = (
  { target, rpc, era }: Line,
  notice: (fact: NoticeData) => void,
  after: (outcome: { readonly isChanged: boolean; readonly force: boolean }) => Effect.Effect<void>
): Rediscovery => {
  const { settings, clock } = target
  let unmet: ReturnType<Rediscovery["unmet"]>
  let restUntil = -Infinity
  let running: Fiber.Fiber<void> | undefined

  const isStale = (): boolean => clock.currentTimeMillisUnsafe() >= Math.max(era.staleAt(), restUntil)
  const retire = (detail: string): void =>
    rpc.retire(new TransportError({ peer: settings.name, reason: "closed", outcome: "not-sent", detail }))

  const discover = Effect.fnUntraced(function* (force: boolean) {
    const before = era.description()
    const asked = yield* Effect.result(Call.run(target, undefined, era.rediscover))
    restUntil = Result.isFailure(asked) ? clock.currentTimeMillisUnsafe() + restMs : -Infinity
    if (Result.isFailure(asked)) {
      notice({ _tag: "Stale", what: "discovery", reason: asked.failure.message })
      // Nothing else notices a process that hangs, so a refresh is the way to have it restarted.
      if (force && target.isShared && asked.failure._tag === "RequestTimeout") return retire("has stopped answering")
    }
    unmet ??= Capability.unmet(settings, era.description())
    if (unmet !== undefined) return retire("has changed")
    yield* after({ isChanged: !Json.equals(before, era.description()), force })
  })

  // In the connection's own fiber, so that it is nobody's private business and no caller's interruption halves it.
  const run: Rediscovery["run"] = (force) =>
    Effect.suspend(() => {
      if (running !== undefined && running.pollUnsafe() === undefined) {
        // One that began earlier may predate what a forced refresh is after.
        return Effect.andThen(Fiber.await(running), force ? run(force) : Effect.void)
      }
      if (!force && !isStale()) return Effect.void
      return Effect.asVoid(Fiber.await((running = rpc.fork(discover(force)))))
    })

  return { isStale, run, unmet: () => unmet }
}
