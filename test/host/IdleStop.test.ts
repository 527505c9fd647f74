/** A peer that nobody uses is stopped, which is no fault and loses no call. */
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { Input } from "effect-mcp-host"
import { Reply } from "effect-mcp-host/testing"
import { advance, hostOf, settle } from "../support.ts"
import { serversOf } from "./saving.ts"
import { as, begin, collect, erasAndKinds, form, gate, names, row, serve, serveUsers, text } from "./world.ts"

const lazy = { start: "lazy", savedLists: false }
const tags = (host) =>
  Effect.map(host.status, ({ notices }) => notices.map(({ _tag }) => _tag).filter((tag) => tag !== "LegacyFallback"))

it.effect.each(erasAndKinds)("a peer that was only listed stops soon, with no notice ($era, $kind)", (script) =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({ ...script, resources: ["r"] }, { idleTimeout: "1 hour" }, lazy)
    yield* Effect.all([host.tool("echo"), host.resources("p"), host.has("p", "tools")])
    yield* advance(2999)
    expect(server.connections().open).toBe(1)
    yield* advance(1)
    expect(yield* row(host)).toMatchObject({ state: "idle", era: "unknown", tools: 1, savedAt: 0 })
    yield* advance("1 day")
    expect([yield* names(host.tools), server.connections()]).toEqual([["echo"], { made: 1, open: 0 }])
    expect([yield* text(host.callTool("echo")), yield* tags(host)]).toEqual(["p:echo", []])
  })
)

it.effect("a peer that was called runs on, unless it has an idleTimeout", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({}, {}, lazy)
    yield* host.callTool("echo")
    yield* advance("30 days")
    expect(server.connections()).toEqual({ made: 1, open: 1 })
  })
)

it.effect.each([lazy, {}])("idleTimeout runs from the last call, and listings do not extend it (%o)", (behaviour) =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({}, { idleTimeout: "1 minute" }, behaviour)
    for (const _ of [1, 2]) yield* Effect.andThen(host.callTool("echo"), advance(59_000))
    yield* host.tools
    expect(server.connections().open).toBe(1)
    yield* advance(1000)
    yield* collect(host.changes)
    expect([yield* names(host.tools), server.connections()]).toEqual([["echo"], { made: 1, open: 0 }])
  })
)

it.effect("a lazy peer that has crashed waits for its next use, and that connection has had no call", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({}, {}, lazy)
    yield* host.callTool("echo")
    yield* Effect.andThen(server.crash, advance("1 hour"))
    expect([server.connections().made, yield* names(host.tools)]).toEqual([1, ["echo"]])
    yield* advance(3000)
    expect(server.connections()).toEqual({ made: 2, open: 0 })
  })
)

it.effect("a subscription brings a lazy peer back after a crash", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({ resources: ["r"] }, {}, lazy)
    yield* collect(host.subscribe("p", "r"))
    yield* Effect.andThen(server.crash, advance(5000))
    expect(server.connections()).toEqual({ made: 2, open: 1 })
  })
)

it.effect("a call that is never sent does not keep it running", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({}, {}, lazy)
    yield* Effect.andThen(Effect.flip(host.callTool("p/typo")), advance(3000))
    expect(server.connections().open).toBe(0)
  })
)

it.effect("why its tools could not be listed still shows after the stop", () =>
  Effect.gen(function* () {
    const { host } = yield* serve({ on: { "tools/list": Reply.error(-32602, "no database") } }, {}, lazy)
    yield* advance(3000)
    expect(yield* row(host)).toMatchObject({ state: "idle", error: { detail: "no database" } })
  })
)

it.effect("an open call keeps it running", () =>
  Effect.gen(function* () {
    const slow = gate()
    const { host, server } = yield* serve({ on: { "tools/call": () => slow.wait } }, { idleTimeout: 1000 }, lazy)
    const call = yield* begin(text(host.callTool("echo")))
    yield* advance(50_000)
    yield* slow.open
    expect([yield* Fiber.join(call), server.connections().open]).toEqual(["p:echo", 1])
    yield* advance(1000)
    expect(server.connections().open).toBe(0)
  })
)

it.effect.each(["in a call", "of its own accord"])("a question asked %s keeps it running", (when) =>
  Effect.gen(function* () {
    const person = gate()
    const script =
      when === "in a call"
        ? { on: { "tools/call": ({ ask }) => Effect.asVoid(ask("elicitation/create", form())) } }
        : { era: "legacy" }
    const input = Input.layer({ form: () => Effect.as(person.wait, { action: "decline" }) })
    const { host, server } = yield* Effect.provide(serve(script, { idleTimeout: 1000 }, lazy), input)
    const question = JSON.stringify({ jsonrpc: "2.0", id: "q", method: "elicitation/create", params: form() })
    yield* begin(when === "in a call" ? host.callTool("echo") : server.send(question))
    yield* advance("5 minutes")
    expect(server.connections().open).toBe(1)
    yield* person.open
    yield* advance(1000)
    expect(server.connections()).toEqual({ made: 1, open: 0 })
  })
)

it.effect("an open subscription keeps it running", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({ resources: ["r"] }, { idleTimeout: 1000 }, lazy)
    const watching = yield* begin(Stream.runDrain(host.subscribe("p", "r")))
    yield* advance("5 minutes")
    expect(server.connections().open).toBe(1)
    yield* Fiber.interrupt(watching)
    yield* advance(1000)
    expect(server.connections()).toEqual({ made: 1, open: 0 })
  })
)

it.effect.each([0, 1, 2, 3, 5, 8])(
  "a write %i turns after the stop is due runs once, on a server that stays",
  (turns) =>
    Effect.gen(function* () {
      const { host, server } = yield* serve({}, {}, lazy)
      const late = Effect.andThen(Effect.sleep(3000), Effect.repeat(Effect.yieldNow, { times: turns }))
      const call = yield* begin(Effect.andThen(turns === 0 ? Effect.sleep(3000) : late, text(host.callTool("echo"))))
      yield* advance(3000)
      expect(yield* Fiber.join(call)).toBe("p:echo")
      yield* advance("1 hour")
      const { made, open } = server.connections()
      expect([server.received("tools/call").map(({ connection }) => connection), open]).toEqual([[made], 1])
      expect(yield* tags(host)).toEqual([])
    })
)

it.effect("a list that changed while it was stopped is fetched before the next call", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({ ttlMs: 3_600_000, cacheScope: "public" }, {}, lazy)
    yield* advance(3000)
    yield* server.update({ tools: ["new"] })
    expect(yield* names(host.tools)).toEqual(["echo"])
    expect(yield* Effect.flip(host.callTool("echo"))).toMatchObject({ _tag: "UnknownTool" })
    expect([yield* names(host.tools), server.received("tools/call")]).toEqual([["new"], []])
  })
)

it.effect("a list that was announced as changed is not served after the stop", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serveUsers({ kind: "http" }, {}, lazy)
    yield* as("alice", host.tools)
    yield* Effect.andThen(server.update({ tools: ["new"] }), settle)
    yield* advance(3000)
    expect(server.connections().open).toBe(0)
    expect(yield* as("alice", names(host.tools))).toEqual(["new"])
  })
)

it.effect("a peer that stops while a listing waits for another is in that listing", () =>
  Effect.gen(function* () {
    const slow = gate()
    const { peers, a } = serversOf({
      a: { kind: "http", tools: ["x"] },
      b: { kind: "http", tools: ["y"], on: { "tools/list": () => slow.wait } }
    })
    const host = yield* hostOf(peers, { ...lazy, multiUser: true })
    const listing = yield* begin(as("alice", names(host.tools)))
    yield* Effect.all([a.update({ tools: ["x"] }), advance(4000), slow.open])
    expect(yield* Fiber.join(listing)).toEqual(["x", "y"])
  })
)

it.effect("a shared process stops only when no user is using it", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serveUsers({}, { idleTimeout: 10_000 }, lazy)
    for (const user of ["alice", "bob"]) yield* Effect.andThen(as(user, host.callTool("echo")), advance(9000))
    expect(server.connections().open).toBe(1)
    yield* advance(1000)
    expect([yield* as("alice", names(host.tools)), server.connections()]).toEqual([["echo"], { made: 1, open: 0 }])
  })
)

it.effect("an era that changed across a stop gets its notice", () =>
  Effect.gen(function* () {
    const { host, server } = yield* serve({}, {}, lazy)
    yield* advance(3000)
    yield* server.update({ era: "legacy" })
    yield* host.callTool("echo")
    expect(yield* tags(host)).toEqual(["EraChanged"])
  })
)
