/** Builds Layers for remote servers. Nothing connects until a Layer is provided to a program. */
import { McpHost, Peer } from "effect-mcp-host"
import { NodeHttp } from "effect-mcp-host/node"
import * as Config from "effect/Config"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"

const Mcp = McpHost.layer({
  peers: {
    docs: Peer.http({ url: "https://docs.example/mcp", headers: { "X-Api-Key": Redacted.make("key") } }),
    wiki: Peer.http({ url: "https://wiki.example/sse", allowLegacy: true })
  }
})

export const OnNode = Layer.provide(Mcp, NodeHttp.layer)
export const OnFetch = Layer.provide(Mcp, FetchHttpClient.layer)

export const Internal = Peer.http({
  url: "https://mcp.corp.example/mcp",
  tls: { ca: Config.String("CORP_CA"), cert: Config.String("CLIENT_CERT"), key: Config.Redacted("CLIENT_KEY") }
})
