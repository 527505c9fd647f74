/** Zed's tool permissions, and the tool switches of its default profile. */
import * as Schema from "effect/Schema"
import { disabledIf, type Reader, tools, unsupportedIf } from "./Restriction.ts"
import * as ToolRule from "./ToolRule.ts"

const Mode = Schema.Literals(["allow", "confirm", "deny"])
const Patterns = Schema.optional(Schema.Array(Schema.Unknown))
const ToolPermission = Schema.Struct({
  default: Schema.optional(Mode),
  default_mode: Schema.optional(Mode),
  always_deny: Patterns,
  always_confirm: Patterns
})
const ToolPermissions = Schema.Struct({
  default: Schema.optional(Mode),
  tools: Schema.optional(Schema.Record(Schema.String, ToolPermission))
})

const naming: ToolRule.Naming = { prefix: (server) => `mcp:${server}:` }

/** A pattern that denies some calls of a tool cannot be checked here, so it denies them all. */
const decisionOf = (tool: typeof ToolPermission.Type): ToolRule.Decision | undefined => {
  const mode = tool.default ?? tool.default_mode
  if (mode === "deny" || tool.always_deny?.length) return "deny"
  return mode === "confirm" ? "ask" : mode
}

const permissions: Reader = (settings) => {
  const key = "agent.tool_permissions"
  const found = settings.file(key.split("."), ToolPermissions)
  const rules = (decide: typeof decisionOf): Array<ToolRule.ToolRule> =>
    Object.entries(found?.tools ?? {}).flatMap(([pattern, tool]) => {
      const decision = decide(tool)
      return decision ? ToolRule.fromPattern({ key, pattern, decision }, naming, settings) : []
    })
  return [
    // A `default` of "confirm" is what Zed does with no setting at all.
    ...tools([...(found?.default === "deny" ? [ToolRule.all(key, "deny")] : []), ...rules(decisionOf)]),
    ...tools(rules((tool) => (tool.always_confirm?.length ? "ask" : undefined)))
  ]
}

const profile: Reader = ({ name, file }) => {
  const id = file(["agent", "default_profile"], Schema.String) ?? "write"
  const path = ["agent", "profiles", id]
  const key = path.join(".")
  if (!["write", "ask", "minimal"].includes(id) && file(path, Schema.Unknown) === undefined) {
    return unsupportedIf(true, "agent.default_profile", `Name one of Zed's own profiles, or one in "agent.profiles".`)
  }
  // Of Zed's own profiles only "write" has servers' tools on, and any other starts with them off.
  const allOn = file([...path, "enable_all_context_servers"], Schema.Boolean) ?? id === "write"
  const switches = file([...path, "context_servers", name, "tools"], Schema.Record(Schema.String, Schema.Boolean))
  return [
    ...disabledIf(file([...path, "context_servers", name, "enabled"], Schema.Boolean) === false),
    ...tools([
      ...(allOn ? [] : [ToolRule.all(key, "deny")]),
      ...Object.entries(switches ?? {}).map(([tool, on]) => ToolRule.named(key, tool, on ? "allow" : "deny"))
    ])
  ]
}

/** Settings under these keys replace the others on one operating system or release channel. */
const overrideKeys = ["linux", "macos", "windows", "stable", "preview", "nightly", "dev"]

const overrides: Reader = ({ name, file }) => {
  const paths = [
    ["disable_ai"],
    ["context_servers", name],
    ...["enabled", "tool_permissions", "profiles", "default_profile"].map((key) => ["agent", key])
  ]
  return overrideKeys.flatMap((key) =>
    unsupportedIf(
      paths.some((path) => file([key, ...path], Schema.Unknown) !== undefined),
      key,
      "This host does not read settings for one system or release channel. Move these to the top of the file."
    )
  )
}

/** Reads Zed's keys. */
export const read: Reader = (settings) => [
  ...disabledIf(
    settings.file(["disable_ai"], Schema.Boolean) || settings.file(["agent", "enabled"], Schema.Boolean) === false
  ),
  ...[permissions, profile, overrides].flatMap((reader) => reader(settings))
]
