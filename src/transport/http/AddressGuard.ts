/** Keeps an `HttpClient` away from every address that is not public, for a URL that a user added. */
import type * as Arr from "effect/Array"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientError from "effect/http/HttpClientError"
import { DnsError } from "effect/net/Dns"
import type { IpAddress } from "effect/net/NetAddress"
import * as Predicate from "effect/Predicate"
import * as Address from "../Address.ts"
import { withSafeDefaults } from "./ClientDefaults.ts"

type Addresses = Arr.NonEmptyReadonlyArray<IpAddress>

/** Resolves a host name. */
export type Lookup = (hostname: string) => Effect.Effect<Addresses, DnsError>

/** A host may not be contacted. The address that it resolved to is left out: it is not the user's to know. */
export class AddressRefused extends Data.TaggedError("AddressRefused")<{
  readonly reason: "not-public" | "no-resolver" | "socks-proxy"
}> {
  /** A phrase that follows the name of what was to be contacted. */
  override get message(): string {
    const why = {
      "not-public": "leads to a loopback, private or other non-public address",
      "no-resolver": "has a host name that cannot be checked without NodeHttp.layer or a Dns service",
      "socks-proxy": "has an address that cannot be checked behind a SOCKS proxy"
    }[this.reason]
    return `${why}, which a user's peer may not use unless the host has userPeers.allowPrivateAddresses`
  }
}

/** The refusal behind a client's error, if that is what it was. */
export const refusalIn = (error: HttpClientError.HttpClientError): AddressRefused | undefined => {
  let cause: unknown = error.reason.cause
  while (Predicate.isObject(cause) && !(cause instanceof AddressRefused)) cause = cause.cause
  return cause instanceof AddressRefused ? cause : undefined
}

const notPublic = Effect.suspend(() => Effect.fail(new AddressRefused({ reason: "not-public" })))

/** The addresses of a `URL.hostname`, provided that every one of them is public. */
export const resolve = (hostname: string, lookup: Lookup): Effect.Effect<Addresses, AddressRefused | DnsError> => {
  const known = Address.loopbackOf(hostname) ?? Address.ipOf(hostname)
  const found: Effect.Effect<Addresses, DnsError> =
    known !== undefined
      ? Effect.succeed([known])
      : Effect.timeoutOrElse(lookup(hostname), {
          duration: "10 seconds",
          orElse: () => Effect.fail(new DnsError({ reason: "Timeout", method: "lookup", hostname }))
        })
  return Effect.flatMap(found, (addresses) =>
    addresses.every(Address.isPublic) ? Effect.succeed(addresses) : notPublic
  )
}

/** Nobody can register these names (RFC 2606). `.test` is left out, since developers point it at their own machine. */
const unregistrable = /(^|\.)(example|invalid|example\.(com|net|org))\.?$/

const check = (url: URL, lookup: Lookup | undefined): Effect.Effect<unknown, AddressRefused | DnsError> => {
  const { hostname } = url
  if (lookup !== undefined) return resolve(hostname, lookup)
  const known = Address.loopbackOf(hostname) ?? Address.ipOf(hostname)
  if (known !== undefined) return Address.isPublic(known) ? Effect.void : notPublic
  return unregistrable.test(hostname) ? Effect.void : Effect.fail(new AddressRefused({ reason: "no-resolver" }))
}

const selfChecking = new WeakMap<HttpClient.HttpClient, Lookup>()

/** Declares that a client obeys `PublicAddressesOnly` each time that it opens a socket, resolving names with `lookup`. */
export const declareSelfChecking = (client: HttpClient.HttpClient, lookup: Lookup): void =>
  void selfChecking.set(client, lookup)

/** Checks `url`, and gives a client that checks all of its requests, whichever fiber makes them. */
export const guard = (
  client: HttpClient.HttpClient,
  url: URL,
  lookup: Lookup | undefined
): Effect.Effect<HttpClient.HttpClient, AddressRefused | DnsError> => {
  const ownLookup = selfChecking.get(client)
  const guarded = HttpClient.transform(client, (response, request) => {
    const restricted = response.pipe(
      Effect.provideService(Address.PublicAddressesOnly, true),
      Effect.updateContext(withSafeDefaults)
    )
    if (ownLookup !== undefined) return restricted
    return (URL.canParse(request.url) ? check(new URL(request.url), lookup) : notPublic).pipe(
      Effect.mapError((cause) => {
        const reason = new HttpClientError.TransportError({ request, cause: { syscall: "connect", cause } })
        return new HttpClientError.HttpClientError({ reason })
      }),
      Effect.andThen(restricted)
    )
  })
  return Effect.as(check(url, lookup ?? ownLookup), guarded)
}
