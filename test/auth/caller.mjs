// Calls the tool of the server at argv[2] twice, with the tokens in the folder argv[3], and prints both answers.
import { Auth, McpHost, Peer } from "effect-mcp-host"
import { NodeHttp, NodeTokenStore } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

const [url, directory] = process.argv.slice(2)

const Mcp = McpHost.layer({ peers: { docs: Peer.http({ url, auth: Auth.oauth() }) } }).pipe(
  Layer.provide([NodeHttp.layer, NodeTokenStore.layer({ directory })])
)

const twice = McpHost.McpHost.use((host) => Effect.replicateEffect(host.callTool("docs/whoami"), 2))
const results = await Effect.runPromise(Effect.provide(twice, Mcp))
console.log(JSON.stringify(results.map(({ content }) => content[0].text)))
