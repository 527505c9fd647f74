/** The Streamable HTTP transport: each message is a POST, and its response is a JSON body or an event stream. */
import { Clock } from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { HttpClient } from "effect/http/HttpClient"
import * as Layer from "effect/Layer"
import { Dns } from "effect/net/Dns"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { Scope } from "effect/Scope"
import { ParentSpan } from "effect/Tracer"
import * as Canonical from "../../internal/Canonical.ts"
import { InvalidConfig } from "../../protocol/NegotiationError.ts"
import { TransportError, Unauthorized } from "../../protocol/RequestError.ts"
import type { Identity, Receiver } from "../Transport.ts"
import { PublicAddressesOnly } from "../Address.ts"
import { Transport } from "../Transport.ts"
import * as AddressGuard from "./AddressGuard.ts"
import * as Authorizer from "./Authorizer.ts"
import { withUserAgent } from "./ClientDefaults.ts"
import * as HttpConnection from "./HttpConnection.ts"
import { Endpoint } from "./HttpEndpoint.ts"
import { HttpFibers } from "./HttpFibers.ts"
import * as HttpOptions from "./HttpOptions.ts"
import * as PlainHttp from "./PlainHttp.ts"
import * as Tls from "./Tls.ts"

export type { Options } from "./HttpOptions.ts"

/** These come from the fiber that connects. For every other service, what the Layer was given wins. */
const callersOwn: ReadonlySet<string> = new Set([
  Authorizer.authContextKey,
  ...[Authorizer.Foreground, PublicAddressesOnly, Scope, ParentSpan, Clock].map(({ key }) => key)
])

const withoutCallersOwn = <R>(services: Context.Context<R>): Context.Context<R> =>
  Context.makeUnsafe(new Map([...services.mapUnsafe].filter(([key]) => !callersOwn.has(key))))

/** What all connections to a peer share. */
interface Shared<R> {
  readonly settings: HttpOptions.Settings
  readonly authorize: Authorizer.Authorize<R>
  readonly provided: Context.Context<R>
  /** The provided client, or one like it that has the peer's certificates. */
  readonly client: HttpClient
}

/** The client for one connection. */
const clientFor = (
  { peer, url }: Authorizer.Target,
  client: HttpClient,
  services: Context.Context<never>
): Effect.Effect<HttpClient, InvalidConfig | TransportError> => {
  if (!Context.get(services, PublicAddressesOnly)) return Effect.succeed(client)
  const dns = Context.getOrUndefined(services, Dns)
  return Effect.mapError(AddressGuard.guard(client, url, dns && ((hostname) => dns.lookup(hostname))), (error) => {
    if (error._tag === "AddressRefused") return new InvalidConfig({ peer, key: "url", detail: `It ${error.message}.` })
    const detail = `could not be reached (DNS: ${error.reason})`
    return new TransportError({ peer, reason: "unreachable", outcome: "not-sent", detail })
  })
}

/** Makes credentials for the current fiber's context. Gives them, and the client that they and a connection use. */
const prepare = Effect.fnUntraced(function* <A, R>(
  shared: Shared<R>,
  peer: string,
  make: (target: Authorizer.Target) => Effect.Effect<A, never, R>
) {
  const { url, allowInsecureHttp } = shared.settings
  const target = { peer, url }
  const services = Context.merge(yield* Effect.context<never>(), shared.provided)
  const client = yield* clientFor(target, shared.client, services)
  // They get the same client, so their OAuth requests have the same certificates and allowed addresses.
  const made = yield* Effect.setContext(
    make(target),
    services.pipe(Context.add(HttpClient, withUserAgent(client)), Context.add(PlainHttp.Allowed, allowInsecureHttp))
  )
  return { client, made }
})

const loginsOf = <R>(shared: Shared<R>): Transport["Service"]["logins"] => {
  const { logins } = shared.authorize
  if (logins === undefined) return undefined
  return (peer) =>
    prepare(shared, peer, logins).pipe(
      Effect.map(({ made }) => made),
      Effect.catchTag("InvalidConfig", () =>
        Effect.fail(
          new Unauthorized({ peer, reason: "failed", detail: "its url leads to an address that is not public" })
        )
      )
    )
}

const connect = Effect.fnUntraced(function* <R>(shared: Shared<R>, receiver: Receiver) {
  const { url, allowInsecureHttp } = shared.settings
  const { client, made } = yield* prepare(shared, receiver.peer, shared.authorize)
  const authorizer =
    PlainHttp.isExposed(url) && !allowInsecureHttp ? PlainHttp.withoutCredentials(receiver.peer, made) : made
  const fibers = new HttpFibers(yield* Effect.context<never>(), shared.provided)
  const endpoint = new Endpoint(shared.settings, client, authorizer, receiver, fibers)
  return yield* HttpConnection.make(endpoint, fibers, authorizer)
})

const identityOf = <R>({ settings: { url, headers, tls }, authorize, provided }: Shared<R>): Identity => ({
  server: Redacted.make(Canonical.stringify({ url: url.href, headers, ...(tls && { ca: tls.ca, cert: tls.cert }) })),
  loginId: (peer) =>
    Effect.flatMap(authorize({ peer, url }), ({ loginId }) => loginId ?? Effect.undefined).pipe(
      Effect.provideService(Authorizer.Foreground, false),
      Effect.provideContext(provided)
    )
})

/** The transport to one URL. `authorize` gives each connection its credentials. Invalid options fail each `connect`. */
export const layer = <R>(
  options: HttpOptions.Options,
  authorize: Authorizer.Authorize<R>
): Layer.Layer<Transport, never, HttpClient | R> =>
  Layer.effect(
    Transport,
    Effect.gen(function* () {
      const provided = withoutCallersOwn(yield* Effect.context<HttpClient | R>())
      const location = yield* Effect.result(HttpOptions.readLocation(options))
      const shared = yield* Effect.result(
        Effect.gen(function* () {
          const settings = yield* HttpOptions.read(options, yield* Effect.fromResult(location))
          const client = yield* Tls.clientFor(yield* HttpClient, settings.tls)
          return { settings, authorize, provided, client } satisfies Shared<R>
        })
      )
      return Transport.of({
        kind: "http",
        url: Result.getOrUndefined(location)?.url,
        identity: Result.isSuccess(shared) ? identityOf(shared.success) : undefined,
        logins: Result.isSuccess(shared) ? loginsOf(shared.success) : undefined,
        connect: (receiver) =>
          Result.isSuccess(shared)
            ? connect(shared.success, receiver)
            : Effect.fail(new InvalidConfig({ peer: receiver.peer, ...shared.failure }))
      })
    })
  )
