import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { Reply } from "effect-mcp-host/testing"
import { advance, during, settle } from "../support.ts"
import {
  begin,
  body,
  cancelled,
  collect,
  eras,
  erasAndKinds,
  kinds,
  names,
  noticed,
  row,
  serve,
  text
} from "./world.ts"

const reasons = (host, uri = "r:1") => Stream.map(host.subscribe("p", uri), ({ reason }) => reason)
const refusing = (code) => ({
  on: { "subscriptions/listen": Reply.error(code), "resources/subscribe": Reply.error(code) }
})
const toolsChanged = (params) => JSON.stringify({ jsonrpc: "2.0", method: "notifications/tools/list_changed", params })

describe.each(eras)("the catalog (%s)", (era) => {
  it.effect("follows a change with nobody asking, and a burst costs two listings", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ era })
      for (let size = 1; size <= 500; size++) yield* server.update({ tools: size < 500 ? [] : ["a", "b"] })
      yield* advance("1 second")
      expect((yield* row(host)).tools).toBe(2)
      expect(sent("tools/list").length).toBeLessThanOrEqual(3)
    })
  )

  it.effect("routes to a tool that the call before it added", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era })
      yield* server.update({ on: { "tools/call": ({ count }) => server.update({ tools: [`t${count}`] }) } })
      for (const name of ["echo", "t1", "p/t2", "t3"])
        expect(yield* text(host.callTool(name))).toContain(name.slice(-2))
    })
  )

  it.effect("calms a server that announces a change with every listing, and misses no real one", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ era })
      let tools = ["echo"]
      yield* server.update({ tools, on: { "tools/list": () => server.update({ tools }) } })
      for (let second = 0; second < 20; second++) yield* advance("3 seconds")
      expect(sent("tools/list").length).toBeLessThan(15)
      expect(yield* noticed(host, "ChangeStorm")).toHaveLength(1)
      tools = ["a", "b"]
      yield* advance("30 seconds")
      expect((yield* row(host)).tools).toBe(2)
    })
  )

  it.effect("does not lose a change whose first listing fails", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({ era })
      yield* server.update({
        tools: ["a", "b"],
        on: { "tools/list": ({ count }) => (count === 2 ? Reply.error(-32603) : undefined) }
      })
      yield* advance("1 minute")
      expect((yield* row(host)).tools).toBe(2)
    })
  )
})

describe.each(erasAndKinds)("a resource subscription ($era, $kind)", ({ era, kind }) => {
  const served = (script) => serve({ era, kind, resources: [], ttlMs: 60_000, ...script })
  const subscribes = (server) =>
    server.received().filter(({ method, text }) => /listen|\/subscribe/.test(method) && text.includes("r:1"))

  it.effect("tells of its own resource, and a read after the event is fresh", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served({
        on: {
          "resources/read": ({ count }) =>
            Reply.result({ contents: [{ uri: "r:1", text: `v${count}` }], ttlMs: 60_000 })
        }
      })
      const seen = yield* collect(
        Stream.mapEffect(reasons(host), (reason) =>
          Effect.all([Effect.succeed(reason), body(host.readResource("p", "r:1"))])
        )
      )
      const other = yield* collect(reasons(host, "r:10"))
      yield* Effect.andThen(server.touch("r:1"), settle)
      expect(seen).toEqual([
        ["opened", "v1"],
        ["changed", "v2"]
      ])
      expect(other).toEqual(["opened"])
    })
  )

  it.effect("is shared by its watchers, and ends on the server with the last", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* served()
      const ended = () => cancelled(server).length + sent("resources/unsubscribe").length
      const [first, second] = yield* Effect.replicateEffect(begin(Stream.runDrain(reasons(host))), 2)
      expect(subscribes(server)).toHaveLength(1)
      yield* Effect.andThen(Fiber.interrupt(first), settle)
      expect(ended()).toBe(0)
      yield* Effect.andThen(Fiber.interrupt(second), settle)
      expect(ended()).toBe(1)
    })
  )

  it.effect("stands for a watcher who comes just as the last one goes", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served()
      const seen = yield* collect(Stream.concat(Stream.take(reasons(host), 1), reasons(host)))
      yield* Effect.andThen(server.touch("r:1"), settle)
      expect(seen).toEqual(["opened", "opened", "changed"])
    })
  )

  it.effect("is one stream across a restart, and fails when the peer is removed", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served()
      const seen = []
      const watcher = yield* begin(
        Effect.flip(Stream.runForEach(reasons(host), (reason) => Effect.sync(() => seen.push(reason))))
      )
      yield* server.crash
      yield* advance("1 second")
      yield* Effect.andThen(server.touch("r:1"), settle)
      expect(seen).toEqual(["opened", "opened", "changed"])
      yield* host.removePeer("p")
      expect(yield* Fiber.join(watcher)).toMatchObject({ _tag: "PeerUnavailable", reason: { _tag: "PeerRemoved" } })
    })
  )

  it.effect("falls back to polling, with a notice, if it is refused", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served()
      yield* server.update(refusing(-32602))
      const seen = yield* collect(reasons(host))
      yield* advance("40 seconds")
      expect(seen).toEqual(["polled", "polled"])
      expect(yield* noticed(host, "NotListening")).toMatchObject([{ to: "r:1" }])
      expect(subscribes(server)).toHaveLength(1)
    })
  )

  it.effect("stops polling once a later attempt stands", () =>
    Effect.gen(function* () {
      const { host, server } = yield* served()
      yield* server.update(refusing(-32603))
      const seen = yield* collect(reasons(host))
      yield* server.update({ on: {} })
      yield* advance("1 second")
      yield* advance("2 minutes")
      expect(seen).toEqual(["polled", "opened"])
    })
  )
})

describe.each(kinds)("subscriptions/listen (%s)", (kind) => {
  it.effect("asks for what was declared, before the first listing", () =>
    Effect.gen(function* () {
      const capabilities = { tools: { listChanged: true }, prompts: {} }
      const { sent } = yield* serve({ kind, capabilities })
      expect(sent().map(({ method }) => method)).toEqual(["server/discover", "subscriptions/listen", "tools/list"])
      expect(sent("subscriptions/listen")[0].params.notifications).toEqual({ toolsListChanged: true })
    })
  )

  it.effect("is reopened with a new id after a loss, and a change made in the gap appears", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({ kind, ttlMs: 3_600_000, resources: [] })
      const seen = yield* collect(reasons(host))
      yield* host.readResource("p", "r:1")
      yield* server.dropSubscriptions
      yield* server.update({ tools: ["a", "b"] })
      yield* advance("1 second")
      expect(new Set(sent("subscriptions/listen").map(({ id }) => id)).size).toBe(4)
      expect((yield* row(host)).tools).toBe(2)
      expect(seen).toEqual(["opened", "opened"])
      yield* host.readResource("p", "r:1")
      expect(sent("resources/read")).toHaveLength(2)
      expect(JSON.stringify(server.received())).not.toMatch(/last-event-id/i)
    })
  )

  it.effect("matches events by subscription id", () =>
    Effect.gen(function* () {
      const { server, sent } = yield* serve({ kind })
      const [{ id }] = sent("subscriptions/listen")
      const under = (subscription) =>
        toolsChanged({ _meta: { "io.modelcontextprotocol/subscriptionId": subscription } })
      yield* Effect.andThen(server.send(under(id + 100), toolsChanged({})), settle)
      expect(sent("tools/list")).toHaveLength(1)
      yield* Effect.andThen(server.send(under(id)), settle)
      expect(sent("tools/list")).toHaveLength(2)
    })
  )

  it.effect("falls back to TTLs, with a notice, if it is refused", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* serve({
        kind,
        ttlMs: 5000,
        on: { "subscriptions/listen": Reply.error(-32601) }
      })
      expect(yield* noticed(host, "NotListening")).toHaveLength(1)
      yield* server.update({ tools: ["new"] })
      expect(yield* names(host.tools)).toEqual(["echo"])
      yield* advance(5000)
      expect(yield* names(host.tools)).toEqual(["new"])
      expect(sent("subscriptions/listen")).toHaveLength(1)
    })
  )

  it.effect("that is never acknowledged costs a second, a notice, and one open request at most", () =>
    Effect.gen(function* () {
      const { host, server, sent } = yield* during(
        "1 second",
        serve({ kind, on: { "subscriptions/listen": Reply.silence } })
      )
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
      yield* advance("4 minutes")
      expect(yield* noticed(host, "NotListening")).toHaveLength(1)
      expect(sent("subscriptions/listen").length).toBeLessThan(20)
      expect(sent("subscriptions/listen").length - cancelled(server).length).toBeLessThanOrEqual(1)
    })
  )

  it.effect("that ends at once every time backs off, and says so", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* during("1 second", serve({ kind, on: { "subscriptions/listen": Reply.drop } }))
      for (let step = 0; step < 12; step++) yield* advance("20 seconds")
      expect(sent("subscriptions/listen").length).toBeLessThan(20)
      expect(yield* noticed(host, "NotListening")).toHaveLength(1)
    })
  )
})
