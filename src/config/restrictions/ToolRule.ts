/** One rule about the tools of one server, whichever product it was written for. */
import * as Glob from "./Glob.ts"

/** `ask` means that a person must approve each call. */
export type Decision = "allow" | "ask" | "deny"

/** A rule as the file has it. */
export interface Source {
  readonly key: string
  readonly pattern: string
  readonly decision: Decision
}

/** A rule, narrowed to one server. */
export interface ToolRule extends Source {
  /** The tools that it covers: all, some by a wildcard, or one, under each name that it may have. */
  readonly covers: "all" | "some" | ReadonlyArray<string>
  readonly matches: (tool: string) => boolean
  /** It can only mean a tool of this server, so it is a typo if the server has no such tool. */
  readonly isSpecific: boolean
}

/** A rule about every tool. */
export const all = (key: string, decision: Decision): ToolRule => ({
  key,
  pattern: "*",
  decision,
  covers: "all",
  matches: () => true,
  isSpecific: false
})

/** A rule about the tool with exactly this name. */
export const named = (key: string, name: string, decision: Decision): ToolRule => ({
  key,
  pattern: name,
  decision,
  covers: [name],
  matches: (tool) => tool === name,
  isSpecific: true
})

/** How a product names a server's tool: a prefix, and then the tool's own name. */
export interface Naming {
  readonly prefix: (server: string) => string
  /** A dot in the tool's name becomes an underscore. */
  readonly replacesDots?: true
}

/** A tool's own name, with no prefix. */
export const unprefixed: Naming = { prefix: () => "" }

/** A name as the products that replace dots write it. */
export const sanitize = (name: string): string => name.replaceAll(/[^\w-]/g, "_")

const withDots = (name: string): Array<string> =>
  name
    .split("_")
    .map((word) => [word])
    .reduce((heads, [word]) => heads.flatMap((head) => [`${head}_${word}`, `${head}.${word}`]))

/** Each underscore doubles the spellings, so a name with more is treated as a wildcard. */
const maxUnderscores = 10

const spellings = (name: string, { replacesDots }: Naming): "some" | Array<string> => {
  if (/[*?]/.test(name)) return "some"
  if (!replacesDots) return [name]
  return name.split("_").length - 1 > maxUnderscores ? "some" : withDots(name)
}

/** The rule that a pattern over prefixed names makes for one server: none, if it cannot match that server's tools. */
export const fromPattern = (
  source: Source,
  naming: Naming,
  server: { readonly name: string; readonly others: ReadonlyArray<string> }
): Array<ToolRule> => {
  const prefix = naming.prefix(server.name)
  const [rest, ...more] = Glob.after(source.pattern, prefix).filter((each) => each !== "")
  if (rest === undefined) return []
  const rests = [rest, ...more]
  return [
    {
      ...source,
      covers: rests.includes("*") ? "all" : more.length > 0 ? "some" : spellings(rest, naming),
      matches: (tool) =>
        rests.some((each) => Glob.matches(each, tool) || (naming.replacesDots && Glob.matches(each, sanitize(tool)))),
      isSpecific: prefix !== "" && !server.others.some((other) => source.pattern.startsWith(naming.prefix(other)))
    }
  ]
}

/** A tool's name without the arguments that Gemini CLI and Claude Code allow after it, as in `read(x)`. */
export const withoutArguments = (pattern: string): string => pattern.replace(/\(.*$/s, "").trim()
