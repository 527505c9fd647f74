import { expect, it } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { Auth } from "effect-mcp-host"
import { inMemory, protectedBy } from "../../fixtures/http/Network.ts"
import { site, through } from "../../fixtures/http/Site.ts"

const agentsOf = (requests) => [...new Set(requests.map(({ headers }) => headers["user-agent"]))]

it.live("every request has our User-Agent, those of OAuth too, whatever the client", () =>
  Effect.gen(function* () {
    const { layer, seen } = inMemory(protectedBy("https://as.example"))
    const auth = Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("5ecret") })
    yield* through(layer).connect({ url: "https://mcp.example/mcp" }, { auth })
    expect(seen.map(({ url }) => url)).toContain("https://as.example/token")
    expect(agentsOf(seen)).toEqual([expect.stringMatching(/^effect-mcp-host\/\d/)])
  })
)

it.live("a peer's own User-Agent replaces it", () =>
  Effect.gen(function* () {
    const server = yield* site({ era: "legacy" })
    yield* Effect.scoped(through().connect(server, { allowLegacy: true, headers: { "User-Agent": "mine/1" } }))
    expect(agentsOf(server.hits())).toEqual(["mine/1"])
  })
)
