// Each feature through the interface that users call, in both eras, at a usual size and at ten times that.
// Run with a feature's name, an era and a size, this measures one and prints it.
import { Effect, Fiber, Schema, Stream } from "effect"
import { AuthContext, CatalogDiff, ConfigFile, Input, McpHost, Policy, Snapshot } from "effect-mcp-host"
import { McpToolkit } from "effect-mcp-host/ai"
import { ScriptedServer } from "effect-mcp-host/testing"
import * as NodeServices from "@effect/platform-node/NodeServices"
import { fileURLToPath } from "node:url"
import { toolsOf } from "./catalog.mjs"
import { loop } from "./clients/effects.mjs"
import { check } from "./clients/loops.mjs"
import { hostOf, peerOf } from "./clients/ours.mjs"
import { configFile, repeated, steady, targetOf } from "./measure.mjs"

/** Measures `step(host, index, size)` against the minimal server. */
const served =
  (step, { server = () => ({}), provided, inFlight = () => 1, isWarmed = false, multiUser } = {}) =>
  async (era, size) => {
    const { runtime, host } = await hostOf(
      { peer: peerOf(await targetOf({ era, tools: 200, ...server(size) })) },
      provided,
      { multiUser }
    )
    await runtime.runPromise(AuthContext.operator(host.tools))
    await runtime.runPromise(loop(size, 64, (index) => (isWarmed ? step(host, index, size) : Effect.void)))
    const result = await steady(
      (count) => runtime.runPromise(loop(count, inFlight(size), (index) => step(host, index, size))),
      400
    )
    await runtime.dispose()
    return result
  }

const textOf = (result) => result.content[0].text
const expecting = (effect, read, expected) => Effect.map(effect, (value) => check(read(value), expected))
const echo = (host, index) => expecting(host.callTool("echo", { text: `${index}` }), textOf, `${index}`)
const read = (host, uri) => expecting(host.readResource("peer", uri), ({ contents }) => contents[0].text, uri)
const concurrently = { inFlight: (size) => size }
const Rows = Schema.Struct({ rows: Schema.Array(Schema.Struct({ id: Schema.Number, label: Schema.String })) })

const progress = (host, _, size) => {
  let last
  const onProgress = (report) => Effect.sync(() => (last = report.progress))
  return expecting(host.callTool("progress", { size }, { onProgress }), () => last, size)
}

const notifications = (host, _, size) =>
  Effect.gen(function* () {
    const pull = yield* Stream.toPull(host.subscribe("peer", "file:///a"))
    yield* pull
    const heard = yield* Effect.forkChild(pull)
    yield* host.callTool("touch", { size })
    check((yield* Fiber.join(heard))[0].reason, "changed")
  }).pipe(Effect.scoped)

/** Gets a toolkit as a turn does, and calls one of the tools that it offers. */
const turn = (toolkit, callOf) => (host, index) =>
  Effect.gen(function* () {
    const kit = yield* toolkit
    const [name, params] = callOf({ text: `${index}` })
    check(Object.hasOwn(kit.tools, name), true)
    const [outcome] = yield* Stream.runCollect(yield* kit.handle(name, params))
    check(textOf(outcome.result), `${index}`)
  }).pipe(Effect.provideService(McpHost.McpHost, host))

const inFull = turn(McpToolkit.make({ budget: { tools: Infinity, definitions: Infinity } }), (args) => ["echo", args])
const pastBudget = turn(McpToolkit.all, (args) => ["mcp___call_tool", { name: "echo", arguments: args }])
const changing = (tools) => ({ tools, changing: true })

const snapshotOf = async (size, describe) => {
  const tools = toolsOf(size).map((tool, index) => ({ ...tool, ...(index % 10 === 0 && describe) }))
  const { runtime, host } = await hostOf({ peer: ScriptedServer.make({ tools }).peer() })
  return Snapshot.make({
    tools: await runtime.runPromise(host.tools),
    peers: (await runtime.runPromise(host.status)).peers
  })
}

const both = ["modern", "legacy"]
const form = Input.layer({ form: () => Effect.succeed({ action: "accept", content: { name: "given" } }) })
const cached = (tools) => ({ tools, ttlMs: 3_600_000 })

export const features = {
  "tool call; N in flight": { eras: both, sizes: [64, 640], run: served(echo, concurrently) },
  "tool call past a policy; N in flight": {
    eras: both,
    sizes: [64, 640],
    run: served(echo, { ...concurrently, provided: Policy.layer({ decide: () => Effect.succeed(Policy.allow) }) })
  },
  "tool call, 64 in flight; N contexts": {
    eras: both,
    sizes: [100, 1000],
    run: served((host, index, size) => AuthContext.provide({ key: `user ${index % size}` })(echo(host, index)), {
      multiUser: true,
      inFlight: () => 64,
      isWarmed: true
    })
  },
  "first call of a new context; N tools": {
    eras: both,
    sizes: [50, 500],
    run: served((host, index) => AuthContext.provide({ key: `${Math.random()}` })(echo(host, index)), {
      multiUser: true,
      server: (tools) => ({ tools })
    })
  },
  "resource read; N in flight": {
    eras: both,
    sizes: [64, 640],
    run: served((host, index) => read(host, `file:///${index}`), concurrently)
  },
  "cached resource read; N resources": {
    eras: ["modern"],
    sizes: [500, 5000],
    run: served((host, index, size) => read(host, `file:///${index % size}`), {
      server: () => cached(200),
      isWarmed: true
    })
  },
  "cached host.tools; N tools": {
    eras: both,
    sizes: [2000, 20_000],
    run: served((host, _, size) => expecting(host.tools, (tools) => tools.length, size), { server: cached })
  },
  "prompt; N in flight": {
    eras: both,
    sizes: [64, 640],
    run: served(
      (host, index) =>
        expecting(
          host.getPrompt("greet", { text: `${index}` }),
          ({ messages }) => messages[0].content.text,
          `${index}`
        ),
      concurrently
    )
  },
  "call with a round of input; N in flight": {
    eras: both,
    sizes: [64, 640],
    run: served((host) => expecting(host.callTool("ask"), textOf, "given"), { ...concurrently, provided: form })
  },
  "call with N progress reports": { eras: both, sizes: [100, 1000], run: served(progress) },
  "subscribe, and hear N notifications": { eras: both, sizes: [100, 1000], run: served(notifications) },
  "output check; N rows": {
    eras: both,
    sizes: [1000, 10_000],
    run: served((host, _, size) =>
      expecting(host.callTool("rows", { size }), (result) => result.structuredContent.rows.length, size)
    )
  },
  "callToolAs; N rows": {
    eras: both,
    sizes: [1000, 10_000],
    run: served((host, _, size) => expecting(host.callToolAs(Rows, "rows", { size }), ({ rows }) => rows.length, size))
  },
  "crash, restart and call; N tools": {
    eras: both,
    sizes: [200, 2000],
    run: served(
      (host, index) => Effect.all([Effect.flip(host.callTool("exit")), host.refresh("peer"), echo(host, index)]),
      {
        server: (tools) => ({ tools })
      }
    )
  },
  "AI toolkit call; N tools offered": { eras: both, sizes: [200, 2000], run: served(inFull, { server: cached }) },
  "AI toolkit call after a change; N tools offered": { sizes: [200, 2000], run: served(inFull, { server: changing }) },
  "AI toolkit call past the budget; N tools": {
    eras: both,
    sizes: [200, 2000],
    run: served(pastBudget, { server: cached })
  },
  "AI toolkit call past the budget, after a change; N tools": {
    sizes: [200, 2000],
    run: served(pastBudget, { server: changing })
  },
  "read a config file; N servers": {
    sizes: [20, 200],
    run: (_, size) => {
      const entries = Array.from({ length: size }, (_, index) => [
        `s${index}`,
        { command: "server", args: ["${HOME}"], env: { A: "b" } }
      ])
      const reading = Effect.provide(ConfigFile.read(configFile(Object.fromEntries(entries))), NodeServices.layer)
      return steady(
        repeated(async () => check((await Effect.runPromise(reading)).names.length, size)),
        400
      )
    }
  },
  "diff, a tenth changed; N tools": {
    sizes: [2000, 20_000],
    run: async (_, size) => {
      const [before, after] = [await snapshotOf(size), await snapshotOf(size, { description: "new" })]
      return steady(
        repeated(() => check(CatalogDiff.diff(before, after).length, size / 10)),
        400
      )
    }
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [name, era, size] = process.argv.slice(2)
  console.log(JSON.stringify(await features[name].run(era, Number(size))))
  process.exit()
}
