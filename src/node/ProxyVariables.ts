/** Chooses the proxy for a URL by `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
import * as IpInterface from "effect/net/IpInterface"
import * as IpNetwork from "effect/net/IpNetwork"
import * as Result from "effect/Result"
import * as Address from "../transport/Address.ts"

/** The proxy's URL, or nothing for a direct connection. */
export type ProxyFor = (url: URL) => string | undefined

type Environment = Readonly<Record<string, string | undefined>>

/** A `NO_PROXY` entry: `*`, a CIDR range, an address, or a domain with all below it. The last two may have a port. */
const matcherOf = (entry: string): ((url: URL) => boolean) => {
  if (entry === "*") return () => true
  const [, host = entry, port] = /^([^:]+|\[.+\]):(\d+)$/.exec(entry) ?? []
  const range = Result.getOrUndefined(IpInterface.fromString(host.replace(/[[\]]/g, "")))
  const network = range && IpNetwork.fromInterface(range)
  const domain = host.replace(/^\*?\.|\.$/g, "")
  return (url) => {
    if (port !== undefined && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false
    // A name is not resolved to be compared with a range: behind a proxy, it may not resolve here at all.
    const ip = Address.ipOf(url.hostname)
    if (ip !== undefined) return network !== undefined && IpNetwork.contains(network, ip)
    return `.${url.hostname.replace(/\.$/, "")}`.endsWith(`.${domain}`)
  }
}

/** Reads the variables. Those in lower case win. */
export const read = (environment: Environment): ProxyFor => {
  const variable = (name: string): string => (environment[name] ?? environment[name.toUpperCase()] ?? "").trim()
  const proxy = (name: string): string | undefined => {
    const value = variable(name)
    // Like curl, this takes a bare `host:port`.
    return value === "" ? undefined : value.includes("://") ? value : `http://${value}`
  }
  const http = proxy("http_proxy")
  const https = proxy("https_proxy") ?? http
  if (https === undefined) return () => undefined
  const entries = variable("no_proxy")
    .toLowerCase()
    .match(/[^\s,]+/g)
  const exceptions = entries?.map(matcherOf) ?? []
  return (url) => (exceptions.some((matches) => matches(url)) ? undefined : url.protocol === "https:" ? https : http)
}
