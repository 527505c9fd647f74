import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Input } from "effect-mcp-host"
import { clients, said, site, through, until } from "../../fixtures/http/Site.ts"

const allowed = { allowLegacy: true }

describe.each(clients)("through %s", (_, client) => {
  const { connect, hostFor } = through(client)

  it.live("a keep-alive in JSON before the reply is no reply, and causes no downgrade", () =>
    Effect.gen(function* () {
      const after = (result) => (hit) => hit.write('data: {"type":"keepalive"}\n\n').event(hit.reply(result)).end()
      const discovered = { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } }
      const server = yield* site({ on: { "server/discover": after(discovered), "tools/call": after(said("ran")) } })
      const peer = yield* connect(server, allowed)
      expect(peer.era).toBe("modern")
      expect(yield* peer.callTool("echo")).toEqual(said("ran"))
      expect(server.hits("initialize")).toEqual([])
    })
  )

  it.live("a session that is lost with a 400 is renewed, and the refused call is not sent again", () =>
    Effect.gen(function* () {
      const on = { "tools/call": (hit, count) => (count === 1 ? hit.error(400, -32000, { id: null }) : hit.usual()) }
      const server = yield* site({ era: "legacy", on })
      const host = yield* hostFor(server, allowed)
      expect(yield* Effect.flip(host.callTool("echo"))).toMatchObject({ _tag: "ServerError", code: -32000 })
      expect(yield* host.callTool("echo", { text: "again" })).toEqual(said("again"))
      expect(server.hits("tools/call").map(({ headers }) => headers["mcp-session-id"])).toEqual([
        "session-1",
        "session-2"
      ])
    })
  )

  it.live("a handshake whose last message is turned away is made again", () =>
    Effect.gen(function* () {
      const on = { "notifications/initialized": (hit, count) => (count === 1 ? hit.status(503) : hit.usual()) }
      const server = yield* site({ era: "legacy", on })
      const host = yield* hostFor(server, allowed)
      yield* until(() => server.hits("notifications/initialized").length === 2)
      yield* host.callTool("site/echo")
      expect(server.hits("tools/call").map(({ headers }) => headers["mcp-session-id"])).toEqual(["session-2"])
    })
  )

  it.live("the page that a person is sent to keeps the session id in its URL", () =>
    Effect.gen(function* () {
      const url = "https://pay.example/confirm?session=session-1"
      const data = { elicitations: [{ mode: "url", message: "Confirm", url }] }
      const on = { "tools/call": (hit, count) => (count === 1 ? hit.error(200, -32042, { data }) : hit.usual()) }
      const visited = []
      const input = Input.layer({
        url: (page) => Effect.sync(() => visited.push(page.url)).pipe(Effect.as({ action: "accept" }))
      })
      const host = yield* Effect.provide(hostFor(yield* site({ era: "legacy", on }), allowed), input)
      yield* host.callTool("echo")
      expect(visited).toEqual([url])
    })
  )
})
