/** Turns rules about tools into the lists of names that a peer takes, without knowing which tools the server has. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { Decision, ToolRule } from "./ToolRule.ts"

/** The last rule that matches a tool decides, and with none it is allowed. A tool must pass every list. */
export type RuleList = ReadonlyArray<ToolRule>

/** The tools that the rules leave. */
export type ToolFilter =
  | { readonly include: ReadonlyArray<string> }
  | { readonly exclude: ReadonlyArray<string>; readonly expected: ReadonlyArray<ReadonlyArray<string>> }

const namesOf = ({ covers }: ToolRule): ReadonlyArray<string> => (typeof covers === "string" ? [] : covers)

/** What a list says about the tools that no rule names. */
interface Unnamed {
  /** The last rule about all tools. */
  readonly fallback: ToolRule | undefined
  /** The later wildcards that decide otherwise. */
  readonly exceptions: RuleList
}

const unnamedIn = (list: RuleList): Unnamed => {
  const index = list.findLastIndex(({ covers }) => covers === "all")
  const fallback = list[index]
  const decision: Decision = fallback?.decision ?? "allow"
  return {
    fallback,
    exceptions: list.slice(index + 1).filter((rule) => rule.covers === "some" && rule.decision !== decision)
  }
}

/**
 * The filter, or the rule that no list of names can express: one that asks, or that picks among unknown tools by
 * wildcard. Rules that `isWaived` accepts never fail, and still deny what can be named.
 */
export const make = (
  lists: ReadonlyArray<RuleList>,
  isWaived: (rule: ToolRule) => boolean
): Result.Result<ToolFilter, ToolRule> => {
  const deciding = (tool: string): RuleList =>
    lists.map((list) => list.findLast((rule) => rule.matches(tool))).filter(Predicate.isNotUndefined)
  const isDenied = (tool: string): boolean => deciding(tool).some(({ decision }) => decision === "deny")
  const names = [...new Set(lists.flat().flatMap(namesOf))]
  const allowed = names.filter((tool) => !isDenied(tool))

  const unnamed = lists.map(unnamedIn)
  const onlyNamed = unnamed.some(
    ({ fallback, exceptions }) => fallback?.decision === "deny" && exceptions.every(isWaived)
  )
  const asking = [...allowed.flatMap(deciding), ...(onlyNamed ? [] : unnamed.flatMap(({ fallback }) => fallback ?? []))]
  const inexpressible = [
    ...asking.filter(({ decision }) => decision === "ask"),
    ...(onlyNamed ? [] : unnamed.flatMap(({ exceptions }) => exceptions))
  ].find((rule) => !isWaived(rule))

  if (inexpressible !== undefined) return Result.fail(inexpressible)
  if (onlyNamed) return Result.succeed({ include: allowed })
  const expected = lists
    .flat()
    .filter(({ decision, isSpecific }) => decision === "deny" && isSpecific)
    .map((rule) => namesOf(rule).filter(isDenied))
    .filter((spellings) => spellings.length > 0)
  return Result.succeed({ exclude: names.filter(isDenied), expected })
}
