import { expect, it } from "@effect/vitest"
import { Effect, Random } from "effect"
import * as Naming from "../../src/core/Naming.ts"

const tablesOf = (...peers) => ({ peers: new Set(peers), claims: new Map() })
const place = (names, collisions, peer, tools, room?) => {
  const placed = Naming.place(
    names,
    collisions,
    peer,
    tools.map((name) => ({ name })),
    { room }
  )
  for (const [name, address] of placed.claims) names.claims.set(name, address)
  return placed
}
const namesOf = (items) => items.map(({ name }) => name)

it("orders by code point, not by locale or UTF-16 unit", () => {
  const ordered = ["", "B", "a", "a-", "ab", "é", "\uff5e", "\u{1f600}", "\u{1f601}"]
  expect(ordered.toReversed().toSorted(Naming.byCodePoint)).toEqual(ordered)
})

it.each([
  ["a/x", { peer: "a", localName: "x" }],
  ["a/b/x", { peer: "a/b", localName: "x" }],
  ["a/c/x", { peer: "a", localName: "c/x" }],
  ["a//x", { peer: "a", localName: "/x" }],
  ["a", undefined],
  ["/x", undefined],
  ["c/x", undefined]
])("reads %s as the address %j", (name, address) => {
  expect(Naming.resolve(tablesOf("a", "a/b"), name)).toEqual(address)
})

it("keeps a tool that is named like its own peer's address apart from the tool at that address", () => {
  expect(namesOf(place(tablesOf("a"), "prefix", "a", ["x", "a/x"]).entries)).toEqual(["a/a/x", "x"])
})

it("skips a tool whose name and address are both another's", () => {
  const { entries, skipped } = place(tablesOf("a", "a/b", "b"), "prefix", "a", ["b/x"])
  expect([entries, namesOf(skipped)]).toEqual([[], ["b/x"]])
})

it("rejects no name that an item could not have had", () => {
  const placed = Naming.place(tablesOf("a", "b"), "reject", "a", [{ name: "b/x" }], { reservesSlash: true })
  expect([namesOf(placed.entries), placed.rejected]).toEqual([["a/b/x"], undefined])
})

it("gives addresses once a peer has no room for more claims", () => {
  const { entries, claims } = place(tablesOf("a"), "prefix", "a", ["x", "y"], 1)
  expect([namesOf(entries), claims.size]).toEqual([["x", "a/y"], 1])
})

it.effect.each(["prefix", "reject", "qualify"])(
  "under %s, through any history, names are unique, lead to their owners and never move",
  (collisions) =>
    Effect.gen(function* () {
      const word = Effect.gen(function* () {
        const parts = yield* Random.shuffle(["a", "a", "b", "b", "x"])
        return parts.slice(0, yield* Random.nextIntBetween(1, 3)).join("/")
      })
      for (let history = 0; history < 40; history++) {
        const names = tablesOf()
        const owners = new Map<string, string>()
        for (let change = 0; change < 12; change++) {
          const peer = yield* word
          names.peers.add(peer)
          const { entries } = place(names, collisions, peer, [...new Set(yield* Effect.replicateEffect(word, 6))])
          expect(new Set(namesOf(entries)).size).toBe(entries.length)
          for (const { name, localName } of entries) {
            expect(Naming.resolve(names, name)).toEqual({ peer, localName })
            expect(owners.get(name) ?? peer, name).toBe(peer)
            owners.set(name, peer)
          }
        }
      }
    }).pipe(Random.withSeed(collisions))
)
