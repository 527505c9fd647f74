/** The names that evicted contexts were given, so that none moves when its context comes back. */
import type { Names } from "./ContextState.ts"

/** Names by context key. */
export interface EvictedNames {
  readonly keep: (key: string, names: Names) => void
  /** Gives a context's names back, and forgets them. */
  readonly recall: (key: string) => Names | undefined
}

/** Most contexts have the same names, so they are kept as text, once for all. Past `capacity` the oldest key goes. */
export const make = (capacity: number): EvictedNames => {
  type Kept = { readonly text: string; holders: number }
  const byKey = new Map<string, Kept>()
  const byText = new Map<string, Kept>()

  const take = (key: string): string | undefined => {
    const shared = byKey.get(key)
    byKey.delete(key)
    if (shared !== undefined && --shared.holders === 0) byText.delete(shared.text)
    return shared?.text
  }

  return {
    keep: (key, names) => {
      const text = JSON.stringify(names)
      const shared = byText.get(text) ?? { text, holders: 0 }
      shared.holders++
      byText.set(text, shared)
      byKey.set(key, shared)
      if (byKey.size > capacity) take(byKey.keys().next().value ?? key)
    },
    recall: (key) => {
      const text = take(key)
      return text === undefined ? undefined : JSON.parse(text)
    }
  }
}
