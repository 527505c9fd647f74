/** Finds the servers of a parsed file, with all that the rest of the file says about each. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Json from "../internal/Json.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import * as Text from "../internal/Text.ts"
import * as Dialect from "./Dialect.ts"
import type { Document } from "./Document.ts"
import * as Permissions from "./Permissions.ts"
import type { Fault, Ignored } from "./Fault.ts"

/** A server as the file has it, not yet checked. */
export interface RawServer {
  readonly raw: unknown
  readonly dialect: Dialect.Dialect
  /** The file switches it off, in the entry or in a list elsewhere. */
  readonly disabled: boolean
  /** What makes it unusable, whatever the entry holds. */
  readonly fault: Fault | undefined
  readonly ignored: ReadonlyArray<Ignored>
  /** What rules elsewhere in the file leave of its tools. */
  readonly permitted?: Permissions.Permitted | undefined
}

const keysOf = (value: unknown): Array<string> => (Predicate.isObject(value) ? Object.keys(value) : [])
const lists = (list: unknown, name: string): boolean => Array.isArray(list) && list.includes(name)
const startsWith = (path: ReadonlyArray<string>, start: ReadonlyArray<string>): boolean =>
  start.every((key, index) => path[index] === key)
const asFolder = (path: string): string => `${path}/`.replaceAll(/[\\/]+/g, "/")

const isMisplaced = (value: unknown): boolean =>
  typeof Json.at(value, ["command"]) === "string" && Array.isArray(Json.at(value, ["args"]))

const noServers = (root: Json.JsonObject): string => {
  const projects = keysOf(root["projects"]).filter((key) => Dialect.projectSection(root, key)[0]?.entries?.length)
  return projects.length > 0
    ? `Its servers belong to other projects: ${Text.some(projects, Text.quote)}. Run from that folder, or make it the workspace.`
    : `Found no servers. Put them under "mcpServers", or one of ${Dialect.topKeys.slice(1).join(", ")}.`
}

/** Settings outside an entry that look as if they governed it. */
const ignoredAtTop = (root: Json.JsonObject): Array<Ignored> =>
  ["allowLegacy", "includeTools", "excludeTools"]
    .filter((key) => key in root)
    .map((key) => ({ key, reason: "it counts only inside a server's own entry, not at the top of the file" }))

/** The servers by name, in the file's order. `folder` picks among the projects of a Claude Code file. */
export const find = (
  file: string,
  { root, repeated }: Document,
  folder: string
): Result.Result<Map<string, RawServer>, InvalidConfig> => {
  const fail = (detail: string, under?: ReadonlyArray<string>): Result.Result<never, InvalidConfig> =>
    Result.fail(new InvalidConfig({ file, key: under?.join("."), detail }))
  const [project = ""] = keysOf(root["projects"])
    .filter((key) => asFolder(folder).startsWith(asFolder(key)))
    .sort((a, b) => b.length - a.length)
  const sections = [...Dialect.sections(file, root), ...Dialect.projectSection(root, project)]
  const allowed = Json.at(root, ["mcp", "allowed"])
  const rules = Permissions.rules(root)
  const ignored = ignoredAtTop(root)

  const servers = new Map<string, RawServer>()
  for (const { under, dialect, entries } of sections) {
    if (entries === undefined) return fail(`Expected servers by name: {"name": {"command": "…"}}.`, under)
    const twice = repeated.find((path) => startsWith(under, path))
    if (twice) return fail("This key is there twice, which would hide some servers. Merge the two.", twice)
    for (const [name, raw] of entries) {
      const inside = repeated
        .filter((path) => startsWith(path, [...under, name]))
        .map((path) => path.slice(under.length + 1))
        .find((path) => !path.some(Dialect.isComment))
      // A project's server replaces the user's of the same name, as it does in Claude Code.
      const clash = inside?.length === 0 || (servers.has(name) && under[0] !== "projects")
      const permitted = dialect.permissions && Permissions.apply(rules, name)
      servers.set(name, {
        raw,
        dialect,
        permitted,
        disabled:
          permitted?.include?.length === 0 ||
          (!clash && (Json.at(raw, ["disabled"]) === true || Json.at(raw, ["enabled"]) === false)) ||
          lists(Json.at(root, ["projects", project, "disabledMcpServers"]), name) ||
          lists(Json.at(root, ["mcp", "excluded"]), name) ||
          (Array.isArray(allowed) && !lists(allowed, name)),
        fault: clash
          ? { detail: "Two servers have this name. Rename or remove one." }
          : inside && { key: inside.join("."), detail: "This key is there twice. Keep one." },
        ignored
      })
    }
  }
  // One brace too many leaves a server beside the list, where it would be dropped silently.
  for (const [name, raw] of Object.entries(root)) {
    if (servers.size === 0 || servers.has(name) || Dialect.isComment(name) || !isMisplaced(raw)) continue
    const fault = { detail: "This server is outside the list of servers. Check the braces before it." }
    servers.set(name, { raw, dialect: { variables: [] }, disabled: false, fault, ignored: [] })
  }
  // An empty list is a choice. A file with no list at all is more likely the wrong file.
  const hasNoList = sections.every(({ under }) => under.join() === "mcp") && !Json.equals(root["mcp"], {})
  return servers.size === 0 && hasNoList ? fail(noServers(root)) : Result.succeed(servers)
}
