/**
 * Scores tools for a query in plain language, by BM25F. Each peer's tools have an index of their own, and how rare a
 * term is gets counted over the indexes that a query is given. So an index can be shared, and one that is left out has
 * no effect.
 */
import * as Synonyms from "./Synonyms.ts"
import * as Terms from "./Terms.ts"

/** How much a term counts in each part of a tool, and how many terms that part usually has. */
const fields = {
  name: { weight: 2.5, usualLength: 3 },
  description: { weight: 1, usualLength: 20 },
  parameters: { weight: 0.3, usualLength: 20 },
  serverName: { weight: 0.7, usualLength: 2 },
  serverDescription: { weight: 0.5, usualLength: 20 }
}

type Field = keyof typeof fields

/** The texts of one tool. */
export type Document = Readonly<Record<Field, string>>

/** BM25's `k1` and `b`. */
const saturation = 1.5
const lengthEffect = 0.5

/** What a match counts for, beside 1 for the query's own word. */
const synonymWeight = 0.55
const prefixWeight = 0.2
const compoundWeight = 0.8
const vagueWeight = 0.5

const maxQueryTerms = 64

/** Words that say little of which tool is meant, even in a catalog where they are rare. */
const vague = new Set(
  Terms.makeSplitter()(
    "ability allow available based best certain comprehensive current detail different find get good include information look make new particular related show thing tool use various way"
  )
)

/** The documents of one peer. For each term, it holds a document's number and the term's score there, in turn. */
export interface Index {
  readonly size: number
  readonly postings: ReadonlyMap<string, ReadonlyArray<number>>
}

/** Indexes some documents. */
export const index = (documents: ReadonlyArray<Document>): Index => {
  const split = Terms.makeSplitter()
  const postings = new Map<string, Array<number>>()
  documents.forEach((document, number) => {
    const counts = new Map<string, number>()
    for (const field of Object.keys(fields) as Array<Field>) {
      const { weight, usualLength } = fields[field]
      const terms = split(document[field])
      const count = weight / (1 - lengthEffect + (lengthEffect * terms.length) / usualLength)
      for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + count)
    }
    for (const [term, count] of Array.from(counts)) {
      const prefix = Terms.prefixOf(term)
      if (prefix !== undefined) counts.set(prefix, (counts.get(prefix) ?? 0) + count)
    }
    for (const [term, count] of counts) {
      const list = postings.get(term)
      if (list === undefined) postings.set(term, [number, count / (count + saturation)])
      else list.push(number, count / (count + saturation))
    }
  })
  return { size: documents.length, postings }
}

/** One index with the documents of several. It is faster to search, and is a copy. */
export const merge = (indexes: ReadonlyArray<Index>): Index => {
  const postings = new Map<string, Array<number>>()
  let size = 0
  for (const each of indexes) {
    for (const [term, list] of each.postings) {
      const merged = postings.get(term) ?? []
      if (merged.length === 0) postings.set(term, merged)
      for (let at = 0; at < list.length; at += 2) merged.push(size + (list[at] ?? 0), list[at + 1] ?? 0)
    }
    size += each.size
  }
  return { size, postings }
}

/** Each term of a query with its weight, and the other terms that may stand for it with theirs. */
const expand = (query: string): Array<{ term: string; weight: number; others: Map<string, number> }> => {
  const split = Terms.makeSplitter()
  const counts = new Map<string, number>()
  for (const term of split(query)) counts.set(term, (counts.get(term) ?? 0) + 1)
  const expanded = Array.from(counts, ([term, count]) => {
    const others = new Map(Synonyms.of(term).map((synonym) => [synonym, synonymWeight]))
    const prefix = Terms.prefixOf(term)
    if (prefix !== undefined) others.set(prefix, prefixWeight)
    others.delete(term)
    return { term, weight: Math.sqrt(count) * (vague.has(term) ? vagueWeight : 1), others }
  })
  // "file system" also finds `filesystem`.
  const joined = Array.from(query.matchAll(/\b([a-z]+)(?=[ -]([a-z]+))/gi), ([, a, b]) => `${a}${b}`.toLowerCase())
  const compounds = [...new Set(joined.flatMap(split))].filter((term) => !counts.has(term))
  return [
    ...expanded.slice(0, maxQueryTerms),
    ...compounds.slice(0, maxQueryTerms).map((term) => ({ term, weight: compoundWeight, others: new Map() }))
  ]
}

/** A score for each document of these indexes, in their order. It is 0 where nothing matches. */
export const score = (indexes: ReadonlyArray<Index>, query: string): Float64Array => {
  const scores = new Float64Array(indexes.reduce((total, { size }) => total + size, 0))

  /** Adds one term's scores, taking it to be no rarer than `maxRarity`. Gives its rarity. */
  const add = (term: string, weight: number, maxRarity: number): number => {
    const found: Array<readonly [list: ReadonlyArray<number>, offset: number]> = []
    let [matches, offset] = [0, 0]
    for (const { postings, size } of indexes) {
      const list = postings.get(term)
      if (list !== undefined) {
        found.push([list, offset])
        matches += list.length / 2
      }
      offset += size
    }
    const rarity = Math.min(maxRarity, Math.log(1 + (scores.length - matches + 0.5) / (matches + 0.5)))
    for (const [list, first] of found) {
      for (let at = 0; at < list.length; at += 2) {
        const number = first + (list[at] ?? 0)
        scores[number] = (scores[number] ?? 0) + weight * rarity * (list[at + 1] ?? 0)
      }
    }
    return rarity
  }

  for (const { term, weight, others } of expand(query)) {
    // A rare synonym of a common word must not outweigh that word.
    const rarity = add(term, weight, Infinity)
    others.forEach((share, other) => add(other, weight * share, rarity))
  }
  return scores
}

/** Scores by words and by meaning as one. Each kind is scaled to run from 0 to 1, and they count alike. */
export const blend = (byWords: Float64Array, byMeaning: Float64Array): Float64Array => {
  const most = byWords.reduce((a, b) => Math.max(a, b), 0) || 1
  const low = byMeaning.reduce((a, b) => Math.min(a, b), 1)
  const range = byMeaning.reduce((a, b) => Math.max(a, b), -1) - low || 1
  return byWords.map((words, number) => words / most + ((byMeaning[number] ?? low) - low) / range)
}

/** The items with the highest scores above 0, best first. Of two equals, the earlier comes first. */
export const best = <A>(items: ReadonlyArray<A>, scores: Float64Array, limit: number): Array<A> => {
  let kept: Array<{ readonly item: A; readonly score: number }> = []
  let least = 0
  const trim = () => (kept = kept.sort((a, b) => b.score - a.score).slice(0, limit))
  items.forEach((item, number) => {
    const score = scores[number] ?? 0
    if (score > least && kept.push({ item, score }) > 2 * limit) least = trim().at(-1)?.score ?? Infinity
  })
  return trim().map(({ item }) => item)
}
