/** What the tests of saved lists share: one store, and several runs of a host on it. */
import { Effect } from "effect"
import { KeyValueStore } from "effect/persistence"
import { ScriptedServer } from "effect-mcp-host/testing"
import { vi } from "vitest"
import { hostOf } from "../support.ts"

/** A store in memory whose entries can be read and changed, and whose methods can be replaced. */
export const storeOf = () => {
  const map = new Map<string, string>()
  const faults = {}
  const method =
    (name, run) =>
    (...args) =>
      faults[name]?.(...args) ?? Effect.sync(() => run(...args))
  const store = KeyValueStore.makeStringOnly({
    get: method("get", (key) => map.get(key)),
    set: method("set", (key, value) => void map.set(key, value)),
    remove: method("remove", (key) => void map.delete(key)),
    keys: Effect.sync(() => [...map.keys()]),
    size: Effect.sync(() => map.size),
    clear: Effect.sync(() => map.clear())
  })
  const entries = () => [...map].filter(([key]) => key.startsWith("mcp-data-"))
  const host = (peers, options = {}) =>
    hostOf(peers, { start: "lazy", ...options }).pipe(Effect.provideService(KeyValueStore.KeyValueStore, store))
  /** One run of a lazy host, from its start to its end. */
  const run = (peers, use, options = {}) => Effect.scoped(Effect.flatMap(host(peers, options), use))
  return { map, faults, entries, host, run }
}

/** Scripted servers by name, and a peer for each. */
export const serversOf = (scripts, options = {}) => {
  const servers = Object.fromEntries(
    Object.entries(scripts).map(([name, script]) => [name, ScriptedServer.make({ name, ...script })])
  )
  const peers = Object.fromEntries(Object.entries(servers).map(([name, server]) => [name, server.peer(options)]))
  const starts = () => Object.values(servers).map((server) => server.connections().made)
  return { ...servers, peers, starts }
}

/** Waits in real time, since hashing a key is not on the test clock. */
export const eventually = (check) => Effect.promise(() => vi.waitFor(check, { interval: 2 }))
