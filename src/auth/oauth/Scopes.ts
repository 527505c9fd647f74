/** Which scopes to ask for. */
import { excerpt } from "../../internal/Text.ts"

/** A list of scopes. */
export type Scopes = ReadonlyArray<string>

/** Each scope once, in the order of first mention. */
export const union = (...lists: ReadonlyArray<Scopes | undefined>): Scopes => [
  ...new Set(lists.flatMap((list) => list ?? []))
]

/** Whether a list has every wanted scope. */
export const covers = (list: Scopes, wanted: Scopes): boolean => wanted.every((scope) => list.includes(scope))

/** What was asked for before, configured and now demanded or, lacking those two, published. */
export const choose = (sources: {
  readonly before: Scopes | undefined
  readonly configured: Scopes | undefined
  readonly demanded: Scopes
  readonly published: Scopes
}): Scopes => {
  const { before, configured, demanded, published } = sources
  return union(before, configured ?? (demanded.length > 0 ? [] : published), demanded)
}

/** The scopes, for a message. */
export const show = (scopes: Scopes): string => excerpt(scopes.join(" "))

/** The `scope` parameter, which is left out where it would be empty. */
export const parameter = (scopes: Scopes): { readonly scope?: string } =>
  scopes.length > 0 ? { scope: scopes.join(" ") } : {}
