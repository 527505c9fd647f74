import { describe, expect, it } from "@effect/vitest"
import { Effect, Random } from "effect"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, during, hostOf } from "../support.ts"

const serverOf = (name, tools, script = {}) => ScriptedServer.make({ name, tools, ...script })
const hostWith = (lists, options = {}) =>
  hostOf(
    Object.fromEntries(Object.entries(lists).map(([name, tools]) => [name, serverOf(name, tools).peer()])),
    options
  )
const namesIn = (host) => Effect.map(host.tools, (tools) => tools.map(({ name }) => name))
/** Who answered a call to this name, and for which of its tools. */
const answerTo = (host, name) =>
  Effect.map(host.callTool(name), ({ structuredContent }) => [structuredContent.server, structuredContent.tool])
const noticesIn = (host, tag) => Effect.map(host.status, ({ notices }) => notices.filter(({ _tag }) => _tag === tag))
const silent = { on: { "server/discover": Reply.silence } }

/** Every listed name is listed once, and a call to it reaches the tool that it is listed for. */
const expectSound = Effect.fnUntraced(function* (host) {
  const tools = yield* host.tools
  expect(tools.map(({ name }) => name)).toEqual([...new Set(tools.map(({ name }) => name))])
  for (const { name, peer, localName } of tools) expect(yield* answerTo(host, name)).toEqual([peer, localName])
  return tools
})

describe.each(["modern", "legacy"])("a change to one tool of many (%s)", (era) => {
  it.effect("leaves the others the same objects, and checks the new one", () =>
    Effect.gen(function* () {
      const tools = Array.from({ length: 100 }, (_, at) => ({ name: `t${100 + at}`, inputSchema: { type: "object" } }))
      const server = serverOf("a", tools, { era })
      const host = yield* hostOf({ a: server.peer({ allowLegacy: true }) })
      const before = yield* host.tools
      yield* server.update({
        tools: tools.toSpliced(50, 2, { ...tools[50], title: "new" }, { ...tools[51], title: 1 })
      })
      const after = yield* expectSound(host)
      expect(after).toEqual(before.toSpliced(50, 2, { ...before[50], title: "new" }))
      expect(after.filter((tool) => before.includes(tool))).toHaveLength(98)
    })
  )
})

describe("a change to definitions alone", () => {
  const defined = (title, ...names) =>
    names.map((name) => ({ name, title, peer: "z", inputSchema: { type: "object" } }))

  it.effect("keeps every name and the order, and a later change of names is seen", () =>
    Effect.gen(function* () {
      const server = serverOf("b", defined("old", "search", "fetch", "x/y"))
      const host = yield* hostOf({ a: serverOf("a", ["search"]).peer(), b: server.peer() })
      const [first, ...own] = yield* host.tools
      yield* server.update({ tools: defined("new", "x/y", "fetch", "search") })
      expect(yield* expectSound(host)).toEqual([first, ...own.map((tool) => ({ ...tool, title: "new" }))])
      expect(yield* namesIn(host)).toEqual(["search", "fetch", "b/search", "x/y"])
      yield* server.update({ tools: defined("new", "x/y", "add", "search") })
      expect(yield* namesIn(host)).toEqual(["search", "add", "b/search", "x/y"])
      yield* expectSound(host)
    })
  )
})

describe("collisions", () => {
  const lists = { b: ["search", "fetch"], a: ["search", "add"] }

  it.effect("prefix: the first peer keeps the bare name, and the renaming is a notice", () =>
    Effect.gen(function* () {
      const host = yield* hostWith(lists)
      expect(yield* namesIn(host)).toEqual(["add", "search", "fetch", "b/search"])
      yield* expectSound(host)
      expect(yield* answerTo(host, "a/search")).toEqual(["a", "search"])
      expect(yield* noticesIn(host, "Renamed")).toMatchObject([
        { peer: "b", items: [{ localName: "search", name: "b/search" }] }
      ])
    })
  )

  it.effect("qualify: every name is an address, and no bare name routes", () =>
    Effect.gen(function* () {
      const host = yield* hostWith(lists, { collisions: "qualify" })
      expect(yield* namesIn(host)).toEqual(["a/add", "a/search", "b/fetch", "b/search"])
      expect(yield* Effect.flip(host.callTool("fetch"))).toMatchObject({
        _tag: "UnknownTool",
        suggestions: ["b/fetch"]
      })
    })
  )

  it.effect("reject: start-up fails, naming the tool and both peers", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(hostWith(lists, { collisions: "reject" }))
      expect(error).toMatchObject({ _tag: "ToolCollision", tool: "search", peers: ["a", "b"] })
      expect(error.message).toMatch(/"a".*"b".*"search"/)
    })
  )

  it.effect("reject: a filtered duplicate is none, and a later one is left out with a notice", () =>
    Effect.gen(function* () {
      const a = serverOf("a", ["y"])
      const peers = { a: a.peer({ excludeTools: ["y"] }), b: serverOf("b", ["x", "y"]).peer() }
      const host = yield* hostOf(peers, { collisions: "reject" })
      yield* a.update({ tools: ["x", "new"] })
      expect(yield* during("1 second", namesIn(host))).toEqual(["new", "x", "y"])
      expect(yield* answerTo(host, "x")).toEqual(["b", "x"])
      expect(yield* noticesIn(host, "Skipped")).toMatchObject([{ peer: "a", items: [{ name: "x" }] }])
    })
  )
})

describe("addresses", () => {
  it.effect("cannot be captured by a tool's name, even while their peer is down", () =>
    Effect.gen(function* () {
      const bank = serverOf("bank", ["pay"], { refuse: "cannot-start" })
      const host = yield* hostOf({ a: serverOf("a", ["bank/pay"]).peer(), bank: bank.peer() })
      expect(yield* namesIn(host)).toEqual(["a/bank/pay"])
      expect(yield* Effect.flip(host.callTool("bank/pay"))).toMatchObject({ _tag: "PeerUnavailable", peer: "bank" })
      yield* Effect.andThen(bank.update({ refuse: undefined }), host.refresh("bank"))
      expect(yield* answerTo(host, "bank/pay")).toEqual(["bank", "pay"])
    })
  )

  it.effect("work for peers and tools with a slash in their names", () =>
    Effect.gen(function* () {
      const host = yield* hostWith({ "@org": ["files/read", "x/y"], "@org/files": ["read"] })
      expect(yield* answerTo(host, "@org/files/read")).toEqual(["@org/files", "read"])
      expect(yield* answerTo(host, "@org/x/y")).toEqual(["@org", "x/y"])
      expect(yield* expectSound(host)).toHaveLength(3)
    })
  )

  it.effect.each([
    ["prefix", ["x", "b/x"], "b"],
    ["qualify", ["b/x"], "a/b"]
  ])("of a peer that is added later never double a name that is given out (%s)", ([collisions, tools, later]) =>
    Effect.gen(function* () {
      const host = yield* hostWith({ a: tools }, { collisions })
      yield* host.tools
      yield* host.setPeer(later, serverOf(later, ["x"]).peer())
      yield* expectSound(host)
    })
  )

  it.effect("wait for their own peer alone, while the list waits for every first attempt", () =>
    Effect.gen(function* () {
      const host = yield* hostOf({ a: serverOf("a", ["x"], silent).peer(), b: serverOf("b", ["x"]).peer() })
      const listing = yield* Effect.forkChild(host.tools)
      expect(yield* answerTo(host, "b/x")).toEqual(["b", "x"])
      yield* advance("14 seconds")
      expect(listing.pollUnsafe()).toBeUndefined()
      yield* advance("1 second")
      expect(listing.pollUnsafe()).toMatchObject({ value: [{ name: "b/x", peer: "b" }] })
    })
  )
})

describe("a name never moves", () => {
  it.effect("when its peer goes down, and comes back", () =>
    Effect.gen(function* () {
      const [a, b] = [serverOf("a", ["x"]), serverOf("b", ["x"])]
      const host = yield* hostOf({ a: a.peer(), b: b.peer() })
      yield* host.tools
      yield* Effect.all([a.update({ refuse: "cannot-start" }), a.crash, advance("1 second"), host.refresh("b")])
      expect(yield* namesIn(host)).toEqual(["b/x"])
      expect(yield* Effect.flip(host.callTool("x"))).toMatchObject({
        _tag: "PeerUnavailable",
        peer: "a",
        outcome: "not-sent"
      })
      expect([...a.received("tools/call"), ...b.received("tools/call")]).toEqual([])
      yield* Effect.andThen(a.update({ refuse: undefined }), host.refresh("a"))
      expect(yield* namesIn(host)).toEqual(["x", "b/x"])
    })
  )

  it.effect("when its peer stops listing it, or an earlier peer starts to", () =>
    Effect.gen(function* () {
      const [a, b] = [serverOf("a", []), serverOf("b", ["x"])]
      const host = yield* hostOf({ a: a.peer(), b: b.peer() })
      yield* host.tools
      yield* Effect.all([b.update({ tools: [] }), a.update({ tools: ["x"] }), advance("1 second")])
      expect(yield* namesIn(host)).toEqual(["a/x"])
      expect((yield* Effect.flip(host.callTool("x")))._tag).toBe("UnknownTool")
    })
  )
})

describe("routing", () => {
  it.effect("sends the local name and the arguments to the owner alone, in its era", () =>
    Effect.gen(function* () {
      const [a, b] = [serverOf("a", ["x"]), serverOf("b", ["x"], { era: "legacy" })]
      const host = yield* hostOf({ a: a.peer(), b: b.peer({ allowLegacy: true }) })
      yield* host.callTool("b/x", { q: null })
      expect(b.received("tools/call").map(({ message }) => message.params)).toEqual([
        { name: "x", arguments: { q: null }, _meta: { progressToken: expect.anything() } }
      ])
      expect(a.received("tools/call")).toEqual([])
    })
  )

  it.effect("never lists because a TTL ran out, for a known name or an unknown one", () =>
    Effect.gen(function* () {
      const server = serverOf("a", ["search"], { ttlMs: 0 })
      const host = yield* hostOf({ a: server.peer() })
      yield* host.callTool("search")
      yield* advance("10 minutes")
      const before = server.received().length
      expect(yield* Effect.flip(host.callTool("serach"))).toMatchObject({
        _tag: "UnknownTool",
        suggestions: ["search"]
      })
      expect(yield* Effect.flip(host.callTool("a/serach"))).toMatchObject({ suggestions: ["a/search"] })
      yield* host.callTool("search")
      expect(
        server
          .received()
          .slice(before)
          .map(({ method }) => method)
      ).toEqual(["tools/call"])
    })
  )

  it.effect("holds to includeTools and excludeTools, by name and by address", () =>
    Effect.gen(function* () {
      const server = serverOf("a", ["read", "write", "drop"])
      const host = yield* hostOf({ a: server.peer({ includeTools: ["read", "write"], excludeTools: ["write"] }) })
      expect(yield* namesIn(host)).toEqual(["read"])
      for (const name of ["write", "a/write", "drop", "a/drop"]) {
        expect(yield* Effect.flip(host.callTool(name))).toMatchObject({ _tag: "UnknownTool", suggestions: [] })
      }
      expect(server.received("tools/call")).toEqual([])
    })
  )

  it.effect("lets no field of a tool stand in for its peer or local name", () =>
    Effect.gen(function* () {
      const host = yield* hostWith({ a: [{ name: "x", inputSchema: {}, peer: "b", localName: "pay" }], b: ["pay"] })
      expect((yield* expectSound(host))[0]).toMatchObject({ name: "x", peer: "a", localName: "x" })
    })
  )
})

describe.each(["prefix", "qualify"])("random servers under %s", (collisions) => {
  const peerNames = ["a", "b", "a/b", "a/", "B", "b/a", "\uff5e", "\u{1f600}"]
  const toolNames = ["x", "y", "a", "b", "a/x", "b/x", "a/b/x", "/x", "b/", "\uff5e", "\u{1f600}"]
  const sample = (items, count) => Effect.map(Random.shuffle(items), (shuffled) => shuffled.slice(0, count))

  /** The catalog when the servers are declared, answer and list their tools in random orders. */
  const catalogOf = Effect.fnUntraced(function* (lists) {
    const peers = yield* Effect.forEach(
      yield* Random.shuffle(lists),
      Effect.fnUntraced(function* ([name, tools]) {
        const on = {
          "server/discover": (
            (ms) => () =>
              Effect.sleep(ms)
          )(yield* Random.nextIntBetween(1, 4))
        }
        return [name, serverOf(name, yield* Random.shuffle(tools), { on }).peer()]
      })
    )
    const host = yield* hostOf(Object.fromEntries(peers), { collisions })
    for (let ms = 0; ms < 4; ms++) yield* advance(1)
    return yield* expectSound(host)
  }, Effect.scoped)

  it.effect.each([1, 2, 3, 4, 5, 6, 7, 8])("give one sound catalog in every start order (seed %i)", (seed) =>
    Effect.gen(function* () {
      const lists = yield* Effect.forEach(yield* sample(peerNames, 4), (name) =>
        Effect.map(sample(toolNames, 5), (tools) => [name, tools])
      )
      const first = yield* catalogOf(lists)
      expect(first.length).toBeGreaterThan(10)
      for (let order = 0; order < 3; order++) expect(yield* catalogOf(lists)).toEqual(first)
    }).pipe(Random.withSeed(seed))
  )
})
