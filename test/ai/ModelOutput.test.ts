import { describe, expect, it } from "@effect/vitest"
import * as ModelOutput from "../../src/ai/ModelOutput.ts"
import { InvalidOutput, TransportError } from "../../src/protocol/RequestError.ts"
import { OutcomeUnknown, PeerUnavailable, UnknownTool } from "../../src/protocol/RoutingError.ts"

describe("ModelOutput", () => {
  it("keeps stderr and other tools' names from the model", () => {
    const peer = "db"
    const lost = new TransportError({
      peer,
      reason: "closed",
      outcome: "may-have-run",
      detail: "ended",
      stderr: "private"
    })
    const errors = [
      lost,
      new PeerUnavailable({ peer, reason: lost }),
      new OutcomeUnknown({ peer, method: "tools/call", reason: lost }),
      new UnknownTool({ requested: "a", suggestions: ["private"] })
    ]
    for (const error of errors) {
      const failure = ModelOutput.hostFailure(error)
      expect(failure.message).not.toContain("private")
      expect(failure.message.includes("may have run")).toBe(error.outcome === "may-have-run")
    }
  })

  it("gives the structured content of an error", () => {
    const result = { isError: true, content: [{ type: "text", text: "Invalid." }], structuredContent: { field: "to" } }
    expect(ModelOutput.toolFailure(result).message).toBe('Invalid.\n{"field":"to"}')
  })

  it("gives the output of a tool that ran but broke its schema", () => {
    const result = { content: [], structuredContent: { id: 7 } }
    const { message } = ModelOutput.hostFailure(new InvalidOutput({ peer: "db", tool: "add", detail: "/id", result }))
    expect(message).toBe('The tool ran, but its output breaks its schema (/id). It returned:\n{"id":7}')
  })
})
