import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { AuthContext, Input, Peer } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { during, hostOf, itAsOperator, multiUserHostOf, settle } from "../support.ts"

const namesOf = (host) => Effect.map(host.tools, (tools) => tools.map(({ name }) => name))

describe.each(["modern", "legacy"])("a %s peer", (era) => {
  const serve = Effect.fnUntraced(function* (script, options = {}) {
    const server = ScriptedServer.make({ era, tools: ["delete", "read"], ...script })
    return { server, host: yield* hostOf({ a: server.peer({ allowLegacy: true, ...options }) }) }
  })

  it.effect("excludes a tool by its address too, and reports an exclusion that matches nothing", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({}, { excludeTools: ["a/delete", "raed"] })
      expect(yield* namesOf(host)).toEqual(["read"])
      expect((yield* Effect.flip(host.callTool("a/delete")))._tag).toBe("UnknownTool")
      const ignored = (yield* host.status).notices.filter(({ _tag }) => _tag === "SettingIgnored")
      expect(ignored).toMatchObject([{ key: "excludeTools", reason: 'it lists no tool "raed"' }])
    })
  )

  it.effect("is unavailable if a filter is not a list", () =>
    Effect.gen(function* () {
      const { host } = yield* serve({}, { excludeTools: "delete" })
      expect((yield* host.ready).peers[0].error).toMatchObject({ _tag: "InvalidConfig", key: "excludeTools" })
    })
  )

  it.effect("stops showing a list once the right to it is gone", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({})
      yield* host.tools
      yield* server.update({ on: { "tools/list": Reply.status(401) } })
      yield* host.refresh("a")
      expect(yield* namesOf(host)).toEqual([])
    })
  )

  it.effect("whose process hangs is restarted by a refresh", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({})
      yield* host.tools
      const hung = ({ connection }) => (connection === 1 ? Reply.silence : undefined)
      yield* server.update({ on: { ping: hung, "server/discover": hung, "tools/list": hung, "tools/call": hung } })
      yield* during("60 seconds", host.refresh("a"))
      expect((yield* host.callTool("read")).structuredContent.tool).toBe("read")
      expect(server.connections()).toEqual({ made: 2, open: 1 })
    })
  )

  it.effect("keeps what a tool returned even if that is malformed", () =>
    Effect.gen(function* () {
      const result = { content: [{ type: "resource_link", uri: "file:///a", size: "12" }] }
      const { host } = yield* serve({ on: { "tools/call": Reply.result(result) } })
      expect(yield* Effect.flip(host.callTool("delete"))).toMatchObject({ _tag: "InvalidResult", result })
    })
  )
})

it.effect("errors with no id do not grow the record of a finished negotiation", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({ era: "legacy", on: { "server/discover": Reply.silence } })
    const host = yield* hostOf({ a: server.peer({ allowLegacy: true }) })
    const steps = yield* during("15 seconds", host.explain("a"))
    yield* server.send(...Array(100).fill('{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"No"}}'))
    expect(yield* host.explain("a")).toEqual(steps)
  })
)

it.effect("a disabled peer is not started without a host either", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make()
    const error = yield* Effect.flip(Effect.provide(Peer.connect(), server.peer({ disabled: true })))
    expect(error).toMatchObject({ _tag: "InvalidConfig", key: "disabled" })
    expect(server.connections().made).toBe(0)
  })
)

describe.each(["modern", "legacy"])("a form of a %s server", (era) => {
  const answeredWith = Effect.fnUntraced(function* (content) {
    const requestedSchema = { type: "object", properties: { name: { type: "string" } }, required: ["name"] }
    const answers = []
    const ask = (request) =>
      Effect.map(
        request.ask("elicitation/create", { message: "Name?", requestedSchema }),
        (answer) => void answers.push(answer)
      )
    const server = ScriptedServer.make({ era, tools: ["t"], on: { "tools/call": ask } })
    const input = Input.layer({ form: () => Effect.succeed({ action: "accept", content }) })
    const host = yield* Effect.provide(hostOf({ a: server.peer({ allowLegacy: true }) }), input)
    return { ran: yield* Effect.isSuccess(host.callTool("t")), answers }
  })

  it.effect("gets the fields that it asked for, and no others", () =>
    Effect.map(answeredWith({ name: "n", password: "p" }), (seen) =>
      expect(seen).toEqual({ ran: true, answers: [{ action: "accept", content: { name: "n" } }] })
    )
  )

  it.effect("gets no answer that lacks a required field", () =>
    Effect.map(answeredWith({}), (seen) => expect(seen).toEqual({ ran: false, answers: [] }))
  )
})

it.effect("a list is decoded again whenever its items differ, however alike the pages look", () =>
  Effect.gen(function* () {
    const tool = (description) => ({ name: "t", description, inputSchema: { type: "object" } })
    const server = ScriptedServer.make({ tools: [tool("a] [b")] })
    const host = yield* hostOf({ a: server.peer() })
    const first = yield* host.tools
    expect(yield* host.tools).toBe(first)
    yield* server.update({ tools: [tool("a] [c")] }, { quietly: true })
    expect((yield* host.tools)[0].description).toBe("a] [c")
  })
)

it.effect("a peer that is started on demand for its prompts becomes ready", () =>
  Effect.gen(function* () {
    const host = yield* hostOf({ a: ScriptedServer.make({ prompts: ["p"] }).peer() }, { start: "onDemand" })
    yield* Effect.andThen(host.prompts, settle)
    expect((yield* host.status).peers[0].state).toBe("ready")
  })
)

it.effect("a message names its peer once", () =>
  Effect.gen(function* () {
    const host = yield* hostOf({ a: ScriptedServer.make({ era: "legacy" }).peer() })
    const { message } = yield* Effect.flip(host.callTool("a/t"))
    expect(message).toMatch(/^"a" is unavailable\. It answered server\/discover/)
    expect((yield* host.status).notices[0].message).toBe(message)
  })
)

itAsOperator("a refresh that has to connect first is not served another context's public list", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({ kind: "http", tools: ["old"], ttlMs: 600_000, cacheScope: "public" })
    const host = yield* multiUserHostOf({ a: server.peer() }, { start: "onDemand" })
    yield* host.tools
    yield* server.update({ tools: ["new"] }, { quietly: true })
    const names = yield* Effect.andThen(host.refresh("a"), namesOf(host)).pipe(AuthContext.provide({ key: "bob" }))
    expect(names).toEqual(["new"])
  })
)
