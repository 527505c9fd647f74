/** The command-line input that `call` and `prompt` share. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { buffer } from "node:stream/consumers"
import type { JsonObject } from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import * as Arguments from "./Arguments.ts"
import { UsageError } from "./Failure.ts"
import { Io } from "./Io.ts"
import type { Parameters } from "../jsonschema/Parameters.ts"

/** The arguments and flags. */
export interface CallInput {
  readonly name: string
  readonly pairs: ReadonlyArray<string>
  readonly args: string | undefined
  readonly save: string | undefined
}

const stdin: Effect.Effect<string, UsageError, Io> = Io.use((io) =>
  Effect.tryPromise({
    try: async () => new TextDecoder("utf-8", { fatal: true }).decode(await buffer(io.stdin())),
    catch: (cause) => new UsageError({ message: `Cannot read --args from stdin: ${Text.reasonOf(cause)}.` })
  })
)

/** Checks all that can be checked before a server starts. Gives a function that builds the arguments from the parameters. */
export const prepare = Effect.fnUntraced(function* ({
  args = "{}",
  pairs
}: CallInput): Effect.fn.Return<(parameters: Parameters) => Effect.Effect<JsonObject, UsageError>, UsageError, Io> {
  const split = yield* Effect.fromResult(Result.all(pairs.map(Arguments.pair)))
  const base = yield* Effect.fromResult(Arguments.object(args === "-" ? yield* stdin : args))
  return (parameters) => Effect.fromResult(Arguments.build(parameters, base, split))
})
