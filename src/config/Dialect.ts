/** How the products differ: where each keeps its servers, and what its variables and its `timeout` mean. */
import * as Predicate from "effect/Predicate"
import * as Json from "../internal/Json.ts"
import { isComment } from "./Document.ts"
import type { Syntax } from "./Variables.ts"

/** What a product means by the things that products disagree on. */
export interface Dialect {
  readonly variables: ReadonlyArray<Syntax>
  /** The unit of a bare `timeout`, where it is known. */
  readonly timeout?: "ms" | "s"
  /** `tools`, `permission` and `agent` at the top of the file hold OpenCode's rules. */
  readonly isOpenCode?: true
}

/** A dialect that shares its place in the file with others, and how to tell it from them. */
interface Product extends Dialect {
  readonly file: RegExp
  /** Whether an entry has something that only this product writes. */
  readonly isOwnEntry?: (entry: Json.JsonObject) => boolean
}

const claudeCode: Product = { variables: ["${}"], timeout: "ms", file: /[\\/]\.(?:mcp|claude)\.json$/ }
const gemini: Product = {
  variables: ["${}", "$"],
  timeout: "ms",
  file: /[\\/]\.gemini[\\/]settings\.json$/,
  isOwnEntry: (entry) => "httpUrl" in entry || typeof entry["trust"] === "boolean"
}
const cline: Product = {
  variables: ["${}"],
  timeout: "s",
  file: /cline_mcp_settings\.json$/,
  isOwnEntry: (entry) => "autoApprove" in entry || entry["type"] === "streamableHttp"
}
const openCode: Product = {
  variables: ["{}"],
  isOpenCode: true,
  timeout: "ms",
  file: /opencode\.jsonc?$/,
  isOwnEntry: (entry) => entry["type"] === "local" || entry["type"] === "remote"
}
/** Claude Desktop, Cursor, VS Code, Windsurf, and any file whose product cannot be told. */
const plain: Dialect = { variables: ["${}"] }
const codex: Dialect = { variables: [] }
const zed: Dialect = { variables: [], timeout: "s" }

/** A place in a file that holds servers. */
interface Place {
  readonly under: ReadonlyArray<string>
  readonly products: ReadonlyArray<Product>
  readonly otherwise: Dialect
}

const places: ReadonlyArray<Place> = [
  { under: ["mcpServers"], products: [claudeCode, gemini, cline], otherwise: plain },
  { under: ["servers"], products: [], otherwise: plain },
  { under: ["mcp_servers"], products: [], otherwise: codex },
  { under: ["context_servers"], products: [], otherwise: zed },
  { under: ["mcp", "servers"], products: [openCode], otherwise: plain },
  { under: ["mcp"], products: [], otherwise: openCode }
]

/** The keys at the top of a file under which servers are looked for. */
export const topKeys: ReadonlyArray<string> = places.flatMap(({ under }) => (under.length === 1 ? under : []))

/** The servers at one place in a file. */
interface Section {
  readonly under: ReadonlyArray<string>
  readonly dialect: Dialect
  /** Absent when the place holds something other than an object. */
  readonly entries: ReadonlyArray<readonly [name: string, entry: unknown]> | undefined
}

const isServer = (value: unknown): boolean =>
  ["type", "command", "url"].some((key) => {
    const member = Json.at(value, [key])
    return typeof member === "string" || Array.isArray(member)
  })

const section = (file: string, root: Json.JsonObject, { under, products, otherwise }: Place): Array<Section> => {
  const held = Json.at(root, under)
  // OpenCode may have a server that is called "servers".
  if (Predicate.isNullish(held) || (under.join() === "mcp,servers" && isServer(held))) return []
  if (!Predicate.isObject(held)) return [{ under, dialect: otherwise, entries: undefined }]
  const entries = Object.entries(held).filter(([name, entry]) =>
    // Several products keep settings of their own under `mcp`.
    under.join() === "mcp"
      ? isServer(entry) || Json.at(entry, ["enabled"]) === false
      : Predicate.isObject(entry) || !isComment(name)
  )
  const objects = entries.map(([, entry]) => entry).filter(Predicate.isObject)
  const recognised = products.filter(({ isOwnEntry }) => isOwnEntry !== undefined && objects.some(isOwnEntry))
  const product = products.find((each) => each.file.test(file)) ?? (recognised.length === 1 ? recognised[0] : undefined)
  return [{ under, dialect: product ?? otherwise, entries }]
}

/** Every place in a file that holds servers, each with its dialect. */
export const sections = (file: string, root: Json.JsonObject): Array<Section> =>
  places.flatMap((place) => section(file, root, place))

/** The servers that Claude Code keeps for one project. */
export const projectSection = (root: Json.JsonObject, project: string): Array<Section> =>
  section("", root, { under: ["projects", project, "mcpServers"], products: [], otherwise: claudeCode })

/**
 * A bare `timeout` in milliseconds. Entries get pasted from one product into another, so a value that is implausible in the
 * dialect's unit has no known unit either.
 */
export const timeoutMs = ({ timeout: unit }: Dialect, timeout: unknown): number | undefined => {
  if (typeof timeout !== "number") return undefined
  if (unit === "s" && timeout > 0 && timeout <= 3600) return timeout * 1000
  return unit === "ms" && timeout >= 1000 && Number.isFinite(timeout) ? timeout : undefined
}
