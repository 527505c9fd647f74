/** `mcp-host login` and `mcp-host logout`. */
import { expect, it, vi } from "@effect/vitest"
import { NodeTokenStore } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { run, setUp } from "../cli/support.ts"
import * as Site from "./Site.ts"

/** Two entries for one protected URL, and a browser that agrees to every login. */
const twoEntries = Effect.gen(function* () {
  const { url } = yield* Site.make
  const browser = join(setUp({ work: { url }, home: { url } }).home, "browser")
  writeFileSync(browser, `#!${process.execPath}\nfetch(process.argv[2])`, { mode: 0o755 })
  vi.stubEnv("BROWSER", browser)
  vi.spyOn(console, "error").mockReturnValue()
  yield* Effect.addFinalizer(() => Effect.sync(() => vi.restoreAllMocks()))
})

const cli = (...args: Array<string>) => Effect.promise(() => run(args))

it.live("each entry has its own login, and its own logout", () =>
  Effect.gen(function* () {
    yield* twoEntries
    for (const peer of ["work", "home"]) yield* cli("login", peer)
    const [work, home] = [yield* cli("call", "work/whoami"), yield* cli("call", "home/whoami")]
    expect([work.code, home.code]).toEqual([0, 0])
    expect(work.stdout).not.toBe(home.stdout)
    yield* cli("logout", "work")
    expect((yield* cli("call", "work/whoami")).stderr).toContain("needs login")
    expect((yield* cli("call", "home/whoami")).stdout).toBe(home.stdout)
  })
)

it.live("a login that cannot be stored is a failure", () =>
  Effect.gen(function* () {
    yield* twoEntries
    const store = yield* Effect.provide(KeyValueStore, NodeTokenStore.layer())
    vi.spyOn(store, "set").mockReturnValue(Effect.fail(new KeyValueStoreError({ method: "set", message: "disk full" })))
    const { code, stdout, stderr } = yield* cli("login", "work")
    expect([code, stdout]).toEqual([1, ""])
    expect(stderr).toContain("the token store failed (disk full)")
  })
)
