/** Classifies network addresses: on this machine, on the public internet, or neither. */
import * as Context from "effect/Context"
import * as IpNetwork from "effect/net/IpNetwork"
import * as NetAddress from "effect/net/NetAddress"
import * as Result from "effect/Result"

/** The IP address that a `URL.hostname` spells, unless it is a name. */
export const ipOf = (hostname: string): NetAddress.IpAddress | undefined =>
  /^[\d.]+$|^\[/.test(hostname)
    ? Result.getOrUndefined(NetAddress.ipFromString(hostname.replace(/[[\]]/g, "")))
    : undefined

/** The loopback address that a `URL.hostname` stands for, if it names this machine. */
export const loopbackOf = (hostname: string): NetAddress.IpAddress | undefined => {
  if (/(^|\.)localhost\.?$/i.test(hostname)) return NetAddress.ipv4Loopback
  const literal = ipOf(hostname)
  if (literal === undefined) return undefined
  const ip = NetAddress.toCanonical(literal)
  const isIpv4 = NetAddress.isIpv4Address(ip)
  // A connection to 0.0.0.0 or :: arrives at this machine.
  if (NetAddress.isUnspecified(ip)) return isIpv4 ? NetAddress.ipv4Loopback : NetAddress.ipv6Loopback
  return NetAddress.isLoopback(ip) ? ip : undefined
}

/** Whether a URL is on this machine. */
export const isLoopback = (url: string): boolean => URL.canParse(url) && loopbackOf(new URL(url).hostname) !== undefined

/** Tests for membership of any of these networks, which are parsed on first use. */
const within = (...networks: ReadonlyArray<string>): ((ip: NetAddress.IpAddress) => boolean) => {
  let parsed: ReadonlyArray<IpNetwork.IpNetwork> | undefined
  return (ip) => (parsed ??= networks.map(IpNetwork.fromStringUnsafe)).some(IpNetwork.contains(ip))
}

const isUnicast = within("0.0.0.0/1", "128.0.0.0/2", "192.0.0.0/3", "2000::/3")
/** IPv4-mapped and NAT64 addresses lead to the IPv4 address in their last four bytes. */
const embedsIpv4 = within("::ffff:0:0/96", "64:ff9b::/96")
const isReserved = within(
  "0.0.0.0/8", // this network
  "127.0.0.0/8", // loopback
  "169.254.0.0/16", // link-local
  "168.63.129.16/32", // Azure's services for a virtual machine
  "10.0.0.0/8", // private
  "172.16.0.0/12",
  "192.168.0.0/16",
  "100.64.0.0/10", // carrier-grade NAT
  "198.18.0.0/15", // benchmarking
  "192.0.0.0/24", // protocol assignments, Teredo among them
  "2001::/23",
  "192.88.99.0/24", // 6to4 tunnels
  "2002::/16",
  "192.0.2.0/24", // documentation
  "198.51.100.0/24",
  "203.0.113.0/24",
  "2001:db8::/32",
  "3fff::/20"
)

/** Whether an address is one host's on the public internet. */
export const isPublic = (ip: NetAddress.IpAddress): boolean =>
  NetAddress.isIpv6Address(ip) && embedsIpv4(ip)
    ? isPublic(NetAddress.ipv4FromBytesUnsafe(Uint8Array.from(NetAddress.ipv6ToOctets(ip).slice(12))))
    : isUnicast(ip) && !isReserved(ip)

/** True where a peer's URL came from a user. A transport must then reach no loopback, private or link-local address. */
export const PublicAddressesOnly = Context.Reference<boolean>("effect-mcp-host/PublicAddressesOnly", {
  defaultValue: () => false
})
