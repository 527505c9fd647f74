/** Finds the servers of a parsed file. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Json from "../internal/Json.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import * as Text from "../internal/Text.ts"
import * as Dialect from "./Dialect.ts"
import { type Document, isComment, repeatedKey, startsWith } from "./Document.ts"
import type { Fault, Ignored } from "./Fault.ts"

/** A server as the file has it, not yet checked. */
export interface RawServer {
  readonly raw: unknown
  readonly dialect: Dialect.Dialect
  /** Its own entry switches it off. */
  readonly disabled: boolean
  /** What makes it unusable, whatever the entry holds. */
  readonly fault: Fault | undefined
  readonly ignored: ReadonlyArray<Ignored>
  /** The key, under Claude Code's `projects`, of the project in use. */
  readonly project: string
}

const keysOf = (value: unknown): Array<string> => (Predicate.isObject(value) ? Object.keys(value) : [])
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
  ["allowLegacy", "allowInsecureHttp", "shared", "idleTimeoutMs", "tls"]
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
        .find((path) => !path.some(isComment))
      // A project's server replaces the user's of the same name, as it does in Claude Code.
      const clash = inside?.length === 0 || (servers.has(name) && under[0] !== "projects")
      servers.set(name, {
        raw,
        dialect,
        project,
        disabled: !clash && (Json.at(raw, ["disabled"]) === true || Json.at(raw, ["enabled"]) === false),
        fault: clash ? { detail: "Two servers have this name. Rename or remove one." } : inside && repeatedKey(inside),
        ignored
      })
    }
  }
  // One brace too many leaves a server beside the list, where it would be dropped silently.
  for (const [name, raw] of Object.entries(root)) {
    if (servers.size === 0 || servers.has(name) || isComment(name) || !isMisplaced(raw)) continue
    const fault = { detail: "This server is outside the list of servers. Check the braces before it." }
    servers.set(name, { raw, dialect: { variables: [] }, project, disabled: false, fault, ignored: [] })
  }
  // An empty list is a choice. A file with no list at all is more likely the wrong file.
  const hasNoList = sections.every(({ under }) => under.join() === "mcp") && !Json.equals(root["mcp"], {})
  return servers.size === 0 && hasNoList ? fail(noServers(root)) : Result.succeed(servers)
}
