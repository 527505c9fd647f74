import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { AuthContext } from "effect-mcp-host"
import { clients, type Hit, site, through } from "../../fixtures/http/Site.ts"

const allowed = { allowLegacy: true }
const setting = (cookies: (count: number) => Array<string>) => (hit: Hit, count: number) => {
  hit.response.setHeader("set-cookie", cookies(count))
  hit.usual()
}
const cookiesOf = (hits: Array<Hit>) => hits.map(({ headers }) => headers.cookie)

describe.each(clients)("cookies through %s", (_, client) => {
  const { connect, hostFor } = through(client)

  it.live("go with every request of their session, and of no other user's", () =>
    Effect.gen(function* () {
      const initialize = setting((n) => [`node=${n}; Expires=Fri, 31 Dec 2100 00:00:00 GMT`, "b=%2F; HttpOnly"])
      const server = yield* site({ era: "legacy", on: { initialize } })
      yield* Effect.scoped(
        Effect.gen(function* () {
          const host = yield* hostFor(server, allowed, { multiUser: true })
          for (const key of ["ann", "bob", "ann"]) yield* AuthContext.provide({ key })(host.callTool("site/echo"))
        })
      )
      expect(new Set(cookiesOf(server.hits("tools/call"))).size).toBe(2)
      expect(server.hits("DELETE")).not.toEqual([])
      for (const { headers } of server.hits()) {
        const session = headers["mcp-session-id"] as string | undefined
        expect(headers.cookie).toBe(session && `${session.replace("session-", "node=")}; b=%2F`)
      }
    })
  )

  it.live("that the stream of HTTP+SSE sets go with its messages", () =>
    Effect.gen(function* () {
      const server = yield* site({ era: "sse", on: { GET: setting(() => ["node=7"]) } })
      yield* (yield* connect(server, allowed)).callTool("echo")
      expect(cookiesOf(server.hits("tools/call"))).toEqual(["node=7"])
    })
  )

  it.live("are replaced, expire, keep to their path, and leave configured ones alone", () =>
    Effect.gen(function* () {
      const set = [["a=1", "b=1", "own=theirs", "c=1; Path=/other", "d=é"], ["a=2", "b=; Max-Age=0"], []]
      const server = yield* site({ era: "legacy", on: { "tools/call": setting((n) => set[n - 1]) } })
      const peer = yield* connect(server, { ...allowed, headers: { Cookie: "own=ours" } })
      yield* Effect.replicateEffect(peer.callTool("echo"), 3)
      expect(cookiesOf(server.hits("tools/call"))).toEqual(["own=ours", "own=ours; a=1; b=1", "own=ours; a=2"])
    })
  )

  it.live("are bounded, and the newest stay", () =>
    Effect.gen(function* () {
      const server = yield* site({ era: "legacy", on: { "tools/call": setting((n) => [`c${n}=${"x".repeat(2000)}`]) } })
      yield* Effect.replicateEffect((yield* connect(server, allowed)).callTool("echo"), 8)
      expect(cookiesOf(server.hits("tools/call"))[7]?.match(/c\d/g)).toEqual(["c5", "c6", "c7"])
    })
  )

  it.live("are blanked out of an error", () =>
    Effect.gen(function* () {
      const server = yield* site({ era: "legacy", on: { initialize: setting(() => ["sid=5ecret-value"]) } })
      server.on["tools/call"] = (hit) => hit.error(200, -32603, { message: "No 5ecret-value here" })
      const error = yield* Effect.flip((yield* connect(server, allowed)).callTool("echo"))
      expect(error.message).toContain("No <redacted> here")
    })
  )

  it.live("are not kept for a modern server, which has no session", () =>
    Effect.gen(function* () {
      const server = yield* site({ on: { "*": setting(() => ["a=1"]) } })
      yield* (yield* connect(server)).callTool("echo")
      expect(new Set(cookiesOf(server.hits()))).toEqual(new Set([undefined]))
    })
  )
})
