/** A user's program with HTTP peers. check.mjs runs it as it is, in bundles, and on Bun. */
import { Auth, McpHost, Peer, Wire } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"

const { url, secureUrl, tls } = JSON.parse(process.env.SERVERS)
const peers = {
  direct: Peer.http({ url }),
  proxied: Peer.http({ url: "http://mcp.example/mcp" }),
  oauth: Peer.http({
    url: `${url}/protected`,
    auth: Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("secret") })
  }),
  certified: Peer.http({ url: secureUrl, tls })
}

const program = McpHost.McpHost.use((host) =>
  Effect.forEach(Object.keys(peers), (peer) =>
    Effect.map(host.callTool(`${peer}/who`), ({ content }) => Wire.textOf(content))
  )
)

const layer = NodeMcpHost.layer({ peers, collisions: "qualify" })
void Effect.runPromise(Effect.provide(program, layer)).then((answers) => console.log(answers.join(", ")))
