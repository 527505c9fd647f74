/** Walks over parsed JSON, in which a `LargeNumber` is a number and not an object. */
import * as LargeNumber from "./LargeNumber.ts"

/** A JSON object whose members have not been looked at. */
export type JsonObject = { readonly [key: string]: unknown }

const isNested = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !LargeNumber.is(value)

/** Whether a value is a JSON object. Unlike `Predicate.isObject`, it does not take a `LargeNumber` for one. */
export const isObject = (value: unknown): value is JsonObject => isNested(value) && !Array.isArray(value)

/** Whether objects and arrays nest more than `depth` deep. Never recurses further than that. */
export const isDeeperThan = (value: unknown, depth: number): boolean => {
  if (!isNested(value)) return false
  if (depth === 0) return true
  if (Array.isArray(value)) {
    for (const item of value) if (typeof item === "object" && isDeeperThan(item, depth - 1)) return true
    return false
  }
  for (const key in value) {
    const member = value[key]
    if (typeof member === "object" && isDeeperThan(member, depth - 1)) return true
  }
  return false
}

/** Whether an object at any depth has this key. */
export const hasKey = (value: unknown, wanted: string): boolean => {
  if (!isNested(value)) return false
  if (Array.isArray(value)) return value.some((item) => hasKey(item, wanted))
  for (const key in value) if (key === wanted || hasKey(value[key], wanted)) return true
  return false
}

/** Where the string that opens at `start` closes. */
export const endOfString = (text: string, start: number): number => {
  for (let quote = text.indexOf('"', start + 1); quote !== -1; quote = text.indexOf('"', quote + 1)) {
    let slashes = 0
    while (text[quote - slashes - 1] === "\\") slashes++
    if (slashes % 2 === 0) return quote
  }
  return text.length
}

/** Whether a text has more than `most` opening brackets, those in strings included. Far quicker than `exceededLimit`. */
export const hasMoreBrackets = (text: string, most: number): boolean => {
  if (text.length <= most) return false
  let count = 0
  for (const bracket of "{[") {
    for (let at = text.indexOf(bracket); at !== -1; at = text.indexOf(bracket, at + 1)) if (++count > most) return true
  }
  return false
}

/** Which limit a text exceeds, found without parsing it: on nesting, or on the number of objects and arrays. */
export const exceededLimit = (text: string, depth: number, containers: number): "depth" | "containers" | undefined => {
  for (let at = 0, open = 0, opened = 0; at < text.length; at++) {
    const char = text[at]
    if (char === '"') at = endOfString(text, at)
    else if (char === "]" || char === "}") open--
    else if (char === "[" || char === "{") {
      if (++open > depth) return "depth"
      if (++opened > containers) return "containers"
    }
  }
  return undefined
}

/** Structural equality that ignores key order. Unlike `Equal.equals` it neither hashes nor caches. */
export const equals = (a: unknown, b: unknown): boolean => {
  if (a === b) return true
  if (LargeNumber.is(a) || LargeNumber.is(b)) {
    return LargeNumber.isNumeric(a) && LargeNumber.isNumeric(b) && LargeNumber.compare(a, b) === 0
  }
  if (!isNested(a) || !isNested(b)) return false
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equals(item, b[i]))
  if (Array.isArray(b)) return false
  let keys = 0
  for (const key in a) {
    if (!Object.hasOwn(b, key) || !equals(a[key], b[key])) return false
    keys++
  }
  return keys === Object.keys(b).length
}

/** A copy with each value that is no object or array changed. `key` is that of the nearest field around it. */
export const mapLeaves = (value: unknown, change: (leaf: unknown, key: string) => unknown, key = ""): unknown => {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change, key))
  return isNested(value)
    ? Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapLeaves(item, change, name)]))
    : change(value, key)
}

/** A copy with each string and key changed. The digits of a large number count as a string if they change. */
export const mapStrings = (value: unknown, change: (text: string) => string): unknown => {
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change))
  if (isNested(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [change(key), mapStrings(item, change)]))
  if (typeof value !== "string" && !LargeNumber.is(value)) return value
  const changed = change(String(value))
  return changed === String(value) ? value : changed
}

/** The value at a path of own keys. */
export const at = (value: unknown, path: ReadonlyArray<string>): unknown =>
  path.reduce((parent, key) => (isNested(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined), value)
