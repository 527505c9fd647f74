/**
 * Parses the text of a JSON array that may be much like an earlier one. The items before and after the part that differs
 * are not parsed again, and stay the same objects, so whatever was made from them can be kept too.
 */
import { Attached } from "./Attached.ts"
import * as ExactJson from "./ExactJson.ts"
import * as Json from "./Json.ts"

type Items = ReadonlyArray<unknown>

/** What an array was parsed from. */
interface Source {
  readonly text: string
  /** Where its two brackets and the commas between its items are. Found when they are first needed. */
  delimiters?: ReadonlyArray<number>
}

const sources = new Attached<Items, Source>()

const withSource = (items: Items, source: Source): Items => {
  sources.set(items, source)
  return items
}

const delimitersOf = (text: string): Array<number> => {
  const found = [0]
  for (let at = 1, open = 0; at < text.length - 1; at++) {
    const char = text[at]
    if (char === '"') at = Json.endOfString(text, at)
    else if (char === "[" || char === "{") open++
    else if (char === "]" || char === "}") open--
    else if (char === "," && open === 0) found.push(at)
  }
  return [...found, text.length - 1]
}

/** How many characters two texts share at one end, up to `limit`. By bisection, since slices are compared natively. */
const sharedLength = (limit: number, isSame: (from: number, to: number) => boolean): number => {
  let [low, high] = [0, limit]
  while (low < high) {
    const middle = (low + high + 1) >>> 1
    if (isSame(low, middle)) low = middle
    else high = middle - 1
  }
  return low
}

const parseWhole = (text: string, depth: number): Items | undefined => {
  const items = ExactJson.parseRounded(text)
  return Array.isArray(items) && ExactJson.isOrdinary(items, depth) ? withSource(items, { text }) : undefined
}

/** Gives `undefined` if the texts have little in common, or what differs is no run of whole items. */
const parseChanged = (text: string, depth: number, earlier: Items, source: Source): Items | undefined => {
  const old = source.text
  const shorter = Math.min(text.length, old.length)
  const prefix = sharedLength(shorter, (from, to) => text.slice(from, to) === old.slice(from, to))
  const suffix = sharedLength(
    shorter - prefix,
    (from, to) => text.slice(-to, text.length - from) === old.slice(-to, old.length - from)
  )
  if (prefix + suffix < old.length / 2) return undefined

  const delimiters = (source.delimiters ??= delimitersOf(old))
  const growth = text.length - old.length
  const before = delimiters.slice(0, -1).filter((at) => at < prefix)
  const after = delimiters.filter((at) => at >= old.length - suffix).map((at) => at + growth)
  const [start, end] = [before.at(-1), after[0]]
  if (start === undefined || end === undefined) return undefined
  const middleText = `[${text.slice(start + 1, end)}]`
  const middle = parseWhole(middleText, depth)
  if (middle === undefined || middle.length === 0) return undefined

  const items = earlier.slice(0, before.length - 1).concat(middle, earlier.slice(earlier.length + 1 - after.length))
  const between = delimitersOf(middleText).slice(1, -1)
  return withSource(items, { text, delimiters: [...before, ...between.map((at) => at + start), ...after] })
}

/** A text that only equal arrays share. It costs nothing for an array that `parse` gave. */
export const textOf = (items: Items): string => sources.get(items)?.text ?? ExactJson.stringify(items)

/**
 * What `JSON.parse` gives for a text from `[` to `]`, or `undefined` unless that is an array which is
 * `ExactJson.isOrdinary` within `depth`. `earlier` helps if this function gave it, for the same depth.
 */
export const parse = (text: string, depth: number, earlier: Items): Items | undefined => {
  const source = sources.get(earlier)
  if (source?.text === text) return earlier
  return (source && parseChanged(text, depth, earlier, source)) ?? parseWhole(text, depth)
}
