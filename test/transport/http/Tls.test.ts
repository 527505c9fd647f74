import { describe, expect, it, vi } from "@effect/vitest"
import { Config, Effect, Layer, Redacted } from "effect"
import { Auth, McpHost, Peer } from "effect-mcp-host"
import { NodeHttp } from "effect-mcp-host/node"
import { FetchHttpClient } from "effect/http"
import { createPrivateKey } from "node:crypto"
import type { TLSSocket } from "node:tls"
import { PublicAddressesOnly } from "../../../src/transport/Address.ts"
import { open, transportOf } from "../../fixtures/http/Bare.ts"
import { authority } from "../../fixtures/http/Certificates.mjs"
import { confineSockets, resolverOf } from "../../fixtures/http/Network.ts"
import { proxyTo, remote } from "../../fixtures/http/Proxy.ts"
import { type Hit, said, site, through, until } from "../../fixtures/http/Site.ts"

const { connect } = through()
const { ca, issue } = authority("Corp")
const [ann, bob] = [issue("ann"), issue("bob")]
const demanding = { ...issue("server"), ca, requestCert: true }
const subjectOf = ({ response }: Hit) => (response.req.socket as TLSSocket).getPeerCertificate().subject?.CN

confineSockets()

it.live("each peer of one client has its own authority and certificate", () =>
  Effect.gen(function* () {
    const server = yield* site({ tls: demanding, on: { "tools/call": (hit) => hit.result(said(subjectOf(hit))) } })
    const peer = (tls?) => Peer.http({ url: server.url, tls })
    const peers = { a: peer({ ca, ...ann }), b: peer({ ca, cert: bob.cert, key: Redacted.make(bob.key) }) }
    const client = yield* Layer.build(NodeHttp.layer)
    const host = yield* Effect.provide(McpHost.make({ peers, collisions: "qualify" }), client)
    for (const [name, subject] of Object.entries({ a: "ann", b: "bob" }))
      expect(yield* host.callTool(`${name}/echo`)).toEqual(said(subject))
    const error = yield* Effect.flip(through(Layer.succeedContext(client)).connect(server))
    expect(error.message).toMatch(/no trusted authority signed.*"tls"/)
  })
)

it.live("a peer's OAuth requests have them too", () =>
  Effect.gen(function* () {
    const subjects: Array<unknown> = []
    const issuer = yield* site({ tls: demanding })
    const server = yield* site({ tls: demanding })
    issuer.on["*"] = (hit) => {
      subjects.push(subjectOf(hit))
      const metadata = { issuer: issuer.origin, token_endpoint: `${issuer.origin}/token` }
      hit.status(200, hit.what === "GET" ? metadata : { access_token: "issued", token_type: "Bearer" })
    }
    server.on.GET = (hit) => hit.status(200, { resource: server.url, authorization_servers: [issuer.origin] })
    server.on["*"] = (hit) => (hit.headers.authorization === "Bearer issued" ? hit.usual() : hit.status(401))
    const auth = Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("5ecret") })
    expect((yield* connect(server, { auth, tls: { ca, ...ann } })).era).toBe("modern")
    expect(subjects).toEqual(["ann", "ann"])
  })
)

it.live("they reach the server through a proxy's tunnel", () =>
  Effect.gen(function* () {
    const server = yield* remote({ tls: demanding })
    const proxy = yield* proxyTo(server.origin)
    vi.stubEnv("HTTPS_PROXY", proxy.address)
    yield* connect(server, { tls: { ca, ...ann } })
    expect(proxy.asked).not.toEqual([])
    expect(subjectOf(server.hits()[0])).toBe("ann")
  })
)

it.live("a user's peer that has them is still held to public addresses", () =>
  Effect.gen(function* () {
    const server = yield* remote({ tls: demanding })
    const hosts = { "mcp.example": ["93.184.216.34"] }
    const services = Layer.provide(Layer.fresh(NodeHttp.layer), resolverOf(hosts))
    const transport = yield* transportOf({ url: server.url, tls: { ca, ...ann } }, services)
    const user = yield* Effect.provideService(open(transport), PublicAddressesOnly, true)
    hosts["mcp.example"] = ["127.0.0.1"]
    expect((yield* user.ask("ping")).message).toContain("userPeers.allowPrivateAddresses")
    expect(server.connections).toBe(0)
  })
)

it.live("an encrypted key works with its passphrase, and the sockets close with the peer", () =>
  Effect.gen(function* () {
    const server = yield* site({ tls: demanding })
    const passphrase = "open sesame"
    const key = createPrivateKey(ann.key).export({ type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase })
    const shared = through(Layer.succeedContext(yield* Layer.build(NodeHttp.layer)))
    const peer = yield* Effect.scoped(shared.connect(server, { tls: { ca, cert: ann.cert, key, passphrase } }))
    expect(peer.era).toBe("modern")
    yield* Effect.timeout(
      until(() => server.sockets.size === 0),
      "2 seconds"
    )
  })
)

it.live.each([
  ["TLSv1.2", "none", {}],
  ["TLSv1.3", "none", {}],
  ["TLSv1.3", "a stranger's", authority("Other").issue("eve")],
  ["TLSv1.3", "none, by proxy", {}]
] as const)("a demand for a certificate in %s, given %s, is named and is no evidence", ([maxVersion, given, own]) =>
  Effect.gen(function* () {
    const server = yield* remote({ tls: { ...demanding, maxVersion } })
    if (given.endsWith("proxy")) vi.stubEnv("HTTPS_PROXY", (yield* proxyTo(server.origin)).address)
    const error = yield* Effect.flip(connect(server, { tls: { ca, ...own } }))
    expect(error).toMatchObject({ _tag: "TransportError", reason: "unreachable" })
    expect(error.message).toMatch(/wants a client certificate.*"tls"/)
  })
)

it.live("another certificate is another server's identity, which holds no key", () =>
  Effect.gen(function* () {
    const identities = yield* Effect.forEach([undefined, ann, bob], (tls) =>
      Effect.map(transportOf({ url: "https://mcp.example", tls }, NodeHttp.layer), ({ identity }) =>
        Redacted.value(identity.server)
      )
    )
    expect(new Set(identities).size).toBe(3)
    expect(identities.join()).not.toContain("PRIVATE KEY")
  })
)

describe("is refused before anything is sent", () => {
  const garbled = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
  it.live.each([
    ["a path", { ca: "./ca.pem" }, "tls.ca", "PEM format"],
    ["bytes", { ca: Buffer.from(ca) }, "tls.ca", "not bytes"],
    ["a garbled authority", { ca: garbled }, "tls.ca", "no certificate"],
    ["a certificate alone", { cert: ann.cert }, "tls", "with its key"],
    ["another's key", { cert: ann.cert, key: bob.key }, "tls", "KEY_VALUES_MISMATCH"],
    ["an option of Node's", { rejectUnauthorized: false }, "tls", "only ca, cert"],
    ["an unset variable", { ca: Config.String("NO_SUCH_CA") }, "tls.ca", "NO_SUCH_CA"],
    ["another client", ann, "tls", "NodeHttp.layer", FetchHttpClient.layer]
  ] as const)("%s", ([, tls, key, detail, client]) =>
    Effect.gen(function* () {
      const server = yield* site({ tls: demanding })
      const error = yield* Effect.flip(through(client).connect(server, { tls }))
      expect(error).toMatchObject({ _tag: "InvalidConfig", key, detail: expect.stringContaining(detail) })
      expect(server.connections).toBe(0)
    })
  )

  it.live("a certificate for an http:// URL", () =>
    Effect.gen(function* () {
      expect((yield* Effect.flip(connect(yield* site(), { tls: ann }))).message).toContain("needs an https:// URL")
    })
  )
})
