// Signs in to the official Python SDK's own authorization server, from the CLI and from a web application.
// `python3` must have the package `mcp`.
import { Auth, AuthContext, McpHost, Peer, Wire } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import * as Redacted from "effect/Redacted"
import assert from "node:assert/strict"
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { test } from "node:test"
import { promisify } from "node:util"

const python = spawn("python3", ["-Wignore", join(import.meta.dirname, "server.py")], {
  stdio: ["ignore", "pipe", "inherit"]
})
const [line] = await Promise.race([once(python.stdout, "data"), once(python, "exit")])
assert(Buffer.isBuffer(line), "Put a python3 that has the package mcp first on PATH.")
const origin = String(line).trim()
const url = `${origin}/mcp`
const home = mkdtempSync(join(tmpdir(), "mcp-host-python-"))
process.on("exit", () => {
  python.kill("SIGKILL")
  rmSync(home, { recursive: true })
})

const counts = async () => (await fetch(`${origin}/counts`)).json()

/** `call` gives the scopes of the token that the server was sent. */
const refreshesAndRevokes = async (call, logout) => {
  assert.equal(await call(), "notes")
  const before = await counts()
  await fetch(`${origin}/expire`, { method: "POST" })
  assert.equal(await call(), "notes")
  assert.equal((await logout()).revoked, true)
  assert.deepEqual(await counts(), { refreshes: before.refreshes + 1, refreshTokens: before.refreshTokens - 1 })
  await assert.rejects(call, /needs login/)
}

await test("mcp-host login gets the required scope, which lasts until logout", async () => {
  const [config, browser] = [join(home, "mcp.json"), join(home, "browser.cjs")]
  writeFileSync(config, JSON.stringify({ mcpServers: { notes: { url, allowLegacy: true } } }))
  writeFileSync(browser, `#!${process.execPath}\nfetch(process.argv[2])`, { mode: 0o755 })
  const options = { env: { PATH: process.env.PATH, HOME: home, BROWSER: browser }, timeout: 30_000 }
  const main = join(import.meta.dirname, "../../dist/cli/main.js")
  const cli = async (...args) =>
    (await promisify(execFile)(process.execPath, [main, ...args, "--config", config, "--json"], options)).stdout

  await cli("login", "notes")
  await refreshesAndRevokes(
    async () => Wire.textOf(JSON.parse(await cli("call", "notes/scopes")).content),
    async () => JSON.parse(await cli("logout", "notes"))
  )
})

const redirectUri = "https://app.example/callback"

const drivesLogin = async (t, options) => {
  const peers = { notes: Peer.http({ url, allowLegacy: true, auth: Auth.oauth(options) }) }
  const runtime = ManagedRuntime.make(
    Layer.provide(NodeMcpHost.layer({ peers, multiUser: true }), [KeyValueStore.layerMemory, Logger.layer([])])
  )
  t.after(() => runtime.dispose())
  const host = await runtime.runPromise(McpHost.McpHost)
  const asAnn = (effect) => runtime.runPromise(AuthContext.provide({ key: "ann" })(effect))

  const page = await asAnn(host.beginLogin("notes", { redirectUri }))
  await asAnn(host.completeLogin((await fetch(page, { redirect: "manual" })).headers.get("location")))
  await refreshesAndRevokes(
    async () => Wire.textOf((await asAnn(host.callTool("notes/scopes"))).content),
    () => asAnn(host.logout("notes"))
  )
}

await test("so does a login that an application drives", (t) => drivesLogin(t))

for (const method of ["client_secret_basic", "client_secret_post"]) {
  await test(`so does that of a client that is already registered with ${method}`, async (t) => {
    const body = JSON.stringify({ redirect_uris: [redirectUri], scope: "notes", token_endpoint_auth_method: method })
    const client = await (await fetch(`${origin}/register`, { method: "POST", body })).json()
    await drivesLogin(t, { clientId: client.client_id, clientSecret: Redacted.make(client.client_secret) })
  })
}

python.kill("SIGKILL")
