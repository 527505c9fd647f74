/** Scripts and helpers for the tests of tasks. */
import { Effect, Fiber } from "effect"
import { Input } from "effect-mcp-host"
import { Reply } from "effect-mcp-host/testing"
import { advance, settle } from "../support.ts"
import { begin, form } from "./world.ts"

export const job = { name: "job", inputSchema: { type: "object" }, execution: { taskSupport: "required" } }
export const question = { method: "elicitation/create", params: form() }
export const done = Reply.text("done")
export const greeting = ([{ content }]) => Reply.text(`Hi ${content.name}, ${content.age}`)
export const scriptOf = (task, { on, ...rest } = {}) => ({
  tasks: true,
  tools: [job],
  on: { "tools/call": Reply.task({ pollIntervalMs: 1000, ...task }), ...on },
  ...rest
})
export const answering = (answer) =>
  Input.layer({ form: () => Effect.as(answer, { action: "accept", content: { name: "Ann" } }) })
export const count = (server, method) => server.received(method).length

const hashed = Effect.promise(() => crypto.subtle.digest("SHA-256", new Uint8Array()))

/** Signing or checking a handle takes a few hashes in real time. After that a task's waits are on the test clock. */
export const signed = Effect.replicateEffect(Effect.andThen(hashed, settle), 8, { discard: true })

/** Begins a call, and lets it get as far as its task. */
export const start = (effect) => Effect.tap(begin(effect), signed)

/** Runs to its end, a second at a time. */
export const finish = Effect.fnUntraced(function* (effect, step = 1000) {
  const fiber = yield* Effect.forkScoped(effect)
  yield* signed
  while (fiber.pollUnsafe() === undefined) yield* advance(step)
  return yield* Fiber.join(fiber)
})

/** Its value, or else its error's tag and outcome. */
export const tag = (e) => Effect.match(e, { onSuccess: (v) => v, onFailure: (x) => `${x._tag}/${x.outcome}` })

export const seconds = (count) => Effect.replicateEffect(advance(1000), count, { discard: true })
