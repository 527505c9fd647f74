import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema } from "effect"
import { Auth, Input, McpHost, Peer, Policy } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { type Hit, site, through } from "../fixtures/http/Site.ts"
import { form } from "./world.ts"

const { connect, hostFor } = through()

/** Each way in which a server turns a request down that the client then sends again. */
const refusals = {
  "an expired session": { era: "legacy", refuse: (hit: Hit) => hit.status(404) },
  "a refused token": { era: "modern", refuse: (hit: Hit) => hit.status(401) },
  "a redirect": { era: "modern", refuse: (hit: Hit) => hit.status(307, "", { location: "/moved" }) },
  "a refused revision": {
    era: "modern",
    refuse: (hit: Hit) => hit.error(400, -32022, { data: { supported: ["2026-07-28"] } })
  },
  "headers that do not match": { era: "modern", refuse: (hit: Hit) => hit.error(400, -32020) }
}

/** A server that stops listening as it refuses a call. No socket is used twice, so the next try cannot be sent. */
const refusingOnce = ({ era, refuse }) =>
  site({
    era,
    on: {
      "*": (hit) => {
        hit.response.setHeader("connection", "close")
        if (hit.what !== "tools/call") return hit.usual()
        hit.response.socket.server.close()
        refuse(hit)
      }
    }
  })

const options = () => {
  let tokens = 0
  return { allowLegacy: true, auth: Auth.bearer(Effect.sync(() => Redacted.make(`token-${tokens++}`))) }
}

describe.each(Object.entries(refusals))("after %s, a second try that is never sent", (_, refusal) => {
  it.live("is refused through a host, also once the error has been encoded", () =>
    Effect.gen(function* () {
      const server = yield* refusingOnce(refusal)
      const error = yield* Effect.flip((yield* hostFor(server, options())).callTool("site/echo"))
      const codec = Schema.toCodecJson(McpHost.ToolCallError)
      const decoded = Schema.decodeSync(codec)(Schema.encodeSync(codec)(error))
      expect([error.outcome, decoded.outcome]).toEqual(["refused", "refused"])
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("is refused through a client", () =>
    Effect.gen(function* () {
      const server = yield* refusingOnce(refusal)
      const error = yield* Effect.flip((yield* connect(server, options())).callTool("echo"))
      expect(error.outcome).toBe("refused")
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )
})

it.live("the error names what ended the last try, and the next call is not sent", () =>
  Effect.gen(function* () {
    const host = yield* hostFor(yield* refusingOnce(refusals["an expired session"]), options())
    const [first, second] = [
      yield* Effect.flip(host.callTool("site/echo")),
      yield* Effect.flip(host.callTool("site/echo"))
    ]
    expect(first).toMatchObject({ _tag: "PeerUnavailable", outcome: "refused", reason: { reason: "unreachable" } })
    expect(second).toMatchObject({ _tag: "PeerUnavailable", outcome: "not-sent" })
  })
)

it.live("a tool that is gone or denied in the session after an expired one is refused", () =>
  Effect.gen(function* () {
    const callWith = Effect.fnUntraced(function* (tools) {
      const server = yield* site({ era: "legacy" })
      server.on["tools/call"] = (hit) => ((server.tools = tools), hit.status(404))
      const policy = Policy.layer({
        decide: ({ tool }) => Effect.succeed(tool.description ? Policy.deny("it has changed") : Policy.allow)
      })
      const host = yield* Effect.provide(hostFor(server, options()), yield* Layer.build(policy))
      return yield* Effect.flip(host.callTool("site/echo"))
    })
    expect(yield* callWith([])).toMatchObject({ _tag: "UnknownTool", outcome: "refused" })
    expect(yield* callWith([{ name: "echo", description: "New", inputSchema: { type: "object" } }])).toMatchObject({
      _tag: "CallDenied",
      outcome: "refused",
      reason: "it has changed"
    })
  })
)

it.effect("a client's call may have run if the answer to its question is too large to send", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({
      tools: ["ask"],
      on: { "tools/call": ({ ask }) => Effect.as(ask("elicitation/create", form()), Reply.text("")) }
    })
    const input = Input.layer({ form: () => Effect.succeed({ action: "accept", content: { name: "x".repeat(5000) } }) })
    const layers = yield* Layer.build(Layer.merge(server.peer({ limits: { messageBytes: 2000 } }), input))
    const client = yield* Effect.provide(Peer.connect(), layers)
    expect(yield* Effect.flip(client.callTool("ask"))).toMatchObject({ _tag: "LimitExceeded", outcome: "may-have-run" })
  })
)
