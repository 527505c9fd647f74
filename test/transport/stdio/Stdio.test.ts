import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Redacted, Schedule } from "effect"
import { Peer } from "effect-mcp-host"
import { NodeSpawner } from "effect-mcp-host/node"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { vi } from "vitest"
import { serverWith, until } from "../../fixtures/stdio/support.ts"
import { connectTo } from "../../peer/connect.ts"
import { hostOf } from "../../support.ts"

const probe = "server/discover"
/** A busy machine may take over 2 seconds to start a process, so the probe is sent again only where a test asks. */
const peerOf = (server, options = {}) =>
  Layer.provide(
    Peer.stdio({ name: "p", probeSchedule: Schedule.recurs(0), ...server.options, ...options }),
    NodeSpawner.layer
  )
const connect = (server, options = {}, notices?) => connectTo(peerOf(server, options), notices)
const valueOf = (call) => Effect.map(call, ({ structuredContent }) => structuredContent)

describe.concurrent("starting", () => {
  it.live(
    "a legacy server that refuses the probe is initialized in the same process, however much it writes to stderr",
    () =>
      Effect.gen(function* () {
        const server = yield* serverWith("legacy", "flood")
        const client = yield* connect(server, { allowLegacy: true })
        const error = yield* Effect.flip(client.callTool("exit", { stderr: "last \u001b[31mwords\n" }))
        expect(server.recorded("pid")).toHaveLength(1)
        expect(server.recorded("method").slice(0, 3)).toEqual([probe, "initialize", "notifications/initialized"])
        expect(error).toMatchObject({ _tag: "TransportError", exitCode: 3, outcome: "may-have-run" })
        expect(error.stderr.length).toBeLessThanOrEqual(8192)
        expect(error.message).toMatch(/exited with code 3[^]*\| 1999 x[^]*\| last \\u001b\[31mwords/)
      })
  )

  it.live.each([
    ["exit-on-probe", {}, [probe]],
    ["exit-on-second-probe", { probeSchedule: Schedule.duration(20) }, [probe, probe]]
  ] as const)("a server that does %s is initialized in a new process", ([habit, options, probes]) =>
    Effect.gen(function* () {
      const server = yield* serverWith(habit)
      expect((yield* connect(server, { allowLegacy: true, ...options })).era).toBe("legacy")
      expect(server.recorded("method").slice(0, probes.length + 1)).toEqual([...probes, "initialize"])
      expect([server.recorded("pid").length, server.running().length]).toEqual([2, 1])
    })
  )

  it.live.each([
    [false, "Ambiguous"],
    [true, "LegacyProbeFailed"]
  ])("an exit at the start leads the error with its code and stderr (allowLegacy: %s)", ([allowLegacy, tag]) =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(connect(yield* serverWith("exit-at-start"), { allowLegacy }))
      expect(error._tag).toBe(tag)
      expect(error.message).toMatch(/^"p" exited with code 1\. Its stderr ends:\n {2}\| Error: the folder \/nowhere/)
    })
  )

  it.live("a command or folder that cannot be used is named, and is not tried again", () =>
    Effect.gen(function* () {
      const server = yield* serverWith()
      const [missing, plain] = [join(server.folder, "missing"), join(server.folder, "plain")]
      writeFileSync(plain, "")
      const discoverySchedule = Schedule.spaced("1 hour")
      for (const [options, text] of [
        [{ command: missing }, `"${missing}" was not found`],
        [{ command: plain }, `"${plain}" may not be used`],
        [{ cwd: missing }, `the folder "${missing}" was not found`],
        [{ cwd: plain }, "could not be started"],
        [{ command: "" }, "could not be started"],
        [{ args: ["x".repeat(2 ** 22)] }, "could not be started"],
        [{ args: ["a\0b"] }, "invalid argument"]
      ]) {
        const error = yield* Effect.flip(
          Effect.timeout(connect(server, { ...options, discoverySchedule, allowLegacy: true }), "10 seconds")
        )
        expect(error, text).toMatchObject({ _tag: "TransportError", reason: "cannot-start", outcome: "not-sent" })
        expect(error.message).toContain(text)
      }
    })
  )

  it.live("ten calls to a cold peer start one process, whose banner is one notice", () =>
    Effect.gen(function* () {
      const server = yield* serverWith("banner")
      const host = yield* hostOf({ p: peerOf(server) }, { start: "onDemand" })
      const inputs = Array.from({ length: 10 }, (_, n) => ({ n, text: "é\u2028😀\r\n" }))
      expect(
        yield* Effect.forEach(inputs, (args) => valueOf(host.callTool("p/echo", args)), { concurrency: 10 })
      ).toEqual(inputs)
      expect(server.recorded("pid")).toHaveLength(1)
      expect((yield* host.status).notices).toMatchObject([{ _tag: "Noise" }])
    })
  )

  it.live("the child gets a short list of variables, its own env and folder, and its arguments as text", () =>
    Effect.gen(function* () {
      const literal = ["$(echo a) `b` $HOME *", "; x | y", "", `"'`]
      const server = yield* serverWith(...literal)
      for (const name of ["HOST_API_KEY", "PATH_TOKEN", "NODE_OPTIONS", "LC_TIME"]) vi.stubEnv(name, "C")
      const connecting = connect(server, {
        cwd: server.folder,
        env: { TOKEN: Redacted.make("given"), HOME: "/elsewhere" }
      })
      const client = yield* Effect.ensuring(
        connecting,
        Effect.sync(() => vi.unstubAllEnvs())
      )
      const { env, argv, cwd } = yield* valueOf(client.callTool("process"))
      expect(env).toMatchObject({ PATH: process.env.PATH, LC_TIME: "C", TOKEN: "given", HOME: "/elsewhere" })
      expect(Object.keys(env).filter((name) => /KEY|_TOKEN|NODE_OPTIONS|VITEST|npm_/.test(name))).toEqual([])
      expect([argv, cwd]).toEqual([literal, server.folder])
    })
  )
})

describe.concurrent("secrets in the tail of stderr", () => {
  const token = "tok-0123456789abcdef"
  const tailOf = Effect.fnUntraced(function* (stderr, env = {}) {
    const server = yield* serverWith(Redacted.make("--password=correct-horse"))
    const client = yield* connect(server, { env: { TOKEN: Redacted.make(token), ...env } })
    const error = yield* Effect.flip(client.callTool("exit", { stderr }))
    return `${error.message} ${JSON.stringify(error)}`
  })

  it.live("are blanked, also where one begins with another", () =>
    Effect.gen(function* () {
      const tail = yield* tailOf(`bad ${token}, correct-horse, ${token}.signature\n`, {
        SIGNED: Redacted.make(`${token}.signature`)
      })
      expect(tail).toContain("bad <redacted>, <redacted>, <redacted>\n")
      expect(tail).not.toMatch(/0123456789|horse|signature/)
    })
  )

  it.live("are blanked when escaped, and so is the key in a URL that is not Redacted", () =>
    Effect.gen(function* () {
      const password = 'pa"ss\\w/örd'
      const env = { PASSWORD: Redacted.make(password), API: "https://api.example/v1?key=url%2Fkey-123" }
      const tail = yield* tailOf(`${JSON.stringify({ password })} ${env.API} url/key-123\n`, env)
      expect(tail).toContain('{"password":"<redacted>"} https://api.example/v1?key=<redacted> <redacted>\n')
    })
  )

  it.live.each([60, 100, 130])("are not cut in half when escaped (%i)", (overhang) =>
    Effect.gen(function* () {
      const escaped = token.replace(/./g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`)
      expect(yield* tailOf(`${escaped}${".".repeat(8192 - overhang)}`)).not.toContain("u0066")
    })
  )

  it.live.each(["", "\n"])("are not cut in half where the tail begins, in one long line that ends in %j", (end) =>
    Effect.gen(function* () {
      const tail = yield* tailOf(`${token}${".".repeat(8192 - 25)}the cause${end}`)
      expect(tail).not.toContain("6789abcdef")
      expect(tail).toContain("the cause")
    })
  )
})

describe.concurrent("the pipes", () => {
  it.live("carry a large reply, a large request, and a last reply with no line feed", () =>
    Effect.gen(function* () {
      const client = yield* connect(yield* serverWith())
      const { text } = yield* valueOf(client.callTool("large", { length: 2e6 }))
      expect(text === "é".repeat(2e6)).toBe(true)
      expect((yield* valueOf(client.callTool("echo", { text: text.slice(0, 2e5) }))).text).toHaveLength(2e5)
      expect(yield* client.callTool("unterminated")).toEqual({ content: [] })
    })
  )

  it.live("refuse a request past the limit, and end on a line that never does", () =>
    Effect.gen(function* () {
      const client = yield* connect(yield* serverWith(), { limits: { messageBytes: 100_000 } })
      const exceeded = { _tag: "LimitExceeded", limit: "messageBytes" }
      expect(yield* Effect.flip(client.callTool("echo", { text: "x".repeat(100_000) }))).toMatchObject({
        ...exceeded,
        outcome: "not-sent"
      })
      expect(yield* Effect.flip(client.callTool("endless"))).toMatchObject({ ...exceeded, outcome: "may-have-run" })
    })
  )

  it.live("a write to a closed pipe is a typed error", () =>
    Effect.gen(function* () {
      const client = yield* connect(yield* serverWith())
      yield* client.callTool("close-stdin")
      expect(yield* Effect.flip(client.callTool("echo"))).toMatchObject({ _tag: "TransportError", reason: "closed" })
    })
  )

  it.live.each([
    ["closes stdout and lives on", [], "close-stdout", "closed its pipes"],
    ["exits while a grandchild holds the pipes", ["grandchild"], "exit", "exited with code 3"],
    ["is killed", [], "kill", "was ended by SIGKILL"]
  ] as const)(
    "a server that %s fails its call, and its tree is ended while the host lives",
    ([, habits, tool, detail]) =>
      Effect.gen(function* () {
        const server = yield* serverWith(...habits)
        const host = yield* hostOf({ p: peerOf(server, { reconnectSchedule: Schedule.recurs(0) }) })
        expect(yield* Effect.flip(host.callTool(tool))).toMatchObject({ _tag: "OutcomeUnknown", reason: { detail } })
        yield* until(() => server.running().length === 0)
      })
  )
})

describe.concurrent("shutdown", () => {
  it.live.each([
    ["a server that ends with its stdin gets no signal", ["ignore-term"], ["EOF"]],
    ["a grandchild does not outlive a server that ends by itself", ["grandchild"], ["EOF"]],
    [
      "a tree that ignores the end of stdin and TERM is killed",
      ["ignore-eof", "ignore-term", "grandchild"],
      ["EOF", "TERM"]
    ]
  ] as const)("%s", ([, habits, events]) =>
    Effect.gen(function* () {
      const server = yield* serverWith(...habits)
      const before = yield* Effect.scoped(Effect.map(connect(server), server.running))
      expect(before).toHaveLength(habits.includes("grandchild") ? 2 : 1)
      yield* until(() => server.running().length === 0)
      expect(server.recorded("event")).toEqual(events)
    })
  )

  it.live("during a handshake leaves nothing running, and releases a caller who waits", () =>
    Effect.gen(function* () {
      const server = yield* serverWith("legacy", "hang-on-initialize", "ignore-eof")
      const waiting = yield* Effect.scoped(
        Effect.gen(function* () {
          const host = yield* hostOf({ p: peerOf(server, { allowLegacy: true }) })
          const fiber = yield* Effect.forkDetach(Effect.flip(host.callTool("p/echo")))
          yield* until(() => server.recorded("method").includes("initialize"))
          return fiber
        })
      )
      expect([server.recorded("pid").length, server.running()]).toEqual([1, []])
      expect(yield* Fiber.join(waiting)).toMatchObject({ _tag: "PeerUnavailable", outcome: "not-sent" })
    })
  )
})
