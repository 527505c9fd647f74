import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schedule, Schema } from "effect"
import { Auth, Input, McpHost, Peer, Policy } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { type Hit, said, site, through } from "../fixtures/http/Site.ts"
import { recording } from "../testing/recorded.ts"
import { form, noticed } from "./world.ts"

const { connect, hostFor } = through()

/** Each way in which a server turns a request down that the client then sends again. */
const refusals = {
  "an expired session": { era: "legacy", isChecked: true, refuse: (hit: Hit) => hit.status(404) },
  "a refused token": { era: "modern", refuse: (hit: Hit) => hit.status(401) },
  "a redirect": { era: "modern", refuse: (hit: Hit) => hit.status(307, "", { location: "/moved" }) },
  "a refused revision": {
    era: "modern",
    refuse: (hit: Hit) => hit.error(400, -32022, { data: { supported: ["2026-07-28"] } })
  },
  // The tools are listed before the next try. If that fails, the refusal is the error.
  "headers that do not match": { era: "modern", tag: "HeaderMismatch", refuse: (hit: Hit) => hit.error(400, -32020) }
}

/** A server that stops listening as it refuses a call. No socket is used twice, so the next try cannot be sent. */
const refusingOnce = ({ era, refuse, isChecked = false }) =>
  site({
    era,
    on: {
      "*": (hit) => {
        hit.response.setHeader("connection", "close")
        const isCheck = typeof hit.message?.id === "string"
        if (hit.what !== "tools/call" && !isCheck) return hit.usual()
        if (isCheck === isChecked) hit.response.socket.server.close()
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
      expect([error, decoded]).toMatchObject(
        Array(2).fill({ _tag: refusal.tag ?? "PeerUnavailable", outcome: "refused" })
      )
      expect(server.hits("tools/call")).toHaveLength(1)
    })
  )

  it.live("is refused in the replay of a recording", () =>
    Effect.gen(function* () {
      const { url } = yield* refusingOnce(refusal)
      const peers = {
        site: Peer.http({
          url,
          ...options(),
          replaySchedule: Schedule.recurs(1),
          discoverySchedule: Schedule.recurs(0)
        })
      }
      const outcome = (host) => Effect.map(Effect.flip(host.callTool("site/echo")), (error) => error.outcome)
      expect(yield* Effect.promise(() => recording().both(peers, outcome))).toBe("refused")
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

it.live("calls in flight that meet an expiry and then an outage replay as they were recorded", () =>
  Effect.gen(function* () {
    const server = yield* site({ era: "legacy" })
    server.on["tools/call"] = (hit) => {
      server.sessions.clear()
      server.on["server/discover"] = (probe) => probe.status(503)
      hit.usual()
    }
    const peers = { site: Peer.http({ url: server.url, allowLegacy: true, discoverySchedule: Schedule.recurs(0) }) }
    const calls = (host) =>
      Effect.forEach(["a", "b", "c"], (text) => Effect.flip(host.callTool("site/echo", { text })), { concurrency: 3 })
    const ends = (host) => Effect.map(calls(host), (errors) => errors.map(({ _tag, outcome }) => [_tag, outcome]))
    expect(yield* Effect.promise(() => recording().both(peers, ends))).toEqual(
      Array(3).fill(["PeerUnavailable", "refused"])
    )
  })
)

it.live("calls that span an expiry and succeed replay with one new session", () =>
  Effect.gen(function* () {
    const server = yield* site({ era: "legacy" })
    server.on["tools/call"] = (hit, n) => {
      if (n === 4) server.sessions.clear()
      if (n >= 4) hit.usual()
      if (n === 5) for (const slow of server.hits("tools/call").slice(0, 3)) slow.result(said("slow"))
    }
    const peers = { site: Peer.http({ url: server.url, allowLegacy: true }) }
    const restarts = Effect.fnUntraced(function* (host) {
      const call = (text, index) =>
        Effect.andThen(
          Effect.promise(() => sleep(index * 50)),
          host.callTool("site/echo", { text })
        )
      yield* host.tools
      yield* Effect.forEach(["a", "b", "c", "d"], call, { concurrency: 4 })
      return (yield* noticed(host, "Restarted")).map((notice) => notice.restarts)
    })
    expect(yield* Effect.promise(() => recording().both(peers, restarts))).toEqual([1])
  })
)

it.live.each([400, 500])("a %i after an outage that a task's session outlived replays as it was recorded", (status) =>
  Effect.gen(function* () {
    const capabilities = { tools: {}, tasks: { requests: { tools: { call: {} } } } }
    const server = yield* site({ era: "legacy", capabilities })
    server.tools.push({ name: "job", inputSchema: { type: "object" }, execution: { taskSupport: "required" } })
    const time = "2026-01-01T00:00:00Z"
    const task = { taskId: "t", createdAt: time, lastUpdatedAt: time, ttl: null, pollInterval: 50 }
    const outage = server.stop.pipe(Effect.andThen(Effect.sleep(400)), Effect.andThen(server.resume))
    server.on["tools/call"] = (hit, n) => {
      if (n > 2) return hit.usual()
      if (n === 2) return status === 400 ? hit.error(400, -32000) : hit.status(500)
      hit.response.on("finish", () => Effect.runFork(outage))
      hit.result({ task: { ...task, status: "working" } })
    }
    server.on["tasks/get"] = (hit) => hit.result({ ...task, status: "completed" })
    server.on["tasks/result"] = (hit) => hit.result(said("done"))
    const restarts = Effect.fnUntraced(function* (host) {
      yield* host.callTool("site/job")
      yield* Effect.flip(host.callTool("site/echo"))
      yield* host.callTool("site/echo")
      return (yield* noticed(host, "Restarted")).length
    })
    const peers = { site: Peer.http({ url: server.url, allowLegacy: true }) }
    const count = yield* Effect.promise(() => recording().both(peers, restarts))
    expect(count).toBe(status === 400 ? 1 : 0)
  })
)

it.live("a tool that is gone or denied in the session after an expired one is refused", () =>
  Effect.gen(function* () {
    const callWith = Effect.fnUntraced(function* (tools) {
      const server = yield* site({ era: "legacy" })
      server.on["tools/call"] = (hit) => ((server.tools = tools), server.sessions.clear(), hit.usual())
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
    const error = yield* Effect.flip(client.callTool("ask"))
    expect(error).toMatchObject({ _tag: "LimitExceeded", outcome: "may-have-run" })
    expect(error.message).toMatch(/^A request to/)
  })
)

describe.each([
  ["a host", (server, given) => Effect.flatMap(hostFor(server, given), (host) => host.callTool("site/echo"))],
  ["a client", (server, given) => Effect.flatMap(connect(server, given), (client) => client.callTool("echo"))]
])("through %s", (_, call) => {
  const askAgain = { resultType: "input_required", requestState: "later" }

  it.live.each([
    ["TransportError", (hit) => hit.status(429)],
    ["Unauthorized", (hit) => hit.status(401)],
    ["ServerError", (hit) => hit.error(400, -32600)],
    ["HeaderMismatch", (hit) => hit.error(400, -32020)],
    ["MissingRequiredClientCapability", (hit) => hit.error(400, -32021)]
  ])("a call whose second round ends in %s may have run", ([_tag, refuse]) =>
    Effect.gen(function* () {
      const answer = (hit) => (hit.message.params.requestState ? refuse(hit) : hit.result(askAgain))
      const error = yield* Effect.flip(call(yield* site({ on: { "tools/call": answer } }), {}))
      const codec = Schema.toCodecJson(McpHost.ToolCallError)
      const decoded = Schema.decodeSync(codec)(Schema.encodeSync(codec)(error))
      expect([error, decoded]).toMatchObject(Array(2).fill({ _tag, outcome: "may-have-run" }))
      expect([decoded.message, decoded.cause]).toEqual([error.message, undefined])
      expect(error.message).not.toMatch(/try again/i)
    })
  )

  it.live.each([
    ["begins again if it was refused at once", false, "Success"],
    ["does not begin again once it has had a round", true, "may-have-run"]
  ])("a redirected call that meets a new login %s", ([, hasRound, end]) =>
    Effect.gen(function* () {
      let token = "first"
      const answer = (hit) => {
        if (hit.path === "/mcp") return hit.status(307, "", { location: "/moved" })
        if (hasRound && !hit.message.params.requestState) return hit.result(askAgain)
        if (token === "second") return hit.result(said("done"))
        token = "second"
        hit.status(401)
      }
      const server = yield* site({ on: { "tools/call": answer } })
      const policy = yield* Layer.build(Policy.layer({ decide: () => Effect.succeed(Policy.allow) }))
      const auth = Auth.bearer(Effect.sync(() => Redacted.make(token)))
      const result = yield* Effect.result(Effect.provide(call(server, { auth }), policy))
      expect(result.failure?.outcome ?? result._tag).toBe(end)
      expect(server.hits("tools/call").some(({ headers }) => headers.authorization === "Bearer second")).toBe(!hasRound)
    })
  )
})

it("an error that was encoded without its outcome decodes to its usual one", () => {
  const decode = Schema.decodeUnknownSync(Schema.toCodecJson(McpHost.ToolCallError))
  expect(decode({ _tag: "CallDenied", peer: "p", tool: "t", reason: "no" }).outcome).toBe("not-sent")
  expect(decode({ _tag: "ServerError", peer: "p", method: "m", code: -32601, detail: "" }).outcome).toBe("refused")
})
