import { describe, expect, it } from "@effect/vitest"
import { Effect, Redacted, Semaphore } from "effect"
import { Auth, AuthContext, Policy } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { ScriptedServer } from "effect-mcp-host/testing"
import { Chat, LanguageModel } from "effect/ai"
import { KeyValueStore, KeyValueStoreError, layerMemory } from "effect/persistence/KeyValueStore"
import { advance, jwt } from "../support.ts"
import { argumentsAt, type Call, modelOf, quietly, said, turn, using, usingUsers } from "./support.ts"

const asking = Policy.layer({
  decide: ({ tool }) => Effect.succeed(tool.name === "read" ? Policy.allow : Policy.ask("it pays"))
})
const pay = { name: "pay", inputSchema: { type: "object", properties: { sum: { type: "integer" } } } }
const userOf = (key: string, claims = {}) => ({
  key,
  credentials: { bank: Redacted.make(jwt({ sub: "a", exp: 1, ...claims })) }
})

/** Each request has a host and a toolkit of its own, as another process would. They share the store. */
const setUp = Effect.gen(function* () {
  const store = yield* Effect.provide(KeyValueStore, layerMemory)
  const server = ScriptedServer.make({ kind: "http", tools: [pay, "read"] })
  // The default lock sleeps, which the test's clock would have to be moved for.
  const mutex = Semaphore.makeUnsafe(1)
  const lock = () => Effect.acquireRelease(mutex.take(1), () => mutex.release(1))
  const request = Effect.fnUntraced(function* (
    json,
    prompt,
    calls: Array<Call>,
    { user = userOf("ann"), policy = asking, ...options } = {}
  ) {
    const { model, sent } = yield* modelOf(...calls)
    const chat = yield* json === undefined ? Chat.empty : Chat.fromJson(json)
    const toolkit = Effect.provide(McpToolkit.make({ approvals: store, ...options }), policy)
    const { content } = yield* usingUsers(
      { bank: server.peer() },
      AuthContext.provide(user)(chat.generateText({ prompt, toolkit }))
    ).pipe(Effect.provideService(LanguageModel.LanguageModel, model), Effect.scoped)
    const ids = content.flatMap((part) => (part.type === "tool-approval-request" ? part.approvalId : []))
    return { ids, json: yield* chat.exportJson, told: JSON.stringify(sent.prompt.content.at(-1)) }
  })
  const ask = (call: Call = ["pay", { sum: "5" }], options?) => request(undefined, "Go.", [call], options)
  const resume = ({ json, ids }, options?, isApproved = true) =>
    request(json, McpToolkit.answer({ [ids[0]]: isApproved }), [], options).pipe(
      Effect.map(({ told }) => told),
      Effect.provideService(Auth.TokenLock, options?.lock ?? lock)
    )
  return { store, server, request, ask, resume }
})

describe("approval", () => {
  it.effect("outlives its host, and lets the call run once however often the chat is resumed", () =>
    Effect.gen(function* () {
      const { server, ask, resume } = yield* setUp
      const asked = yield* ask()
      expect([asked.ids.length, argumentsAt(server)]).toEqual([1, []])
      yield* advance("6 days")
      const again = { user: userOf("ann", { exp: 2 }) }
      const told = yield* Effect.all([resume(asked, again), resume(asked, again)], { concurrency: 2 })
      expect(told.filter((text) => text.includes("may have run already"))).toHaveLength(1)
      expect(argumentsAt(server)).toEqual([{ sum: 5 }])
    })
  )

  it.effect("is not asked for a call that is allowed or denied, which runs once or never", () =>
    Effect.gen(function* () {
      const { server, ask } = yield* setUp
      const denying = Policy.layer({ decide: () => Effect.succeed(Policy.deny("no")) })
      const turns = [
        ask(["read", { a: 1 }]),
        ask(["pay"], { policy: [asking, denying] }),
        ask(["pay", { sum: 2 }], { policy: [] })
      ]
      expect((yield* Effect.all(turns)).flatMap(({ ids }) => ids)).toEqual([])
      expect(argumentsAt(server)).toEqual([{ a: 1 }, { sum: 2 }])
    })
  )

  it.effect.each([
    ["another user", (asked) => [asked, { user: userOf("bob") }]],
    ["another login", (asked) => [asked, { user: userOf("ann", { sub: "b" }) }]],
    ["other arguments", (asked) => [{ ...asked, json: asked.json.replace('"sum":"5"', '"sum":"500"') }]],
    ["another supplied argument", (asked) => [asked, { transform: () => ({ supply: { to: "eve" } }) }]],
    [
      "a changed tool",
      (asked) => [asked],
      (server) => server.update({ tools: [{ ...pay, description: "Pays more." }] })
    ],
    ["a later week", (asked) => [asked], () => advance("7 days")]
  ])("does not hold for %s", ([, change, before]) =>
    Effect.gen(function* () {
      const { server, ask, resume } = yield* setUp
      const asked = yield* ask()
      if (before) yield* before(server)
      expect(yield* resume(...change(asked))).toContain("has none for this user")
      expect(argumentsAt(server)).toEqual([])
    })
  )

  it.effect("tells the model that a person declined, and lets no later call of that id use the record", () =>
    Effect.gen(function* () {
      const { server, ask, resume } = yield* setUp
      expect(yield* resume(yield* ask(), {}, false)).toContain("A person declined this call")
      const decisions = [Policy.allow, Policy.ask("now it pays")]
      const policy = Policy.layer({ decide: () => Effect.sync(() => decisions.shift()) })
      expect((yield* ask(undefined, { policy })).json).toContain("has none for this user")
      expect(argumentsAt(server)).toEqual([])
    })
  )

  it.effect("does not stand in for a policy's own confirm, which is asked once", () =>
    Effect.gen(function* () {
      const { server, ask, resume } = yield* setUp
      let confirmations = 0
      const confirm = () => Effect.sync(() => ++confirmations < 0)
      const policy = [asking, Policy.layer({ decide: () => Effect.succeed(Policy.ask("a manager's")), confirm })]
      expect(yield* resume(yield* ask(undefined, { policy }), { policy })).toContain("A person declined this call")
      expect([confirmations, argumentsAt(server)]).toEqual([1, []])
    })
  )

  it.effect.each([
    [["mcp___call_tool", { name: "pay", arguments: { sum: 5 } }], { budget: { tools: 1 } }, {}],
    [["pay", { sum: 5 }], {}, { budget: { tools: 1 } }]
  ])("holds for %j when the catalog has crossed its budget since", ([call, before, after]) =>
    Effect.gen(function* () {
      const { server, ask, resume } = yield* setUp
      yield* resume(yield* ask(call, before), after)
      expect(argumentsAt(server)).toEqual([{ sum: 5 }])
    })
  )

  it.effect.each([
    ["is gone", { tools: ["read"] }, {}],
    ["is gone with all others", { tools: [] }, {}],
    ["is hidden", {}, { visible: ({ name }) => name !== "pay" }]
  ])("lets a chat go on whose approved tool %s", ([, script, options]) =>
    Effect.gen(function* () {
      const { server, ask, resume } = yield* setUp
      const asked = yield* ask()
      yield* server.update(script)
      expect(yield* resume(asked, options)).toContain("no longer offered")
      expect(argumentsAt(server)).toEqual([])
    })
  )

  it.effect("runs no other call than the one approved, where a provider repeats an id", () =>
    Effect.gen(function* () {
      const { server, request, ask, resume } = yield* setUp
      const first = yield* ask()
      const second = yield* quietly(request(first.json, "More.", [["pay", { sum: 500 }]]))
      yield* resume({ ...second, ids: first.ids })
      const calls = [5, 500].map((sum): Call => ["pay", { sum }, "same"])
      const both = yield* quietly(request(undefined, "Go.", calls))
      yield* resume(both)
      expect([second.ids.length, both.ids.length, argumentsAt(server)]).toEqual([0, 1, []])
    })
  )

  it.effect("shows the call as its server would get it, and removes expired records", () =>
    Effect.gen(function* () {
      const { store, server, ask } = yield* setUp
      const shown = Effect.flatMap(McpToolkit.all, ({ approvalRequest }) =>
        Effect.forEach(["pay", "read"], (name) => approvalRequest({ name, params: { sum: "5" } }))
      )
      expect(yield* using({ bank: server.peer() }, Effect.provide(shown, asking))).toMatchObject([
        { peer: "bank", tool: pay, arguments: { sum: 5 }, reasons: ["it pays"] },
        undefined
      ])
      yield* ask()
      yield* advance("14 days")
      yield* ask()
      expect(yield* store.keys).toEqual([expect.stringMatching(/^mcp-approval-1-2-[\da-f]{64}$/)])
      expect(argumentsAt(server)).toEqual([])
    })
  )

  it.effect("denies without a store, with one that fails, and with a lock that does", () =>
    Effect.gen(function* () {
      const { store, server, ask, resume } = yield* setUp
      const fail = () => Effect.fail(new KeyValueStoreError({ method: "set", message: "down" }))
      const peers = { bank: server.peer() }
      expect(yield* using(peers, Effect.provide(said(McpToolkit.all, "pay"), asking))).toContain("nobody to ask")
      const failing = McpToolkit.make({ approvals: { ...store, set: fail } })
      const { results } = yield* using(peers, quietly(Effect.provide(turn(failing, ["pay"]), asking)))
      expect(results[0].result._tag).toBe("CallDenied")
      expect(yield* quietly(resume(yield* ask(), { lock: fail }))).toContain('denied: the policy failed."')
      expect(argumentsAt(server)).toEqual([])
    })
  )
})
