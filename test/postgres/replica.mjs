// One replica of a web application. It does what its parent asks, as the user that the parent names.
import * as PgClient from "@effect/sql-pg/PgClient"
import { Auth, AuthContext, McpHost, Peer, Wire } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { KeyValueStore, layerSql } from "effect/persistence/KeyValueStore"

const { url, database } = JSON.parse(process.argv[2])
let maxDelayMs = 0

/** Each query takes a random time to reach the database, and another to come back. */
const slow = (query) => {
  const delay = Effect.suspend(() => (maxDelayMs === 0 ? Effect.void : Effect.sleep(Math.random() * maxDelayMs)))
  return delay.pipe(Effect.andThen(query), Effect.tap(delay))
}

const Store = Layer.effect(
  KeyValueStore,
  KeyValueStore.useSync((store) => ({
    ...store,
    get: (key) => slow(store.get(key)),
    set: (key, value) => slow(store.set(key, value)),
    remove: (key) => slow(store.remove(key)),
    keys: slow(store.keys)
  }))
).pipe(Layer.provide(layerSql()), Layer.provide(PgClient.layer(database)))

const peers = { notes: Peer.http({ url, auth: Auth.oauth() }) }
const Mcp = NodeMcpHost.layer({ peers, multiUser: true, start: "lazy" })
const runtime = ManagedRuntime.make(Layer.provide(Mcp, [Store, Logger.layer([])]))
const host = await runtime.runPromise(McpHost.McpHost)

const commands = {
  begin: () => Effect.map(host.beginLogin("notes", { redirectUri: "https://app.example/callback" }), String),
  complete: (query) => host.completeLogin(query),
  logout: () => host.logout("notes"),
  whoami: () => Effect.map(host.callTool("notes/whoami"), ({ content }) => Wire.textOf(content)),
  tools: () => Effect.map(host.tools, (tools) => tools.map(({ name }) => name)),
  slowDown: (ms) => Effect.sync(() => (maxDelayMs = ms))
}

process.on("message", ({ id, user, command, argument }) =>
  runtime.runPromise(AuthContext.provide({ key: user })(commands[command](argument))).then(
    (value) => process.send({ id, value }),
    (error) => process.send({ id, error: `${error._tag}: ${error.message}` })
  )
)
process.on("disconnect", () => void runtime.dispose())
process.send("ready")
