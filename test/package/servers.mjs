/** The servers of remote.mjs. The plain one is also its proxy and its authorization server. */
import { once } from "node:events"
import { createServer } from "node:http"
import { createServer as createSecureServer } from "node:https"
import { json } from "node:stream/consumers"
import { gzipSync } from "node:zlib"
import { authority } from "../fixtures/http/Certificates.mjs"

const whoIs = ({ url, headers, socket }) =>
  socket.getPeerCertificate?.().subject.CN ?? headers.authorization ?? (url.startsWith("http:") ? "proxy" : "nobody")

const answer = async (request) => {
  const issuer = `http://${request.headers.host}`
  if (request.url.includes("oauth-protected-resource"))
    return { resource: `${issuer}/mcp/protected`, authorization_servers: [issuer] }
  if (request.url.includes("oauth-authorization-server")) return { issuer, token_endpoint: `${issuer}/token` }
  if (request.url === "/token") return { access_token: "issued", token_type: "Bearer" }
  if (request.url.endsWith("/protected") && request.headers.authorization === undefined) return undefined
  const { id, method } = await json(request)
  const result = {
    "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
    "tools/list": { tools: [{ name: "who", inputSchema: { type: "object" }, outputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: whoIs(request) }], structuredContent: {} }
  }[method]
  return { jsonrpc: "2.0", id, result }
}

const listener = async (request, response) => {
  const body = await answer(request)
  if (body === undefined) return response.writeHead(401).end()
  response.writeHead(200, { "content-type": "application/json", "content-encoding": "gzip" })
  response.end(gzipSync(JSON.stringify(body)))
}

const listen = async (server) => {
  await once(server.listen(0, "127.0.0.1").unref(), "listening")
  return `127.0.0.1:${server.address().port}`
}

/** What remote.mjs prints. */
export const expected = "nobody, proxy, Bearer issued, ann\n"

/** Starts them, and gives the environment of remote.mjs. */
export const start = async () => {
  const { ca, issue } = authority("Corp")
  const plain = await listen(createServer(listener))
  const secure = await listen(createSecureServer({ ...issue("server"), ca, requestCert: true }, listener))
  const servers = { url: `http://${plain}/mcp`, secureUrl: `https://${secure}/mcp`, tls: { ca, ...issue("ann") } }
  return { PATH: process.env.PATH, HTTP_PROXY: plain, SERVERS: JSON.stringify(servers) }
}
