/** The five checks that an answer to `initialize` must pass before a server counts as legacy. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Decode from "../internal/Decode.ts"
import type { Description } from "../protocol/Description.ts"
import * as JsonRpc from "../protocol/JsonRpc.ts"
import * as Wire from "../protocol/Wire.ts"
import * as Probe from "./Probe.ts"

const ValidReply = (id: number, versions: ReadonlyArray<string>) =>
  Schema.Struct({
    // 1. JSON-RPC 2.0, with the matching id.
    jsonrpc: Schema.Literal("2.0"),
    id: Schema.Literal(id),
    // 2. A result and no error.
    error: Schema.optionalKey(Schema.Never),
    result: Schema.Struct({
      // 3. A legacy revision that the client accepts.
      protocolVersion: Schema.Literals(versions),
      // 4. Capabilities, as an object.
      capabilities: Wire.AnyObject,
      // 5. A name and a version, neither empty.
      serverInfo: Schema.Struct({ name: Schema.NonEmptyString, version: Schema.NonEmptyString }),
      instructions: Schema.optionalKey(Schema.String)
    })
  })

/** What an answer to `initialize` shows. */
export type Verdict = { readonly _tag: "Legacy"; readonly description: Description } | Probe.Unsuccessful

/** Applies the checks. An answer that is no result means what it would mean to the probe. */
export const check = (client: Probe.Prober, answer: Probe.Answer): Verdict => {
  if (answer._tag !== "Reply") return Probe.classifyFailure(answer)
  const error = JsonRpc.errorOf(answer.reply)
  if (error !== undefined) return Probe.classifyError(client, error)
  return Result.match(Decode.make(ValidReply(answer.id, client.legacyVersions))(answer.reply), {
    onFailure: (detail): Verdict => ({ _tag: "Ambiguous", signal: { _tag: "Malformed", detail } }),
    onSuccess: ({ result: { protocolVersion, capabilities, serverInfo, instructions } }): Verdict => ({
      _tag: "Legacy",
      description: { era: "legacy", protocolVersion, capabilities, serverInfo, instructions }
    })
  })
}
