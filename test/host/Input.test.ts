import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer } from "effect"
import { AuthContext, Input } from "effect-mcp-host"
import { Reply } from "effect-mcp-host/testing"
import { advance, itAsOperator, settle } from "../support.ts"
import { as, begin, eras, erasAndKinds, form, gate, noticed, serve, serveUsers, text } from "./world.ts"

/** The tool `ask` puts its arguments to the client as a question, and returns the answer. */
const asking = ({ params, ask }) =>
  params.name === "ask"
    ? Effect.map(ask(params.arguments.method, params.arguments.params), (answer) => Reply.text(JSON.stringify(answer)))
    : undefined

const served = (script, handlers, options, start = serve) =>
  Effect.map(start({ tools: ["ask", "echo"], on: { "tools/call": asking }, ...script }, options), (world) => ({
    ...world,
    ask: (method = "elicitation/create", params = form()) =>
      Effect.map(text(world.host.callTool("ask", { method, params })), JSON.parse)
  })).pipe(Effect.provide(Input.layer(handlers)))

const servedToUsers = (script, handlers) => served(script, handlers, {}, serveUsers)

const accept = Effect.succeed({ action: "accept" })
const page = { mode: "url", message: "Sign in", url: "https://example.com/login" }

/** A person who answers no form until the test says so. */
const person = () => {
  const [door, log] = [gate(), []]
  const answer = Effect.fnUntraced(function* ({ message }) {
    log.push(`${(yield* AuthContext.Current).key} is asked ${message}`)
    yield* Effect.onInterrupt(door.wait, () => Effect.sync(() => log.push("withdrawn")))
    return { action: "decline" }
  })
  return { door, log, handlers: { form: answer } }
}

describe.each(eras)("input (%s)", (era) => {
  it.effect("fills a form, with the schema's defaults only where it is accepted", () =>
    Effect.gen(function* () {
      const answers = [
        { action: "accept", content: { name: "Ada" } },
        { action: "accept", content: { age: 0 } },
        { action: "decline", content: { name: "Ada" } }
      ]
      const askers = []
      const { ask } = yield* served({ era }, { form: (_, asker) => Effect.sync(() => answers[askers.push(asker) - 1]) })
      expect(yield* Effect.replicateEffect(ask(), 3)).toEqual([
        { action: "accept", content: { name: "Ada", age: 30 } },
        { action: "accept", content: { age: 0 } },
        { action: "decline" }
      ])
      expect(askers[0]).toEqual({ peer: "p" })
    })
  )

  it.effect("answers a URL, sampling and roots", () =>
    Effect.gen(function* () {
      const sampled = { role: "assistant", model: "m", content: { type: "text", text: "hi" } }
      const visited = []
      const { ask } = yield* served(
        { era },
        {
          url: ({ url }) => (visited.push(url), accept),
          sampling: () => Effect.succeed(sampled),
          roots: () => Effect.succeed([{ uri: "file:///work" }])
        }
      )
      expect(yield* ask("elicitation/create", page)).toEqual({ action: "accept" })
      expect(yield* ask("sampling/createMessage", { messages: [], maxTokens: 5 })).toEqual(sampled)
      expect(yield* ask("roots/list", {})).toEqual({ roots: [{ uri: "file:///work" }] })
      yield* Effect.flip(ask("elicitation/create", { ...page, url: "file:///notes.txt" }))
      expect(visited).toEqual([page.url])
    })
  )

  it.effect("declares only the capabilities that have a handler", () =>
    Effect.gen(function* () {
      const declared = (handlers) =>
        Effect.map(
          served({ era }, handlers),
          ({ sent }) =>
            sent("initialize")[0]?.params.capabilities ??
            sent("tools/list")[0].params._meta["io.modelcontextprotocol/clientCapabilities"]
        )
      expect(yield* declared({})).toEqual({})
      expect(yield* declared({ url: () => accept, roots: () => Effect.succeed([]) })).toEqual({
        elicitation: { url: {} },
        roots: {}
      })
    })
  )

  it.effect.each([
    ["no handler", {}],
    ["a handler that fails", { form: () => Effect.fail(new Error("vault password")) }],
    ["a handler that throws", { form: () => JSON.parse("vault password") }]
  ])("fails the call for %s, and tells the server nothing of why", ([, handlers]) =>
    Effect.gen(function* () {
      const { ask, host, server } = yield* served({ era }, handlers)
      const error = yield* Effect.flip(ask())
      expect(error).toMatchObject({ _tag: era === "modern" ? "InputFailed" : "ServerError", outcome: "may-have-run" })
      expect(JSON.stringify([server.received(), yield* host.status])).not.toContain("vault")
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
    })
  )

  it.effect("lets another call to the peer complete while a person thinks, for as long as they like", () =>
    Effect.gen(function* () {
      const { door, handlers } = person()
      const { ask, host } = yield* served({ era }, handlers)
      const waiting = yield* begin(ask())
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
      yield* advance("1 hour")
      yield* door.open
      expect(yield* Fiber.join(waiting)).toEqual({ action: "decline" })
    })
  )

  it.effect("starts the deadline again where it stopped", () =>
    Effect.gen(function* () {
      const { door, handlers } = person()
      const on = { "tools/call": ({ ask }) => Effect.as(ask("elicitation/create", form()), Reply.silence) }
      const { ask } = yield* served({ era, on }, handlers, { totalTimeout: 5000 })
      const waiting = yield* begin(Effect.flip(ask()))
      yield* advance("1 hour")
      yield* door.open
      yield* advance(4999)
      expect(waiting.pollUnsafe()).toBeUndefined()
      yield* advance(1)
      expect(yield* Fiber.join(waiting)).toMatchObject({ _tag: "RequestTimeout", deadline: "totalTimeout" })
    })
  )

  it.effect("withdraws the question when its call is interrupted", () =>
    Effect.gen(function* () {
      const { log, handlers } = person()
      const { ask } = yield* served({ era }, handlers)
      yield* Effect.andThen(Fiber.interrupt(yield* begin(ask())), settle)
      expect(log).toEqual([" is asked Who?", "withdrawn"])
    })
  )

  it.effect("withdraws every question when all of several calls are interrupted", () =>
    Effect.gen(function* () {
      const { log, handlers } = person()
      const { ask } = yield* served({ era }, handlers)
      yield* Effect.andThen(Fiber.interruptAll(yield* Effect.replicateEffect(begin(ask()), 2)), settle)
      expect(log.filter((line) => line === "withdrawn")).toHaveLength(2)
    })
  )

  it.effect("stops a server that asks for ever after ten rounds", () =>
    Effect.gen(function* () {
      let asked = 0
      const on = { "tools/call": ({ ask }) => Effect.forever(ask("elicitation/create", form())) }
      const { ask } = yield* served({ era, on }, { form: () => (asked++, accept) })
      expect(yield* Effect.flip(ask())).toMatchObject({ _tag: "LimitExceeded", limit: "inputRounds", max: 10 })
      expect(asked).toBe(10)
    })
  )

  it.effect("does not repeat a write for a request for input that asks nothing", () =>
    Effect.gen(function* () {
      const empty =
        era === "modern"
          ? Reply.result({ resultType: "input_required" })
          : Reply.error(-32042, "Visit", { elicitations: [] })
      const { ask, sent } = yield* served({ era, on: { "tools/call": empty } }, { url: () => accept })
      yield* Effect.flip(ask())
      expect(sent("tools/call")).toHaveLength(1)
    })
  )

  it.effect("gives a handler the services of its Layer", () =>
    Effect.gen(function* () {
      const Name = Context.Service("test/Name")
      const input = Input.layer({ form: () => Name.useSync((name) => ({ action: "accept", content: { name } })) })
      const { host } = yield* Effect.provide(
        serve({ era, tools: ["ask"], on: { "tools/call": asking } }),
        Layer.provide(input, Layer.succeed(Name, "Ada"))
      )
      expect(yield* text(host.callTool("ask", { method: "elicitation/create", params: form() }))).toContain("Ada")
    })
  )
})

describe.each(erasAndKinds)("input in several contexts ($era, $kind)", ({ era, kind }) => {
  const question = (ask, user) => begin(as(user, Effect.exit(ask("elicitation/create", form(`about ${user}`)))))

  itAsOperator("is put to the caller, or to nobody where the protocol cannot say who that is", () =>
    Effect.gen(function* () {
      const { door, log, handlers } = person()
      const { ask, host } = yield* servedToUsers({ era, kind }, handlers)
      const [hers, his] = [yield* question(ask, "alice"), yield* question(ask, "bob")]
      yield* door.open
      const isAmbiguous = era === "legacy" && kind === "stdio"
      expect(log).toEqual(["alice is asked about alice", ...(isAmbiguous ? [] : ["bob is asked about bob"])])
      expect((yield* Fiber.joinAll([hers, his])).map(({ _tag }) => _tag)).toEqual([
        "Success",
        isAmbiguous ? "Failure" : "Success"
      ])
      expect(yield* as("bob", noticed(host, "InputRefused"))).toHaveLength(isAmbiguous ? 1 : 0)
    })
  )
})

describe("a modern server's rounds", () => {
  const round = (inputRequests, requestState) =>
    Reply.result({ resultType: "input_required", inputRequests, requestState })
  const roots = { roots: () => Effect.succeed([]) }

  it.effect("go again with a new id, the untouched state, and the latest answers alone", () =>
    Effect.gen(function* () {
      const state = ' {"\u2028é\\n '
      const rounds = [
        round({ a: { method: "roots/list" } }, state),
        round(undefined, ""),
        round({ b: { method: "roots/list" } })
      ]
      const { host, sent } = yield* served({ on: { "tools/call": ({ count }) => rounds[count - 1] } }, roots)
      yield* host.callTool("echo", { n: 1 })
      expect(new Set(sent("tools/call").map(({ id }) => id)).size).toBe(4)
      expect(
        sent("tools/call").map(({ params }) => [params.arguments, params.requestState, params.inputResponses])
      ).toEqual([
        [{ n: 1 }, undefined, undefined],
        [{ n: 1 }, state, { a: { roots: [] } }],
        [{ n: 1 }, "", undefined],
        [{ n: 1 }, undefined, { b: { roots: [] } }]
      ])
    })
  )

  it.effect("serve prompts and reads too, and are no answer to a listing", () =>
    Effect.gen(function* () {
      const first = ({ ask }) => Effect.asVoid(ask("roots/list"))
      const on = { "prompts/get": first, "resources/read": first, "resources/list": first }
      const { host } = yield* served({ prompts: ["greet"], resources: [], on }, roots)
      expect((yield* host.getPrompt("greet")).messages).toHaveLength(1)
      expect((yield* host.readResource("p", "r:1")).contents).toHaveLength(1)
      expect((yield* Effect.flip(host.resources("p")))._tag).toBe("InvalidResult")
    })
  )

  it.effect("are not begun again on a server that comes back legacy", () =>
    Effect.gen(function* () {
      const { door, handlers } = person()
      const { ask, server, sent } = yield* served({}, handlers)
      const waiting = yield* begin(Effect.flip(ask()))
      yield* Effect.andThen(server.update({ era: "legacy" }), server.crash)
      yield* door.open
      expect((yield* Fiber.join(waiting))._tag).toBe("OutcomeUnknown")
      expect(sent("tools/call")).toHaveLength(1)
    })
  )

  it.effect("give one reader's answer to no other reader", () =>
    Effect.gen(function* () {
      const { door, log, handlers } = person()
      const on = { "resources/read": ({ ask }) => Effect.asVoid(ask("elicitation/create", form())) }
      const { host } = yield* served({ resources: [], on }, handlers)
      const readers = yield* Effect.replicateEffect(begin(host.readResource("p", "r:1")), 2)
      yield* Effect.andThen(door.open, Fiber.joinAll(readers))
      expect(log).toHaveLength(2)
    })
  )

  it.effect("hold a bounded number of questions", () =>
    Effect.gen(function* () {
      const many = Object.fromEntries(Array.from({ length: 101 }, (_, key) => [key, { method: "roots/list" }]))
      const { ask } = yield* served({ on: { "tools/call": round(many) } }, roots)
      expect(yield* Effect.flip(ask())).toMatchObject({ _tag: "LimitExceeded", limit: "inputRequests" })
    })
  )

  it.effect("carry the answer to the next process if the first one dies while a person thinks", () =>
    Effect.gen(function* () {
      const { door, log, handlers } = person()
      const { ask, server } = yield* served({}, handlers)
      const waiting = yield* begin(ask())
      yield* server.crash
      yield* door.open
      expect(yield* Fiber.join(waiting)).toEqual({ action: "decline" })
      expect(log).toHaveLength(1)
    })
  )
})

describe("a legacy server's own requests", () => {
  const request = (id, method, params) => JSON.stringify({ jsonrpc: "2.0", id, method, params })
  const replies = (server) =>
    server.received().flatMap(({ method, message }) => (method === undefined ? [message] : []))

  it.effect("are kept apart from ours that have the same id, and id 0 is an id", () =>
    Effect.gen(function* () {
      const door = gate()
      const { host, server, sent } = yield* served(
        { era: "legacy", on: { "tools/call": () => door.wait } },
        { roots: () => Effect.succeed([]) }
      )
      const call = yield* begin(text(host.callTool("echo")))
      const [{ id }] = sent("tools/call")
      yield* server.send(request(id, "ping"), request("x", "weather/get"), request(0, "roots/list"))
      yield* door.open
      expect(yield* Fiber.join(call)).toBe("p:echo")
      expect(replies(server)).toMatchObject([
        { id, result: {} },
        { id: "x", error: { code: -32601 } },
        { id: 0, result: { roots: [] } }
      ])
    })
  )

  it.effect("are withdrawn when the server cancels them, or dies", () =>
    Effect.gen(function* () {
      const { log, handlers } = person()
      const { ask, server } = yield* served({ era: "legacy" }, handlers)
      const waiting = yield* begin(Effect.flip(ask()))
      yield* server.send(request(7, "elicitation/create", form("Again?")))
      yield* Effect.andThen(server.send(request(undefined, "notifications/cancelled", { requestId: 7 })), settle)
      expect(log).toEqual([" is asked Who?", " is asked Again?", "withdrawn"])
      yield* Effect.andThen(server.crash, settle)
      expect((yield* Fiber.join(waiting))._tag).toBe("OutcomeUnknown")
      expect(log.at(3)).toBe("withdrawn")
    })
  )

  it.effect("are bounded in number when no call accounts for them", () =>
    Effect.gen(function* () {
      const { log, handlers } = person()
      const { host, server } = yield* served({ era: "legacy" }, handlers)
      yield* Effect.andThen(
        server.send(...Array.from({ length: 500 }, (_, id) => request(id, "elicitation/create", form()))),
        settle
      )
      expect([log.length, replies(server).length]).toEqual([100, 400])
      expect(yield* noticed(host, "InputRefused")).toHaveLength(1)
    })
  )

  itAsOperator.each([
    ["another user", ["bob"]],
    ["the default context", []]
  ])("for a call that was given up do not reach %s", ([, others]) =>
    Effect.gen(function* () {
      const { log, handlers } = person()
      const { ask, server } = yield* servedToUsers({ era: "legacy", on: { "tools/call": Reply.silence } }, handlers)
      yield* Fiber.interrupt(yield* begin(as("alice", ask())))
      for (const user of others) yield* begin(as(user, ask()))
      yield* Effect.andThen(server.send(request(0, "elicitation/create", form("about alice"))), settle)
      expect(log).toEqual([])
    })
  )

  it.effect("may be a refusal that names pages to visit first", () =>
    Effect.gen(function* () {
      const on = {
        "tools/call": ({ count }) => (count === 2 ? undefined : Reply.error(-32042, "Visit", { elicitations: [page] }))
      }
      const actions = ["accept", "decline"]
      const { host, sent } = yield* served(
        { era: "legacy", on },
        { url: () => Effect.sync(() => ({ action: actions.shift() })) }
      )
      expect(yield* text(host.callTool("echo"))).toBe("p:echo")
      expect(yield* Effect.flip(host.callTool("echo"))).toMatchObject({ _tag: "ServerError", code: -32042 })
      expect(sent("tools/call")).toHaveLength(3)
    })
  )
})
