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
import { TransportError } from "../../protocol/RequestError.ts"
import type { Identity, Receiver } from "../Transport.ts"
import { PublicAddressesOnly } from "../Address.ts"
import { Transport } from "../Transport.ts"
import * as AddressGuard from "./AddressGuard.ts"
import * as Authorizer from "./Authorizer.ts"
import * as HttpConnection from "./HttpConnection.ts"
import * as HttpOptions from "./HttpOptions.ts"
import * as PlainHttp from "./PlainHttp.ts"

export type { Options } from "./HttpOptions.ts"

type Authorize<R> = (target: Authorizer.Target) => Effect.Effect<Authorizer.Authorizer, never, R>

/** These come from the fiber that connects. For every other service, what the Layer was given wins. */
const callersOwn: ReadonlySet<string> = new Set([
  Authorizer.authContextKey,
  ...[Authorizer.Foreground, PublicAddressesOnly, Scope, ParentSpan, Clock].map(({ key }) => key)
])

const withoutCallersOwn = <R>(services: Context.Context<R>): Context.Context<R> =>
  Context.makeUnsafe(new Map([...services.mapUnsafe].filter(([key]) => !callersOwn.has(key))))

/** The client for one connection. */
const clientFor = (
  { peer, url }: Authorizer.Target,
  services: Context.Context<HttpClient>
): Effect.Effect<HttpClient, InvalidConfig | TransportError> => {
  const client = Context.get(services, HttpClient)
  if (!Context.get(services, PublicAddressesOnly)) return Effect.succeed(client)
  const dns = Context.getOrUndefined(services, Dns)
  return Effect.mapError(AddressGuard.guard(client, url, dns && ((hostname) => dns.lookup(hostname))), (error) => {
    if (error._tag === "AddressRefused") return new InvalidConfig({ peer, key: "url", detail: `It ${error.message}.` })
    const detail = `could not be reached (DNS: ${error.reason})`
    return new TransportError({ peer, reason: "unreachable", outcome: "not-sent", detail })
  })
}

const connect = Effect.fnUntraced(function* <R>(
  settings: HttpOptions.Settings,
  authorize: Authorize<R>,
  provided: Context.Context<HttpClient | R>,
  receiver: Receiver
) {
  const { url, allowInsecureHttp } = settings
  const target = { peer: receiver.peer, url }
  const services = Context.merge(yield* Effect.context<never>(), provided)
  const client = yield* clientFor(target, services)
  // The authorizer gets the same client, so its OAuth requests are held to the same addresses.
  let authorizer = yield* Effect.setContext(
    authorize(target),
    services.pipe(Context.add(HttpClient, client), Context.add(PlainHttp.Allowed, allowInsecureHttp))
  )
  if (allowInsecureHttp) authorizer = PlainHttp.allowing(authorizer)
  else if (PlainHttp.isExposed(url)) authorizer = PlainHttp.withoutCredentials(receiver.peer, authorizer)
  return yield* HttpConnection.make({ settings, client, authorizer, receiver }, services)
})

const identityOf = <R>(
  { url, headers }: HttpOptions.Settings,
  authorize: Authorize<R>,
  provided: Context.Context<HttpClient | R>
): Identity => ({
  server: Redacted.make(Canonical.stringify({ url: url.href, headers })),
  loginId: (peer) =>
    Effect.flatMap(authorize({ peer, url }), ({ loginId }) => loginId ?? Effect.undefined).pipe(
      Effect.provideService(Authorizer.Foreground, false),
      Effect.provideContext(provided)
    )
})

/** The transport to one URL. `authorize` gives each connection its credentials. Invalid options fail each `connect`. */
export const layer = <R>(
  options: HttpOptions.Options,
  authorize: Authorize<R>
): Layer.Layer<Transport, never, HttpClient | R> =>
  Layer.effect(
    Transport,
    Effect.gen(function* () {
      const provided = withoutCallersOwn(yield* Effect.context<HttpClient | R>())
      const location = yield* Effect.result(HttpOptions.readLocation(options))
      const settings = yield* Effect.fromResult(location).pipe(
        Effect.flatMap((valid) => HttpOptions.read(options, valid)),
        Effect.result
      )
      return Transport.of({
        kind: "http",
        url: Result.getOrUndefined(location)?.url,
        identity: Result.isSuccess(settings) ? identityOf(settings.success, authorize, provided) : undefined,
        connect: (receiver) =>
          Result.isSuccess(settings)
            ? connect(settings.success, authorize, provided, receiver)
            : Effect.fail(new InvalidConfig({ peer: receiver.peer, ...settings.failure }))
      })
    })
  )
