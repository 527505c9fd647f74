/**
 * A `WeakMap` for large values whose keys are soon replaced. V8 keeps the values of a real one until a full garbage
 * collection, and copies them in each minor one, so these are hidden properties of their keys.
 */
export class Attached<K extends object, V> {
  readonly #name = Symbol("attached")

  get(key: K): V | undefined {
    return (key as Record<symbol, V | undefined>)[this.#name]
  }

  /** The key must be an object that this library made, and has not frozen. */
  set(key: K, value: V): void {
    Object.defineProperty(key, this.#name, { value, writable: true })
  }
}
