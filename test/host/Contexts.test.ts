import { describe, expect } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { Input } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, during, itAsOperator, multiUserHostOf, settle } from "../support.ts"
import {
  as,
  begin,
  body,
  collect,
  eras,
  erasAndKinds,
  form,
  gate,
  kinds,
  names,
  noticed,
  serveUsers,
  text
} from "./world.ts"

const users = ["alice", "bob"]
const own = (context) => (context === "" ? [] : [`${context}_secret`])
const together = (run) => Effect.forEach(users, (user) => as(user, run(user)), { concurrency: 2 })
const secret = ({ context }) => Reply.result({ contents: [{ uri: "r:1", text: context }], ttlMs: 60_000 })
const pair = (a, b, behaviour) =>
  multiUserHostOf(
    { a: a.peer({ allowLegacy: true, shared: true }), b: b.peer({ allowLegacy: true, shared: true }) },
    behaviour
  )

describe.each(erasAndKinds)("authorization contexts ($era, $kind)", ({ era, kind }) => {
  const served = (script, options, behaviour) => serveUsers({ era, kind, ttlMs: 60_000, ...script }, options, behaviour)

  itAsOperator("never see each other's lists or reads, concurrent first fetches included", () =>
    Effect.gen(function* () {
      const { host } = yield* served({
        tools: own,
        prompts: own,
        resources: own,
        resourceTemplates: own,
        on: { "resources/read": secret }
      })
      const everything = Effect.all(
        [
          ...[host.tools, host.prompts, host.resources("p"), host.resourceTemplates("p")].map(names),
          body(host.readResource("p", "r:1"))
        ],
        { concurrency: 5 }
      )
      const expected = users.map((user) => [...Array(4).fill(own(user)), user])
      expect(yield* together(() => everything)).toEqual(expected)
      expect(yield* together(() => everything)).toEqual(expected)
      expect(yield* everything).toEqual([[], [], [], [], ""])
    })
  )

  itAsOperator("cannot call, or be told of, another's tool", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* served({ tools: own, prompts: own })
      yield* as("alice", Effect.all([host.tools, host.prompts]))
      for (const name of ["alice_secret", "p/alice_secret", "alice_secre", "p/alice_secre"]) {
        for (const attempt of [host.callTool(name), host.tool(name), host.getPrompt(name)]) {
          const error = yield* as("bob", Effect.flip(attempt))
          expect(error._tag).toMatch(/^Unknown/)
          expect(error.suggestions.join()).not.toContain("alice")
        }
      }
      expect(sent("tools/call")).toEqual([])
    })
  )

  itAsOperator("keep names, counts and notices that come of a private list apart", () =>
    Effect.gen(function* () {
      const hers = ["search", { name: "alice_broken", inputSchema: 1 }]
      const a = ScriptedServer.make({ era, kind, name: "a", tools: (context) => (context === "alice" ? hers : []) })
      const host = yield* pair(a, ScriptedServer.make({ era, kind, name: "b", tools: ["search"] }))
      const heard = yield* as("bob", collect(Stream.merge(host.notices, host.changes)))
      expect(yield* together(() => names(host.tools))).toEqual([["search", "b/search"], ["search"]])
      expect(yield* together(() => text(host.callTool("search")))).toEqual(["a:search", "b:search"])
      expect(yield* together(() => Effect.map(host.status, ({ peers }) => peers[0].tools))).toEqual([1, 0])
      expect(JSON.stringify(yield* as("alice", host.status))).toMatch(/alice_broken.*Renamed/)
      yield* settle
      expect(JSON.stringify([heard, yield* as("bob", host.status), yield* host.status])).not.toMatch(/alice|Renamed/)
    })
  )

  itAsOperator("are not served another's old list, or error, when a fetch fails", () =>
    Effect.gen(function* () {
      const refuse = ({ context }) => (context === "bob" ? Reply.error(-32602, "not bob") : undefined)
      const { host } = yield* served({
        tools: own,
        resources: own,
        on: { "tools/list": refuse, "resources/list": refuse }
      })
      const [hers, his] = yield* together(() =>
        Effect.all([names(host.tools), Effect.result(names(host.resources("p")))])
      )
      expect(hers).toMatchObject([own("alice"), { success: own("alice") }])
      expect(his).toMatchObject([[], { failure: { _tag: "ServerError" } }])
      expect(JSON.stringify(yield* as("alice", host.status))).not.toContain("bob")
    })
  )

  itAsOperator("are held up for a second at most by another's fetch that hangs", () =>
    Effect.gen(function* () {
      const read = (request) => (request.context === "alice" ? Reply.silence : secret(request))
      const { host } = yield* served({ resources: [], on: { "resources/read": read } })
      yield* begin(as("alice", host.readResource("p", "r:1")))
      expect(yield* during("1 second", as("bob", body(host.readResource("p", "r:1"))))).toBe("bob")
    })
  )

  itAsOperator("each follow a change to their own list", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served({ tools: own })
      yield* together(() => host.tools)
      yield* server.update({ tools: (context) => [`${context}_new`] })
      yield* advance("1 second")
      expect(yield* together((user) => text(host.callTool(`${user}_new`)))).toEqual(["p:alice_new", "p:bob_new"])
    })
  )

  itAsOperator("share a process, and never an HTTP session", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served()
      yield* together(() => host.callTool("echo"))
      expect(server.connections().made).toBe(kind === "http" ? 3 : 1)
      const pairs = new Set(server.received().map(({ connection, context }) => `${connection} ${context}`))
      expect(pairs.size).toBe(3)
    })
  )

  const logging = (on) =>
    served({ capabilities: { tools: {}, completions: {}, logging: {} }, on }, { logLevel: "info" })
  const log = ({ notify, context }) => notify("notifications/message", { level: "info", data: context })
  const logsOf = (host) => together(() => collect(Stream.map(host.logs, ({ data }) => data)))

  itAsOperator("get their own calls' log messages, and never another's", () =>
    Effect.gen(function* () {
      const door = gate()
      const { host } = yield* logging({
        "tools/call": (request) => Effect.andThen(request.count > 1 ? door.wait : Effect.void, log(request))
      })
      const [hers, his] = yield* logsOf(host)
      yield* Effect.andThen(as("alice", host.callTool("echo")), settle)
      expect([hers, his]).toEqual([["alice"], []])
      yield* begin(together(() => host.callTool("echo")))
      yield* door.open
      expect(hers).not.toContain("bob")
      expect(his).not.toContain("alice")
    })
  )

  itAsOperator("do not get what is logged for another's request of any kind, or just after it", () =>
    Effect.gen(function* () {
      let late
      const { host } = yield* logging({
        "tools/call": (request) => (request.context === "bob" ? Reply.silence : void (late = log(request))),
        "completion/complete": (request) => Effect.as(log(request), Reply.result({ completion: { values: [] } }))
      })
      const [, his] = yield* logsOf(host)
      yield* begin(as("bob", host.callTool("echo")))
      yield* as(
        "alice",
        host.complete("p", { ref: { type: "ref/prompt", name: "x" }, argument: { name: "a", value: "" } })
      )
      yield* as("alice", host.callTool("echo"))
      yield* Effect.andThen(late, settle)
      expect(his).toEqual([])
    })
  )

  itAsOperator("do not see what a process wrote to stderr for another", () =>
    Effect.gen(function* () {
      const { host } = yield* served({ on: { "tools/call": Reply.crash(1, "panic in alice_secret") } })
      yield* together(() => host.tools)
      yield* Effect.andThen(as("alice", Effect.flip(host.callTool("echo"))), settle)
      const { peers, notices } = yield* as("bob", host.status)
      expect(JSON.stringify([peers, peers[0].error?.message, notices])).not.toContain("alice_secret")
    })
  )

  itAsOperator("do not learn what another watches", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served({ resources: [] })
      yield* together(() => host.tools)
      yield* server.update({
        on: { "subscriptions/listen": Reply.error(-32602), "resources/subscribe": Reply.error(-32602) }
      })
      yield* as("alice", collect(host.subscribe("p", "r:alice")))
      expect(yield* together(() => noticed(host, "NotListening"))).toMatchObject([[{ to: "r:alice" }], []])
    })
  )

  itAsOperator("do not inherit the context that the host was built in", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era, kind, tools: own })
      const host = yield* as("alice", multiUserHostOf({ p: server.peer({ allowLegacy: true }) }))
      expect(yield* names(host.tools)).toEqual([])
      expect(yield* together(() => names(host.tools))).toEqual(users.map(own))
    })
  )

  itAsOperator("are evicted when idle, and not while a call or a stream is open", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served(
        { ttlMs: 3_600_000, on: { "tools/call": Reply.silence } },
        { callTimeout: "1 hour" },
        { contextIdleTimeout: "1 minute" }
      )
      yield* as("idle", host.tools)
      yield* as("calling", begin(host.callTool("echo")))
      yield* as("watching", collect(host.changes))
      yield* advance(59_999)
      expect(server.connections().open).toBe(kind === "http" ? 4 : 1)
      yield* advance(1)
      expect(server.connections().open).toBe(kind === "http" ? 3 : 1)
      const before = server.received("tools/list").length
      for (const key of ["idle", "calling", "watching", ""]) yield* as(key, host.tools)
      expect(
        server
          .received("tools/list")
          .slice(before)
          .map(({ context }) => context)
      ).toEqual(["idle"])
    })
  )

  itAsOperator.each([{ contextIdleTimeout: 1000 }, { maxContexts: 1 }])(
    "keep their names after eviction by %j",
    (behaviour) =>
      Effect.gen(function* () {
        const [a, b] = ["a", "b"].map((name) =>
          ScriptedServer.make({ era, kind, name, tools: ["search"], prompts: ["greet"] })
        )
        const host = yield* pair(a, b, behaviour)
        yield* as("alice", Effect.all([host.tools, host.prompts]))
        yield* a.update({ refuse: "cannot-start" })
        yield* a.crash
        for (let round = 0; round < 2; round++) {
          yield* as("bob", host.tools)
          yield* advance("2 seconds")
          expect(yield* as("alice", Effect.flip(host.callTool("search")))).toMatchObject({
            _tag: "PeerUnavailable",
            peer: "a"
          })
          expect(yield* as("alice", Effect.all([names(host.tools), names(host.prompts)]))).toEqual([
            ["b/search"],
            ["b/greet"]
          ])
        }
        expect(b.received("tools/list").filter(({ context }) => context === "alice").length).toBeGreaterThanOrEqual(3)
        expect(b.received("tools/call")).toEqual([])
      })
  )

  itAsOperator("work when they come back in the instant of their eviction", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served({ tools: own }, {}, { maxContexts: 1 })
      for (const user of [...users, ...users, ...users]) {
        yield* as(user, host.status)
        yield* as(user === "bob" ? "alice" : "bob", host.status)
        expect(yield* as(user, names(host.tools))).toEqual(own(user))
      }
      yield* server.update({ tools: ["a", "b"] })
      yield* advance("1 second")
      expect((yield* as("bob", host.status)).peers[0].tools).toBe(2)
      expect(server.connections().open).toBe(kind === "http" ? 2 : 1)
    })
  )
})

describe.each(kinds)("a public answer (%s)", (kind) => {
  const open = { kind, ttlMs: 60_000, cacheScope: "public" }

  itAsOperator("is fetched once for all contexts, concurrent first fetches included", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ ...open, tools: ["echo"], resources: ["r:1"] })
      const host = yield* multiUserHostOf({ p: server.peer({ shared: true }) })
      const everything = Effect.all([
        names(host.tools),
        names(host.resources("p")),
        body(host.readResource("p", "r:1"))
      ])
      for (const seen of [...(yield* together(() => everything)), yield* as("carol", everything)])
        expect(seen).toEqual([["echo"], ["r:1"], "scripted:r:1"])
      expect(
        ["tools/list", "resources/list", "resources/read"].map((method) => server.received(method).length)
      ).toEqual([1, 1, 1])
    })
  )

  itAsOperator("is private if one of its pages is", () =>
    Effect.gen(function* () {
      const page = ({ params, context }) =>
        Reply.result({
          ttlMs: 60_000,
          ...(params.cursor === undefined
            ? { resources: [{ uri: "r:1", name: context }], nextCursor: "2", cacheScope: "private" }
            : { resources: [], cacheScope: "public" })
        })
      const { host } = yield* serveUsers({ kind, resources: [], on: { "resources/list": page } })
      expect(yield* together(() => names(host.resources("p")))).toEqual([["alice"], ["bob"]])
    })
  )

  itAsOperator("is private if somebody's input went into it", () =>
    Effect.gen(function* () {
      const read = ({ ask, context }) =>
        Effect.as(
          ask("elicitation/create", form()),
          Reply.result({ ...open, contents: [{ uri: "r:1", text: context }] })
        )
      const { host } = yield* serveUsers({ kind, resources: [], on: { "resources/read": read } }).pipe(
        Effect.provide(Input.layer({ form: () => Effect.succeed({ action: "accept" }) }))
      )
      expect(yield* together(() => body(host.readResource("p", "r:1")))).toEqual(users)
    })
  )

  itAsOperator("keeps its names for a context that first comes while their owner is down", () =>
    Effect.gen(function* () {
      const [a, b] = ["a", "b"].map((name) => ScriptedServer.make({ ...open, name, tools: ["search"] }))
      const host = yield* pair(a, b)
      yield* host.tools
      yield* a.update({ refuse: "cannot-start" })
      yield* a.crash
      yield* advance("1 second")
      expect(yield* as("newcomer", Effect.flip(host.callTool("search")))).toMatchObject({
        _tag: "PeerUnavailable",
        peer: "a"
      })
    })
  )
})

describe.each(eras)("a URL that refuses one user (%s)", (era) => {
  itAsOperator("is down for that user alone", () =>
    Effect.gen(function* () {
      const on = { "server/discover": ({ context }) => (context === "bob" ? Reply.status(401) : undefined) }
      const { host } = yield* serveUsers({ era, kind: "http", ttlMs: 60_000, cacheScope: "public", on })
      const [hers, his] = yield* together(() => host.ready)
      expect(hers.peers[0].state).toBe("ready")
      expect(hers.notices.map(({ _tag }) => _tag)).not.toContain("PeerDown")
      expect(his.peers[0]).toMatchObject({ state: "unavailable", error: { _tag: "Unauthorized" } })
      expect(yield* as("bob", host.tools)).toEqual([])
      expect(yield* Fiber.join(yield* begin(as("alice", text(host.callTool("echo")))))).toBe("p:echo")
    })
  )
})
