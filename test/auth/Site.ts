/** A protected MCP server and its authorization server, on two loopback ports. Tests bend them as they need. */
import * as Effect from "effect/Effect"
import { createHash } from "node:crypto"
import type { IncomingHttpHeaders, ServerResponse } from "node:http"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"

export interface Seen {
  readonly url: URL
  readonly headers: IncomingHttpHeaders
  readonly body: string
}

export type Route = (request: Seen, response: ServerResponse) => unknown

export const json = (response: ServerResponse, body: unknown, status = 200) =>
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))

/** A server that records its requests, and answers those for which it has a route. */
export const serve = Effect.gen(function* () {
  const routes: Record<string, Route> = {}
  const seen: Array<Seen> = []
  const server = createServer(async (request, response) => {
    const url = new URL(request.url!, `http://${request.headers.host}`)
    const entry = { url, headers: request.headers, body: await text(request) }
    seen.push(entry)
    const route = routes[url.pathname]
    if (route === undefined) response.writeHead(404).end()
    else await route(entry, response)
  })
  yield* Effect.acquireRelease(
    Effect.callback<void>((resume) => void server.listen(0, "127.0.0.1", () => resume(Effect.void))),
    () => Effect.sync(() => server.close().closeAllConnections())
  )
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { origin, routes, seen, to: (path: string) => seen.filter(({ url }) => url.pathname === path) }
})

let serial = 0

/** An authorization server that checks PKCE, and whose refresh tokens are good for one use. */
export const issuer = Effect.gen(function* () {
  const server = yield* serve
  const { origin, routes } = server
  const codes = new Map<string, URLSearchParams>()
  const self = {
    ...server,
    /** Scopes by valid token. */
    access: new Map<string, string>(),
    refresh: new Map<string, string>(),
    rotates: true,
    /** Members that replace those of each token reply. */
    reply: {} as Record<string, unknown>,
    /** Runs before a token request is looked at, and after a refresh token has been spent. */
    beforeToken: async () => {},
    beforeReply: async () => {},
    callback: (_query: URLSearchParams) => {},
    metadata: {
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
      revocation_endpoint: `${origin}/revoke`,
      code_challenge_methods_supported: ["S256"],
      token_endpoint_auth_methods_supported: ["none", "client_secret_basic"],
      authorization_response_iss_parameter_supported: true
    } as Record<string, unknown>,
    grants: (type: string) =>
      server
        .to("/token")
        .map(({ body }) => new URLSearchParams(body))
        .filter((form) => form.get("grant_type") === type),
    logins: () => server.to("/authorize").map(({ url }) => url.searchParams)
  }
  routes["/.well-known/oauth-authorization-server"] = (_, response) => json(response, self.metadata)
  routes["/register"] = (_, response) => json(response, { client_id: `client-${++serial}` }, 201)
  routes["/revoke"] = ({ body }, response) => {
    for (const tokens of [self.access, self.refresh]) tokens.delete(new URLSearchParams(body).get("token")!)
    response.end()
  }
  routes["/authorize"] = ({ url: { searchParams: query } }, response) => {
    const code = `secret-code-${++serial}`
    codes.set(code, query)
    const back = new URLSearchParams({ code, state: query.get("state")!, iss: origin })
    self.callback(back)
    response.writeHead(302, { location: `${query.get("redirect_uri")}?${back.toString()}` }).end()
  }
  routes["/token"] = async ({ body }, response) => {
    await self.beforeToken()
    const form = new URLSearchParams(body)
    const type = form.get("grant_type")
    let scope: string | undefined = form.get("scope") ?? ""
    if (type === "authorization_code") {
      const asked = codes.get(form.get("code")!)
      codes.delete(form.get("code")!)
      const challenge = createHash("sha256").update(form.get("code_verifier")!).digest("base64url")
      scope = asked?.get("code_challenge") === challenge ? (asked.get("scope") ?? "") : undefined
    } else if (type === "refresh_token") {
      scope = self.refresh.get(form.get("refresh_token")!)
      if (self.rotates) self.refresh.delete(form.get("refresh_token")!)
    }
    if (scope === undefined) return json(response, { error: "invalid_grant" }, 400)
    const access_token = `secret-access-${++serial}`
    const refresh_token = type === "refresh_token" && !self.rotates ? null : `secret-refresh-${serial}`
    self.access.set(access_token, scope)
    if (refresh_token !== null) self.refresh.set(refresh_token, scope)
    await self.beforeReply()
    return json(response, { access_token, refresh_token, token_type: "Bearer", expires_in: 3600, ...self.reply })
  }
  return self
})

const results: Record<string, object> = {
  "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
  "tools/list": { tools: [{ name: "whoami", inputSchema: { type: "object" } }] }
}

/** Answers an MCP request that is allowed. */
export const answer = ({ body }: Seen, response: ServerResponse, token: string) => {
  const { id, method } = JSON.parse(body)
  const result = results[method] ?? { content: [{ type: "text", text: token }] }
  return json(response, { jsonrpc: "2.0", id, result: { resultType: "complete", ...result } })
}

/** Both servers. The one tool answers with the token that it was called with. */
export const make = Effect.gen(function* () {
  const mcp = yield* serve
  const url = `${mcp.origin}/mcp`
  const site = {
    url,
    mcp,
    as: yield* issuer,
    /** The scope that requests need, and the methods that need no token. */
    needs: undefined as string | undefined,
    open: [] as Array<string>,
    refusesAll: false,
    resource: {} as Record<string, unknown>,
    resourceMetadata: `${mcp.origin}/.well-known/oauth-protected-resource/mcp`
  }
  mcp.routes["/.well-known/oauth-protected-resource/mcp"] = (_, response) =>
    json(response, { resource: url, authorization_servers: [site.as.origin], ...site.resource })
  mcp.routes["/mcp"] = (request, response) => {
    const { method } = JSON.parse(request.body)
    const token = request.headers.authorization?.split(" ")[1] ?? ""
    const scope = site.refusesAll ? undefined : site.as.access.get(token)
    const refuse = (status: number, error: string) => {
      const wanted = site.needs === undefined ? "" : `, scope="${site.needs}"`
      const challenge = `Bearer error="${error}", resource_metadata="${site.resourceMetadata}"${wanted}`
      return response.writeHead(status, { "www-authenticate": challenge }).end()
    }
    if (!site.open.includes(method)) {
      if (scope === undefined) return refuse(401, "invalid_token")
      if (site.needs !== undefined && !scope.split(" ").includes(site.needs)) return refuse(403, "insufficient_scope")
    }
    return answer(request, response, token)
  }
  return site
})

export type Site = Effect.Success<typeof make>

/** Adds the device flow. The polls get these errors, and then tokens. */
export const offerDeviceFlow = (as: Site["as"], reply: object = {}, errors: ReadonlyArray<string> = []) => {
  const [token, left] = [as.routes["/token"]!, [...errors]]
  const codes = { device_code: "secret-device", user_code: "ABCD", verification_uri: `${as.origin}/enter` }
  as.metadata.device_authorization_endpoint = `${as.origin}/device`
  as.routes["/device"] = (_, response) => json(response, { ...codes, expires_in: 600, ...reply })
  as.routes["/token"] = (request, response) =>
    left.length > 0 ? json(response, { error: left.shift() }, 400) : token(request, response)
}
