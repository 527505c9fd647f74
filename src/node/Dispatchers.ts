/** The undici dispatchers of `NodeHttp`. Each has its own sockets, so one route never reuses another's. */
// oxlint-disable-next-line typescript/triple-slash-reference -- a file of ambient modules cannot be imported
/// <reference path="./undici.d.ts" />
import * as Effect from "effect/Effect"
import * as NetAddress from "effect/net/NetAddress"
import * as dns from "node:dns"
import type { LookupFunction } from "node:net"
import { type SecureContext, TLSSocket } from "node:tls"
import type { buildConnector as Connector, Dispatcher } from "undici"
import requestTunnel from "undici/lib/api/api-connect.js"
import buildConnector from "undici/lib/core/connect.js"
import Agent from "undici/lib/dispatcher/agent.js"
import Pool from "undici/lib/dispatcher/pool.js"
import ProxyAgent from "undici/lib/dispatcher/proxy-agent.js"
import * as AddressGuard from "../transport/http/AddressGuard.ts"
import { userAgent } from "../transport/http/ClientDefaults.ts"

/** How to reach a URL. */
export interface Route {
  /** Where its sockets may go. For `public`, each address is checked first. */
  readonly addresses: "loopback" | "any" | "public"
  readonly proxy: string | undefined
}

type Resolve = (hostname: string) => Promise<ReadonlyArray<NetAddress.IpAddress>>

/**
 * How long an idle socket is kept if its server does not say. Some close theirs after a second or two, and a request
 * that crosses the close on the wire cannot be told from one that ran.
 */
const keepAliveTimeout = 750
const tunnelTimeoutMs = 10_000

/**
 * In TLS 1.3 a server judges the client's certificate after the handshake, and many then close with no alert. This
 * marks the error of a socket that was asked for a certificate and never got a byte.
 */
const notingCertificateRequests = (connector: Connector.connector): Connector.connector => {
  // A resumed session is not asked again.
  let hasAsked = false
  return (options, callback) =>
    connector(options, (...result) => {
      const [, socket] = result
      if (socket instanceof TLSSocket && socket.getProtocol() === "TLSv1.3") {
        // A client is told the server's signature algorithms only in that request.
        hasAsked ||= socket.getSharedSigalgs().length > 0
        socket.once("error", (error) => {
          Object.assign(error, { certificateRequested: hasAsked && socket.bytesRead === 0 })
          // An alert leaves the socket open, and undici would report only the close that follows.
          socket.destroy()
        })
      }
      callback(...result)
    })
}

const factory = (origin: string | URL, { connect = {}, ...options }: Pool.Options): Dispatcher => {
  const connector = typeof connect === "function" ? connect : buildConnector(connect)
  return new Pool(origin, { ...options, keepAliveTimeout, connect: notingCertificateRequests(connector) })
}

/** Some resolvers send `*.localhost` to a name server, which could answer with any address. */
const loopbackLookup: LookupFunction = (_, options, callback) => dns.lookup("localhost", options, callback)

/** A socket's `lookup`: the socket connects to exactly the addresses that this gives. */
const socketLookup =
  (resolve: Resolve): LookupFunction =>
  (hostname, { all }, callback) =>
    void resolve(hostname).then(
      (ips) => {
        const found = ips.map((ip) => ({
          address: NetAddress.formatIp(ip),
          family: NetAddress.isIpv4Address(ip) ? 4 : 6
        }))
        if (all === true) callback(null, found)
        else callback(null, found[0]?.address ?? "", found[0]?.family)
      },
      (error: Error) => callback(error, [])
    )

/** A proxy would resolve the name again, so it is asked for a tunnel to the address that was checked. */
const byAddress = async (options: Dispatcher.ConnectOptions, resolve: Resolve): Promise<Dispatcher.ConnectOptions> => {
  const colon = options.path.lastIndexOf(":")
  const ips = await resolve(options.path.slice(0, colon))
  // More proxies can reach IPv4 than IPv6.
  const [ip] = [...ips.filter(NetAddress.isIpv4Address), ...ips].map(NetAddress.formatUrlHost)
  const path = `${ip}${options.path.slice(colon)}`
  return { ...options, path, headers: Object.assign({}, options.headers, { host: path }) }
}

/** The pool that asks a proxy for tunnels. */
const tunnels = (origin: URL, options: object, resolve: Resolve | undefined): Dispatcher => {
  const pool = new Pool(origin, { ...options, headersTimeout: tunnelTimeoutMs })
  return Object.assign(pool, {
    connect: async (asked: Dispatcher.ConnectOptions) => {
      const request = { ...asked, headers: Object.assign({ "user-agent": userAgent }, asked.headers) }
      return requestTunnel.call(pool, resolve === undefined ? request : await byAddress(request, resolve))
    }
  })
}

/** Makes a route's dispatcher. `secureContext` is for the server, and never for a proxy. */
export const make = (
  { addresses, proxy }: Route,
  lookup: AddressGuard.Lookup,
  secureContext: SecureContext | undefined
): Effect.Effect<Dispatcher, unknown> => {
  const tls = secureContext && { secureContext }
  const resolve: Resolve | undefined =
    addresses === "public" ? (hostname) => Effect.runPromise(AddressGuard.resolve(hostname, lookup)) : undefined
  if (proxy === undefined) {
    const lookup = addresses === "loopback" ? loopbackLookup : resolve && socketLookup(resolve)
    return Effect.succeed(new Agent({ factory, connect: { ...tls, ...(lookup && { lookup }) } }))
  }
  // The variable is not quoted, since it may hold a password.
  if (!/^(https?|socks5?):/i.test(proxy) || !URL.canParse(proxy)) return Effect.fail({ code: "INVALID_PROXY_VARIABLE" })
  if (resolve !== undefined && /^socks/i.test(proxy))
    return Effect.fail(new AddressGuard.AddressRefused({ reason: "socks-proxy" }))
  return Effect.try({
    try: () =>
      new ProxyAgent({
        uri: proxy,
        factory,
        // These sessions would outlive the pool, which knows whether the server asks for a certificate.
        requestTls: { ...tls, maxCachedSessions: 0 },
        proxyTunnel: resolve !== undefined,
        clientFactory: (origin, options) => tunnels(origin, options, resolve)
      }),
    // A password with a stray percent sign.
    catch: (cause) => (cause instanceof URIError ? { code: "INVALID_PROXY_VARIABLE" } : cause)
  })
}
