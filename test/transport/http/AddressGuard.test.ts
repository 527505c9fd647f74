import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { Auth } from "effect-mcp-host"
import { PublicAddressesOnly } from "../../../src/transport/Address.ts"
import { inMemory, protectedBy, resolverOf } from "../../fixtures/http/Network.ts"
import { through } from "../../fixtures/http/Site.ts"

const publicIp = "93.184.216.34"
const message = expect.stringContaining("userPeers.allowPrivateAddresses")
const connect = (client, url: string, hosts?, options = {}) =>
  through(hosts === undefined ? client.layer : Layer.merge(client.layer, resolverOf(hosts)))
    .connect({ url }, options)
    .pipe(Effect.provideService(PublicAddressesOnly, true))

it.effect.each([
  "localhost",
  "a.localhost.",
  "0x7f.1",
  "10.0.0.1",
  "[fe80::1]",
  "[::ffff:192.168.0.1]",
  "mixed.example"
])("a user's URL at %s is refused before anything is sent", (host) =>
  Effect.gen(function* () {
    const client = inMemory()
    const hosts = { "mixed.example": [publicIp, "10.9.8.7"], localhost: [publicIp] }
    const error = yield* Effect.flip(connect(client, `https://${host}/mcp`, hosts, { allowLegacy: true }))
    expect(error).toMatchObject({ _tag: "InvalidConfig", key: "url", message })
    expect(error.message).not.toContain("10.9.8.7")
    expect(client.seen).toEqual([])
  })
)

it.effect("a name that does not resolve is unreachable, not refused", () =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(connect(inMemory(), "https://mcp.example", {}))
    expect(error).toMatchObject({ _tag: "TransportError", reason: "unreachable", outcome: "not-sent" })
  })
)

it.effect("each request is checked again, though its caller is not restricted", () =>
  Effect.gen(function* () {
    const [client, hosts] = [inMemory(), { "mcp.example": [publicIp] }]
    const peer = yield* connect(client, "https://mcp.example", hosts)
    yield* peer.callTool("echo")
    const sent = client.seen.length
    hosts["mcp.example"] = ["10.0.0.1"]
    expect(yield* Effect.flip(peer.callTool("echo"))).toMatchObject({ outcome: "not-sent", message })
    expect(client.seen).toHaveLength(sent)
  })
)

it.effect.each(["https://as.example", "https://10.0.0.1"])("OAuth cannot go to a private issuer, %s", (issuer) =>
  Effect.gen(function* () {
    const client = inMemory(protectedBy(issuer))
    const hosts = { "mcp.example": [publicIp], "as.example": ["10.0.0.1"] }
    const auth = Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("5ecret") })
    const error = yield* Effect.flip(connect(client, "https://mcp.example/mcp", hosts, { auth }))
    expect(error).toMatchObject({ _tag: "Unauthorized", message })
    expect(client.seen.filter(({ url }) => url.startsWith(issuer))).toEqual([])
  })
)

it.effect("with no resolver, only a public IP address or a name that nobody can register is used", () =>
  Effect.gen(function* () {
    for (const host of [publicIp, "mcp.example", "api.example.com"]) yield* connect(inMemory(), `https://${host}`)
    for (const host of ["intranet", "app.test", "notexample.com"]) {
      const error = yield* Effect.flip(connect(inMemory(), `https://${host}`))
      expect(error).toMatchObject({ _tag: "InvalidConfig", message: expect.stringContaining("a Dns service") })
    }
    for (const host of ["localhost", "10.0.0.1"])
      expect(yield* Effect.flip(connect(inMemory(), `https://${host}`))).toMatchObject({ message })
  })
)
