/** Reads an editor's config file, shows what it holds, and makes a host Layer from it. */
import { ConfigFile, McpHost } from "effect-mcp-host"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as FileSystem from "effect/FileSystem"
import * as Path from "effect/Path"
import * as Redacted from "effect/Redacted"

const hostFrom = Effect.fn(function* (path: string) {
  const config = yield* ConfigFile.read(path, {
    ask: ({ id }) => Effect.succeed(id === "key" ? Redacted.make("from a vault") : undefined)
  })
  for (const [name, entry] of Object.entries(config.peers)) {
    yield* Console.log(name, entry._tag === "Invalid" ? entry.error.detail : entry._tag)
  }

  const allowed = yield* ConfigFile.allowLegacy(config, ["archive"])
  return McpHost.layer({ peers: ConfigFile.peers(allowed), collisions: config.collisions, start: config.start })
})

const file = JSON.stringify({
  servers: {
    docs: { url: "https://docs.example/mcp", headers: { "X-Key": "${input:key}" } },
    archive: { command: "archive-server" },
    mail: { command: "mail-server", excludeTool: ["send"] }
  }
})

// An application provides its platform's FileSystem. This one holds a single file in memory.
const InMemory = FileSystem.layerNoop({ readFileString: () => Effect.succeed(file) })

await Effect.runPromise(hostFrom("/etc/app/mcp.json").pipe(Effect.provide([InMemory, Path.layer])))
