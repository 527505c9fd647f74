/** An MCP server and its authorization server. A code or a refresh token works once, and every request is counted. */
import { createHash, randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"

/** Starts it on loopback. */
export const start = async () => {
  const grants = new Map()
  const accessTokens = new Map()
  let counts = {}
  const count = (what) => (counts[what] = (counts[what] ?? 0) + 1)

  const token = (form) => {
    const key = form.get("code") ?? form.get("refresh_token")
    const grant = grants.get(key)
    const verifier = form.get("code_verifier")
    const challenge = verifier === null ? undefined : createHash("sha256").update(verifier).digest("base64url")
    grants.delete(key)
    count(form.get("grant_type"))
    if (grant === undefined || grant.challenge !== challenge) return [400, { error: "invalid_grant" }]
    const [access_token, refresh_token] = [randomUUID(), randomUUID()]
    accessTokens.set(access_token, grant.person)
    grants.set(refresh_token, { person: grant.person })
    return [200, { access_token, refresh_token, token_type: "Bearer", expires_in: 3600 }]
  }

  const revoke = (revoked) => {
    grants.delete(revoked)
    accessTokens.delete(revoked)
    return [200, {}]
  }

  const mcp = (person, { id, method }) => {
    count(method)
    if (person === undefined) return [401, {}]
    const result = {
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
      "tools/list": { tools: ["whoami", `only_${person}`].map((name) => ({ name, inputSchema: { type: "object" } })) },
      "tools/call": { content: [{ type: "text", text: person }] }
    }[method]
    return [200, { jsonrpc: "2.0", id, result }]
  }

  const route = ({ url, headers }, body) => {
    if (url === "/mcp") return mcp(accessTokens.get(headers.authorization?.slice("Bearer ".length)), JSON.parse(body))
    if (url === "/token") return token(new URLSearchParams(body))
    if (url === "/revoke") return revoke(new URLSearchParams(body).get("token"))
    if (url === "/register") return [201, { ...JSON.parse(body), client_id: `client-${count("register")}` }]
    if (url.includes("oauth-protected-resource"))
      return [200, { resource: `${issuer}/mcp`, authorization_servers: [issuer] }]
    const metadata = {
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      revocation_endpoint: `${issuer}/revoke`,
      registration_endpoint: `${issuer}/register`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: ["none"]
    }
    return [200, metadata]
  }

  const server = createServer(async (request, response) => {
    const [status, body] = route(request, await text(request))
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))
  })
  await once(server.listen(0, "127.0.0.1").unref(), "listening")
  const issuer = `http://127.0.0.1:${server.address().port}`

  return {
    url: `${issuer}/mcp`,
    /** A person signs in on a login page. Gives the query of the callback. */
    signIn: (person, page) => {
      const [code, asked] = [randomUUID(), new URL(page).searchParams]
      grants.set(code, { person, challenge: asked.get("code_challenge") })
      return { code, state: asked.get("state") }
    },
    expireAccessTokens: () => accessTokens.clear(),
    /** The requests of each kind that arrive during `run`. */
    counting: async (run) => {
      counts = {}
      await run()
      return counts
    }
  }
}
