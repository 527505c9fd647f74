import { expect, it, vi } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as TestClock from "effect/testing/TestClock"
import * as TestConsole from "effect/testing/TestConsole"
import { writeFileSync } from "node:fs"
import { Server } from "node:net"
import { join } from "node:path"
import { Browser } from "../../src/auth/oauth/Browser.ts"
import * as NodeBrowser from "../../src/node/NodeBrowser.ts"
import { folder } from "../auth/Driver.ts"
import { serve } from "../auth/Site.ts"

const page = new URL("https://as.example/login?state=s1&note=$(x);`y`'")
const begin = (redirectUri?: string) => Browser.use((browser) => browser.begin({ peer: "docs", redirectUri }))
const unseen = Effect.provide(NodeBrowser.layerWith({ show: () => Effect.void }))
const statusOf = (url: string, method = "GET") => Effect.promise(async () => (await fetch(url, { method })).status)

const usingBrowser = (command: string) =>
  Effect.acquireRelease(
    Effect.sync(() => vi.stubEnv("BROWSER", command)),
    () => Effect.sync(() => vi.unstubAllEnvs())
  )

it.effect("only the callback with the right state ends the wait", () =>
  Effect.gen(function* () {
    const { open, redirectUri } = yield* begin()
    const waiting = yield* Effect.forkChild(open(page), { startImmediately: true })
    expect(yield* statusOf(new URL("/favicon.ico?state=s1", redirectUri).href)).toBe(404)
    expect(yield* statusOf(`${redirectUri}?state=s1&code=posted`, "POST")).toBe(404)
    expect(yield* statusOf(`${redirectUri}?state=other&code=stray`)).toBe(400)
    expect(yield* statusOf(`${redirectUri}?error=access_denied`)).toBe(400)
    expect(yield* statusOf(`${redirectUri}?state=s1&code=right`)).toBe(200)
    expect((yield* Fiber.join(waiting)).get("code")).toBe("right")
  }).pipe(unseen)
)

it.effect.each(["0.0.0.0", "localhost.", "app.localhost"])("listens on 127.0.0.1 alone for the host %s", (host) =>
  Effect.gen(function* () {
    const listen = vi.spyOn(Server.prototype, "listen")
    yield* Effect.addFinalizer(() => Effect.sync(() => listen.mockRestore()))
    expect(new URL((yield* begin(`http://${host}:0/callback`)).redirectUri).hostname).toBe(host)
    expect(listen.mock.calls.map(([, address]) => address)).toEqual(["127.0.0.1"])
  }).pipe(unseen)
)

it.effect("gives its port back, takes a known one again, and moves on from one that is busy", () =>
  Effect.gen(function* () {
    const { redirectUri } = yield* Effect.scoped(begin())
    expect((yield* begin(redirectUri)).redirectUri).toBe(redirectUri)
    const busy = `${(yield* serve).origin}/callback`
    expect((yield* begin(busy)).redirectUri).not.toBe(busy)
  }).pipe(unseen)
)

it.effect("hands the address to the browser as one argument", () =>
  Effect.gen(function* () {
    const { open, redirectUri } = yield* begin()
    const command = join(yield* folder, "browser.mjs")
    const query = `new URLSearchParams({ state: "s1", args: JSON.stringify(process.argv.slice(2)) })`
    writeFileSync(command, `#!${process.execPath}\nawait fetch("${redirectUri}?" + ${query})`, { mode: 0o700 })
    yield* usingBrowser(command)
    expect(JSON.parse((yield* open(page)).get("args")!)).toEqual([page.href])
  }).pipe(Effect.provide(NodeBrowser.layer))
)

it.effect("prints the address where no browser starts, and waits five minutes", () =>
  Effect.gen(function* () {
    yield* usingBrowser(join(yield* folder, "missing"))
    const { open } = yield* begin()
    const waiting = yield* Effect.forkChild(Effect.flip(open(page)), { startImmediately: true })
    yield* TestClock.adjust("5 minutes")
    expect((yield* Fiber.join(waiting)).message).toBe("nobody finished the login within 5m")
    expect((yield* TestConsole.errorLines).join()).toContain(page.href)
  }).pipe(Effect.provide(NodeBrowser.layer))
)
