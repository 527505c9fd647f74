/** Claude Code's permission rules, lists of servers and hooks. */
import * as Schema from "effect/Schema"
import { Names } from "../ConfigSchema.ts"
import * as Hooks from "./Hooks.ts"
import { disabledIf, type Reader, tools, unsupportedIf, usePolicy } from "./Restriction.ts"
import * as ServerLists from "./ServerLists.ts"
import * as ToolRule from "./ToolRule.ts"

const naming: ToolRule.Naming = { prefix: (server) => `mcp__${ToolRule.sanitize(server)}__`, replacesDots: true }

/** Reads Claude Code's keys. Codex writes its hooks in the same way. */
export const read: Reader = (settings) => {
  const { name, file } = settings
  const prefix = naming.prefix(name)
  const rules = (["ask", "deny"] as const).flatMap((decision) =>
    (file(["permissions", decision], Names) ?? []).flatMap((rule) => {
      const written = ToolRule.withoutArguments(rule)
      // `mcp__git` means every tool of that server.
      const pattern = `${written}__` === prefix ? `${prefix}*` : written
      return ToolRule.fromPattern({ key: `permissions.${decision}`, pattern, decision }, naming, settings)
    })
  )
  const mode = file(["permissions", "defaultMode"], Schema.String)
  return [
    ...disabledIf(["disabledMcpServers", "disabledMcpjsonServers"].some((key) => file([key], Names)?.includes(name))),
    ...ServerLists.read(settings, "allowedMcpServers", "deniedMcpServers"),
    ...tools(rules),
    ...unsupportedIf(mode === "plan" || mode === "dontAsk", "permissions.defaultMode", usePolicy("have this mode")),
    ...Hooks.before(settings, "PreToolUse", prefix)
  ]
}
