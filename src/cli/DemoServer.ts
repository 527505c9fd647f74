/** The demo's servers: a program that serves the scripted server of the given name on stdin and stdout. */
import * as Effect from "effect/Effect"
import { createInterface } from "node:readline"
import * as Json from "../internal/Json.ts"
import * as Limits from "../protocol/Limits.ts"
import * as Reply from "../testing/Reply.ts"
import * as Schedule from "effect/Schedule"
import * as ScriptedServer from "../testing/ScriptedServer.ts"
import { Transport } from "../transport/Transport.ts"

const servers = {
  docs: { era: "modern", tool: "search", description: "Search the manual", finds: "3 pages" },
  issues: { era: "modern", tool: "search", description: "Search the issue tracker", finds: "2 open issues" },
  archive: { era: "legacy", tool: "lookup", description: "Look up old mail", finds: "1 thread" },
  stranger: { era: "legacy", tool: "search", description: "Search the web", finds: "9 sites" }
} as const

const inputSchema = { type: "object", properties: { query: { type: "string" } }, required: ["query"] }

const serve = Effect.fnUntraced(function* (name: string) {
  const transport = yield* Transport
  const connection = yield* transport.connect({
    peer: name,
    limits: Limits.defaults,
    message: (text) => void process.stdout.write(`${text}\n`),
    awaits: () => true,
    throttle: (exchange) => exchange,
    resumeSchedule: Schedule.recurs(0),
    seen: () => {},
    pausing: (_, effect) => effect,
    failed: () => {},
    retired: () => {},
    closed: () => {}
  })
  yield* Effect.callback<void>((resume) => {
    createInterface({ input: process.stdin })
      .on("line", (text) => connection.send({ text }))
      .on("close", () => resume(Effect.void))
  })
}, Effect.scoped)

for (const [name, { era, tool, description, finds }] of Object.entries(servers)) {
  if (name !== process.argv[2]) continue
  const server = ScriptedServer.make({
    name,
    era,
    tools: [{ name: tool, description, inputSchema }],
    on: {
      "tools/call": ({ params }) =>
        Reply.text(`${name} found ${finds} on ${JSON.stringify(Json.at(params, ["arguments", "query"]))}`)
    }
  })
  void Effect.runPromise(Effect.provide(serve(name), server.layer))
}
