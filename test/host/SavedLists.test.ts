/** Saved lists answer for a peer that is not running, and grant nothing. */
import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { AuthContext, Input, Peer, Policy, Snapshot, Transport } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, hostOf } from "../support.ts"
import { eventually, serversOf, storeOf } from "./saving.ts"
import { as, begin, eras, gate, names, noticed, row, text, withToken } from "./world.ts"

const tools = (host) => names(host.tools)
const tool = (name, rest = {}) => ({ name, inputSchema: { type: "object" }, ...rest })

describe("a lazy host", () => {
  it.effect.each(eras)("lists and saves once, and from then on starts nothing (%s)", (era) =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { peers, starts } = serversOf(
        { a: { era, tools: ["x"], prompts: ["hello"] }, b: { era, tools: ["x", "y"] } },
        { allowLegacy: true }
      )
      yield* advance(5000)
      const live = yield* run(peers, (host) => host.tools)
      yield* advance(60_000)
      yield* run(
        peers,
        Effect.fnUntraced(function* (host) {
          expect(yield* host.tools).toEqual(live)
          expect(yield* host.tools).toBe(yield* host.tools)
          expect(yield* names(host.prompts)).toEqual(["hello"])
          expect((yield* host.ready).peers[1]).toMatchObject({
            state: "idle",
            era: "unknown",
            tools: 2,
            savedAt: 5000,
            serverInfo: { name: "b" }
          })
          expect(yield* Effect.flip(host.callTool("nothing"))).toMatchObject({ _tag: "UnknownTool" })
        })
      )
      expect(starts()).toEqual([1, 1])
    })
  )

  it.effect("starts only the owner, once, and lists it before the first call", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { peers, starts, b } = serversOf({ a: { tools: ["x"] }, b: { tools: ["y"] } })
      yield* run(peers, tools)
      const before = b.received().length
      const calls = (host) => Effect.all(Array(20).fill(text(host.callTool("y"))), { concurrency: "unbounded" })
      expect(new Set(yield* run(peers, calls))).toEqual(new Set(["b:y"]))
      expect(starts()).toEqual([1, 2])
      const methods = b.received().map(({ method }) => method)
      expect(methods.slice(before, before + 4)).toEqual([
        "server/discover",
        "subscriptions/listen",
        "tools/list",
        "tools/call"
      ])
    })
  )

  it.effect("probes as ever: a server that has turned legacy gets no initialize", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { peers, p } = serversOf({ p: { tools: ["x"] } })
      yield* run(peers, tools)
      yield* p.update({ era: "legacy" })
      const [error, after] = yield* run(peers, (host) => Effect.all([Effect.flip(host.callTool("x")), tools(host)]))
      expect(error).toMatchObject({ _tag: "PeerUnavailable", reason: { _tag: "Ambiguous" } })
      expect([after, p.received("initialize")]).toEqual([[], []])
    })
  )

  it.effect("judges and checks by the live definition, and saves that", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { peers, p } = serversOf({ p: { tools: [tool("x", { description: "old" }), "gone"] } })
      yield* run(peers, tools)
      yield* p.update({ tools: [tool("x", { description: "new", outputSchema: { required: ["missing"] } })] })
      const judged = []
      const policy = Policy.layer({
        decide: ({ tool }) => Effect.sync(() => (judged.push(tool.description), Policy.allow))
      })
      const errors = yield* run(peers, (host) =>
        Effect.forEach(["gone", "x"], (name) => Effect.flip(host.callTool(name)))
      ).pipe(Effect.provide(policy))
      expect(errors.map(({ _tag }) => _tag)).toEqual(["UnknownTool", "InvalidOutput"])
      expect(judged).toEqual(["new"])
      expect(yield* run(peers, (host) => host.tools)).toMatchObject([{ name: "x", description: "new" }])
      expect(p.connections().made).toBe(2)
    })
  )

  it.effect("starts a required peer", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { peers, starts, a } = serversOf({ a: { tools: ["x"] }, b: { tools: ["y"] } })
      yield* run(peers, tools)
      yield* run({ ...peers, a: a.peer({ required: true }) }, tools)
      expect(starts()).toEqual([2, 1])
    })
  )

  it.effect("under reject, asks the peers whose saved lists collide, and no others", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { peers, starts, a, b } = serversOf({ a: { tools: ["x"] }, b: { tools: ["x"] }, c: { tools: ["z"] } })
      const listing = run(peers, tools, { collisions: "reject" })
      expect(yield* Effect.flip(listing)).toMatchObject({ _tag: "ToolCollision" })
      yield* Effect.andThen(a.update({ tools: ["w"] }), b.update({ tools: ["x", "y"] }))
      expect([yield* listing, yield* listing, starts()]).toEqual([
        ["w", "x", "y", "z"],
        ["w", "x", "y", "z"],
        [2, 2, 1]
      ])
    })
  )

  it.effect("gives a snapshot that has its idle peers", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { peers } = serversOf({ p: { tools: ["x"] } })
      yield* run(peers, tools)
      const take = (host) =>
        Effect.map(Effect.all([host.tools, host.ready]), ([tools, { peers }]) => Snapshot.make({ tools, peers }))
      expect(yield* run(peers, take)).toMatchObject({
        peers: [{ state: "ready", era: "unknown" }],
        tools: [{ name: "x" }]
      })
    })
  )

  it.effect("with no store says so, and keeps lists for its own run", () =>
    Effect.gen(function* () {
      const { peers, p } = serversOf({ p: { tools: ["x"] } })
      const host = yield* hostOf(peers, { start: "lazy" })
      yield* host.tools
      yield* advance(5000)
      expect([yield* tools(host), p.connections()]).toEqual([["x"], { made: 1, open: 0 }])
      expect(yield* noticed(host, "ListsNotSaved")).toMatchObject([{ reason: "no KeyValueStore was provided" }])
    })
  )
})

it.effect.each(["eager", "onDemand"])("a host that starts %s answers from the store until the peer does", (start) =>
  Effect.gen(function* () {
    const { run, host: open } = storeOf()
    const { peers, p } = serversOf({ p: { tools: ["old"] } })
    yield* run(peers, tools)
    const slow = gate()
    yield* p.update({ tools: ["new"], on: { "server/discover": () => slow.wait } })
    const host = yield* open(peers, { start, savedLists: true })
    expect(yield* tools(host)).toEqual(["old"])
    expect(yield* row(host)).toMatchObject({ state: "connecting", savedAt: 0 })
    const call = yield* Effect.forkChild(text(host.callTool("new")))
    yield* slow.open
    expect([yield* Fiber.join(call), yield* tools(host)]).toEqual(["p:new", ["new"]])
    expect((yield* row(host)).savedAt).toBeUndefined()
  })
)

it.effect("only a lazy host uses the store unasked", () =>
  Effect.gen(function* () {
    const { run, map } = storeOf()
    const { peers } = serversOf({ p: { tools: ["x"] } })
    yield* run(peers, tools, { start: "eager" })
    yield* run(peers, tools, { savedLists: false })
    expect(map.size).toBe(0)
  })
)

describe("names", () => {
  /** `b` has had `x` for a run when `a`, which sorts first, begins to offer it too. */
  const setUp = Effect.gen(function* () {
    const store = storeOf()
    const servers = serversOf({ a: { tools: ["w"] }, b: { tools: ["x"] } })
    yield* store.run(servers.peers, tools)
    yield* advance(1000)
    yield* servers.a.update({ tools: ["w", "x"] })
    return { ...store, ...servers, callX: (host) => text(host.callTool("x")) }
  })

  it.effect("keep their owners from run to run", () =>
    Effect.gen(function* () {
      const { run, peers, callX } = yield* setUp
      yield* run(peers, (host) => Effect.andThen(host.refresh(), host.tools))
      expect(yield* run(peers, tools)).toEqual(["w", "a/x", "x"])
      expect(yield* run(peers, callX)).toBe("b:x")
    })
  )

  it.effect("stay with the first owner after a run without it", () =>
    Effect.gen(function* () {
      const { run, peers, callX } = yield* setUp
      expect(yield* run({ a: peers.a }, (host) => Effect.andThen(host.refresh(), callX(host)))).toBe("a:x")
      expect(yield* run(peers, callX)).toBe("b:x")
    })
  )

  it.effect("stay with an owner whose settings have changed", () =>
    Effect.gen(function* () {
      const { run, peers, b, callX } = yield* setUp
      yield* run(peers, (host) => Effect.andThen(host.refresh(), host.tools))
      expect(yield* run({ ...peers, b: b.peer({ excludeTools: ["z"] }) }, callX)).toBe("b:x")
    })
  )

  it.effect("come back after a run in which the store could not be read", () =>
    Effect.gen(function* () {
      const { run, peers, faults, callX } = yield* setUp
      faults.get = () => Effect.fail(new Error("EMFILE"))
      yield* run(peers, tools)
      faults.get = undefined
      yield* run(peers, (host) => Effect.andThen(host.refresh(), host.tools))
      expect(yield* run(peers, callX)).toBe("b:x")
    })
  )

  it.effect("stay with a user though a newer user has been given them otherwise", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const open = { kind: "http", cacheScope: "public" }
      const { peers, a } = serversOf({ a: { ...open, tools: ["w"] }, b: { ...open, tools: ["x"] } })
      const calls =
        (...users) =>
        (host) =>
          Effect.forEach(users, (user) => as(user, Effect.andThen(host.tools, text(host.callTool("x")))))
      yield* run(peers, calls("alice"), { multiUser: true })
      yield* a.update({ tools: ["w", "x"] })
      expect(yield* run(peers, calls("bob", "alice"), { multiUser: true })).toEqual(["a:x", "b:x"])
    })
  )

  it.effect("are certain though an earlier peer is down and has no list", () =>
    Effect.gen(function* () {
      const { run, peers, callX } = yield* setUp
      const down = ScriptedServer.make({ refuse: "cannot-start" })
      expect(yield* run({ 0: down.peer(), ...peers }, callX)).toBe("b:x")
    })
  )
})

describe("an entry", () => {
  it.effect("is a miss once anything that decides the list differs", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const { p } = serversOf({ p: { tools: ["x", "y"] } })
      const other = ScriptedServer.make({ name: "other", tools: ["z"] })
      const withForms = Layer.provide(p.peer(), Input.layer({ form: () => Effect.succeed({ action: "cancel" }) }))
      yield* run({ p: p.peer() }, tools)
      expect(yield* run({ p: other.peer() }, tools)).toEqual(["z"])
      expect(yield* run({ p: p.peer({ excludeTools: ["x"] }) }, tools)).toEqual(["y"])
      for (const peer of [withForms, p.peer({ extensions: { e: {} } }), p.peer({ callTimeout: 5 })])
        yield* run({ p: peer }, tools)
      expect(p.connections().made).toBe(4)
    })
  )

  it.effect("is one user's and one token's, and shows neither", () =>
    Effect.gen(function* () {
      const { run, map } = storeOf()
      const { peers, p } = serversOf({
        p: { kind: "http", tools: (user, token) => [`${user.length}-${token?.length}`] }
      })
      const callers = [
        (use) => as("alice", use),
        (use) => as("bob", use),
        (use) => withToken("alice", "first-token", use),
        (use) => withToken("alice", "second-token", use),
        AuthContext.operator
      ]
      const listAll = (host) => Effect.forEach(callers, (caller) => caller(tools(host)))
      const first = yield* run(peers, listAll, { multiUser: true })
      expect(new Set(first.flat()).size).toBe(5)
      expect(yield* run(peers, listAll, { multiUser: true })).toEqual(first)
      expect(p.connections().made).toBe(5)
      expect([...map].join()).not.toMatch(/alice|token|2026-07-28|modern/)
    })
  )

  it.effect("of a token that its user no longer brings is removed", () =>
    Effect.gen(function* () {
      const { host: open, entries } = storeOf()
      const host = yield* open(serversOf({ p: { kind: "http", tools: ["x"] } }).peers, { multiUser: true })
      for (let token = 0; token < 10; token++) {
        yield* withToken("alice", `token-${token}`, host.tools)
        yield* eventually(() => expect(entries().length).toBe(Math.min(token + 1, 3)))
        yield* advance(1)
      }
    })
  )

  it.effect("that is being read when the login changes is not shown to the new one", () =>
    Effect.gen(function* () {
      let login = 1
      const { p } = serversOf({ p: { kind: "http", tools: () => [`of-${login}`] } })
      const [loginId, currentLogin] = [Effect.sync(() => `login ${login}`), Effect.sync(() => login)]
      const withLogins = Transport.Transport.useSync((inner) => ({
        ...inner,
        identity: { ...inner.identity, loginId: () => loginId },
        connect: (receiver) => Effect.map(inner.connect(receiver), (each) => ({ ...each, loginId, currentLogin }))
      }))
      const peers = {
        p: Peer.layer().pipe(Layer.provide(Layer.effect(Transport.Transport, withLogins)), Layer.provide(p.layer))
      }
      const { run, host: open, faults, map } = storeOf()
      yield* run(peers, tools)
      const slow = gate()
      let reads = 0
      faults.get = (key) => (reads++, Effect.map(slow.wait, () => map.get(key)))
      const host = yield* open(peers)
      yield* Effect.andThen(
        begin(host.tools),
        eventually(() => expect(reads).toBe(1))
      )
      login = 2
      const second = yield* Effect.tap(begin(tools(host)), slow.open)
      expect(yield* Fiber.join(second)).toEqual(["of-2"])
    })
  )

  it.effect("goes with a user's own peer", () =>
    Effect.gen(function* () {
      const { host: open, entries } = storeOf()
      const host = yield* open({}, { multiUser: true })
      yield* as(
        "alice",
        Effect.andThen(host.setPeer("own", serversOf({ p: { kind: "http", tools: ["x"] } }).peers.p), host.tools)
      )
      yield* eventually(() => expect(entries()).toHaveLength(1))
      yield* as("alice", host.removePeer("own"))
      expect(entries()).toEqual([])
    })
  )

  it.effect("keeps unknown fields, large numbers and what was skipped", () =>
    Effect.gen(function* () {
      const { run } = storeOf()
      const list = `[{"name":"x","vendor":[1],"inputSchema":{"type":"object","maximum":12345678901234567890}},{"name":"bad"}]`
      const reply = ({ id }) => Reply.raw(`{"jsonrpc":"2.0","id":${id},"result":{"tools":${list}}}`)
      const { peers, starts } = serversOf({ p: { on: { "tools/list": reply } } })
      const look = (host) => Effect.all([host.tools, noticed(host, "Skipped")])
      const live = yield* run(peers, look)
      const saved = yield* run(peers, look)
      expect([saved, starts()]).toEqual([live, [1]])
      expect([String(saved[0][0].inputSchema.maximum), saved[1].length]).toEqual(["12345678901234567890", 1])
    })
  )

  it.effect("expires, in the store and in a running host, and is then removed", () =>
    Effect.gen(function* () {
      const { run, host: open, entries } = storeOf()
      const { peers, starts } = serversOf({ a: { tools: ["x"] }, b: { tools: ["y"] } })
      const options = { savedLists: { maxAge: "2 days" } }
      yield* run(peers, tools, options)
      yield* advance("47 hours")
      const host = yield* open({ a: peers.a }, options)
      yield* host.tools
      expect(starts()).toEqual([1, 1])
      yield* advance("2 hours")
      expect([yield* tools(host), starts()]).toEqual([["x"], [2, 1]])
      yield* eventually(() => expect(entries().length).toBe(1))
      yield* run(peers, tools, options)
      expect(starts()).toEqual([2, 2])
    })
  )

  it.effect("that expires while a listing waits for another peer is still in that listing", () =>
    Effect.gen(function* () {
      const { run, host: open } = storeOf()
      const slow = gate()
      const { peers, b } = serversOf({
        a: { tools: ["x"] },
        b: { tools: ["y"], on: { "tools/list": () => slow.wait } }
      })
      const options = { savedLists: { maxAge: 1000 } }
      yield* run({ a: peers.a }, tools, options)
      const listing = yield* Effect.forkChild(tools(yield* open(peers, options)))
      yield* eventually(() => expect(b.received("tools/list")).toHaveLength(1))
      yield* Effect.andThen(advance(2000), slow.open)
      expect(yield* Fiber.join(listing)).toEqual(["x", "y"])
    })
  )

  it.effect.each([
    ["cut off", (entry) => entry.slice(0, 40)],
    ["empty", () => ""],
    ["null", () => "null"],
    ["of a later format", (entry) => entry.replace('"version":1', '"version":2')],
    ["altered", (entry) => entry.replace('"name":"x"', '"name":"y"')]
  ])("that is %s is a miss with a notice, and is replaced", ([, damage]) =>
    Effect.gen(function* () {
      const { run, map, entries } = storeOf()
      const { peers, starts } = serversOf({ p: { tools: ["x"] } })
      yield* run(peers, tools)
      for (const [key, entry] of entries()) map.set(key, damage(entry))
      const look = (host) =>
        Effect.all([tools(host), Effect.map(noticed(host, "SavedListsUnread"), (all) => all.length)])
      expect(yield* run(peers, look)).toEqual([["x"], 1])
      expect([yield* run(peers, look), starts()]).toEqual([[["x"], 0], [2]])
    })
  )

  it.effect("of format 1 opens", () =>
    Effect.gen(function* () {
      const { run, map, entries } = storeOf()
      const { peers } = serversOf({ p: { tools: ["x"] } })
      yield* run(peers, tools)
      map.set(
        entries()[0][0],
        `{"version":1,"expiresAt":1000,"sha256":"f443bf6747f03e864b75d96817a317d2f20559d363e50d342f726262b51a1cd4","entry":{"about":{"instructions":"Hi","capabilities":{"tools":{}}},"tools":{"savedAt":0,"items":[{"name":"kept","inputSchema":{"type":"object"}}],"skipped":[],"owners":[{"peer":"p","since":0,"names":["kept"]}]}}}`
      )
      expect(yield* run(peers, (host) => Effect.all([tools(host), row(host)]))).toMatchObject([
        ["kept"],
        { instructions: "Hi" }
      ])
    })
  )
})

describe("a store", () => {
  it.effect.each([
    ["fails", () => Effect.fail(new Error("disk on fire"))],
    ["throws", () => Effect.die(new Error("disk on fire"))]
  ])("that %s costs a start and two notices, and is used again when it works", ([, fault]) =>
    Effect.gen(function* () {
      const { host: open, faults, entries } = storeOf()
      Object.assign(faults, { get: fault, set: fault })
      const host = yield* open(serversOf({ p: { tools: ["x"] } }).peers)
      expect([yield* tools(host), yield* text(host.callTool("x"))]).toEqual([["x"], "p:x"])
      const services = yield* Effect.context()
      const tags = () =>
        Effect.runPromiseWith(services)(Effect.map(host.status, ({ notices }) => notices.map(({ _tag }) => _tag)))
      yield* eventually(async () => expect(await tags()).toEqual(["SavedListsUnread", "ListsNotSaved"]))
      Object.assign(faults, { get: undefined, set: undefined })
      yield* host.tools
      yield* eventually(() => expect(entries().length).toBe(1))
    })
  )

  it.effect("that hangs delays a listing by five seconds, and a call by address not at all", () =>
    Effect.gen(function* () {
      const { host: open, faults } = storeOf()
      let reads = 0
      faults.get = () => (reads++, Effect.never)
      const host = yield* open(serversOf({ a: { tools: ["x"] }, b: { tools: ["y"] } }).peers)
      expect(yield* text(host.callTool("a/x"))).toBe("a:x")
      const listing = yield* Effect.forkChild(tools(host))
      yield* eventually(() => expect(reads).toBe(2))
      faults.get = undefined
      yield* advance(5000)
      expect(yield* Fiber.join(listing)).toEqual(["x", "y"])
    })
  )
})
