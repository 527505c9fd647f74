/** One replica's Layer. It still needs an `SqlClient`, such as `PgClient.layer` of `@effect/sql-pg`. */
import { Auth, Peer } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import * as Layer from "effect/Layer"
import * as KeyValueStore from "effect/persistence/KeyValueStore"

export const Replica = NodeMcpHost.layer({
  peers: { notes: Peer.http({ url: "https://notes.example/mcp", auth: Auth.oauth() }) },
  multiUser: true,
  start: "lazy"
}).pipe(Layer.provide(KeyValueStore.layerSql({ table: "mcp_host" })))
