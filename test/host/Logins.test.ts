/** What a host has kept for one login is not served to the next, wherever the credentials come from. */
import { expect } from "@effect/vitest"
import { Effect, Redacted } from "effect"
import { Auth, Peer } from "effect-mcp-host"
import { scenario, withPerson } from "../auth/Driver.ts"
import { json } from "../auth/Site.ts"
import { hostOf } from "../support.ts"
import { body, names, text } from "./world.ts"

const forAnHour = { resultType: "complete", ttlMs: 3_600_000, cacheScope: "private" }

/** Makes the site's lists and reads depend on the token, and cacheable for an hour. */
const personalize = (site) => {
  const usual = site.mcp.routes["/mcp"]
  site.mcp.routes["/mcp"] = (request, response) => {
    const { id, method, params } = JSON.parse(request.body)
    const token = request.headers.authorization?.slice("Bearer ".length)
    const scope = site.as.access.get(token)
    const tools = ["whoami", ...(scope ? [scope] : [])].map((name) => ({ name, inputSchema: { type: "object" } }))
    const result = {
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {}, resources: {} } },
      "tools/list": { tools },
      "resources/read": { contents: [{ uri: params.uri, text: token }] }
    }[method]
    if (result === undefined || scope === undefined) return usual(request, response)
    return json(response, { jsonrpc: "2.0", id, result: { ...forAnHour, ...result } })
  }
}

scenario("another token from an Effect has its own list and reads", function* (site) {
  personalize(site)
  site.as.access.set("first", "read").set("second", "write")
  let token = "first"
  const host = yield* hostOf({
    p: Peer.http({ url: site.url, auth: Auth.bearer(Effect.sync(() => Redacted.make(token))) })
  })
  const seen = Effect.all([names(host.tools), body(host.readResource("p", "r:1"))])
  expect(yield* seen).toEqual([["read", "whoami"], "first"])
  token = "second"
  expect(yield* seen).toEqual([["whoami", "write"], "second"])
})

scenario("a step-up shows the new tools, and a logout ends what was cached", function* (site) {
  personalize(site)
  const host = yield* withPerson(hostOf({ p: Peer.http({ url: site.url, auth: Auth.oauth() }) }))
  const read = body(host.readResource("p", "r:1"))
  expect(yield* names(host.tools)).toEqual(["whoami"])
  const first = yield* read

  site.needs = "write"
  const second = yield* text(host.callTool("p/whoami"))
  expect(second).not.toBe(first)
  expect([yield* names(host.tools), yield* read]).toEqual([["whoami", "write"], second])

  yield* Auth.logout(site)
  expect([first, second]).not.toContain(yield* read)
  expect(site.as.logins()).toHaveLength(3)
})
