/** The views of a host's authorization contexts: made on first use, and evicted when idle. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Scheduler from "effect/Scheduler"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as AuthContext from "../auth/AuthContext.ts"
import * as Fork from "../internal/Fork.ts"
import * as Timing from "../rpc/Timing.ts"
import * as EvictedNames from "./EvictedNames.ts"
import * as View from "./View.ts"

/** When a context's connections and caches are let go. */
export interface Options {
  readonly idleMs: number
  readonly capacity: number
  /** Runs for each new view. */
  readonly onOpen: (view: View.View) => void
}

/** The views. */
export interface Contexts {
  /** Runs with the view of the fiber's context, which is not evicted meanwhile. */
  readonly use: <A, E, R>(body: (view: View.View) => Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  readonly stream: <A, E>(body: (view: View.View) => Stream.Stream<A, E>) => Stream.Stream<A, E>
  readonly all: () => ReadonlyArray<View.View>
}

interface Tenant {
  readonly view: View.View
  users: number
}

/** Runs an Effect that waits for nothing as one step, so that no other fiber runs in the middle of it. */
export const atomically = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.provideService(Effect.uninterruptible(effect), Scheduler.PreventSchedulerYield, true)

/** The default context is there from the start, and stays. */
export const make = Effect.fnUntraced(function* (
  shared: View.Shared,
  { idleMs, capacity, onOpen }: Options
): Effect.fn.Return<Contexts, never, Scope.Scope> {
  const clock = yield* Clock.Clock
  const forkEviction = yield* Fork.make(shared.services)
  const fork = yield* FiberSet.makeRuntime()
  const operator = yield* View.make("", shared)
  const tenants = new Map<string, Tenant>()
  /** Since when each unused context has been so, oldest first. */
  const idle = new Map<string, number>()
  const remembered = EvictedNames.make(Math.max(10 * capacity, 100_000))
  const all = (): ReadonlyArray<View.View> => [operator, ...Array.from(tenants.values(), ({ view }) => view)]
  let isClosed = false

  const evict = (key: string): void => {
    const view = tenants.get(key)?.view
    tenants.delete(key)
    idle.delete(key)
    if (view === undefined) return
    remembered.keep(key, { tools: view.tools.claims, prompts: view.prompts.claims })
    forkEviction(Effect.uninterruptible(view.close))
  }

  const sweepAt = Timing.alarm(clock, fork, (now) => {
    for (const [key, since] of idle) {
      if (since + idleMs > now) return since + idleMs
      evict(key)
    }
    return Infinity
  })

  const admit = Effect.fnUntraced(function* (key: string) {
    const known = tenants.get(key)
    if (known !== undefined) return known
    if (tenants.size >= capacity) evict(idle.keys().next().value ?? "")
    const tenant = { view: yield* View.make(key, shared, remembered.recall(key)), users: 0 }
    tenants.set(key, tenant)
    if (isClosed) yield* tenant.view.close
    return tenant
  }, atomically)

  const enter = ({ key, credentials }: AuthContext.AuthContext): Effect.Effect<Tenant> =>
    Effect.suspend(() => {
      const known = tenants.get(key)
      return Effect.mapEager(known === undefined ? admit(key) : Effect.succeed(known), (tenant) => {
        tenant.users++
        idle.delete(key)
        tenant.view.credentials = credentials ?? tenant.view.credentials
        if (known === undefined) onOpen(tenant.view)
        return tenant
      })
    })

  const leave = (tenant: Tenant): Effect.Effect<void> => {
    if (--tenant.users > 0) return Effect.void
    const now = Timing.now(clock)
    idle.set(tenant.view.key, now)
    sweepAt(now + idleMs)
    return Effect.void
  }

  const use: Contexts["use"] = (body) =>
    Effect.withFiber((fiber) => {
      const context = fiber.getRef(AuthContext.Current)
      if (context.key !== "") return Effect.acquireUseRelease(enter(context), ({ view }) => body(view), leave)
      operator.credentials = context.credentials ?? operator.credentials
      return body(operator)
    })

  yield* Effect.addFinalizer(() => {
    isClosed = true
    return Effect.forEach(all(), (view) => view.close, { concurrency: "unbounded", discard: true })
  })
  const builder = yield* AuthContext.Current
  operator.credentials = builder.key === "" ? builder.credentials : undefined
  onOpen(operator)

  return {
    use,
    stream: (body) =>
      Stream.unwrap(
        Effect.flatMap(Effect.service(AuthContext.Current), (context) =>
          context.key === ""
            ? Effect.succeed(body(operator))
            : Effect.map(Effect.acquireRelease(enter(context), leave), ({ view }) => body(view))
        )
      ),
    all
  }
})
