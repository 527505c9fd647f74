/** A user's program. check.mjs copies it beside the installed package, type-checks it and runs it. */
import { AuthContext, McpHost, Peer, Wire } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { NodeMcpHost } from "effect-mcp-host/node"
import { ScriptedServer } from "effect-mcp-host/testing"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

const peers = {
  child: Peer.stdio({ command: "node", args: ["server.mjs", "child"] }),
  scripted: ScriptedServer.make({ tools: ["ping"] }).peer()
}

interface Echo {
  readonly text: string
}
const hello: Echo = { text: "hello" }

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const echoed = yield* host
    .callTool("child/echo", hello)
    .pipe(Effect.catchReason("PeerUnavailable", "Ambiguous", ({ signal }) => Effect.die(signal)))
  const pinged = yield* host.callTool("ping")
  yield* host.changes.pipe(AuthContext.operator, Stream.runHead)
  // @ts-expect-error -- this would compile if the package's types had decayed to `any`
  yield* Effect.ignore(host.callTool("ping", 1))
  return [Wire.textOf(echoed.content), Wire.textOf(pinged.content), typeof McpToolkit].join(" ")
})

console.log(await Effect.runPromise(Effect.provide(program, NodeMcpHost.layer({ peers }))))
