/** An Effect runtime in which nothing happens unless the simulation lets it: fibers, time and chance are all its own. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as Random from "effect/Random"
import * as Scheduler from "effect/Scheduler"
import * as Supervisor from "effect/Supervisor"
import * as TestClock from "effect/testing/TestClock"

const microtasksDone = () => new Promise((resolve) => process.nextTick(resolve))

/** Past this many turns at one instant, something is spinning. */
const mostTurns = 20_000

/** `opsPerTurn` is how long a fiber may run before it must let others in. `onEnd` hears every fiber's exit. */
export const make = async (dice, opsPerTurn, onEnd) => {
  let tasks = new Set()
  const scheduler = new Scheduler.MixedScheduler("async", (run) => {
    const [queue, task] = [tasks, { run }]
    queue.add(task)
    return () => queue.delete(task)
  })

  /** Lets fibers run until none can, or for so many turns. Says whether all is still. */
  const settle = async (turns = mostTurns) => {
    for (let turn = 0; turn < turns; turn++) {
      await microtasksDone()
      if (tasks.size === 0) return true
      const due = tasks
      tasks = new Set()
      for (const { run } of due) run()
    }
    if (turns === mostTurns) throw new Error("The fibers never came to rest.")
    return false
  }

  const backstage = Effect.runForkWith(Context.make(Scheduler.Scheduler, scheduler))
  // Closing its scope at once turns off its warning about time that is paused, which runs on a real timer.
  const clock = Effect.runSync(Effect.scoped(TestClock.make()))
  const fibers = new Set()
  const services = Context.make(Scheduler.Scheduler, scheduler).pipe(
    Context.add(Scheduler.MaxOpsBeforeYield, opsPerTurn),
    Context.add(Clock.Clock, clock),
    Context.add(Logger.CurrentLoggers, new Set()),
    Context.add(Random.Random, { nextDoubleUnsafe: dice.next, nextIntUnsafe: () => dice.below(2 ** 32) }),
    Context.add(Supervisor.Supervisor, {
      onStart: (fiber) => fibers.add(fiber),
      onEnd: (fiber, exit) => fibers.delete(fiber) && onEnd(exit),
      onBlock: () => {},
      onUnblock: () => {}
    })
  )

  return {
    fork: Effect.runForkWith(services),
    now: () => clock.currentTimeMillisUnsafe(),
    fibers: () => fibers.size,
    sleeps: () => clock.stateUnsafe().sleeps.length,
    settle,
    /** Moves the clock to the next sleep's end, or to `limit` if that comes first. */
    tick: (limit) => {
      backstage(clock.setTime(Math.min(limit, clock.stateUnsafe().sleeps[0]?.[0] ?? Infinity)))
      return settle()
    }
  }
}
