/** Lists and loads a skill, reads one of its files, and offers skills to a model. */
import { McpHost } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import * as Tool from "effect/ai/Tool"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Hex from "effect/encoding/Hex"
import * as Schema from "effect/Schema"

const uri = "skill://refunds/SKILL.md"
const texts: Record<string, string> = {
  [uri]: "---\nname: refunds\ndescription: Handle a refund\n---\n\nAnswer as in examples/email.md.",
  "skill://refunds/examples/email.md": "Dear customer,"
}
const resources = await Promise.all(
  Object.entries(texts).map(async ([file, text]) => {
    const bytes = new TextEncoder().encode(text)
    const digest = Hex.encode(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)))
    return { uri: file, size: bytes.length, digest: `sha256:${digest}` }
  })
)
const refunds = { uri, frontmatter: { name: "refunds", description: "Handle a refund" }, resources }

const server = ScriptedServer.make({
  capabilities: { resources: {}, extensions: { "io.modelcontextprotocol/skills": {} } },
  on: {
    "skills/list": Reply.result({ skills: [refunds] }),
    "skills/get": Reply.result({ skill: refunds }),
    "resources/read": ({ params }) => Reply.result({ contents: [{ uri: params.uri, text: texts[String(params.uri)] }] })
  }
})

const toolkit = McpToolkit.make({ skills: (skill) => skill.peer === "billing" })

export const Shell = Tool.make("shell", {
  parameters: Schema.Struct({ command: Schema.String }),
  needsApproval: (_params, { messages }) => McpToolkit.loadedSkills(messages).length > 0
})

const program = Effect.gen(function* () {
  const host = yield* McpHost.McpHost

  const entry = yield* host.skill("billing", "skill://refunds/SKILL.md")
  const { skill, paths, readFile } = yield* host.loadSkill(entry)
  const email = yield* readFile("examples/email.md")

  yield* Console.log(yield* host.skills("billing"), skill.instructions, paths, email.text)
  yield* Console.log(Object.keys((yield* toolkit).tools))
})

await Effect.runPromise(Effect.provide(program, McpHost.layer({ peers: { billing: server.peer() } })))
