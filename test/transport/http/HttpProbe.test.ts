import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { clients, type Hit, said, site, through } from "../../fixtures/http/Site.ts"

const allowed = { allowLegacy: true }
const probed = (answer: (hit: Hit, count: number) => unknown) =>
  site({ era: "legacy", on: { "server/discover": answer } })

const ambiguous: Record<string, (hit: Hit) => unknown> = {
  "400 with a null id": (hit) => hit.error(400, -32000, { id: null }),
  "400 with a foreign id": (hit) => hit.error(400, -32600, { id: "server-error" }),
  "404 in HTML": (hit) => hit.status(404, "<html>Not Found</html>", { "content-type": "text/html" }),
  "405 in text": (hit) => hit.status(405, "Method Not Allowed"),
  "500": (hit) => hit.status(500, "NullPointerException"),
  "200 with an error in an event": (hit) => hit.event({ id: hit.message.id, error: { code: -32602 } }).end(),
  "200 with -32601": (hit) => hit.error(200, -32601),
  "200 with a web page": (hit) => hit.status(200, "<html></html>"),
  "202 with nothing": (hit) => hit.status(202),
  "a stream with nothing": (hit) => hit.write("").end(),
  "a cut socket": (hit) => hit.cut(),
  "400 with a session id": (hit) => hit.error(400, -32600, { headers: { "mcp-session-id": "stillborn" } })
}

const notEvidence = [
  [401, "Unauthorized"],
  [403, "Unauthorized"],
  [429, "TransportError"],
  [502, "TransportError"],
  [503, "TransportError"],
  [504, "TransportError"]
] as const

describe.each(clients)("the probe through %s", (_, client) => {
  const { connect } = through(client)

  it.live.each(Object.keys(ambiguous))("%s leads to initialize only for an allowlisted peer", (name) =>
    Effect.gen(function* () {
      const server = yield* probed(ambiguous[name])
      const error = yield* Effect.flip(connect(server))
      expect(error._tag).toBe("Ambiguous")
      expect(error.message).toContain(`"allowLegacy": true`)
      expect(server.hits().map(({ what }) => what)).toEqual(["server/discover"])

      const peer = yield* connect(server, allowed)
      expect(peer.era).toBe("legacy")
      expect(yield* peer.callTool("echo", { text: "hi" })).toEqual(said("hi"))
      expect(server.hits("initialize").map(({ headers }) => headers["mcp-session-id"])).toEqual([undefined])
    })
  )

  it.live("silence is ambiguous, and is not probed twice", () =>
    Effect.gen(function* () {
      const server = yield* probed(() => {})
      const error = yield* Effect.flip(connect(server, { probeTimeout: 30 }))
      expect(error).toMatchObject({ _tag: "Ambiguous", signal: { _tag: "Silence" } })
      expect(server.hits().length).toBeLessThanOrEqual(1)
    })
  )

  it.live.each(notEvidence)("%j never leads to initialize, whatever its body", ([status, _tag]) =>
    Effect.gen(function* () {
      for (const answer of [(hit: Hit) => hit.status(status, "No"), (hit: Hit) => hit.error(status, -32601)]) {
        const server = yield* probed(answer)
        expect(yield* Effect.flip(connect(server, allowed))).toMatchObject({ _tag, status })
        expect(server.hits("server/discover")).toHaveLength(_tag === "Unauthorized" ? 1 : 2)
        expect(server.hits("initialize")).toEqual([])
      }
    })
  )

  it.live.each([notEvidence[0], notEvidence[4]])("%j with a body that stalls is not silence", ([status, _tag]) =>
    Effect.gen(function* () {
      const server = yield* probed((hit) => hit.response.writeHead(status).write("<html>"))
      expect(yield* Effect.flip(connect(server, { ...allowed, probeTimeout: "2 seconds" }))).toMatchObject({ _tag })
      expect(server.hits("initialize")).toEqual([])
    })
  )

  it.live("a busy server is probed again with a new id", () =>
    Effect.gen(function* () {
      const server = yield* site({ on: { "server/discover": (hit, n) => (n === 1 ? hit.status(503) : hit.usual()) } })
      expect((yield* connect(server, allowed)).era).toBe("modern")
      expect(server.hits().map(({ message }) => message.id)).toEqual([1, 2])
    })
  )

  it.live("a Retry-After beyond the probe's deadline is reported, not waited for", () =>
    Effect.gen(function* () {
      const server = yield* probed((hit) => hit.status(429, "", { "retry-after": "3600" }))
      expect(yield* Effect.flip(connect(server, allowed))).toMatchObject({ reason: "busy", retryAfterMs: 3_600_000 })
      expect(server.hits()).toHaveLength(1)
    })
  )

  it.live("a closed port is no evidence", () =>
    Effect.gen(function* () {
      const server = yield* site()
      yield* server.stop
      const error = yield* Effect.flip(connect(server, allowed))
      expect(error).toMatchObject({ _tag: "TransportError", reason: "unreachable", outcome: "not-sent" })
      expect(error.message).toContain("ECONNREFUSED")
    })
  )

  it.live("an https URL on a plain port is no evidence", () =>
    Effect.gen(function* () {
      const server = yield* site()
      const error = yield* Effect.flip(connect({ url: server.url.replace("http:", "https:") }, allowed))
      expect(error).toMatchObject({ _tag: "TransportError", reason: "unreachable" })
    })
  )

  it.live("-32022 with only legacy versions names the pin, and the pin skips the probe", () =>
    Effect.gen(function* () {
      const server = yield* probed((hit) => hit.error(400, -32022, { data: { supported: ["2025-06-18"] } }))
      const error = yield* Effect.flip(connect(server, allowed))
      expect(error._tag).toBe("UnsupportedProtocolVersion")
      expect(error.message).toContain(`"protocolVersion": "2025-06-18"`)
      expect(server.hits("initialize")).toEqual([])

      const peer = yield* connect(server, { ...allowed, protocolVersion: "2025-06-18" })
      expect(peer.protocolVersion).toBe("2025-06-18")
      expect(server.hits("server/discover")).toHaveLength(1)
    })
  )

  it.live("-32022 is retried at a shared version, in the header too", () =>
    Effect.gen(function* () {
      const refuse = (hit: Hit) => hit.error(400, -32022, { id: null, data: { supported: ["2026-07-28"] } })
      const server = yield* site({ on: { "server/discover": (hit, n) => (n === 1 ? refuse(hit) : hit.usual()) } })
      yield* connect(server, { modernVersions: ["2026-07-28", "2027-01-01"] })
      expect(server.hits().map(({ headers }) => headers["mcp-protocol-version"])).toEqual(["2027-01-01", "2026-07-28"])
    })
  )

  it.live.each([
    [-32020, "HeaderMismatch"],
    [-32021, "MissingRequiredClientCapability"]
  ] as const)("%j is modern evidence", ([code, _tag]) =>
    Effect.gen(function* () {
      const server = yield* probed((hit) => hit.error(400, code))
      expect(yield* Effect.flip(connect(server, allowed))).toMatchObject({ _tag })
      expect(server.hits("initialize")).toEqual([])
    })
  )

  it.live("a modern error for initialize rules out both legacy transports", () =>
    Effect.gen(function* () {
      const server = yield* site({
        on: {
          "server/discover": (hit, n) => (n === 1 ? hit.status(500) : hit.usual()),
          initialize: (hit) => hit.error(400, -32022, { data: { supported: ["2026-07-28"] } })
        }
      })
      expect((yield* connect(server, allowed)).era).toBe("modern")
      expect(server.hits().map(({ what }) => what)).toEqual(["server/discover", "initialize", "server/discover"])
    })
  )
})
