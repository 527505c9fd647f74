import { describe, expect, it, vi } from "@effect/vitest"
import { Effect, Fiber, Layer, Redacted, Schedule, Stream } from "effect"
import { Auth } from "effect-mcp-host"
import { NodeHttp } from "effect-mcp-host/node"
import { PublicAddressesOnly } from "../../src/transport/Address.ts"
import { HttpClient } from "effect/http"
import { TestClock } from "effect/testing"
import type { Socket } from "node:net"
import { Agent } from "undici"
import timers from "undici/lib/util/timers.js"
import { said, site, through, until } from "../fixtures/http/Site.ts"
import { open, transportOf } from "../fixtures/http/Bare.ts"
import { confineSockets, resolverOf } from "../fixtures/http/Network.ts"
import { proxyTo, remote } from "../fixtures/http/Proxy.ts"
import { advance } from "../support.ts"

const { connect, hostFor } = through()
const client = Effect.flatMap(Layer.build(NodeHttp.layer), (built) => Effect.provide(HttpClient.HttpClient, built))

const dialled = confineSockets()

describe("proxy variables", () => {
  it.live.each(["HTTP_PROXY", "http_proxy"])("%s is honoured, and its credentials go to the proxy alone", (name) =>
    Effect.gen(function* () {
      const server = yield* remote()
      const proxy = yield* proxyTo(server.origin)
      vi.stubEnv(name, `http://ann:pass@${proxy.address}`)
      expect(yield* (yield* connect(server)).callTool("echo", { text: "via" })).toEqual(said("via"))
      expect(proxy.asked[0]).toEqual({ target: new URL(server.url).host, authorization: `Basic ${btoa("ann:pass")}` })
      expect(server.hits().filter(({ headers }) => "proxy-authorization" in headers)).toEqual([])
    })
  )

  it.live("a proxy given as host and port, as curl takes it, is used", () =>
    Effect.gen(function* () {
      const server = yield* remote()
      const proxy = yield* proxyTo(server.origin)
      vi.stubEnv("HTTP_PROXY", proxy.address)
      yield* connect(server)
      expect(proxy.asked).not.toEqual([])
    })
  )

  it.live("a proxy variable that is no URL is a typed error that keeps its value to itself", () =>
    Effect.gen(function* () {
      const server = yield* remote()
      vi.stubEnv("HTTP_PROXY", "http://ann:5ecret@[")
      const error = yield* Effect.flip(connect(server, { allowLegacy: true }))
      expect(error).toMatchObject({ _tag: "TransportError", outcome: "not-sent" })
      expect(error.message).toMatch(/proxy/i)
      expect(error.message).not.toContain("5ecret")
      expect(server.connections).toBe(0)
    })
  )

  it.live.each(["127.0.0.1", "localhost", "app.localhost", "localhost.", "0.0.0.0"])(
    "%s is reached directly, so no proxy sees its credentials",
    (host) =>
      Effect.gen(function* () {
        const server = yield* site()
        const proxy = yield* proxyTo(server.origin)
        vi.stubEnv("HTTP_PROXY", proxy.address)
        yield* connect({ url: server.url.replace("127.0.0.1", host) }, { headers: { "X-Key": "k" } })
        expect(server.hits()[0].headers["x-key"]).toBe("k")
        expect(proxy.asked).toEqual([])
        expect(dialled.filter((address) => !["127.0.0.1", "::1", "0.0.0.0"].includes(address))).toEqual([])
      })
  )

  it.live("OAuth traffic goes through the proxy too", () =>
    Effect.gen(function* () {
      const metadata = { "www-authenticate": 'Bearer resource_metadata="https://as.example/resource"' }
      const server = yield* remote({ on: { "*": (hit) => hit.status(401, "", metadata) } })
      const proxy = yield* proxyTo(server.origin, (socket) => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n"))
      vi.stubEnv("HTTPS_PROXY", proxy.address)
      const auth = Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("5ecret") })
      const error = yield* Effect.flip(connect(server, { auth, allowInsecureHttp: true }))
      expect(error).toMatchObject({ _tag: "TransportError", reason: "unreachable" })
      expect(proxy.asked[0].target).toBe("as.example:443")
    })
  )

  it.live("NO_PROXY goes round it", () =>
    Effect.gen(function* () {
      const server = yield* remote()
      const proxy = yield* proxyTo(server.origin)
      vi.stubEnv("HTTP_PROXY", `http://${proxy.address}`).stubEnv("NO_PROXY", "mcp.example")
      expect((yield* connect(server)).era).toBe("modern")
      expect(proxy.asked).toEqual([])
    })
  )

  it.live.each<[string, (socket: Socket) => unknown]>([
    ["proxy that wants credentials", (socket) => socket.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")],
    ["proxy that refused a tunnel to it (HTTP 502)", (socket) => socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n")],
    ["proxy that did not answer CONNECT", (socket) => socket.end()],
    // Silence, and ten seconds on undici's clock.
    ["proxy that did not answer CONNECT", () => [0, 10_500].forEach((ms) => timers.tick(ms))]
  ])("HTTPS_PROXY is asked for a tunnel, and a %s is no evidence", ([named, refuse]) =>
    Effect.gen(function* () {
      const server = yield* remote()
      const proxy = yield* proxyTo(server.origin, refuse)
      vi.stubEnv("HTTPS_PROXY", `http://${proxy.address}`)
      const url = server.url.replace("http:", "https:")
      const error = yield* Effect.flip(connect({ url }, { probeTimeout: "2 seconds" }))
      expect(error).toMatchObject({ reason: "unreachable", message: expect.stringContaining(named) })
      expect(proxy.asked.map(({ target }) => target)).toEqual(Array(2).fill(new URL(url).host))
      expect(server.connections).toBe(0)
    })
  )

  it.live("a silent proxy is named under a short probeTimeout too", () =>
    Effect.gen(function* () {
      const server = yield* remote()
      const tunnels: Array<Socket> = []
      const proxy = yield* proxyTo(server.origin, (socket) => tunnels.push(socket))
      vi.stubEnv("HTTPS_PROXY", proxy.address)
      const options = { probeTimeout: "1 second", discoverySchedule: Schedule.recurs(0) }
      const error = yield* Effect.flip(connect({ url: "https://mcp.example" }, options))
      expect(error).toMatchObject({ outcome: "not-sent", message: expect.stringContaining("did not answer CONNECT") })
      for (const socket of tunnels) socket.destroy()
    })
  )

  it.live.each(["as the proxy", "in the way"])("a 407 for plain HTTP from something %s is named too", (role) =>
    Effect.gen(function* () {
      const server = yield* remote({ on: { "*": (hit) => hit.status(407, "Who are you?") } })
      if (role === "as the proxy") vi.stubEnv("HTTP_PROXY", server.origin)
      const error = yield* Effect.flip(connect(server, { allowLegacy: true }))
      expect(error).toMatchObject({ reason: "unreachable", outcome: "not-sent" })
      expect(error.message).toMatch(/HTTP 407.*user and password/)
      expect(server.hits("initialize")).toEqual([])
    })
  )
})

describe("a user's URL", () => {
  const publicIp = "93.184.216.34"
  const asUser = Effect.provideService(PublicAddressesOnly, true)
  const refusal = { outcome: "not-sent", message: expect.stringContaining("userPeers.allowPrivateAddresses") }
  const world = Effect.gen(function* () {
    const server = yield* remote()
    const hosts = { "mcp.example": [publicIp] }
    const services = Layer.provide(Layer.fresh(NodeHttp.layer), resolverOf(hosts))
    return { server, hosts, transport: yield* transportOf({ url: server.url }, services) }
  })

  it.live("is refused for good if its name resolves to this machine", () =>
    Effect.gen(function* () {
      const { server, hosts, transport } = yield* world
      hosts["mcp.example"].push("127.0.0.1")
      expect(yield* Effect.flip(asUser(open(transport)))).toMatchObject({ _tag: "InvalidConfig", key: "url" })
      expect(server.connections).toBe(0)
    })
  )

  it.live("connects to the very address that was checked, under its own name", () =>
    Effect.gen(function* () {
      const { server, transport } = yield* world
      expect(yield* (yield* asUser(open(transport))).ask("ping")).toMatchObject({ result: {} })
      expect(dialled).toEqual([publicIp])
      expect(server.hits()[0].headers.host).toBe(new URL(server.url).host)
    })
  )

  it.live.each(["directly", "by proxy"])("gains nothing from a new DNS answer or the operator's socket, %s", (way) =>
    Effect.gen(function* () {
      const { server, hosts, transport } = yield* world
      if (way === "by proxy") vi.stubEnv("HTTP_PROXY", (yield* proxyTo(server.origin)).address)
      yield* (yield* open(transport)).ask("ping")
      const user = yield* asUser(open(transport))
      hosts["mcp.example"] = ["127.0.0.1"]
      expect(yield* user.ask("ping")).toMatchObject(refusal)
      expect(user.heard.retired).toHaveLength(1)
      expect(server.hits()).toHaveLength(1)
    })
  )

  it.live("asks a proxy for the checked address, not for the name", () =>
    Effect.gen(function* () {
      const { server, transport } = yield* world
      const proxy = yield* proxyTo(server.origin)
      vi.stubEnv("HTTP_PROXY", proxy.address)
      expect(yield* (yield* asUser(open(transport))).ask("ping")).toMatchObject({ result: {} })
      expect(proxy.asked.map(({ target }) => target)).toEqual([`${publicIp}:${new URL(server.url).port}`])
      expect(server.hits()[0].headers.host).toBe(new URL(server.url).host)
    })
  )

  it.live("does not go through a SOCKS proxy, which would resolve the name itself", () =>
    Effect.gen(function* () {
      const { server, transport } = yield* world
      vi.stubEnv("HTTP_PROXY", server.origin.replace("http", "socks5"))
      expect(yield* (yield* asUser(open(transport))).ask("ping")).toMatchObject(refusal)
      expect(server.connections).toBe(0)
    })
  )

  it.live("cannot be an IP address on this machine, as an OAuth endpoint might be", () =>
    Effect.gen(function* () {
      const server = yield* site()
      const error = yield* Effect.flip(asUser((yield* client).get(server.url)))
      expect(error.reason.cause).toMatchObject({ _tag: "AddressRefused" })
      expect(server.connections).toBe(0)
    })
  )
})

describe("sockets", () => {
  it.live.each(["JSON", "events", "refusals"])("are pooled across %s", (kind) =>
    Effect.gen(function* () {
      const server = yield* site()
      if (kind === "events") server.on["tools/call"] = (hit) => hit.event(hit.reply(said(""))).end()
      if (kind === "refusals") server.on["tools/call"] = (hit) => hit.status(429, "Slow down")
      const host = yield* hostFor(server)
      for (let n = 0; n < 40; n++) yield* Effect.result(host.callTool("echo"))
      expect(server.hits("tools/call")).toHaveLength(40)
      expect(server.connections).toBeLessThan(5)
    })
  )

  it.live.each(["modern", "legacy", "sse"] as const)("all close with a %s host, calls in flight or not", (era) =>
    Effect.gen(function* () {
      const server = yield* site({
        era,
        capabilities: { tools: { listChanged: true } },
        on: { "tools/call": () => {} }
      })
      if (era === "legacy") server.on.GET = (hit) => hit.write(":\n\n")
      const call = yield* Effect.scoped(
        Effect.gen(function* () {
          const host = yield* hostFor(server, { allowLegacy: true })
          return yield* Effect.tap(Effect.forkChild(Effect.flip(host.callTool("echo"))), server.hit("tools/call"))
        })
      )
      expect((yield* Fiber.join(call)).outcome).toBe("may-have-run")
      yield* until(() => server.sockets.size === 0)
    })
  )

  it.live("that have been idle are used again only if their server said that it keeps them", () =>
    Effect.gen(function* () {
      const [silent, hinting] = [yield* site(), yield* site()]
      silent.omitKeepAlive()
      const http = yield* client
      const ping = Effect.forEach([silent, hinting], ({ url }) => Effect.flatMap(http.post(url), ({ text }) => text))
      yield* ping.pipe(Effect.andThen(Effect.sleep(900)), Effect.andThen(ping))
      expect([silent.connections, hinting.connections]).toEqual([2, 1])
    })
  )

  it.effect("a stream that the server leaves open after its reply is closed", () =>
    Effect.gen(function* () {
      const server = yield* site({ on: { "tools/call": (hit) => hit.event(hit.reply(said("done"))) } })
      expect(yield* (yield* hostFor(server)).callTool("echo")).toEqual(said("done"))
      const [hit] = server.hits("tools/call")
      for (let n = 0; n < 3; n++) yield* advance("1 second")
      yield* TestClock.withLive(until(() => hit.isClosed))
    })
  )

  it.live.each(["directly", "by proxy"])(
    "an hour of quiet, before the head or after it, ends no request made %s",
    (way) =>
      Effect.gen(function* () {
        const server = yield* remote({ on: { "tools/call": (hit, n) => n === 1 && hit.write(":\n\n"), GET: () => {} } })
        if (way === "by proxy") vi.stubEnv("HTTP_PROXY", (yield* proxyTo(server.origin)).address)
        const host = yield* hostFor(server)
        const calls = yield* Effect.forkChild(
          Effect.all([host.callTool("echo"), host.callTool("echo")], { concurrency: 2 })
        )
        // The control: undici's defaults do give up when its clock is moved like this.
        const plain = new Agent().request({ origin: server.origin, path: "/", method: "GET" }).catch(({ code }) => code)
        yield* Effect.all([server.hit("tools/call", 2), server.hit("GET"), Effect.sleep(10)])
        for (let n = 0; n < 2; n++) timers.tick(3_600_000)
        expect(yield* Effect.promise(() => plain)).toBe("UND_ERR_HEADERS_TIMEOUT")
        for (const hit of server.hits("tools/call")) hit.event(hit.reply(said("late"))).end()
        expect(yield* Fiber.join(calls)).toEqual([said("late"), said("late")])
      })
  )
})

describe("as an HttpClient", () => {
  it.live("sends the query, and reads JSON, repeated headers and an empty body", () =>
    Effect.gen(function* () {
      const server = yield* site({
        on: {
          GET: (hit) => hit.status(200, { path: hit.path }, { "x-two": ["a", "b"] }),
          DELETE: (hit) => hit.status(204)
        }
      })
      const http = yield* client
      const response = yield* http.get(`${server.url}?a=1`, { urlParams: { b: "é &" } })
      expect(yield* response.json).toEqual({ path: "/mcp?a=1&b=%C3%A9+%26" })
      expect(response.headers["x-two"]).toBe("a, b")
      expect(yield* (yield* http.del(server.url)).text).toBe("")
    })
  )

  it.live("a body that nobody reads yet stays with the server, and then arrives whole", () =>
    Effect.gen(function* () {
      const body = Buffer.alloc(32 * 1024 * 1024)
      const server = yield* site({ on: { GET: (hit) => hit.response.end(body) } })
      const response = yield* (yield* client).get(server.url)
      yield* Effect.sleep(100)
      expect(server.hits("GET")[0].response.writableFinished).toBe(false)
      expect(
        yield* Stream.runFold(
          response.stream,
          () => 0,
          (size, chunk) => size + chunk.length
        )
      ).toBe(body.length)
    })
  )

  it.live("a header that cannot be sent is a typed error", () =>
    Effect.gen(function* () {
      const server = yield* site()
      const error = yield* Effect.flip((yield* client).get(server.url, { headers: { a: "1\r\nb: 2" } }))
      expect(error._tag).toBe("HttpClientError")
      expect(server.hits()).toEqual([])
    })
  )
})
