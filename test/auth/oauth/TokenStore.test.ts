/**
 * Records of format 1. Version 0.1.0 wrote those in `../format1`: a login with a registered client, one with a
 * configured client, and a pending demand for the scope `write`.
 */
import { expect, it } from "@effect/vitest"
import { Auth } from "effect-mcp-host"
import { NodeTokenStore } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import { copyFileSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { folder, inAnotherProcess, storedText, unreliableStore } from "../Driver.ts"

const url = new URL("https://mcp.example/mcp")
const issuer = "https://login.example"

const documents: Record<string, object> = {
  "/.well-known/oauth-protected-resource/mcp": { resource: url.href, authorization_servers: [issuer] },
  "/.well-known/oauth-authorization-server": {
    issuer,
    authorization_endpoint: `${issuer}/authorize`,
    token_endpoint: `${issuer}/token`,
    registration_endpoint: `${issuer}/register`,
    code_challenge_methods_supported: ["S256"]
  },
  "/register": { client_id: "new-client" },
  "/token": { access_token: "access-new", refresh_token: "refresh-new", token_type: "Bearer" }
}

/** A test with a copy of the old store, and an authorization server in memory that records its token requests. */
const withOldStore = (
  name: string,
  body: (sent: Array<object>) => Effect.gen.Return<void, unknown, HttpClient.HttpClient | KeyValueStore>
) =>
  it.live(name, () =>
    Effect.flatMap(folder, (directory) => {
      // The fixtures lack the extension, so that no formatter touches them.
      const fixtures = join(import.meta.dirname, "../format1")
      for (const key of readdirSync(fixtures)) copyFileSync(join(fixtures, key), join(directory, `${key}.json`))
      const sent: Array<object> = []
      const client = HttpClient.make((request, { pathname }) => {
        if (request.body._tag === "Uint8Array") {
          const form = new URLSearchParams(new TextDecoder().decode(request.body.body))
          sent.push({ ...Object.fromEntries(form), authorization: request.headers.authorization })
        }
        return Effect.succeed(HttpClientResponse.fromWeb(request, Response.json(documents[pathname])))
      })
      return Effect.gen(() => body(sent)).pipe(
        Effect.provideService(HttpClient.HttpClient, client),
        Effect.provide(NodeTokenStore.layer({ directory }))
      )
    })
  )

const tokenOf = (peer: string, options?: Auth.OAuthOptions) =>
  Auth.oauth(options)({ peer, url }).pipe(
    Effect.flatMap(({ headers }) => headers),
    Effect.map(({ authorization }) => authorization)
  )

const refresh = Effect.fnUntraced(function* (peer: string) {
  const { challenged, headers } = yield* Auth.oauth()({ peer, url })
  yield* challenged({ status: 401, wwwAuthenticate: undefined, sent: yield* headers, attempt: 1 })
})

withOldStore("each grant opens, with its refresh token and its client", function* (sent) {
  expect(yield* tokenOf("a")).toBe("Bearer access-1")
  expect(yield* tokenOf("b", { clientId: "configured-client" })).toBe("Bearer access-2")
  expect(yield* storedText).not.toContain('"grants"')
  yield* refresh("a")
  const authorization = `Basic ${btoa("registered-client:registered-secret")}`
  expect(sent).toMatchObject([{ refresh_token: "refresh-1", authorization }])
  expect(yield* tokenOf("a")).toBe("Bearer access-new")
})

withOldStore("the pending demand is met by the next login", function* () {
  const pages: Array<URL> = []
  const open = (page: URL) => {
    pages.push(page)
    return Effect.succeed(new URLSearchParams({ code: "code", state: page.searchParams.get("state")! }))
  }
  yield* Effect.provideService(tokenOf("a"), Auth.Browser, {
    begin: () => Effect.succeed({ redirectUri: "https://app.example/callback", open })
  })
  expect(pages.map(({ searchParams }) => Object.fromEntries(searchParams))).toMatchObject([{ scope: "read write" }])
})

withOldStore("of peers that start at once in several processes, one gets the login", function* () {
  const peers = ["a", "b", "c", "a", "b", "c"]
  const tokens = yield* Effect.forEach(peers, (peer) => inAnotherProcess(tokenOf(peer)), { concurrency: "unbounded" })
  expect(tokens.slice(0, 3).filter(Boolean)).toEqual(["Bearer access-1"])
  expect(tokens.slice(3)).toEqual(tokens.slice(0, 3))
  expect((yield* storedText).match(/refresh-1/g)).toHaveLength(1)
})

withOldStore("a store that cannot be written gives its access token, and stays whole", function* () {
  const before = yield* storedText
  const disk = yield* unreliableStore
  disk.failing.add("set")
  expect(yield* disk.provide(tokenOf("a"))).toBe("Bearer access-1")
  expect(yield* storedText).toBe(before)
})

withOldStore("a logout removes an old login, and leaves the issuer of the configured client", function* () {
  expect(yield* Auth.logout({ url, peer: "a" })).toBe(true)
  expect(yield* tokenOf("a")).toBeUndefined()
  expect(yield* KeyValueStore.use(({ keys }) => keys)).toEqual([expect.stringContaining("mcp-issuer-")])
})
