/** Whole hosts against an authorization server that we did not write. */
import { expect, it } from "@effect/vitest"
import { Auth, AuthContext, McpHost, Peer, Wire } from "effect-mcp-host"
import { NodeBrowser, NodeHttp } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import * as Redacted from "effect/Redacted"
import { inAnotherProcess, storedText, withSleeps } from "./Driver.ts"
import * as OidcProvider from "./OidcProvider.ts"

const against = (
  name: string,
  dpop: boolean,
  body: (site: OidcProvider.Site) => Effect.gen.Return<void, unknown, any>
) =>
  it.live(`${name}${dpop ? ", with DPoP and nonces" : ""}`, () =>
    Effect.flatMap(OidcProvider.make({ dpop }), (site) => Effect.gen(() => body(site))).pipe(
      Effect.scoped,
      Effect.provide([NodeHttp.layer, KeyValueStore.layerMemory])
    )
  )

const hostAt = (url: string, auth: Auth.Auth<any> = Auth.oauth(), multiUser = false) =>
  McpHost.make({ multiUser, start: "onDemand", peers: { docs: Peer.http({ url, auth }) } })

/** Makes a call, and gives the provider's record of the token that it was made with. */
const call = (site: OidcProvider.Site, host: McpHost.Host) =>
  Effect.flatMap(host.callTool("docs/whoami"), ({ content }) => Effect.promise(() => site.find(Wire.textOf(content))))

const expire = (token: { destroy: () => Promise<void> }) => Effect.promise(() => token.destroy())

for (const dpop of [false, true]) {
  against("a login in a browser, refreshes in two processes, and a step-up", dpop, function* (site) {
    const person = NodeBrowser.layerWith({
      show: (page) => Effect.flatMap(site.visit(page), (callback) => Effect.promise(() => fetch(callback!)))
    })
    const host = yield* Effect.provide(hostAt(site.url), person)
    const first = yield* call(site, host)
    expect([first.accountId, first.scope, first.jkt !== undefined]).toEqual(["ann", "read", dpop])
    yield* expire(first)
    site.nonce = "second"
    yield* expire(yield* call(site, host))
    const elsewhere = yield* call(site, yield* inAnotherProcess(hostAt(site.url)))
    expect([elsewhere.jkt, (yield* call(site, host)).jti]).toEqual([first.jkt, elsewhere.jti])
    site.needs = "write"
    expect((yield* call(site, host)).scope).toBe("read write")
    const login = ["registration", "authorization_code"]
    expect(site.events).toEqual([...login, "refresh_token", "refresh_token", ...login])
  })

  against("a web application signs two users in, and revokes the tokens of one", dpop, function* (site) {
    const host = yield* hostAt(site.url, Auth.oauth(), true)
    const signIn = (key: string) =>
      host.beginLogin("docs", { redirectUri: "https://app.example/callback" }).pipe(
        Effect.flatMap((page) => site.visit(page, key)),
        Effect.flatMap((callback) => host.completeLogin(callback!)),
        Effect.andThen(call(site, host)),
        AuthContext.provide({ key })
      )
    const ann = yield* signIn("ann")
    const refreshToken = /"refreshToken":"(.+?)"/.exec(yield* storedText)![1]
    const bob = yield* signIn("bob")
    expect([ann.accountId, bob.accountId]).toEqual(["ann", "bob"])
    expect(site.events).toEqual(["registration", "authorization_code", "authorization_code"])

    const { RefreshToken } = site.provider
    const known = Effect.promise(() =>
      Promise.all([site.find(ann.jti), RefreshToken.find(refreshToken), site.find(bob.jti)])
    )
    expect((yield* known).map(Boolean)).toEqual([true, true, true])
    expect(yield* AuthContext.provide({ key: "ann" })(host.logout("docs"))).toEqual({ removed: true, revoked: true })
    expect((yield* known).map(Boolean)).toEqual([false, false, true])
  })

  against("the device flow waits for the person, and its login is refreshed", dpop, function* (site) {
    const polled = new Promise((resolve) =>
      site.provider.on(
        "grant.error",
        (_: unknown, { error }: any) => error === "authorization_pending" && resolve(error)
      )
    )
    let entered: Promise<unknown> | undefined
    const browser = Auth.Browser.of({
      begin: () => Effect.die("the device flow was not used"),
      showCode: ({ code, page }) =>
        Effect.sync(() => {
          expect(page.searchParams.get("user_code")).toBe(code)
          entered = polled.then(() => Effect.runPromise(site.visit(page)))
        })
    })
    const host = yield* hostAt(site.url).pipe(
      Effect.provideService(Auth.Browser, browser),
      withSleeps((ms) => ms === 5000 && entered !== undefined && Effect.promise(() => entered!))
    )
    const first = yield* call(site, host)
    yield* expire(first)
    expect([first.accountId, (yield* call(site, host)).jkt !== undefined]).toEqual(["ann", dpop])
    expect(site.events).toEqual(["registration", "device_code", "refresh_token"])
  })

  against("client credentials", dpop, function* (site) {
    const auth = Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("job-secret") })
    const token = yield* call(site, yield* hostAt(site.url, auth))
    expect([token.clientId, token.scope, token.jkt !== undefined]).toEqual(["job", "read", dpop])
  })
}
