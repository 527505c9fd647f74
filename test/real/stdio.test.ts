import { describe, expect, it } from "@effect/vitest"
import { Effect, Logger } from "effect"
import { McpHost, Peer, Wire } from "effect-mcp-host"
import { NodeMcpHost, NodeSpawner } from "effect-mcp-host/node"
import { execFile } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { fixture, isRunning, recordIn, scratch } from "../fixtures/stdio/support.ts"
import { connectTo } from "../peer/connect.ts"

const root = join(import.meta.dirname, "../..")
const published = (name: string) => join(root, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`)
const recording = ["--import", pathToFileURL(fixture("recorder.mjs")).href]
const legacy = ["everything", "filesystem", "memory"]
const eras = { dual: "modern", everything: "legacy", filesystem: "legacy", memory: "legacy", modern: "modern" }

/** One config of five servers, each recording its starts and what it is sent, and a call to each with its answer. */
const setUp = Effect.fnUntraced(function* (allowlist: ReadonlyArray<string>) {
  const folder = yield* scratch
  const programs = {
    everything: [published("everything"), "stdio"],
    filesystem: [published("filesystem"), folder],
    memory: [published("memory")],
    modern: [fixture("sdk.mjs"), "modern"],
    dual: [fixture("sdk.mjs"), "dual"]
  }
  const records = Object.fromEntries(Object.keys(programs).map((name) => [name, recordIn(folder, name)]))
  const entries = Object.entries(programs).map(([name, args]) => [
    name,
    {
      command: process.execPath,
      args: [...recording, ...args],
      env: { RECORD_TO: records[name].file, MEMORY_FILE_PATH: join(folder, "graph.jsonl") },
      // A busy machine must not turn a slow start into silence.
      probeTimeoutMs: 50_000,
      ...(allowlist.includes(name) && { allowLegacy: true })
    }
  ])
  const [config, note] = [join(folder, "mcp.json"), join(folder, "note.txt")]
  writeFileSync(config, JSON.stringify({ mcpServers: Object.fromEntries(entries) }))
  writeFileSync(note, "a note")
  const calls = [
    ["dual", "greet", { who: "you" }, "dual greets you"],
    ["everything", "echo", { message: "hello" }, "hello"],
    ["filesystem", "read_text_file", { path: note }, "a note"],
    ["memory", "create_entities", { entities: [{ name: "kettle", entityType: "thing", observations: [] }] }, "kettle"],
    ["modern", "modern/greet", { who: "you" }, "modern greets you"]
  ]
  /** Each server has run once (those in `again` twice) and has ended. Only `initialized` ones got a handshake. */
  const expectRuns = (initialized: ReadonlyArray<string>, again: ReadonlyArray<string> = []) => {
    for (const [name, { recorded }] of Object.entries(records)) {
      const starts = again.includes(name) ? 2 : 1
      expect(recorded("pid").map(isRunning), name).toEqual(Array(starts).fill(false))
      expect(recorded("method")[0], name).toBe("server/discover")
      expect(
        recorded("method").filter((method) => method === "initialize"),
        name
      ).toHaveLength(initialized.includes(name) ? starts : 0)
    }
  }
  return { config, calls, expectRuns }
})

const withHost = (config, use) =>
  McpHost.McpHost.use(use).pipe(Effect.provide(NodeMcpHost.layerConfigFile(config)), Effect.provide(Logger.layer([])))

const cli = (config, ...args) =>
  Effect.callback((resume) => {
    execFile(
      process.execPath,
      [join(root, "dist/cli/main.js"), ...args, "--config", config, "--json"],
      (error, stdout, stderr) =>
        resume(Effect.sync(() => ({ code: error?.code ?? 0, output: JSON.parse(stdout), stderr })))
    )
  })

const expectCatalog = (tools, calls) =>
  expect(tools).toEqual(expect.arrayContaining(calls.map(([peer, name]) => expect.objectContaining({ peer, name }))))

const expectRefused = (peers) =>
  expect(peers.map(({ name, era, error }) => [name, era, error?._tag])).toEqual(
    Object.keys(eras).map((name) =>
      legacy.includes(name) ? [name, "unknown", "Ambiguous"] : [name, "modern", undefined]
    )
  )

describe("three published servers and two on the official SDK", () => {
  it.live("are listed and called through the library, each started once", () =>
    Effect.gen(function* () {
      // The dual-era server is allowlisted too, and must stay modern.
      const { config, calls, expectRuns } = yield* setUp([...legacy, "dual"])
      yield* withHost(
        config,
        Effect.fnUntraced(function* (host) {
          expectCatalog(yield* host.tools, calls)
          for (const [, name, args, text] of calls)
            expect(Wire.textOf((yield* host.callTool(name, args)).content)).toContain(text)
          const { peers, notices } = yield* host.status
          expect(Object.fromEntries(peers.map(({ name, era }) => [name, era]))).toEqual(eras)
          expect(notices.map(({ peer, _tag }) => `${peer} ${_tag}`).toSorted()).toEqual([
            "everything LegacyFallback",
            "filesystem LegacyFallback",
            "memory LegacyFallback",
            "modern Renamed"
          ])
        })
      )
      expectRuns(legacy)
    })
  )

  it.live("are refused by the library where they are legacy and not allowlisted", () =>
    Effect.gen(function* () {
      const { config, expectRuns } = yield* setUp([])
      expectRefused((yield* withHost(config, (host) => host.ready)).peers)
      expectRuns([])
    })
  )

  it.live("are listed and called through the CLI, each started once a command", () =>
    Effect.gen(function* () {
      const { config, calls, expectRuns } = yield* setUp([])
      const run = (...args) => cli(config, ...args, "--allow-legacy", legacy.join(","))
      const listed = yield* run("tools")
      expect(listed.code).toBe(0)
      expectCatalog(listed.output.tools, calls)
      expectRuns(legacy)

      for (const [name, args, text] of [
        ["everything/echo", "message=hello", "hello"],
        ["modern/greet", "who=you", "modern greets you"]
      ]) {
        const { code, output } = yield* run("call", name, args)
        expect([code, Wire.textOf(output.content)]).toEqual([0, expect.stringContaining(text)])
      }
      expectRuns(legacy, ["everything", "modern"])
    })
  )

  it.live("are refused by the CLI where they are legacy and not allowlisted, with the one flag that allows them", () =>
    Effect.gen(function* () {
      const { config, expectRuns } = yield* setUp([])
      const { code, output, stderr } = yield* cli(config, "status")
      expectRefused(output.peers)
      expect([code, stderr]).toEqual([1, expect.stringContaining(`--allow-legacy ${legacy.join(",")}`)])
      expectRuns([])
    })
  )
})

it.live("a dual-era server that starts with the probe and initialize both waiting ends up modern", () =>
  Effect.gen(function* () {
    const { file, recorded } = recordIn(yield* scratch)
    const peer = Peer.stdio({
      command: process.execPath,
      args: [...recording, fixture("sdk.mjs"), "dual"],
      env: { RECORD_TO: file },
      allowLegacy: true,
      probeTimeout: 1,
      legacyProbeTimeout: "50 seconds"
    })
    const client = yield* connectTo(peer)
    expect(Wire.textOf((yield* client.callTool("greet", { who: "you" })).content)).toBe("dual greets you")
    expect([client.era, recorded("pid").map(isRunning)]).toEqual(["modern", [false, true]])
    expect(recorded("method").slice(0, 3)).toEqual(["server/discover", "initialize", "server/discover"])
  }).pipe(Effect.provide(NodeSpawner.layer))
)
