/** Copilot CLI's list of allowed tools. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Names } from "../ConfigSchema.ts"
import { type Reader, tools } from "./Restriction.ts"
import * as ToolRule from "./ToolRule.ts"

const Allowed = Schema.Union([Names, Schema.String])

/** The keys of an entry that are read here. */
export const entryKeys: ReadonlyArray<string> = ["tools"]

/** Reads Copilot CLI's keys. */
export const read: Reader = (settings) => {
  // An object at this key is Codex's.
  if (Predicate.isObject(settings.entry(["tools"], Schema.Unknown))) return []
  const allowed = settings.entry(["tools"], Allowed)
  if (allowed === undefined) return []
  return tools([
    ToolRule.all("tools", "deny"),
    ...(typeof allowed === "string" ? allowed.split(",") : allowed).flatMap((name) =>
      ToolRule.fromPattern({ key: "tools", pattern: name.trim(), decision: "allow" }, ToolRule.unprefixed, settings)
    )
  ])
}
