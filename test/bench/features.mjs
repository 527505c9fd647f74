// Each feature through the interface that users call, in both eras, at a usual size and at ten times that.
// Run with a feature's name and a number of runs, this measures one and prints it.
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
import {
  configFile,
  duration,
  isolated,
  median,
  printTable,
  repeated,
  sample,
  targetOf,
  time,
  warmUp
} from "./measure.mjs"

/** Prepares runs of `step(host, index, size)` against the minimal server. */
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
    return (count) => runtime.runPromise(loop(count, inFlight(size), (index) => step(host, index, size)))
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

const withTasks = { ...concurrently, server: () => ({ tasks: true }) }

const detached = (host, index) =>
  expecting(
    Effect.flatMap(host.startTask("echo", { text: `${index}` }), (handle) => host.awaitTask(handle)),
    textOf,
    `${index}`
  )

const loadSkill = (host, _, size) =>
  Effect.gen(function* () {
    const { paths, readFile } = yield* host.loadSkill(yield* host.skill("peer", "skill://skill-0/SKILL.md"))
    check((yield* Effect.forEach(paths, (path) => readFile(path))).length, size - 1)
  })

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

/** Calls a tool that gives a result of this size, and checks that the model gets its start. */
const largeResult = (name) => (host, _, size) =>
  Effect.gen(function* () {
    const [outcome] = yield* Stream.runCollect(yield* (yield* McpToolkit.all).handle(name, { size }))
    check(outcome.modelOutput[0].text.length > 10_000, true)
  }).pipe(Effect.provideService(McpHost.McpHost, host))

const changing = (tools) => ({ tools, changing: "one" })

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

const measures = {
  "tool call; N in flight": { eras: both, sizes: [64, 640], prepare: served(echo, concurrently) },
  "tool call past a policy; N in flight": {
    eras: both,
    sizes: [64, 640],
    prepare: served(echo, { ...concurrently, provided: Policy.layer({ decide: () => Effect.succeed(Policy.allow) }) })
  },
  "tool call, 64 in flight; N contexts": {
    eras: both,
    sizes: [100, 1000],
    prepare: served((host, index, size) => AuthContext.provide({ key: `user ${index % size}` })(echo(host, index)), {
      multiUser: true,
      inFlight: () => 64,
      isWarmed: true
    })
  },
  "first call of a new context; N tools": {
    eras: both,
    sizes: [50, 500],
    prepare: served((host, index) => AuthContext.provide({ key: `${Math.random()}` })(echo(host, index)), {
      multiUser: true,
      server: (tools) => ({ tools })
    })
  },
  "resource read; N in flight": {
    eras: both,
    sizes: [64, 640],
    prepare: served((host, index) => read(host, `file:///${index}`), concurrently)
  },
  "cached resource read; N resources": {
    eras: ["modern"],
    sizes: [500, 5000],
    prepare: served((host, index, size) => read(host, `file:///${index % size}`), {
      server: () => cached(200),
      isWarmed: true
    })
  },
  "cached host.tools; N tools": {
    eras: both,
    sizes: [2000, 20_000],
    prepare: served((host, _, size) => expecting(host.tools, (tools) => tools.length, size), { server: cached })
  },
  "prompt; N in flight": {
    eras: both,
    sizes: [64, 640],
    prepare: served(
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
    prepare: served((host) => expecting(host.callTool("ask"), textOf, "given"), { ...concurrently, provided: form })
  },
  "call with N progress reports": { eras: both, sizes: [100, 1000], prepare: served(progress) },
  "subscribe, and hear N notifications": { eras: both, sizes: [100, 1000], prepare: served(notifications) },
  "call that becomes a task; N in flight": { eras: both, sizes: [64, 640], prepare: served(echo, withTasks) },
  "start a task, and await its handle; N in flight": {
    eras: both,
    sizes: [64, 640],
    prepare: served(detached, withTasks)
  },
  "list N skills of 5 files": {
    sizes: [20, 200],
    prepare: served((host, _, size) => expecting(host.skills("peer"), ({ length }) => length, size), {
      server: (skills) => ({ skills })
    })
  },
  "load a skill, and read its N files": {
    sizes: [5, 50],
    prepare: served(loadSkill, { server: (skillFiles) => ({ skills: 1, skillFiles }) })
  },
  "output check; N rows": {
    eras: both,
    sizes: [1000, 10_000],
    prepare: served((host, _, size) =>
      expecting(host.callTool("rows", { size }), (result) => result.structuredContent.rows.length, size)
    )
  },
  "callToolAs; N rows": {
    eras: both,
    sizes: [1000, 10_000],
    prepare: served((host, _, size) =>
      expecting(host.callToolAs(Rows, "rows", { size }), ({ rows }) => rows.length, size)
    )
  },
  "crash, restart and call; N tools": {
    eras: both,
    sizes: [200, 2000],
    prepare: served(
      (host, index) => Effect.all([Effect.flip(host.callTool("exit")), host.refresh("peer"), echo(host, index)]),
      {
        server: (tools) => ({ tools })
      }
    )
  },
  "AI toolkit call; N tools offered": { eras: both, sizes: [200, 2000], prepare: served(inFull, { server: cached }) },
  "AI toolkit call after a change; N tools offered": {
    sizes: [200, 2000],
    prepare: served(inFull, { server: changing })
  },
  "AI toolkit call; a text of N characters": {
    sizes: [100_000, 1_000_000],
    prepare: served(largeResult("blob"), { server: () => cached(20) })
  },
  "AI toolkit call; N rows": {
    sizes: [1000, 10_000],
    prepare: served(largeResult("rows"), { server: () => cached(20) })
  },
  "AI toolkit call past the budget; N tools": {
    eras: both,
    sizes: [200, 2000],
    prepare: served(pastBudget, { server: cached })
  },
  "AI toolkit call past the budget, after a change; N tools": {
    sizes: [200, 2000],
    prepare: served(pastBudget, { server: changing })
  },
  "read a config file; N servers": {
    sizes: [20, 200],
    prepare: (_, size) => {
      const entries = Array.from({ length: size }, (_, index) => [
        `s${index}`,
        { command: "server", args: ["${HOME}"], env: { A: "b" } }
      ])
      const reading = Effect.provide(ConfigFile.read(configFile(Object.fromEntries(entries))), NodeServices.layer)
      return repeated(async () => check((await Effect.runPromise(reading)).names.length, size))
    }
  },
  "diff, a tenth changed; N tools": {
    sizes: [2000, 20_000],
    prepare: async (_, size) => {
      const [before, after] = [await snapshotOf(size), await snapshotOf(size, { description: "new" })]
      return repeated(() => check(CatalogDiff.diff(before, after).length, size / 10))
    }
  }
}

/** The first use in this process, and then for each era and size the median of runs that take turns. */
const measure = async ({ eras = ["modern"], sizes, prepare }, runs) => {
  const cells = []
  let first
  for (const era of eras) {
    for (const size of sizes) {
      const run = await prepare(era, size)
      first ??= await time(() => run(1))
      cells.push({ era, run, ms: await warmUp(run, 700 / eras.length), times: [] })
    }
  }
  for (let done = 0; done < runs; done++) {
    for (const { run, ms, times } of cells) times.push((await sample(run, 120, ms)).ms)
  }
  const timesIn = (era) => cells.filter((cell) => cell.era === era).map(({ times }) => duration(median(times)))
  return [duration(first.ms), ...both.map((era) => timesIn(era).join(" / ") || "–")]
}

export const features = ({ runs, only }) => {
  const rows = Object.entries(measures)
    .filter(([name]) => only.test(name))
    .map(([name, { sizes }]) => [
      name,
      sizes.map((size) => size.toLocaleString("en")).join(" / "),
      ...isolated("features.mjs", name, runs)
    ])
  printTable(["Time for one", "N", "First use", "Modern", "Legacy"], rows)
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [name, runs] = process.argv.slice(2)
  console.log(JSON.stringify(await measure(measures[name], Number(runs))))
  process.exit()
}
