/** What OpenCode's rules at the top of a file leave of one server's tools, as far as can be told without its list. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { Options } from "../core/Options.ts"
import * as Json from "../internal/Json.ts"
import { quote } from "../internal/Text.ts"
import type { Fault } from "./Fault.ts"

/** A pattern over `<server>_<tool>`. The last rule that matches a tool decides. */
interface Rule {
  /** The key at the top of the file that holds it. */
  readonly key: string
  readonly pattern: string
  readonly effect: unknown
}

/** What the rules say about one server. */
export interface Permitted {
  /** If present, no other tool is allowed. */
  readonly include: ReadonlyArray<string> | undefined
  readonly exclude: ReadonlyArray<string>
  /** A rule that picks among the tools by wildcard, which lists of names cannot express. */
  readonly unclear: Rule | undefined
  /** A rule that wants a person to approve calls. */
  readonly asking: Rule | undefined
}

const entriesOf = (value: unknown): Array<[string, unknown]> => (Predicate.isObject(value) ? Object.entries(value) : [])

/** The rules of a file, in the three forms that OpenCode has had, oldest first. */
export const rules = ({ tools, permission, permissions }: Json.JsonObject): Array<Rule> => [
  ...entriesOf(tools).map(([pattern, on]) => ({ key: "tools", pattern, effect: on === false ? "deny" : "allow" })),
  ...entriesOf(typeof permission === "string" ? { "*": permission } : permission).flatMap(([pattern, value]) => {
    // An object sorts calls by their input, and a server's tool always has the input `*`.
    const effect = Predicate.isObject(value) ? value["*"] : value
    return effect === undefined ? [] : { key: "permission", pattern, effect }
  }),
  ...[permissions].flat().flatMap((rule) => {
    const [pattern, resource, effect] = ["action", "resource", "effect"].map((key) => Json.at(rule, [key]))
    return typeof pattern === "string" && (resource ?? "*") === "*" ? { key: "permissions", pattern, effect } : []
  })
]

/** What may be left of a pattern once it has matched `text`. */
const after = (pattern: string, text: string): Array<string> => {
  const step = (rest: string, char: string): Array<string> => {
    if (rest.startsWith("*")) return [rest, ...step(rest.slice(1), char)]
    return rest.startsWith("?") || rest.startsWith(char) ? [rest.slice(1)] : []
  }
  return text
    .split("")
    .reduce((rests, char) => [...new Set(rests.flatMap((rest) => step(rest, char)))], [pattern.replaceAll(/\*+/g, "*")])
}

/** OpenCode writes a dot in a tool's name as an underscore, so each underscore may stand for either. */
const spellings = (name: string): Array<string> =>
  name
    .split("_")
    .map((word) => [word])
    .reduce((heads, [word]) => heads.flatMap((head) => [`${head}_${word}`, `${head}.${word}`]))

/** One name, with few enough underscores to spell out. */
const exact = /^[^*?_]*(?:_[^*?_]*){0,10}$/

/** Applies the rules to the server of this name. */
export const apply = (all: ReadonlyArray<Rule>, server: string): Permitted => {
  const prefix = `${server.replaceAll(/[^\w-]/g, "_")}_`
  let others = true
  let named = new Map<string, boolean>()
  let unclear: Rule | undefined
  let asking: Rule | undefined
  for (const rule of all) {
    const rests = after(rule.pattern, prefix).filter((rest) => rest !== "")
    const [name] = rests
    if (name === undefined) continue
    const allows = rule.effect === "allow" || rule.effect === "ask"
    if (rests.includes("*")) {
      others = allows
      named = new Map()
      unclear = asking = undefined
    } else if (rests.length === 1 && exact.test(name)) named.set(name, allows)
    else if (allows !== others || [...named.values()].includes(!allows)) unclear = rule
    if (rule.effect === "ask") asking = rule
  }
  const names = (allowed: boolean): Array<string> =>
    [...named].flatMap(([name, allows]) => (allows === allowed ? spellings(name) : []))
  return { include: others || unclear ? undefined : names(true), exclude: names(false), unclear, asking }
}

/** Narrows a peer's tools to those permitted. Where that cannot be told, the entry must choose its tools itself. */
export const narrow = (
  options: Options,
  { include, exclude, unclear, asking }: Permitted
): Result.Result<Options, Fault> => {
  const { includeTools, excludeTools } = options
  const ignored = [...(options.ignored ?? [])]
  if (unclear !== undefined) {
    const why = `${quote(unclear.pattern)} picks among this server's tools by a wildcard, which this host cannot do`
    if (includeTools === undefined && excludeTools === undefined) {
      const detail = `The pattern ${why}. Name each tool there, or in this server's "includeTools" or "excludeTools".`
      return Result.fail({ key: unclear.key, detail })
    }
    ignored.push({ key: unclear.key, reason: `${why}, so the entry's own list of tools stands for it` })
  }
  if (asking !== undefined) {
    ignored.push({ key: asking.key, reason: `${quote(asking.pattern)} is "ask", and here only a Policy asks` })
  }
  return Result.succeed({
    ...options,
    ignored,
    includeTools: include?.filter((name) => includeTools?.includes(name) ?? true) ?? includeTools,
    excludeTools: exclude.length === 0 ? excludeTools : [...(excludeTools ?? []), ...exclude]
  })
}
