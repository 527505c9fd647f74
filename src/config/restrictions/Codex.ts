/** Codex's approval modes and environments. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type Reader, tools, unsupportedIf } from "./Restriction.ts"
import * as ToolRule from "./ToolRule.ts"

const Mode = Schema.Literals(["auto", "approve", "prompt", "writes"])
const Overrides = Schema.Record(
  Schema.String,
  Schema.Struct({ approval_mode: Schema.optional(Mode), enabled: Schema.optional(Schema.Boolean) })
)

const decisionOf = (mode: typeof Mode.Type): ToolRule.Decision =>
  mode === "prompt" || mode === "writes" ? "ask" : "allow"

const modeKey = "default_tools_approval_mode"
const environmentKeys = ["environment_id", "experimental_environment"]

/** The keys of an entry that are read here. */
export const entryKeys: ReadonlyArray<string> = ["tools", modeKey, ...environmentKeys]

/** Reads Codex's keys. */
export const read: Reader = ({ entry }) => {
  const mode = entry([modeKey], Mode)
  // A list at this key is Copilot CLI's.
  const overrides = Predicate.isObject(entry(["tools"], Schema.Unknown)) ? entry(["tools"], Overrides) : undefined
  return [
    ...tools([
      ...(mode === undefined ? [] : [ToolRule.all(modeKey, decisionOf(mode))]),
      ...Object.entries(overrides ?? {}).flatMap(([name, { approval_mode, enabled }]) => {
        const decision = enabled === false ? "deny" : approval_mode && decisionOf(approval_mode)
        return decision === undefined ? [] : ToolRule.named("tools", name, decision)
      })
    ]),
    ...environmentKeys.flatMap((key) =>
      unsupportedIf(
        (entry([key], Schema.String) ?? "local") !== "local",
        key,
        `This host would start the server on this machine. Make "command" a program that starts it there.`,
        "Stdio"
      )
    )
  ]
}
