/** Saved lists with real servers, real logins and the files that `NodeMcpHost` keeps them in. */
import { afterEach, expect, it, vi } from "@effect/vitest"
import { Effect, Layer, Logger, Redacted } from "effect"
import { Auth, McpHost, Peer } from "effect-mcp-host"
import { NodeMcpHost, NodeTokenStore } from "effect-mcp-host/node"
import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { folder, person } from "../auth/Driver.ts"
import * as Site from "../auth/Site.ts"
import { names, noticed, row } from "../host/world.ts"

afterEach(() => vi.unstubAllEnvs())

const setUp = Effect.gen(function* () {
  vi.stubEnv("XDG_STATE_HOME", yield* folder)
  const directory = NodeTokenStore.defaultDirectory()
  const files = () =>
    readdirSync(directory).flatMap((name) => (name.startsWith("mcp-data-") ? join(directory, name) : []))
  const run = (p, use, provided = Layer.empty) =>
    Effect.provide(
      McpHost.McpHost.use(use),
      Layer.provide(NodeMcpHost.layer({ start: "lazy", peers: { p } }), [Logger.layer([]), provided]),
      { local: true }
    )
  const stateAfterListing = (p) =>
    run(p, (host) => Effect.map(Effect.andThen(host.tools, row(host)), ({ state }) => state))
  return { files, run, stateAfterListing }
})

const script = fileURLToPath(new URL("../cli/server.mjs", import.meta.url))
const command = (rest = {}) => Peer.stdio({ command: process.execPath, args: [script, "p"], ...rest })

it.live("a command's entry is a private file, keyed by its arguments, environment and folder", () =>
  Effect.gen(function* () {
    const { files, stateAfterListing } = yield* setUp
    const env = (key) => ({ env: { KEY: Redacted.make(key) } })
    const peers = [{}, { args: [script, "p", "changed"] }, env("first-key"), env("second-key"), { cwd: yield* folder }]
    const states = Effect.forEach(peers, (each) => stateAfterListing(command(each)), { concurrency: "unbounded" })
    expect(yield* states).toEqual(Array(5).fill("ready"))
    expect(yield* states).toEqual(Array(5).fill("idle"))
    for (const file of files()) {
      expect(statSync(file).mode & 0o777).toBe(0o600)
      expect(file + readFileSync(file, "utf8")).not.toContain("-key")
    }
  })
)

it.live("a list that repeats a secret is not saved, unless that is a plain word", () =>
  Effect.gen(function* () {
    const { run, stateAfterListing } = yield* setUp
    const p = command({ env: { KEY: Redacted.make("a long description") } })
    const notices = (host) =>
      Effect.repeat(Effect.delay(noticed(host, "ListsNotSaved"), 5), { until: (all) => all.length > 0 })
    const [{ message }] = yield* run(p, (host) => Effect.andThen(host.tools, notices(host)))
    expect(message).toContain("repeat one of the secrets")
    expect(yield* stateAfterListing(p)).toBe("ready")
    const word = command({ env: { KEY: Redacted.make("description") } })
    expect([yield* stateAfterListing(word), yield* stateAfterListing(word)]).toEqual(["ready", "idle"])
  })
)

it.live.each(["Auth.logout", "host.logout"])("%s removes a login's entry, also from a running host", (how) =>
  Effect.gen(function* () {
    const { files, run } = yield* setUp
    const site = yield* Site.make
    const p = Peer.http({ url: site.url, auth: Auth.oauth() })
    yield* run(p, (host) => host.tools, person)
    expect(readFileSync(files()[0], "utf8")).not.toContain("secret-")
    const requests = site.mcp.seen.length
    yield* run(
      p,
      Effect.fnUntraced(function* (host) {
        expect([yield* names(host.tools), site.mcp.seen.length]).toEqual([["whoami"], requests])
        yield* how === "host.logout"
          ? host.logout("p")
          : Effect.provide(Auth.logout({ url: site.url }), NodeMcpHost.layerPlatform)
        expect([files(), yield* host.tools]).toEqual([[], []])
      })
    )
    expect(files()).toEqual([])
  })
)

it.live("another token from the same Effect is not shown the first one's list", () =>
  Effect.gen(function* () {
    const { run } = yield* setUp
    const site = yield* Site.make
    site.as.access.set("good-token", "")
    let token = "good-token"
    const p = Peer.http({ url: site.url, auth: Auth.bearer(Effect.sync(() => Redacted.make(token))) })
    yield* run(p, (host) => host.tools)
    const lists = (host) =>
      Effect.all([names(host.tools), row(host), Effect.sync(() => (token = "bad-token")), host.tools])
    expect(yield* run(p, lists)).toMatchObject([["whoami"], { state: "idle" }, "bad-token", []])
  })
)
