/** Gemini CLI's lists of servers and tools, its sandbox, policies and hooks. */
import * as Schema from "effect/Schema"
import * as Json from "../../internal/Json.ts"
import { Names } from "../ConfigSchema.ts"
import * as Hooks from "./Hooks.ts"
import { disabledIf, noSandbox, type Reader, type Settings, tools, unsupportedIf, usePolicy } from "./Restriction.ts"
import * as ToolRule from "./ToolRule.ts"

const sanitize = (name: string): string => name.replaceAll(/[^\w.:-]/g, "_")
const naming: ToolRule.Naming = { prefix: (server) => `${sanitize(server).replace(/^(?!mcp_|mcp$)/, "mcp_")}_` }
const olderNaming: ToolRule.Naming = { prefix: (server) => `${sanitize(server)}__` }

/** The rules in the list at a dotted key. In a deny rule, a name with no prefix means that tool on every server. */
const rulesAt = (settings: Settings, key: string, decision: ToolRule.Decision): Array<ToolRule.ToolRule> =>
  (settings.file(key.split("."), Names) ?? []).flatMap((written) => {
    // Gemini CLI shortens a long name by putting three dots for its middle.
    const pattern = ToolRule.withoutArguments(written).replace("...", "*")
    // `mcp_git_*` means the server "git", and not "git_hub" too.
    const isWhole = (server: string): boolean => pattern === `${naming.prefix(server)}*`
    if (settings.others.some(isWhole) && !isWhole(settings.name)) return []
    const names = [settings.name, ...settings.others]
    const prefixed = [naming, olderNaming]
    const hasPrefix = prefixed.some(({ prefix }) => names.some((server) => pattern.startsWith(prefix(server))))
    const isBare = decision === "deny" && !hasPrefix && !/^(?:mcp_.*|.*__)\*/.test(pattern)
    return (isBare ? [ToolRule.unprefixed] : prefixed).flatMap((each) =>
      ToolRule.fromPattern({ key, pattern, decision }, each, settings)
    )
  })

/** Reads `excludeTools` at the top of a file, the older form of `tools.exclude`. */
export const olderExclusions: Reader = (settings) => tools(rulesAt(settings, "excludeTools", "deny"))

/** Reads the lists of servers, under their present and their older keys. */
export const servers: Reader = ({ name, file }) => {
  const isExcluded = (each: string): boolean => ["*", name.trim().toLowerCase()].includes(each.trim().toLowerCase())
  const managed = Object.keys(file(["admin", "mcp", "config"], Schema.Record(Schema.String, Schema.Unknown)) ?? {})
  return [
    ...disabledIf(
      [["mcp", "excluded"], ["excludeMCPServers"]].some((path) => file(path, Names)?.some(isExcluded)) ||
        [["mcp", "allowed"], ["allowMCPServers"]].some((path) => file(path, Names)?.includes(name) === false) ||
        file(["admin", "mcp", "enabled"], Schema.Boolean) === false ||
        (managed.length > 0 && !managed.includes(name))
    ),
    ...unsupportedIf(
      managed.includes(name),
      "admin.mcp.config",
      "This host does not replace an entry with the administrator's. Copy those settings into the entry."
    )
  ]
}

/** Gemini CLI denies every tool that `tools.core` and `tools.allowed` leave out, a server's too. */
const core: Reader = (settings) => {
  if (settings.file(["tools", "core"], Names) === undefined) return []
  const allowed = ["tools.core", "tools.allowed"].flatMap((key) => rulesAt(settings, key, "allow"))
  const detail = `This list allows none of this server's tools. Add them, or "${naming.prefix(settings.name)}*".`
  return allowed.length === 0
    ? unsupportedIf(true, "tools.core", detail)
    : tools([ToolRule.all("tools.core", "deny"), ...allowed])
}

const sandbox: Reader = ({ file }) => {
  const present = file(["tools", "sandbox"], Schema.Unknown)
  const older = file(["sandbox"], Schema.Unknown)
  const isOn = (value: unknown): boolean => Boolean(value) && Json.at(value, ["enabled"]) !== false
  return [
    ...unsupportedIf(isOn(present), "tools.sandbox", noSandbox, "Stdio"),
    // An object here is VS Code's or Claude Code's, and confines no server by itself.
    ...unsupportedIf(isOn(older) && typeof older !== "object", "sandbox", noSandbox, "Stdio")
  ]
}

const checks: Reader = (settings) => {
  const { name, file } = settings
  const events = file(["hooksConfig", "enabled"], Schema.Boolean) === false ? [] : ["BeforeTool", "BeforeToolSelection"]
  return [
    ...events.flatMap((event) => Hooks.before(settings, event, naming.prefix(name))),
    ...["policyPaths", "adminPolicyPaths"].flatMap((key) =>
      unsupportedIf(Boolean(file([key], Names)?.length), key, usePolicy("read Gemini CLI's policy files"))
    ),
    ...unsupportedIf(
      file(["general", "defaultApprovalMode"], Schema.String) === "plan",
      "general.defaultApprovalMode",
      usePolicy("have a read-only mode")
    ),
    ...unsupportedIf(
      file(["security", "enableConseca"], Schema.Boolean),
      "security.enableConseca",
      usePolicy("have a model check each call")
    )
  ]
}

/** Reads the rest of Gemini CLI's keys. */
export const read: Reader = (settings) => [
  ...tools([...rulesAt(settings, "tools.confirmationRequired", "ask"), ...rulesAt(settings, "tools.exclude", "deny")]),
  ...[core, sandbox, checks].flatMap((reader) => reader(settings))
]
