/** When DPoP is used. `../OidcProvider.test.ts` has the proofs checked. */
import { expect } from "@effect/vitest"
import { Auth, McpHost, Peer } from "effect-mcp-host"
import * as Effect from "effect/Effect"
import { once, scenario, withPerson } from "../Driver.ts"
import { json, type Site } from "../Site.ts"

const call = ({ url }: Site, options?: Auth.OAuthOptions) =>
  McpHost.make({
    start: "onDemand",
    peers: { docs: Peer.http({ url: `${url}?key=1`, auth: Auth.oauth(options) }) }
  }).pipe(
    Effect.flatMap((host) => host.callTool("docs/whoami")),
    withPerson
  )

const offered = { dpop_signing_alg_values_supported: ["ES256"] }

for (const [when, server, resource, dpop, isUsed] of [
  ["only the authorization server offers it", offered, {}, undefined, false],
  ["only the MCP server offers it", {}, offered, undefined, false],
  ["both offer it", offered, offered, undefined, true],
  ["both offer it, and it is turned off", offered, offered, false, false],
  ["the MCP server requires it", {}, { dpop_bound_access_tokens_required: true }, undefined, true],
  ["the options require it", {}, {}, true, true]
] as const) {
  scenario(`it is ${isUsed ? "" : "not "}used when ${when}`, function* (site) {
    Object.assign(site.as.metadata, server)
    site.resource = resource
    if (isUsed) site.as.reply = { token_type: "DPoP" }
    yield* call(site, { dpop })
    const { authorization, dpop: proof } = site.mcp.seen.at(-1)!.headers
    expect(["dpop" in site.as.to("/token")[0]!.headers, authorization!.startsWith("DPoP ")]).toEqual([isUsed, isUsed])
    const claims = proof && JSON.parse(Buffer.from(String(proof).split(".")[1]!, "base64url").toString())
    expect(claims?.htu).toBe(isUsed ? site.url : undefined)
  })
}

scenario("a bearer token in reply is taken, unless the options require DPoP", function* (site) {
  Object.assign(site.as.metadata, (site.resource = offered))
  yield* withPerson(once(Auth.oauth(), site.url))
  expect(site.mcp.seen.at(-1)!.headers.authorization).toMatch(/^Bearer /)
  const strict = once(Auth.oauth({ dpop: true }), site.url)
  expect(yield* Effect.flip(strict)).toMatchObject({ reason: "needs-login" })
  expect((yield* Effect.flip(withPerson(strict))).message).toContain('"dpop": true refuses')
})

scenario("a server that asks for a nonce for ever ends the call", function* (site) {
  site.as.reply = { token_type: "DPoP" }
  let count = 0
  site.mcp.routes["/mcp"] = (_, response) =>
    response.writeHead(401, { "www-authenticate": 'DPoP error="use_dpop_nonce"', "dpop-nonce": `n${++count}` }).end()
  expect((yield* Effect.flip(call(site, { dpop: true }))).message).toContain("refused the request")
  expect(count).toBe(3)

  yield* Auth.logout({ url: `${site.url}?key=1` })
  site.as.routes["/token"] = (_, response) =>
    json(response.setHeader("dpop-nonce", "n"), { error: "use_dpop_nonce" }, 400)
  expect((yield* Effect.flip(call(site, { dpop: true }))).message).toContain("answered use_dpop_nonce")
  expect(site.as.to("/token")).toHaveLength(3)
})
