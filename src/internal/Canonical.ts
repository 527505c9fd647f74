/** One spelling for each JSON value. */
import * as Predicate from "effect/Predicate"

const sortKeys = (_key: string, value: unknown): unknown =>
  Predicate.isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value

/** JSON text that is the same for equal values, whatever the order of their keys. */
export const stringify = (value: unknown, indent?: number): string =>
  Predicate.isObjectOrArray(value) ? JSON.stringify(value, sortKeys, indent) : JSON.stringify(value)
