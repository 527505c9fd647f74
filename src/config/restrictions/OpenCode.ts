/** OpenCode's tool rules and policies. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Glob from "./Glob.ts"
import { disabledIf, type Reader, type Settings, tools } from "./Restriction.ts"
import * as ToolRule from "./ToolRule.ts"

const naming: ToolRule.Naming = { prefix: (server) => `${ToolRule.sanitize(server)}_`, replacesDots: true }

const Decision = Schema.Literals(["allow", "ask", "deny"])
const Switches = Schema.Record(Schema.String, Schema.Boolean)
const Permission = Schema.Union([
  Decision,
  Schema.Record(Schema.String, Schema.Union([Decision, Schema.Record(Schema.String, Decision)]))
])
const Statements = Schema.Array(
  Schema.Struct({ action: Schema.String, resource: Schema.optional(Schema.String), effect: Decision })
)

/** The rules under a path, in the three forms that OpenCode has had, oldest first. */
const rulesUnder = (settings: Settings, under: ReadonlyArray<string>): Array<ToolRule.ToolRule> => {
  const get = <A>(key: string, schema: Schema.Decoder<A>): A | undefined => settings.file([...under, key], schema)
  const rule = (key: string, pattern: string, decision: ToolRule.Decision | undefined): Array<ToolRule.ToolRule> =>
    decision ? ToolRule.fromPattern({ key: [...under, key].join("."), pattern, decision }, naming, settings) : []
  const permission = get("permission", Permission) ?? {}
  return [
    ...Object.entries(get("tools", Switches) ?? {}).flatMap(([name, on]) => rule("tools", name, on ? "allow" : "deny")),
    // An object sorts calls by their input, and a server's tool always has the input `*`.
    ...Object.entries(typeof permission === "string" ? { "*": permission } : permission).flatMap(([pattern, value]) =>
      rule("permission", pattern, Predicate.isString(value) ? value : value["*"])
    ),
    ...(get("permissions", Statements) ?? []).flatMap(({ action, resource = "*", effect }) =>
      resource === "*" ? rule("permissions", action, effect) : []
    )
  ]
}

const policies: Reader = (settings) => {
  const statements = [["experimental", "policies"], ["policies"]].flatMap((path) =>
    (settings.file(path, Statements) ?? []).map(({ action, resource = "*", effect }) => {
      return { key: path.join("."), action, resource, decision: effect }
    })
  )
  const aboutServer = statements.findLast(
    ({ action, resource }) =>
      (Glob.matches(action, "mcp.use") && Glob.matches(resource, settings.name)) ||
      (action === "integration.use" && Glob.matches(resource, `mcp:${settings.name}`))
  )
  const aboutTools = statements.flatMap(({ key, action, resource, decision }) => {
    const [pattern = "", input = "*"] = resource.split(":")
    const applies = (Glob.matches(action, "tool.use") || action === "permission") && input === "*"
    return applies ? ToolRule.fromPattern({ key, pattern, decision }, naming, settings) : []
  })
  return [...disabledIf(aboutServer?.decision === "deny"), ...tools(aboutTools)]
}

/** Reads OpenCode's keys. The default agent's rules can narrow the file's, and never widen them. */
export const read: Reader = (settings) => {
  const agent = settings.file(["default_agent"], Schema.String) ?? "build"
  return [
    ...tools(rulesUnder(settings, [])),
    ...tools(["mode", "agent", "agents"].flatMap((key) => rulesUnder(settings, [key, agent]))),
    ...policies(settings)
  ]
}
