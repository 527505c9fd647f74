/** `mcp-host login` and `mcp-host logout`. */
import { expect, it, vi } from "@effect/vitest"
import { NodeTokenStore } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import { KeyValueStore, KeyValueStoreError } from "effect/persistence/KeyValueStore"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { begin, run, setUp, start } from "../cli/support.ts"
import { withShortPauses } from "./Driver.ts"
import * as Site from "./Site.ts"

/** Two entries for one protected URL, and a browser that agrees to every login. */
const twoEntries = Effect.gen(function* () {
  const site = yield* Site.make
  const { url } = site
  const browser = join(setUp({ work: { url }, home: { url } }).home, "browser")
  writeFileSync(browser, `#!${process.execPath}\nfetch(process.argv[2])`, { mode: 0o755 })
  vi.stubEnv("BROWSER", browser)
  vi.spyOn(console, "error").mockReturnValue()
  yield* Effect.addFinalizer(() => Effect.sync(() => vi.restoreAllMocks()))
  return site
})

const cli = (...args: Array<string>) => Effect.promise(() => run(args))

it.live("each entry has its own login, and its own logout", () =>
  Effect.gen(function* () {
    const { as } = yield* twoEntries
    for (const peer of ["work", "home"]) yield* cli("login", peer)
    const [work, home] = [yield* cli("call", "work/whoami"), yield* cli("call", "home/whoami")]
    expect([work.code, home.code]).toEqual([0, 0])
    expect(work.stdout).not.toBe(home.stdout)
    expect((yield* cli("logout", "work")).stdout).toBe('Signed out of "work". Its tokens are revoked.\n')
    expect([as.access.size, as.refresh.size]).toEqual([1, 1])
    expect((yield* cli("call", "work/whoami")).stderr).toMatch(/needs login[^]*mcp-host login work/)
    expect((yield* cli("status")).stdout).toMatch(/work +needs-login/)
    expect((yield* cli("call", "home/whoami")).stdout).toBe(home.stdout)
  })
)

it.live("a login that cannot be stored is a failure", () =>
  Effect.gen(function* () {
    yield* twoEntries
    const store = yield* Effect.provide(KeyValueStore, NodeTokenStore.layer())
    vi.spyOn(store, "set").mockReturnValue(Effect.fail(new KeyValueStoreError({ method: "set", message: "disk full" })))
    const { effect, seen } = begin(["login", "work"])
    expect([yield* withShortPauses(effect), seen.stdout]).toEqual([1, ""])
    expect(seen.stderr).toContain("the token store failed (disk full)")
  })
)

it.live("login signs in although only calls need a token, once, and says so if there is no login", () =>
  Effect.gen(function* () {
    const site = yield* twoEntries
    site.open = ["server/discover", "tools/list"]
    for (let round = 0; round < 2; round++) expect((yield* cli("login", "work")).stdout).toContain("Signed in")
    expect([(yield* cli("call", "work/whoami")).code, site.as.logins().length]).toEqual([0, 1])
    delete site.mcp.routes["/.well-known/oauth-protected-resource/mcp"]
    expect((yield* cli("login", "home", "--json")).json()).toEqual({ peer: "home", signedIn: false, tools: 1 })
    expect(site.mcp.to("/register")).toEqual([])
  })
)

it.live("over SSH, login uses the device flow where the server has it", () =>
  Effect.gen(function* () {
    const { as } = yield* twoEntries
    vi.stubEnv("BROWSER", "").stubEnv("SSH_CONNECTION", "a session")
    Site.offerDeviceFlow(as)
    const { code, stderr } = yield* cli("login", "work")
    expect([code, stderr]).toEqual([0, expect.stringContaining(`use the code ABCD:\n${as.origin}/enter`)])
    expect([(yield* cli("call", "work/whoami")).code, as.logins()]).toEqual([0, []])
  })
)

it.live("without one it takes a pasted address, and asks again for one that is not this login's", () =>
  Effect.gen(function* () {
    yield* twoEntries
    const { child, ended } = start(["login", "work", "--headless"])
    let shown = ""
    child.stderr.on("data", (chunk) => (shown += chunk))
    const until = (text: string) => Effect.promise(() => vi.waitUntil(() => shown.includes(text), 30_000))
    yield* until("Paste the address")
    const redirect = yield* Effect.promise(() => fetch(/http:\S+/.exec(shown)![0], { redirect: "manual" }))
    child.stdin.write("http://127.0.0.1/callback?state=other&code=other\n")
    yield* until("That is not the end of this login")
    child.stdin.write(` ${redirect.headers.get("location")}\n`)
    expect(yield* Effect.promise(() => ended)).toMatchObject({ code: 0, stdout: expect.stringContaining("Signed in") })
  })
)

it.live("an entry's OAuth options reach the login", () =>
  Effect.gen(function* () {
    const { as, url } = yield* twoEntries
    delete as.metadata.code_challenge_methods_supported
    as.reply = { token_type: "DPoP" }
    const oauth = { assumePkce: true, resource: false, dpop: true, authorizationParams: { login_hint: "ann" } }
    setUp({ work: { url, oauth } })
    expect(yield* cli("login", "work")).toMatchObject({ code: 0, stderr: "" })
    expect(as.logins().map((query) => [query.get("login_hint"), query.has("resource")])).toEqual([["ann", false]])
  })
)
