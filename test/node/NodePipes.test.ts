import { expect, it } from "@effect/vitest"
import { Effect, Fiber } from "effect"
import { ChildProcess } from "effect/process"
import * as NodeSpawner from "../../src/node/NodeSpawner.ts"
import * as Outbox from "../../src/transport/stdio/Outbox.ts"
import * as Pipes from "../../src/transport/stdio/Pipes.ts"

it.live.each([
  ["at once, and then directly", 0, true],
  ["after it has written, and then as Streams", 200, false]
])("a process's pipes lose nothing when they are taken %s", ([, waitMs, isDirect]) =>
  Effect.gen(function* () {
    const child = yield* ChildProcess.make("sh", ["-c", "echo first; cat"])
    if (waitMs > 0) yield* Effect.sleep(waitMs)
    const direct = Pipes.direct.get(child)()
    if (isDirect) expect(direct).toBeDefined()
    const [pipes, outbox, chunks] = [direct ?? Pipes.of(child), Outbox.make(Infinity), []]
    const reading = yield* Effect.forkScoped(pipes.read((chunk) => chunks.push(chunk) > 0))
    const line = "é".repeat(1_000_000)
    outbox.offer(line)
    outbox.end()
    yield* Effect.andThen(pipes.write(outbox), Fiber.join(reading))
    expect(Buffer.concat(chunks).toString() === `first\n${line}\n`).toBe(true)
  }).pipe(Effect.provide(NodeSpawner.layer))
)
