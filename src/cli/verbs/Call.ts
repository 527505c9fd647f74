/** `mcp-host call`. */
import * as Effect from "effect/Effect"
import * as Text from "../../internal/Text.ts"
import type * as Wire from "../../protocol/Wire.ts"
import type { Run } from "../Verb.ts"
import * as Content from "../Content.ts"
import * as CallInput from "../CallInput.ts"
import * as OpenHost from "../OpenHost.ts"
import * as Io from "../Io.ts"
import * as Parameters from "../../jsonschema/Parameters.ts"
import * as Progress from "../Progress.ts"

/** Calls a tool, and prints what it returned. */
export const call = Effect.fnUntraced(function* (input: OpenHost.Source & CallInput.CallInput): Run {
  const { name } = input
  const io = yield* Io.Io
  const buildArguments = yield* CallInput.prepare(input)
  const host = yield* OpenHost.open(yield* OpenHost.ownersOf(input, name))
  const tool = yield* Progress.spinning("Connecting")(host.tool(name))
  const args = yield* buildArguments(Parameters.of(tool.inputSchema))
  yield* Content.prepare(input.save)

  const deliver = (result: Wire.CallToolResult) =>
    Content.deliver(
      { json: result, text: () => Content.showResult(result), failed: result.isError },
      result.content,
      input.save
    )
  const result = yield* Progress.during(`Calling ${Text.excerpt(name)}`, (options) =>
    host.callTool(name, args, options)
  ).pipe(
    Effect.onInterrupt(() =>
      Effect.sync(() => io.err.say("notice", "The call was cancelled. Some or all of it may have run."))
    ),
    // The tool has run, so what it returned must not be lost. In JSON it is part of the error.
    Effect.tapErrorTag("InvalidOutput", (error) =>
      io.json ? Content.save(error.result.content, input.save) : deliver(error.result)
    )
  )
  yield* deliver(result)
  if (result.isError === true) io.err.say("error", `The tool ${Text.quote(name)} reported a failure.`)
})
