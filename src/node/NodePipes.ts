/** A process's pipes as Node has them. Effect's spawner gives only Streams, so Node is asked which process it started. */
import * as Effect from "effect/Effect"
import type { ChildProcessHandle } from "effect/process/ChildProcessSpawner"
import type { ChildProcess } from "node:child_process"
import { subscribe, unsubscribe } from "node:diagnostics_channel"
import type { Socket } from "node:net"
import { finished } from "node:stream"
import * as Pipes from "../transport/stdio/Pipes.ts"

const read =
  (stdout: Socket): Pipes.Pipes["read"] =>
  (onChunk) =>
    Effect.callback((resume) => {
      const stop = (): void => void stdout.off("data", onData).destroy()
      const onData = (chunk: Uint8Array): void => {
        try {
          if (onChunk(chunk)) return
          resume(Effect.fail("stopped"))
        } catch (defect) {
          resume(Effect.die(defect))
        }
        stop()
      }
      finished(stdout, { writable: false }, (error) => resume(error ? Effect.fail(error) : Effect.void))
      stdout.on("data", onData).resume()
      return Effect.sync(stop)
    })

const write =
  (stdin: Socket): Pipes.Pipes["write"] =>
  (outbox) =>
    Effect.callback((resume) => {
      const next = (): void => outbox.take(put)
      const put = (text: string | undefined): void => {
        if (text === undefined) stdin.end()
        else if (stdin.write(text)) next()
        else stdin.once("drain", next)
      }
      finished(stdin, { readable: false }, (error) => resume(error ? Effect.fail(error) : Effect.void))
      next()
      return Effect.sync(() => stdin.destroy())
    })

/** Takes the output away from the handle's Stream, unless some has gone there already. */
const takeOver = (child: ChildProcess): Pipes.Pipes | undefined => {
  const [stdin, stdout] = [child.stdin, child.stdout] as Array<Socket | null>
  if (!stdin || stdout?.bytesRead !== 0) return undefined
  return { read: read(stdout.unpipe()), write: write(stdin) }
}

/** Runs a spawn, and offers the pipes of its process. Where the runtime does not tell of processes, it offers nothing. */
export const offering = <E, R>(
  spawn: Effect.Effect<ChildProcessHandle, E, R>
): Effect.Effect<ChildProcessHandle, E, R> =>
  Effect.suspend(() => {
    const started: Array<ChildProcess> = []
    const note = (message: unknown): void => void started.push((message as { process: ChildProcess }).process)
    subscribe("child_process", note)
    return Effect.ensuring(
      Effect.map(spawn, (handle) => {
        const child = started.find(({ pid }) => pid === handle.pid)
        if (child !== undefined) Pipes.direct.set(handle, () => takeOver(child))
        return handle
      }),
      Effect.sync(() => unsubscribe("child_process", note))
    )
  })
