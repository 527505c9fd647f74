import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { Auth, AuthContext } from "effect-mcp-host"
import { KeyValueStore } from "effect/persistence"
import { inMemory, protectedBy } from "../../fixtures/http/Network.ts"
import { through } from "../../fixtures/http/Site.ts"

const url = "http://mcp.example/mcp"
const key = Redacted.make("5ecret")
const naming = { message: expect.stringContaining('"allowInsecureHttp": true') }
const hostFor = (client, options) =>
  through(Layer.merge(client.layer, KeyValueStore.layerMemory)).hostFor({ url }, options, {
    multiUser: true,
    start: "onDemand"
  })
const call = (client, options, credentials?) =>
  Effect.flatMap(hostFor(client, options), (host) =>
    AuthContext.provide({ key: "ann", credentials })(host.callTool("site/echo"))
  )

it.effect.each([
  ["a header", { headers: { "X-Key": "5ecret" } }],
  ["a query", { url: `${url}?key=5ecret` }],
  ["a Redacted URL", { url: Redacted.make(`${url}/5ecret`) }],
  ["a bearer token", { auth: Auth.bearer(key) }],
  ["a context's token", {}, { site: key }]
])("%s goes to a remote http:// URL only with allowInsecureHttp", ([, options, credentials]) =>
  Effect.gen(function* () {
    const client = inMemory()
    const error = yield* Effect.flip(call(client, options, credentials))
    expect(error).toMatchObject(naming)
    expect(error.message).not.toContain("5ecret")
    expect(client.seen).toEqual([])
    yield* call(client, { ...options, allowInsecureHttp: true }, credentials)
    expect([client.seen.at(-1).url, ...Object.values(client.seen.at(-1).headers)].join()).toContain("5ecret")
  })
)

it.effect.each(["https://mcp.example", "http://localhost.", "http://[::1]"])("credentials may go to %s", (origin) =>
  call(inMemory(), { url: `${origin}/mcp?a=1`, headers: { a: key }, auth: Auth.bearer(key) })
)

it.effect("a peer with OAuth that is never challenged needs no option", () => call(inMemory(), { auth: Auth.oauth() }))

it.effect("a challenge over http:// starts no OAuth without the option, and succeeds with it", () =>
  Effect.gen(function* () {
    const client = inMemory(protectedBy("http://as.example"))
    const auth = Auth.clientCredentials({ clientId: "job", clientSecret: key })
    expect(yield* Effect.flip(call(client, { auth }))).toMatchObject(naming)
    expect(new Set(client.seen.map((request) => request.url))).toEqual(new Set([url]))
    expect(yield* Effect.flip(call(client, { auth, url: "https://mcp.example/mcp" }))).toMatchObject(naming)
    expect(client.seen.filter((request) => request.url.includes("as.example"))).toEqual([])
    yield* call(client, { auth, allowInsecureHttp: true })
  })
)

it.effect.each(["localhost.", "as.localhost", "0.0.0.0", "[::ffff:127.0.0.1]", "[::]"])(
  "a remote server cannot send OAuth to this machine as %s",
  (host) =>
    Effect.gen(function* () {
      const client = inMemory(protectedBy(`https://${host}`))
      const auth = Auth.clientCredentials({ clientId: "job", clientSecret: key })
      const error = yield* Effect.flip(call(client, { auth, url: "https://mcp.example/mcp" }))
      expect(error.message).toContain("is on this machine")
      expect(client.seen.filter((request) => !request.url.startsWith("https://mcp.example/"))).toEqual([])
    })
)
