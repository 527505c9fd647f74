/** The undici dispatchers of `NodeHttp`. Each has its own sockets, so one route never reuses another's. */
import * as Effect from "effect/Effect"
import * as NetAddress from "effect/net/NetAddress"
import type { LookupFunction } from "node:net"
import type { Dispatcher } from "undici"
import * as AddressGuard from "../transport/http/AddressGuard.ts"

/**
 * `loopback` never uses a proxy, which would get credentials in plain text and has a loopback of its own. `default`
 * follows the proxy variables. `public` follows them too, and connects only to addresses that it has checked.
 */
export type Route = "loopback" | "default" | "public"

type Resolve = (hostname: string) => Promise<ReadonlyArray<NetAddress.IpAddress>>

const variable = (name: string): string => process.env[name] ?? process.env[name.toUpperCase()] ?? ""

/** A proxy variable as a URL. Like curl, this takes a bare `host:port`. */
const proxy = (name: string): string => {
  const value = variable(name)
  return value === "" || value.includes("://") ? value : `http://${value}`
}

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
const tunnelByAddress = (pool: Dispatcher, resolve: Resolve): Dispatcher => {
  const connect: (options: Dispatcher.ConnectOptions) => Promise<Dispatcher.ConnectData> = pool.connect.bind(pool)
  return Object.assign(pool, {
    connect: async (options: Dispatcher.ConnectOptions) => {
      const colon = options.path.lastIndexOf(":")
      const ips = await resolve(options.path.slice(0, colon))
      // More proxies can reach IPv4 than IPv6.
      const [ip] = [...ips.filter(NetAddress.isIpv4Address), ...ips].map(NetAddress.formatUrlHost)
      const path = `${ip}${options.path.slice(colon)}`
      return connect({ ...options, path, headers: Object.assign({}, options.headers, { host: path }) })
    }
  })
}

/** Loads undici and makes a route's dispatcher. Fails with the cause of a failed connection. */
export const make = Effect.fnUntraced(function* (
  route: Route,
  lookup: AddressGuard.Lookup
): Effect.fn.Return<Dispatcher, unknown> {
  const { Agent, EnvHttpProxyAgent, Pool } = yield* Effect.promise(() => import("undici"))
  if (route === "loopback") {
    const dns = yield* Effect.promise(() => import("node:dns"))
    // Some resolvers send `*.localhost` to a name server, which could answer with any address.
    return new Agent({ connect: { lookup: (_, options, callback) => dns.lookup("localhost", options, callback) } })
  }

  const proxies = { httpProxy: proxy("http_proxy"), httpsProxy: proxy("https_proxy"), noProxy: variable("no_proxy") }
  if (route === "public" && [proxies.httpProxy, proxies.httpsProxy].some((url) => /^\s*socks/i.test(url)))
    return yield* new AddressGuard.AddressRefused({ reason: "socks-proxy" })
  const resolve: Resolve = (hostname) => Effect.runPromise(AddressGuard.resolve(hostname, lookup))
  return yield* Effect.try({
    try: () =>
      new EnvHttpProxyAgent(
        route === "default"
          ? { ...proxies, proxyTunnel: false }
          : {
              ...proxies,
              proxyTunnel: true,
              connect: { lookup: socketLookup(resolve) },
              clientFactory: (origin, options) => tunnelByAddress(new Pool(origin, options), resolve)
            }
      ),
    // The cause is left out: it quotes the variable, password and all.
    catch: () => ({ code: "INVALID_PROXY_VARIABLE" })
  })
})
