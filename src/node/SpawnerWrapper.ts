/** Two things that servers need from any spawner: Windows' `.cmd` files, and no orphans on a signal. */
import * as Effect from "effect/Effect"
import * as ChildProcessSpawner from "effect/process/ChildProcessSpawner"
import { existsSync } from "node:fs"
import * as WindowsCommand from "./WindowsCommand.ts"

const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const

/**
 * Each server leads a process group of its own, which a terminal's Ctrl-C does not reach. A program that handles the
 * signal closes its scopes, and that ends them. For one that does not, or that calls `process.exit`, this does.
 */
const makeOrphanGuard = (): { readonly add: (pid: number) => void; readonly remove: (pid: number) => void } => {
  const groups = new Set<number>()
  const killAll = (): void => {
    for (const pid of groups) Effect.runSync(Effect.ignore(Effect.try(() => process.kill(-pid, "SIGKILL"))))
  }
  // It listens first and once, so that others who count a signal's listeners do not count this one.
  const onSignal = (signal: NodeJS.Signals): void => {
    if (process.listenerCount(signal) > 0) return void setImmediate(() => groups.size > 0 && listen(signal))
    killAll()
    process.kill(process.pid, signal)
  }
  const listen = (signal: NodeJS.Signals): void =>
    void process.off(signal, onSignal).prependOnceListener(signal, onSignal)

  return {
    add: (pid) => {
      // To `kill`, 0 is this process's own group and -1 is every process. Only a stand-in spawner gives such ids.
      if (!(pid > 1) || groups.has(pid) || groups.add(pid).size > 1) return
      process.on("exit", killAll)
      signals.forEach(listen)
    },
    remove: (pid) => {
      if (!groups.delete(pid) || groups.size > 0) return
      process.off("exit", killAll)
      for (const signal of signals) process.off(signal, onSignal)
    }
  }
}

const orphanGuard = makeOrphanGuard()

type Spawner = ChildProcessSpawner.ChildProcessSpawner["Service"]

const wrapped = new WeakSet<Spawner>()

/** Adds both to a spawner, unless it has them. */
export const wrap = (spawner: Spawner): Spawner => {
  if (wrapped.has(spawner)) return spawner
  const wrapper = ChildProcessSpawner.make(
    Effect.fnUntraced(function* (command) {
      if (process.platform === "win32")
        return yield* Effect.flatMap(WindowsCommand.resolve(command, existsSync), (resolved) => spawner.spawn(resolved))
      let pid = 0
      // Added first, so it runs after the spawner's own finalizer has ended the group.
      yield* Effect.addFinalizer(() => Effect.sync(() => orphanGuard.remove(pid)))
      const handle = yield* spawner.spawn(command)
      orphanGuard.add((pid = handle.pid))
      return handle
    })
  )
  wrapped.add(wrapper)
  return wrapper
}
