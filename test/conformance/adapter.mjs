// The client that the conformance suite drives. It configures one peer as a user would, and uses all that it offers.
import { Auth, Input, McpHost, Peer } from "effect-mcp-host"
import { NodeBrowser, NodeHttp } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import * as Redacted from "effect/Redacted"
import { useSkills } from "./skills.mjs"

const scenario = process.env.MCP_CONFORMANCE_SCENARIO
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}")
const secret = (text) => (text === undefined ? undefined : Redacted.make(text))

const client = { clientId: given.client_id, clientSecret: secret(given.client_secret) }

const authOf = () => {
  if (scenario.startsWith("auth/client-credentials"))
    return Auth.clientCredentials({
      ...client,
      privateKey: secret(given.private_key_pem),
      algorithm: given.signing_algorithm
    })
  if (scenario === "auth/wif-jwt-bearer")
    return Auth.workloadIdentity({ clientId: given.client_id, assertion: secret(given.valid_jwt) })
  if (scenario === "auth/enterprise-managed-authorization") {
    const identityProvider = { issuer: given.idp_issuer, clientId: given.idp_client_id }
    return Auth.enterprise({ ...client, identityProvider, subjectToken: secret(given.idp_id_token) })
  }
  // Other scenarios would try to fetch this document, and the run is to stay on loopback.
  const clientMetadataUrl =
    scenario === "auth/basic-cimd" ? "https://conformance-test.local/client-metadata.json" : undefined
  return Auth.oauth({ ...client, clientMetadataUrl })
}

const peer = Peer.http({
  url: process.argv.at(-1),
  allowLegacy: process.env.MCP_CONFORMANCE_PROTOCOL_VERSION !== "2026-07-28",
  required: true,
  auth: authOf()
})

/** The person, who agrees to everything. */
const person = [
  NodeBrowser.layerWith({ show: (page) => Effect.promise(() => fetch(page).then((response) => response.text())) }),
  Input.layer({ form: () => Effect.succeed({ action: "accept" }) })
]

const samples = { string: "text", number: 2, integer: 2, boolean: true, array: [], object: {} }

const argumentsFor = ({ inputSchema: { properties = {}, required = [] }, name }, tools) =>
  name === "json_schema_echo"
    ? { schema: tools.find((other) => other.name !== name).inputSchema }
    : Object.fromEntries(required.map((key) => [key, samples[properties[key]?.type] ?? "text"]))

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  if (yield* host.has("server", "io.modelcontextprotocol/skills")) return yield* useSkills(host, scenario)
  const tools = yield* host.tools
  const calls = given.toolCalls ?? tools.map((tool) => ({ name: tool.name, arguments: argumentsFor(tool, tools) }))
  yield* Effect.forEach(calls, (call) => host.callTool(call.name, call.arguments), { concurrency: "unbounded" })
  for (const { name } of yield* host.prompts) yield* host.getPrompt(name)
  if (yield* host.has("server", "resources")) {
    for (const { uri } of yield* host.resources("server")) yield* host.readResource("server", uri)
  }
})

const Mcp = McpHost.layer({ peers: { server: peer } }).pipe(
  Layer.provide([NodeHttp.layer, KeyValueStore.layerMemory, ...person])
)

await Effect.runPromise(Effect.provide(program, Mcp)).catch((error) => {
  console.error(error.message)
  process.exitCode = 1
})
