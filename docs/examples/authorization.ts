/** The ways to authorize a remote server. This only builds Layers, so it needs no network. */
import { Auth, AuthContext, Peer } from "effect-mcp-host"
import { NodeBrowser, NodeMcpHost, NodeTokenStore } from "effect-mcp-host/node"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import { FileSystem } from "effect/FileSystem"
import * as Layer from "effect/Layer"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import * as Redacted from "effect/Redacted"

export const Mcp = NodeMcpHost.layer({
  peers: {
    wiki: Peer.http({ url: "https://wiki.example/mcp", auth: Auth.oauth() }),
    search: Peer.http({ url: "https://search.example/mcp", auth: Auth.bearer(Config.Redacted("SEARCH_TOKEN")) })
  }
}).pipe(Layer.provide(NodeBrowser.layer))

export const InMemory = Mcp.pipe(Layer.provide(KeyValueStore.layerMemory))

export const billing = (privateKey: Redacted.Redacted) =>
  Peer.http({
    url: "https://billing.example/mcp",
    auth: Auth.clientCredentials({ clientId: "nightly-report", privateKey, issuer: "https://login.example" })
  })

export const workload = Auth.workloadIdentity({
  assertion: FileSystem.use((files) => files.readFileString("/var/run/secrets/tokens/mcp")).pipe(
    Effect.map((text) => Redacted.make(text.trim()))
  )
})

/** Stands in for the application's own sessions. */
const idTokenOf = (user: string) => Effect.succeed(Redacted.make(`the-id-token-of-${user}`))

export const managed = (clientSecret: Redacted.Redacted, providerSecret: Redacted.Redacted) =>
  Auth.enterprise({
    issuer: "https://login.wiki.example",
    clientId: "chat-at-wiki",
    clientSecret,
    identityProvider: { issuer: "https://sso.example", clientId: "chat", clientSecret: providerSecret },
    subjectToken: AuthContext.Current.use(({ key }) => idTokenOf(key))
  })

export const signOut = (user: string) =>
  Auth.logout({ url: "https://wiki.example/mcp" }).pipe(
    AuthContext.provide({ key: user }),
    Effect.provide(NodeTokenStore.layer())
  )
