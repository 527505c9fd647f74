/** `mcp-host demo`: four bundled servers as child processes, driven through the public API alone. */
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { createRequire } from "node:module"
import { McpHost, Peer, Wire } from "../../index.ts"
import * as Layer from "effect/Layer"
import { NodeMcpHost } from "../../node/index.ts"
import type { Run } from "../Verb.ts"
import * as Failure from "../Failure.ts"
import * as Io from "../Io.ts"
import * as Layout from "../Layout.ts"
import * as Progress from "../Progress.ts"
import * as Views from "../Views.ts"

const program = createRequire(import.meta.url).resolve("#demo-server")

const server = (name: string, options?: Peer.Options) =>
  Peer.stdio({ command: process.execPath, args: [program, name], ...options })

const peers = {
  docs: server("docs"),
  issues: server("issues"),
  archive: server("archive", { allowLegacy: true }),
  stranger: server("stranger")
}

const tour = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const status = yield* host.ready
  const tools = yield* host.tools
  const calls = yield* Effect.forEach(["search", "issues/search", "lookup"], (name) =>
    Effect.map(host.callTool(name, { query: "layers" }), (result) => ({ name, result }))
  )
  const refusal = yield* host.callTool("stranger/search", { query: "layers" }).pipe(Effect.flip, Effect.orDie)
  return { status, tools, calls, refusal }
})

/** Shows the capability table, the merged catalog, a call to each owner, and the refusal. */
export const demo = Effect.fnUntraced(function* (): Run {
  const { status, tools, calls, refusal } = yield* tour.pipe(
    Effect.provide(Layer.provide(NodeMcpHost.layer({ peers }), NodeMcpHost.layerPlatform)),
    // The output includes the notices, so the log need not repeat them.
    Effect.provide(Logger.layer([])),
    Progress.spinning("Starting four servers")
  )
  yield* Io.answer({
    json: {
      peers: status.peers.map(Views.peerJson),
      notices: Views.noticesJson(status),
      tools,
      calls,
      refusal: Failure.toJson(refusal)
    },
    text: ({ width, paint }) => {
      const page = { width: Math.min(width, 80), paint }
      const part = (title: string, body: string): string => `${paint("cyan", `# ${title}`)}\n${body}`
      const notices = status.notices.filter(({ _tag }) => _tag !== "PeerDown")
      const routed = calls.map(({ name, result }) => [`${name} query=layers`, "->", Wire.textOf(result.content)])
      return Layout.sections(
        part("Four servers, each a child process", Views.peers(page, status.peers)),
        part("One catalog", Views.tools(page, tools)),
        part("Each call goes to its owner", Layout.table(routed, page.width).join("\n")),
        part(
          "Nothing degrades silently",
          notices.map(({ message }) => Layout.wrap(message, page.width, "  ", "- ")).join("\n")
        ),
        part("A legacy server that is not allowlisted is refused", Layout.wrap(refusal.message, page.width))
      )
    }
  })
})
