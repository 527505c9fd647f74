import { Ambiguous, IdentityMismatch, ServerError, TransportError, Unauthorized } from "effect-mcp-host"
import { expect, it } from "vitest"
import * as Replay from "../../src/core/Replay.ts"

const lost = (reason, outcome) => new TransportError({ peer: "p", reason, outcome, detail: "" })

it.each([
  [{ readOnlyHint: true }, true, false, true],
  [{ idempotentHint: true }, true, false, true],
  [{ readOnlyHint: true, idempotentHint: true }, false, false, false],
  [{ destructiveHint: false }, true, false, false],
  [undefined, false, true, true]
])("a tool annotated %j (trusted: %s, marked: %s) is repeatable: %s", (annotations, trusted, marked, expected) => {
  expect(Replay.isRepeatable({ name: "t", inputSchema: {}, annotations }, trusted, marked)).toBe(expected)
})

it.each([
  ["closed", "not-sent", [true, true]],
  ["expired", "refused", [true, true]],
  ["closed", "may-have-run", [false, true]],
  ["busy", "refused", [false, false]]
])("after %s and %s, a write and a read are sent again: %j", (reason, outcome, expected) => {
  expect([false, true].map((repeatable) => Replay.shouldResend(lost(reason, outcome), repeatable))).toEqual(expected)
})

it("only what may pass by itself is retried in the background", () => {
  const ambiguous = (signal) =>
    new Ambiguous({ peer: "p", signal: { error: lost("status", "refused"), ...signal }, wasModern: false })
  const refused = (code) => new ServerError({ peer: "p", method: "tools/list", code, detail: "" })
  const passing = [lost("unreachable", "not-sent"), ambiguous({ _tag: "HttpStatus", status: 500 }), refused(-32603)]
  const lasting = [
    lost("cannot-start", "not-sent"),
    ambiguous({ _tag: "HttpStatus", status: 405 }),
    refused(-32601),
    new Unauthorized({ peer: "p", reason: "rejected", detail: "" }),
    new IdentityMismatch({ peer: "p", expected: "a", actual: "b" })
  ]
  expect([...passing, ...lasting].map((error) => Replay.isRetryable(error))).toEqual([
    ...passing.map(() => true),
    ...lasting.map(() => false)
  ])
})
