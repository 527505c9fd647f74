/** oidc-provider, a certified authorization server, and an MCP server that takes its tokens. Both are on loopback. */
import * as Effect from "effect/Effect"
import { createHash, createPublicKey, generateKeyPairSync, verify } from "node:crypto"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { vi } from "vitest"
import { answer, json, type Seen, serve } from "./Site.ts"

const jwk = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })
const sha256 = (text: string) => createHash("sha256").update(text).digest("base64url")

/** The claims of a DPoP proof that is signed by the key with this thumbprint, for this request and token. */
const checkProof = ({ headers, url }: Seen, token: string, thumbprint: string) => {
  const [head = "", body = "", signature = ""] = String(headers.dpop).split(".")
  const [{ jwk: key, typ }, claims] = [head, body].map((part) => JSON.parse(Buffer.from(part, "base64url").toString()))
  const signer = { key: createPublicKey({ key, format: "jwk" }), dsaEncoding: "ieee-p1363" } as const
  const isValid =
    verify("sha256", Buffer.from(`${head}.${body}`), signer, Buffer.from(signature, "base64url")) &&
    sha256(JSON.stringify({ crv: key.crv, kty: key.kty, x: key.x, y: key.y })) === thumbprint &&
    [typ, key.d, claims.htm, claims.htu, claims.ath].join() ===
      ["dpop+jwt", undefined, "POST", url.origin + url.pathname, sha256(token)].join()
  return isValid ? (claims as { jti: string; nonce?: string }) : undefined
}

/** A person at a browser, who fills in each form. Gives the address outside the provider that they end on, if any. */
const visit = async (page: URL, account: string): Promise<URL | undefined> => {
  const cookies = new Map<string, string>()
  let [url, body] = [page, undefined as URLSearchParams | undefined]
  while (url.origin === page.origin) {
    const headers = { cookie: [...cookies.values()].join("; ") }
    const response = await fetch(url, { redirect: "manual", headers, ...(body && { method: "POST", body }) })
    for (const [pair = ""] of response.headers.getSetCookie().map((line) => line.split(";")))
      cookies.set(pair.split("=")[0]!, pair)
    const html = await response.text()
    if (response.status >= 400) throw new Error(html.replace(/<style[^]*<\/style>|<[^>]*>|\s+/g, " "))
    const location = response.headers.get("location")
    const next = location ?? /<form[^>]* action="([^"]+)"/.exec(html)?.[1]
    if (next === undefined) return undefined
    const hidden = [...html.matchAll(/<input type="hidden" name="(\w+)" value="([^"]*)"/g)].map(([, ...pair]) => pair)
    url = new URL(next, url)
    body = location
      ? undefined
      : new URLSearchParams({ login: account, password: "any", ...Object.fromEntries(hidden) })
  }
  return url
}

/** Starts both. With `dpop`, both insist on proofs that have their nonce. */
export const make = Effect.fnUntraced(function* ({ dpop = false } = {}) {
  // It warns of its development settings, and of a Node before 22.
  const quiet = (["warn", "info"] as const).map((level) => vi.spyOn(console, level).mockReturnValue())
  yield* Effect.addFinalizer(() => Effect.sync(() => quiet.forEach((spy) => spy.mockRestore())))
  const { default: Provider, errors } = yield* Effect.promise(() => import("oidc-provider"))
  const server = createServer()
  yield* Effect.acquireRelease(
    Effect.callback<void>((resume) => void server.listen(0, "127.0.0.1", () => resume(Effect.void))),
    () => Effect.sync(() => server.close().closeAllConnections())
  )
  const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const mcp = yield* serve
  const url = `${mcp.origin}/mcp`

  const provider = new Provider(issuer, {
    jwks: { keys: [jwk] },
    cookies: { keys: ["for tests"] },
    clients: [
      { client_id: "job", client_secret: "job-secret", grant_types: ["client_credentials"], response_types: [] }
    ],
    rotateRefreshToken: true,
    issueRefreshToken: (_: unknown, client: any) => client.grantTypeAllowed("refresh_token"),
    features: {
      registration: { enabled: true },
      revocation: { enabled: true },
      deviceFlow: { enabled: true },
      clientCredentials: { enabled: true },
      dPoP: { enabled: true, ...(dpop && { nonceSecret: Buffer.alloc(32, 1), requireNonce: () => true }) },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_: unknown, resource: string) => {
          if (resource !== url) throw new errors.InvalidTarget()
          return { scope: "read write", audience: url, accessTokenFormat: "opaque" }
        }
      }
    }
  })
  server.on("request", provider.callback())

  const self = {
    url,
    issuer,
    provider,
    mcp,
    needs: "read",
    nonce: "first",
    /** What the provider reports having done. */
    events: [] as Array<string>,
    find: async (token: string) =>
      (await provider.AccessToken.find(token)) ?? (await provider.ClientCredentials.find(token)),
    visit: (page: URL, account = "ann") => Effect.promise(() => visit(page, account))
  }
  provider.on("grant.success", ({ oidc }: any) => self.events.push(oidc.params.grant_type.replace(/.*:/, "")))
  provider.on("registration_create.success", () => self.events.push("registration"))

  const metadata = `/.well-known/oauth-protected-resource/mcp`
  const proofs = new Set<string>()
  mcp.routes[metadata] = (_, response) => json(response, { resource: url, authorization_servers: [issuer] })
  mcp.routes["/mcp"] = async (request, response) => {
    const [scheme, token = ""] = request.headers.authorization?.split(" ") ?? []
    const wanted = dpop ? "DPoP" : "Bearer"
    const refuse = (status: number, error: string) => {
      const challenge = `${wanted} error="${error}", scope="${self.needs}", resource_metadata="${mcp.origin}${metadata}"`
      return response
        .writeHead(status, { "www-authenticate": challenge, ...(dpop && { "dpop-nonce": self.nonce }) })
        .end()
    }
    const found = await self.find(token)
    if (scheme !== wanted || found?.aud !== url) return refuse(401, "invalid_token")
    if (dpop) {
      const proof = checkProof(request, token, found.jkt)
      if (proof === undefined || proofs.has(proof.jti)) return refuse(401, "invalid_dpop_proof")
      proofs.add(proof.jti)
      if (proof.nonce !== self.nonce) return refuse(401, "use_dpop_nonce")
    }
    if (!found.scope.split(" ").includes(self.needs)) return refuse(403, "insufficient_scope")
    return answer(request, response, token)
  }
  return self
})

export type Site = Effect.Success<ReturnType<typeof make>>
