/** Ajv would take a `LargeNumber` for an object. It is given a rounded copy, and exact rules look up the original. */
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"

/** A value as Ajv sees it. */
export interface Rounded {
  readonly value: unknown
  /** The original of a part of `value`, which Ajv found under `key` of `parent`. */
  readonly original: (part: unknown, parent: unknown, key: string | number) => unknown
}

const itself = (part: unknown): unknown => part

/** Copies a value only if it may hold a large number. */
export const of = (root: unknown): Rounded => {
  if (ExactJson.isOrdinary(root)) return { value: root, original: itself }
  const originals = new Map<unknown, unknown>()
  const copy = (value: unknown): unknown => {
    // Only `type` reads this number, and past 2^53 a `number` has no fraction.
    if (LargeNumber.is(value)) return LargeNumber.isInteger(value) ? LargeNumber.toNumber(value) : 0.5
    if (!Array.isArray(value) && !Json.isObject(value)) return value
    const copied = Array.isArray(value)
      ? value.map(copy)
      : Object.fromEntries(Object.entries(value).map(([key, member]) => [key, copy(member)]))
    originals.set(copied, value)
    return copied
  }
  return {
    value: copy(root),
    original: (part, parent, key) => {
      if (typeof part !== "number") return originals.get(part) ?? part
      return parent === undefined ? root : Json.at(originals.get(parent), [String(key)])
    }
  }
}
