import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Sink, Stdio, Stream } from "effect"
import { McpHost, Policy, Wire } from "effect-mcp-host"
import { Gateway } from "effect-mcp-host/gateway"
import { Reply } from "effect-mcp-host/testing"
import { serversOf, storeOf } from "../host/saving.ts"
import { cancelled, eras } from "../host/world.ts"
import { advance } from "../support.ts"
import { connect, hostBehind, key, pairings } from "./clients.ts"

const large = Wire.parse("12345678901234567890")
const namesOf = (items) => items.map(({ name }) => name)
const details = (_tag, outcome) => ({ "effect-mcp-host/error": { _tag, outcome } })

describe.each(pairings)("a $client client and a $server server", ({ client: era, server }) => {
  const open = Effect.fnUntraced(function* (script, capabilities) {
    const world = yield* hostBehind({ p: { era: server, tools: ["echo"], ...script } })
    return { ...world, client: yield* connect(world.host, era, capabilities) }
  })

  it.effect("lose nothing of a definition, a request or a result", () =>
    Effect.gen(function* () {
      const tool = { name: "echo", inputSchema: { type: "object", maximum: large }, icons: [], vendor: { large } }
      const result = {
        content: [{ type: "hologram", depth: large }],
        structuredContent: { large },
        vendor: 1,
        _meta: { "a/b": 2 }
      }
      const { client, sent } = yield* open({ tools: [tool], on: { "tools/call": Reply.result(result) } })
      expect((yield* client.result("tools/list")).tools).toEqual([tool])
      const { resultType, _meta, ...given } = yield* client.call(
        "echo",
        { large },
        { vendor: 3, _meta: { traceparent: "t" } }
      )
      expect({ ...given, _meta: { "a/b": _meta["a/b"] } }).toEqual(result)
      expect(resultType).toBe(era === "modern" ? "complete" : undefined)
      expect(sent("p", "tools/call")).toMatchObject([{ arguments: { large }, vendor: 3, _meta: { traceparent: "t" } }])
      expect(key("protocolVersion") in sent("p", "tools/call")[0]._meta).toBe(server === "modern")
    })
  )

  it.effect("keep a server's own error", () =>
    Effect.gen(function* () {
      const { client } = yield* open({ on: { "tools/call": Reply.error(4711, "No luck", { large }) } })
      expect((yield* client.call("echo")).error).toEqual({ code: 4711, message: "No luck", data: { large } })
    })
  )

  it.effect("get no code that denies the run of a tool that has been a task", () =>
    Effect.gen(function* () {
      const failing = Reply.task({ result: Reply.error(-32601, "No luck") })
      const tool = { name: "echo", inputSchema: { type: "object" }, execution: { taskSupport: "required" } }
      const { client } = yield* open({ tasks: true, tools: [tool], on: { "tools/call": failing } })
      const id = yield* client.begin("tools/call", { name: "echo" })
      for (let second = 0; second < 60; second++) yield* advance("1 second")
      // A modern server makes no task for a modern client that has not declared them.
      expect(client.replyTo(id).error.code).toBe(era === "modern" && server === "modern" ? -32021 : -32603)
    })
  )

  it.effect("pass on progress under the client's token, and logs at its level", () =>
    Effect.gen(function* () {
      const call = ({ progress, notify }) =>
        Effect.asVoid(
          Effect.all([
            progress({ progress: 1, vendor: 2 }),
            ...["debug", "error"].map((level) => notify("notifications/message", { level, data: level }))
          ])
        )
      const { client, sent } = yield* open({ capabilities: { tools: {}, logging: {} }, on: { "tools/call": call } })
      if (era === "legacy") yield* client.request("logging/setLevel", { level: "info" })
      yield* client.call(
        "echo",
        {},
        { _meta: { progressToken: "mine", ...(era === "modern" && { [key("logLevel")]: "info" }) } }
      )
      expect(client.received("notifications/progress")).toMatchObject([
        { params: { progressToken: "mine", progress: 1, vendor: 2 } }
      ])
      expect(client.received("notifications/message")).toMatchObject([{ params: { level: "error" } }])
      if (server === "modern") expect(sent("p", "tools/call")[0]._meta[key("logLevel")]).toBe("info")
      else expect(sent("p", "logging/setLevel")).toMatchObject([{ level: "debug" }])
    })
  )

  it.effect("cancel a call on its server, and send no reply", () =>
    Effect.gen(function* () {
      const { client, servers } = yield* open({ on: { "tools/call": () => Effect.never } })
      const requestId = yield* client.begin("tools/call", { name: "echo" })
      yield* client.send({ method: "notifications/cancelled", params: { requestId } })
      expect(cancelled(servers.p)).toHaveLength(1)
      expect(client.replyTo(requestId)).toBeUndefined()
    })
  )

  it.effect("say that a lost write may have run, and do not run it again", () =>
    Effect.gen(function* () {
      const { client, sent } = yield* open({ on: { "tools/call": Reply.crash() } })
      const result = yield* client.call("echo")
      expect(result).toMatchObject({ isError: true, _meta: details("OutcomeUnknown", "may-have-run") })
      expect(result.content[0].text).toContain("The tool may have run")
      yield* advance("1 minute")
      expect(sent("p", "tools/call")).toHaveLength(1)
    })
  )

  it.effect("get prompts and completions by the merged name", () =>
    Effect.gen(function* () {
      const script = { era: server, prompts: ["greet"], capabilities: { prompts: {}, completions: {} } }
      const on = { "completion/complete": Reply.result({ completion: { values: ["x"], vendor: 1 } }) }
      const { host, sent } = yield* hostBehind({ a: script, b: { ...script, on } })
      const client = yield* connect(host, era)
      expect(namesOf((yield* client.result("prompts/list")).prompts)).toEqual(["greet", "b__greet"])
      expect((yield* client.result("prompts/get", { name: "b__greet" })).messages[0].content.text).toBe("b:greet")
      const params = { ref: { type: "ref/prompt", name: "b__greet" }, argument: { name: "a", value: "" } }
      expect((yield* client.result("completion/complete", params)).completion).toEqual({ values: ["x"], vendor: 1 })
      expect(sent("b", "completion/complete")[0].ref.name).toBe("greet")
    })
  )

  it.effect("announce each changed list, and an updated resource", () =>
    Effect.gen(function* () {
      const { client, servers } = yield* open({ prompts: ["a"], resources: ["file:///a"] })
      const filter = {
        toolsListChanged: true,
        promptsListChanged: true,
        resourcesListChanged: true,
        resourceSubscriptions: ["file:///a"]
      }
      yield* Effect.forEach(["prompts/list", "resources/list"], (method) => client.request(method))
      if (era === "modern") yield* client.begin("subscriptions/listen", { notifications: filter })
      else yield* client.request("resources/subscribe", { uri: "file:///a" })
      yield* advance("1 second")
      const before = client.messages.length
      if (era === "modern") expect(client.messages.at(-1).params.notifications).toEqual(filter)

      for (const change of [{ tools: ["new"] }, { prompts: ["b"] }, { resources: ["file:///b"] }])
        yield* Effect.andThen(servers.p.update(change), advance("1 second"))
      yield* Effect.andThen(servers.p.touch("file:///a"), advance("1 second"))
      expect(client.messages.slice(before).map(({ method }) => method.slice(14))).toEqual([
        "tools/list_changed",
        "prompts/list_changed",
        "resources/list_changed",
        "resources/updated"
      ])
      expect(namesOf((yield* client.result("tools/list")).tools)).toEqual(["new"])
    })
  )
})

describe("the catalog", () => {
  it.effect("has the toolkit's names, and a gateway that has listed nothing routes them", () =>
    Effect.gen(function* () {
      const { host } = yield* hostBehind({ a: { tools: ["search", "b__search"] }, b: { tools: ["search"] } })
      const [first, second] = [yield* connect(host, "modern"), yield* connect(host, "modern")]
      const listing = yield* first.begin("tools/list")
      yield* Effect.promise(() => expect.poll(() => first.replyTo(listing)).toBeDefined())
      const names = namesOf(first.replyTo(listing).result.tools)
      expect(names).toEqual([expect.stringMatching(/^b_search___\w+$/), "search", "b__search"])
      const texts = yield* Effect.forEach(names, (name) =>
        Effect.map(second.call(name), ({ content }) => content[0].text)
      )
      expect(texts).toEqual(["a:b__search", "a:search", "b:search"])
      expect((yield* second.call("nothing")).error).toMatchObject({
        code: -32602,
        data: details("UnknownTool", "not-sent")
      })
    })
  )

  it.effect("has the least cache hints of its servers, and a read has its server's", () =>
    Effect.gen(function* () {
      const hinted = (ttlMs) => ({ tools: [`t${ttlMs}`], ttlMs, cacheScope: "public" })
      const { host, servers } = yield* hostBehind({ a: hinted(9000), b: { ...hinted(5000), resources: ["file:///a"] } })
      const client = yield* connect(host, "modern")
      yield* Effect.andThen(host.ready, advance("1 second"))
      expect(yield* client.result("tools/list")).toMatchObject({ ttlMs: 4000, cacheScope: "public" })
      expect(yield* client.result("resources/read", { uri: "file:///a" })).toMatchObject({
        ttlMs: 5000,
        cacheScope: "public"
      })
      yield* Effect.andThen(servers.a.update({ tools: ["x"], cacheScope: "private" }), advance("1 second"))
      expect(yield* client.result("tools/list")).toMatchObject({ ttlMs: 3000, cacheScope: "private" })
    })
  )

  it.effect.each(eras)("loses only a bad server's tools, and tells a %s client why", (era) =>
    Effect.gen(function* () {
      const hung = { on: { "server/discover": Reply.silence, initialize: Reply.silence } }
      const { host } = yield* hostBehind({ good: { tools: ["echo"] }, lost: { refuse: "cannot-start" }, slow: hung })
      const client = yield* connect(host, era)
      const listing = yield* client.begin("tools/list")
      yield* advance("3 seconds")
      expect(namesOf(client.replyTo(listing).result.tools)).toEqual(["echo"])
      const [{ uri }] = (yield* Effect.andThen(advance("1 minute"), client.result("resources/list"))).resources
      const { servers } = JSON.parse((yield* client.result("resources/read", { uri })).contents[0].text)
      expect(servers[1]).toMatchObject({
        name: "lost",
        state: "unavailable",
        error: expect.stringContaining("refused to connect")
      })
      expect(yield* client.call("lost__echo")).toMatchObject({
        isError: true,
        _meta: details("PeerUnavailable", "not-sent")
      })
    })
  )

  it.effect("gives a legacy client an object for any output, and a modern one what the server gave", () =>
    Effect.gen(function* () {
      const outputSchema = { type: "array", items: { $ref: "#/$defs/n" }, $defs: { n: { type: "number" } } }
      const tools = [{ name: "list", inputSchema: { type: "object" }, outputSchema }]
      const { host } = yield* hostBehind({
        p: { tools, on: { "tools/call": Reply.result({ content: [], structuredContent: [1] }) } }
      })
      yield* host.callTool("list")
      const [legacy, modern] = [yield* connect(host, "legacy"), yield* connect(host, "modern")]
      expect((yield* legacy.result("tools/list")).tools[0].outputSchema).toEqual({
        type: "object",
        properties: { result: { ...outputSchema, items: { $ref: "#/properties/result/$defs/n" } } },
        required: ["result"]
      })
      expect((yield* legacy.call("list")).structuredContent).toEqual({ result: [1] })
      expect((yield* modern.result("tools/list")).tools).toEqual(tools)
      expect((yield* modern.call("list")).structuredContent).toEqual([1])
    })
  )

  it.effect("keeps one server's view from the tools of servers that have none", () =>
    Effect.gen(function* () {
      const tool = (name, ui) => ({ name, inputSchema: { type: "object" }, _meta: { ui } })
      const app = { tools: [tool("show", { resourceUri: "ui://app/main" }), tool("tick", { visibility: ["app"] })] }
      const { host } = yield* hostBehind({ app, shell: { tools: ["run"] } })
      const list = (capabilities) =>
        Effect.flatMap(connect(host, "modern", capabilities), (client) => client.result("tools/list"))
      expect(namesOf((yield* list({})).tools)).toEqual(["show", "run"])
      expect((yield* list({ extensions: { [key("ui")]: {} } })).tools.map(({ _meta }) => _meta.ui)).toEqual([
        { resourceUri: "ui://mcp-host/app/ui://app/main" },
        { visibility: ["app"] },
        { visibility: ["model"] }
      ])
    })
  )

  it.effect("can be offered as a search", () =>
    Effect.gen(function* () {
      const add = {
        name: "add",
        description: "Sums numbers",
        inputSchema: { type: "object", properties: { n: { type: "number" } } }
      }
      const { host, sent } = yield* hostBehind({ p: { tools: [add, "other"] } })
      const client = yield* connect(host, "modern", {}, { search: true })
      const slowly = Effect.fnUntraced(function* (method, params) {
        const id = yield* client.begin(method, params)
        yield* Effect.promise(() => expect.poll(() => client.replyTo(id), { timeout: 20_000 }).toBeDefined())
        return client.replyTo(id).result
      })
      expect(namesOf((yield* slowly("tools/list")).tools)).toEqual([
        "mcp___search_tools",
        "mcp___describe_tool",
        "mcp___call_tool"
      ])
      const found = yield* slowly("tools/call", { name: "mcp___search_tools", arguments: { query: "sum" } })
      expect(namesOf(JSON.parse(found.content[0].text).tools)).toEqual(["add"])
      yield* client.call("mcp___call_tool", { name: "add", arguments: { n: "5" } })
      expect(sent("p", "tools/call")).toMatchObject([{ name: "add", arguments: { n: 5 } }])
      expect(yield* client.call("mcp___call_tool", { name: "ad", arguments: {} })).toMatchObject({ isError: true })
    })
  )

  it.effect("is held to a policy that the gateway alone was given", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* hostBehind({ p: { tools: ["echo"] } })
      const policy = Policy.layer({ decide: () => Effect.succeed(Policy.deny("not today")) })
      const client = yield* Effect.provide(connect(host, "legacy"), policy)
      expect(yield* client.call("echo")).toMatchObject({ isError: true, _meta: details("CallDenied", "not-sent") })
      expect(sent("p", "tools/call")).toEqual([])
    })
  )
})

describe("stdio", () => {
  it.effect.each([
    ["not json", -32700],
    ['[{"jsonrpc":"2.0","id":1,"method":"ping"}]', -32600],
    ['{"id":7,"method":"ping"}', -32600, 7],
    ['{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600],
    [`{"text":"${"x".repeat(3000)}"}`, -32600]
  ])("refuses a bad line, and goes on (%#)", ([line, code, id = null]) =>
    Effect.gen(function* () {
      const { host } = yield* hostBehind({ p: { tools: ["echo"] } })
      const client = yield* connect(host, "legacy", {}, { limits: { messageBytes: 1000 } })
      yield* client.write(`${line}\n`)
      expect(client.messages.slice(1)).toMatchObject([{ id, error: { code } }])
      expect((yield* client.call("echo")).content).toHaveLength(1)
    })
  )

  it.effect("runs nothing for an id that is in use, or past the limit", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* hostBehind({ p: { tools: ["echo"], on: { "tools/call": () => Effect.never } } })
      const client = yield* connect(host, "legacy", {}, { limits: { requests: 1 } })
      const id = yield* client.begin("tools/call", { name: "echo" })
      yield* client.send({ id, method: "tools/call", params: { name: "echo" } })
      expect(client.replyTo(id).error.message).toContain("still being served")
      expect((yield* client.call("echo")).error.message).toContain("limits.requests (1)")
      expect(sent("p", "tools/call")).toHaveLength(1)
    })
  )

  it.effect("answers what is open when its input ends, for 5 seconds", () =>
    Effect.gen(function* () {
      const on = { "tools/call": ({ params }) => Effect.sleep(params.arguments.ms) }
      const { host, servers } = yield* hostBehind({ p: { tools: ["wait"], on } })
      const client = yield* connect(host, "modern")
      const [quick, ...slow] = yield* Effect.forEach([1000, 9000, 9000], (ms) =>
        client.begin("tools/call", { name: "wait", arguments: { ms } })
      )
      yield* Effect.andThen(client.end, Effect.forEach(["1 second", "4 seconds"], advance))
      yield* Fiber.join(client.serving)
      expect(client.replyTo(quick).result.content).toHaveLength(1)
      for (const id of slow) expect(client.replyTo(id).error.message).toContain("was given up, and may have run")
      expect(cancelled(servers.p)).toHaveLength(2)
    })
  )

  it.effect("hands its last replies to an output that is full, and ends", () =>
    Effect.gen(function* () {
      const { host } = yield* hostBehind({ p: { tools: ["wait"], on: { "tools/call": Reply.silence } } })
      const lines = [
        { id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {} } },
        { id: 2, method: "tools/call", params: { name: "wait" } }
      ].map((message) => Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`))
      const written = []
      const full = Sink.forEach((bytes) =>
        Effect.andThen(
          Effect.sync(() => written.push(bytes)),
          Effect.never
        )
      )
      const serving = yield* Gateway.stdio().pipe(
        Effect.provide(Stdio.layerTest({ stdin: Stream.fromIterable(lines), stdout: () => full })),
        Effect.provideService(McpHost.McpHost, host),
        Effect.forkScoped
      )
      yield* Effect.forEach(["0 millis", "5 seconds", "500 millis", "500 millis"], advance)
      yield* Fiber.join(serving)
      expect(written.map((bytes) => JSON.parse(Buffer.from(bytes).toString()).id)).toEqual([1, 2])
    })
  )
})

it.effect("a name stays with its server in a later run that declares other capabilities", () =>
  Effect.gen(function* () {
    const [store, { peers }] = [storeOf(), serversOf({ a: { tools: ["echo"] }, b: { tools: ["echo"] } })]
    const owner = (own) =>
      store.run(own, (host) => Effect.map(Effect.andThen(host.tools, host.tool("echo")), ({ peer }) => peer))
    expect([
      yield* owner({ b: peers.b }),
      yield* owner(peers),
      yield* Effect.provide(owner(peers), Gateway.layerInput)
    ]).toEqual(["b", "b", "b"])
  })
)

it.effect.each([-32020, -32021, -32022])("a legacy tool's error %i is no refusal to a modern client", (code) =>
  Effect.gen(function* () {
    const on = { "tools/call": Reply.error(code, "No luck") }
    const { host } = yield* hostBehind({ p: { era: "legacy", tools: ["echo"], on } })
    const client = yield* connect(host, "modern")
    expect((yield* client.call("echo")).error).toEqual({ code: -32603, message: "No luck" })
  })
)

it.effect("a later round whose server has been removed may have run", () =>
  Effect.gen(function* () {
    const { host } = yield* hostBehind({ p: { era: "modern", tools: ["echo"] } })
    const client = yield* connect(host, "modern")
    yield* client.result("tools/list")
    yield* host.removePeer("p")
    expect(yield* client.call("echo", {}, { requestState: "earlier" })).toMatchObject({
      isError: true,
      _meta: details("PeerUnavailable", "may-have-run")
    })
  })
)

it.effect("a legacy client has no rounds, whatever its request holds", () =>
  Effect.gen(function* () {
    const client = yield* connect((yield* hostBehind({ p: { tools: ["echo"] } })).host, "legacy")
    expect((yield* client.call("other", {}, { inputResponses: {} })).error.code).toBe(-32602)
  })
)
