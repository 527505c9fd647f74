/** Serves two users, each with tools of their own, from one host. */
import { AuthContext, McpHost, Peer } from "effect-mcp-host"
import { NodeHttp } from "effect-mcp-host/node"
import { ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"

const mail = ScriptedServer.make({ kind: "http", tools: (context) => [`inbox_${context}`] }).peer()

const Host = McpHost.layer({ multiUser: true, peers: { mail } })

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  const toolsOf = (userId: string, token: Redacted.Redacted) =>
    host.tools.pipe(AuthContext.provide({ key: userId, credentials: { mail: token } }))
  const changesOf = (userId: string) => host.changes.pipe(AuthContext.provide({ key: userId }))
  const health = AuthContext.operator(host.status)

  const addServer = (userId: string, url: string) =>
    host.setPeer("mine", Layer.provide(Peer.http({ url }), NodeHttp.layer)).pipe(AuthContext.provide({ key: userId }))

  for (const user of ["user-1", "user-2"]) yield* Console.log(yield* toolsOf(user, Redacted.make(`token-of-${user}`)))
  yield* addServer("user-1", "https://notes.example/mcp")
  yield* Console.log((yield* health).peers.length)
  return changesOf
})

await Effect.runPromise(Effect.provide(program, Host))
