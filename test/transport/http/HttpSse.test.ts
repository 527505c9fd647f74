import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { clients, type Hit, said, site, through, until } from "../../fixtures/http/Site.ts"

const allowed = { allowLegacy: true }

describe.each(clients)("HTTP+SSE through %s", (_, client) => {
  const { connect, hostFor } = through(client)

  it.live("is tried only after an allowlisted peer refuses initialize", () =>
    Effect.gen(function* () {
      const server = yield* site({ era: "sse" })
      expect((yield* Effect.flip(connect(server)))._tag).toBe("Ambiguous")
      const call = Effect.flatMap(connect(server, allowed), (peer) => peer.callTool("echo", { text: "old" }))
      expect(yield* Effect.scoped(call)).toEqual(said("old"))
      expect(server.hits().map(({ what, path }) => `${what} ${path}`)).toEqual([
        "server/discover /mcp",
        "server/discover /mcp",
        "initialize /mcp",
        "GET /mcp",
        "initialize /messages?1",
        "notifications/initialized /messages?1",
        "tools/list /messages?1",
        "tools/call /messages?1"
      ])
      yield* until(() => server.hits("GET")[0].isClosed)
    })
  )

  it.live.each([401, 429, 500, 503])("is not tried after a %i for initialize", (status) =>
    Effect.gen(function* () {
      const server = yield* site({ era: "sse", on: { initialize: (hit) => hit.status(status) } })
      expect((yield* Effect.flip(connect(server, allowed))).message).toContain(`HTTP ${status}`)
      expect(server.hits("GET")).toEqual([])
    })
  )

  it.live("a dropped stream loses the session: a write's outcome is unknown, and the next call negotiates", () =>
    Effect.gen(function* () {
      const drop = (hit: Hit) => (hit.status(202), server.hits("GET")[0].cut())
      const server = yield* site({ era: "sse", on: { "tools/call": (hit, n) => (n === 1 ? drop(hit) : hit.usual()) } })
      const host = yield* hostFor(server, allowed)
      expect((yield* Effect.flip(host.callTool("echo")))._tag).toBe("OutcomeUnknown")
      expect(yield* host.callTool("echo", { text: "back" })).toEqual(said("back"))
      expect(server.hits("tools/call").map(({ path }) => path)).toEqual(["/messages?1", "/messages?2"])
      expect(server.hits("server/discover")).toHaveLength(2)
    })
  )

  it.live("a refused POST fails its own call at once", () =>
    Effect.gen(function* () {
      const server = yield* site({ era: "sse", on: { "tools/call": (hit) => hit.status(413) } })
      const error = yield* Effect.flip((yield* connect(server, allowed)).callTool("echo"))
      expect(error).toMatchObject({ status: 413, outcome: "refused" })
    })
  )

  it.live("an endpoint on another origin gets nothing", () =>
    Effect.gen(function* () {
      const other = yield* site()
      const server = yield* site({
        era: "sse",
        on: { GET: (hit) => hit.write(`event: endpoint\ndata: ${other.url}\n\n`) }
      })
      expect((yield* Effect.flip(connect(server, allowed))).message).toContain("another origin")
      expect(other.connections).toBe(0)
      yield* until(() => server.hits("GET")[0].isClosed)
    })
  )

  it.live.each([
    (hit: Hit) => hit.status(404),
    (hit: Hit) => hit.write("data: 1\n\n"),
    (hit: Hit) => hit.write("").end()
  ])("a GET that names no endpoint fails the legacy probe (%#)", (GET) =>
    Effect.gen(function* () {
      const server = yield* site({ era: "sse", on: { GET } })
      expect((yield* Effect.flip(connect(server, allowed)))._tag).toBe("LegacyProbeFailed")
      expect(server.hits("initialize")).toHaveLength(1)
    })
  )
})
