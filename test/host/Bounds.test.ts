import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer } from "effect"
import { Input, Peer, Policy, Transport } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { inMemory } from "../fixtures/http/Network.ts"
import { advance, during, hostOf, multiUserHostOf, settle } from "../support.ts"
import { as, begin, cancelled, collect, form, gate, names, noticed, serve, serveUsers, text } from "./world.ts"

const users = (count) => Array.from({ length: count }, (_, index) => `user${index}`)
const all = (effects) => Effect.all(effects, { concurrency: "unbounded" })
const many = (count, effect) => all(Array(count).fill(effect))

describe("HTTP requests", () => {
  it.effect("past the limit wait for their turn, and all succeed", () =>
    Effect.gen(function* () {
      const door = gate()
      const { host, sent } = yield* serve(
        { kind: "http", on: { "tools/call": () => door.wait } },
        { limits: { requests: 10 } }
      )
      const calls = yield* begin(many(100, text(host.callTool("echo"))))
      expect(sent("tools/call")).toHaveLength(8)
      yield* door.open
      expect(yield* Fiber.join(calls)).toEqual(Array(100).fill("p:echo"))
    })
  )

  it.effect("that wait past their own deadline, or are interrupted, are never sent", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve(
        { kind: "http", on: { "tools/call": Reply.silence } },
        { limits: { requests: 1 } }
      )
      const first = yield* begin(host.callTool("echo"))
      yield* Fiber.interrupt(yield* begin(host.callTool("echo")))
      const error = yield* during(
        2000,
        Effect.flip(host.callTool("echo", {}, { callTimeout: 1000, totalTimeout: 2000 }))
      )
      expect(error).toMatchObject({ _tag: "RequestTimeout", deadline: "totalTimeout", outcome: "not-sent" })
      yield* Effect.andThen(Fiber.interrupt(first), settle)
      expect(sent("tools/call")).toHaveLength(1)
    })
  )

  it.effect("of one user that never end do not hold up another user", () =>
    Effect.gen(function* () {
      const on = { "tools/call": ({ context }) => (context === "alice" ? Reply.silence : undefined) }
      const { host } = yield* serveUsers({ kind: "http", on })
      yield* begin(as("alice", many(500, host.callTool("p/echo"))))
      expect(yield* as("bob", many(50, text(host.callTool("p/echo"))))).toHaveLength(50)
    })
  )

  it.effect("of one user to many peers do not either", () =>
    Effect.gen(function* () {
      const { host } = yield* serveUsers({ kind: "http" }, {}, { maxRequests: 20 })
      const hung = ScriptedServer.make({ kind: "http", tools: ["t"], on: { "tools/call": Reply.silence } })
      for (const name of ["a", "b", "c"])
        yield* begin(as("alice", Effect.andThen(host.setPeer(name, hung.peer()), many(20, host.callTool(`${name}/t`)))))
      expect(yield* as("bob", many(5, host.callTool("p/echo")))).toHaveLength(5)
      expect(hung.received("tools/call")).toHaveLength(16)
    })
  )

  it.effect("to the peers of many users, which never list, leave room for the operator's", () =>
    Effect.gen(function* () {
      const { host } = yield* serveUsers({ kind: "http" })
      const hung = ScriptedServer.make({ kind: "http", on: { "tools/list": Reply.silence } })
      for (const user of users(150))
        yield* begin(as(user, Effect.andThen(host.setPeer("mine", hung.peer()), host.tools)))
      expect(yield* as("bob", text(host.callTool("p/echo")))).toBe("p:echo")
    })
  )

  it.effect("of two users take turns", () =>
    Effect.gen(function* () {
      const script = { kind: "http", on: { "tools/call": () => Effect.sleep(1000) } }
      const { host, server } = yield* serveUsers(script, {}, { maxRequests: 1 })
      for (const user of ["alice", "bob"]) yield* begin(as(user, many(5, host.callTool("p/echo"))))
      yield* Effect.replicateEffect(advance(1000), 3)
      expect(server.received("tools/call").map(({ context }) => context)).toEqual(["alice", "alice", "bob", "alice"])
    })
  )

  it.effect("that a legacy server's question is holding do not hold up the handler's own", () =>
    Effect.gen(function* () {
      const ask = ({ params, ask }) =>
        params.name === "outer" ? Effect.asVoid(ask("elicitation/create", form())) : undefined
      const script = { era: "legacy", kind: "http", tools: ["outer", "inner"], prompts: [], on: { "tools/call": ask } }
      const answer = () => Effect.as(Effect.all([host.prompts, many(2, host.callTool("inner"))]), { action: "decline" })
      const { host, sent } = yield* Effect.provide(serve(script, {}, { maxRequests: 1 }), Input.layer({ form: answer }))
      expect(yield* many(3, text(host.callTool("outer")))).toEqual(Array(3).fill("p:outer"))
      expect(sent("tools/call")).toHaveLength(9)
    })
  )

  it.effect("that wait for a login leave their turn to others", () =>
    Effect.gen(function* () {
      const client = inMemory(({ message }) =>
        message.params?.arguments?.login ? new Response(null, { status: 401 }) : undefined
      )
      const auth = () => Effect.succeed({ headers: Effect.succeed({}), challenged: () => Effect.never })
      const p = Layer.provide(Peer.http({ url: "https://mcp.test", auth }), client.layer)
      const host = yield* hostOf({ p }, { maxRequests: 1 })
      yield* Effect.andThen(host.ready, begin(host.callTool("echo", { login: true })))
      expect(yield* host.callTool("echo")).toEqual({ content: [] })
    })
  )

  it.effect("to one peer that never end do not hold up another peer", () =>
    Effect.gen(function* () {
      const [hung, fine] = [{ "tools/call": Reply.silence }, {}].map((on) =>
        ScriptedServer.make({ kind: "http", tools: ["t"], on })
      )
      const host = yield* hostOf({ hung: hung.peer(), fine: fine.peer() }, { maxRequests: 10 })
      yield* Effect.andThen(host.ready, begin(many(100, host.callTool("hung/t"))))
      expect(yield* many(20, host.callTool("fine/t"))).toHaveLength(20)
      expect(hung.received("tools/call")).toHaveLength(8)
    })
  )
})

describe("users", () => {
  it.effect("who call one peer send nothing to the others", () =>
    Effect.gen(function* () {
      const [a, b] = ["a", "b"].map((name) => ScriptedServer.make({ kind: "http", tools: [`${name}_tool`] }))
      const host = yield* multiUserHostOf({ a: a.peer(), b: b.peer() })
      yield* as("", host.ready)
      yield* all([as("alice", host.callTool("b/b_tool")), as("bob", host.callTool("a_tool"))])
      const usersOf = (server) => new Set(server.received().map(({ context }) => context))
      expect([usersOf(a), usersOf(b)]).toEqual([new Set(["", "bob"]), new Set(["", "alice"])])
    })
  )

  it.effect("who are idle cost no request when a server changes or restarts", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers({ kind: "http" })
      yield* all(users(50).map((user) => as(user, host.tools)))
      const before = server.received().length
      yield* all([server.update({ tools: ["new"] }), server.crash])
      yield* advance("1 minute")
      expect(
        server
          .received()
          .slice(before)
          .filter(({ context }) => context !== "")
      ).toEqual([])
      expect(yield* as("user7", text(host.callTool("new")))).toBe("p:new")
    })
  )

  it.effect("who are watching share one prober while a server is down, and all come back", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serveUsers({ kind: "http" })
      const seen = yield* all(users(100).map((user) => collect(as(user, host.changes))))
      yield* Effect.replicateEffect(settle, 5)
      yield* Effect.andThen(server.update({ on: { "server/discover": Reply.status(503) } }), server.crash)
      yield* Effect.replicateEffect(advance(500), 10)
      const before = sent("server/discover").length
      yield* Effect.replicateEffect(advance(500), 40)
      expect(sent("server/discover").length - before).toBeLessThan(50)
      yield* server.update({ on: {} })
      yield* Effect.replicateEffect(advance(1000), 40)
      expect(new Set(seen.map((tables) => tables.at(-1).peers[0].state))).toEqual(new Set(["ready"]))
    })
  )

  it.effect("hold at most maxStreams streams, and one who has none is still judged by the present definition", () =>
    Effect.gen(function* () {
      const tools = (readOnlyHint) => [{ name: "echo", inputSchema: {}, annotations: { readOnlyHint } }]
      const decide = ({ tool }) => Effect.succeed(tool.annotations.readOnlyHint ? Policy.allow : Policy.deny("no"))
      const { host, server, sent } = yield* serveUsers(
        { kind: "http", tools: tools(true), ttlMs: 600_000 },
        {},
        { maxStreams: 2 }
      )
      const call = (user) => as(user, Effect.isSuccess(Effect.provide(host.callTool("echo"), Policy.layer({ decide }))))
      const openStreams = () => sent("subscriptions/listen").length - cancelled(server).length - 1
      expect(yield* Effect.forEach(users(4), call)).toEqual([true, true, true, true])
      expect([openStreams(), (yield* as("user3", noticed(host, "NotListening"))).length]).toEqual([2, 1])
      yield* advance("10 seconds")
      yield* as("newcomer", names(host.tools))
      yield* server.update({ tools: tools(false) })
      expect(yield* Effect.forEach([...users(4), "newcomer"], call)).toEqual(Array(5).fill(false))
      expect(openStreams()).toBe(2)
    })
  )
})

it.effect("processes start a few at a time, each with its whole deadline, and once", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({ on: { "server/discover": () => Effect.sleep("1 second") } })
    const host = yield* hostOf(
      Object.fromEntries(users(20).map((name) => [name, server.peer({ probeTimeout: 1500 })])),
      { maxStarts: 4 }
    )
    yield* settle
    expect(server.connections().made).toBe(4)
    yield* Effect.replicateEffect(advance("1 second"), 5)
    expect(new Set((yield* host.status).peers.map(({ state }) => state))).toEqual(new Set(["ready"]))
    expect(server.connections().made).toBe(20)
  })
)

it.effect("a silent process holds up the next one for five seconds at most", () =>
  Effect.gen(function* () {
    const silent = ScriptedServer.make({ on: { "server/discover": Reply.silence } })
    const host = yield* hostOf({ a: silent.peer(), b: ScriptedServer.make({ tools: ["t"] }).peer() }, { maxStarts: 1 })
    expect(yield* during("5 seconds", text(host.callTool("b/t")))).toBe("scripted:t")
  })
)

it.effect("a user who holds every stream gives one up, and polls instead", () =>
  Effect.gen(function* () {
    const { host } = yield* serveUsers(
      { kind: "http", resources: [], capabilities: { resources: { subscribe: true } } },
      {},
      { maxStreams: 2 }
    )
    const seen = []
    for (const [user, uri] of [
      ["alice", "r:1"],
      ["alice", "r:2"],
      ["bob", "r:3"]
    ])
      seen.push(yield* collect(as(user, host.subscribe("p", uri))))
    yield* advance("5 seconds")
    expect(seen.map((events) => events.map(({ reason }) => reason))).toEqual([
      ["opened"],
      ["opened", "polled"],
      ["opened"]
    ])
  })
)

it.effect("a user's new process waits for the one that their eviction is still stopping", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({ tools: ["echo"] })
    const events = []
    const stop = Effect.suspend(() =>
      events.length === 1
        ? Effect.delay(
            Effect.sync(() => events.push("stopped")),
            2000
          )
        : Effect.void
    )
    const life = Effect.acquireRelease(
      Effect.sync(() => events.push("started")),
      () => stop
    )
    const slowToStop = Layer.effect(
      Transport.Transport,
      Transport.Transport.useSync((real) => ({
        ...real,
        connect: (receiver) => Effect.andThen(life, real.connect(receiver))
      }))
    )
    const p = Peer.layer().pipe(Layer.provide(slowToStop), Layer.provide(server.layer))
    const host = yield* multiUserHostOf({ p }, { start: "onDemand" })
    yield* Effect.andThen(as("alice", host.callTool("p/echo")), advance("15 minutes"))
    yield* during(2000, as("alice", host.callTool("p/echo")))
    expect(events).toEqual(["started", "stopped", "started"])
  })
)
