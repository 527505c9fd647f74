/** The Streamable HTTP transport: each message is a POST, and its response is a JSON body or an event stream. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { HttpClient } from "effect/http/HttpClient"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { isHeaderName } from "../../core/HeaderMirror.ts"
import { InvalidConfig } from "../../protocol/NegotiationError.ts"
import { quote } from "../../internal/Text.ts"
import type * as Authorizer from "./Authorizer.ts"
import * as HttpConnection from "./HttpConnection.ts"
import * as HttpEndpoint from "./HttpEndpoint.ts"
import * as Secret from "../Secret.ts"
import type { Receiver } from "../Transport.ts"
import { Transport } from "../Transport.ts"

/** The server to reach. */
export interface Options {
  readonly url: Secret.Secret | URL
  /** Sent with every request, to this origin alone, and never shown. */
  readonly headers?: Readonly<Record<string, Secret.Secret>> | undefined
  /** Lets credentials go to an `http://` URL that is not on this machine. */
  readonly allowInsecureHttp?: boolean | undefined
}

const parseUrl = (peer: string, given: Options["url"]): Effect.Effect<URL, InvalidConfig> => {
  const text = given instanceof URL ? given.href : Secret.reveal(given)
  const url = URL.canParse(text) ? new URL(text) : undefined
  const invalid = (detail: string) => Effect.fail(new InvalidConfig({ peer, key: "url", detail }))
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    return invalid("Give a URL that starts with https:// or http://.")
  if (url.username !== "" || url.password !== "") return invalid("Move the credentials out of the URL, into a header.")
  return Effect.succeed(url)
}

/** Headers that the protocol or HTTP itself sets. A fixed value would break requests, or invent a session. */
const reserved =
  /^(mcp-(session-id|protocol-version|method|name|param-.*)|last-event-id|content-length|transfer-encoding|connection|upgrade)$/i

const parseHeaders = Effect.fnUntraced(function* (peer: string, given: Options["headers"] = {}) {
  const headers: Record<string, string> = {}
  for (const [name, secret] of Object.entries(given)) {
    const value = Secret.reveal(secret).trim()
    const invalid = (detail: string) => new InvalidConfig({ peer, key: "headers", detail: `${quote(name)} ${detail}` })
    if (!isHeaderName(name)) return yield* invalid("is not a header name.")
    if (reserved.test(name)) return yield* invalid("is set by the protocol. Remove it.")
    if (/[^\t -~]/.test(value)) return yield* invalid("must be one line of ASCII text.")
    headers[name.toLowerCase()] = value
  }
  return headers
})

/** The transport to one URL. `authorize` gives each connection its credentials. */
export const layer = <R>(
  options: Options,
  authorize: (target: Authorizer.Target) => Effect.Effect<Authorizer.Authorizer, never, R>
): Layer.Layer<Transport, never, HttpClient | R> =>
  Layer.effect(
    Transport,
    Effect.gen(function* () {
      const client = yield* HttpClient
      const isUrlSecret = Redacted.isRedacted(options.url)
      const provided = yield* Effect.context<R>()
      return Transport.of({
        kind: "http",
        connect: Effect.fnUntraced(function* (receiver: Receiver) {
          const url = yield* parseUrl(receiver.peer, options.url)
          const headers = yield* parseHeaders(receiver.peer, options.headers)
          const services = yield* Effect.context<never>()
          const authorizer = yield* Effect.provideContext(
            authorize({ peer: receiver.peer, url }),
            Context.merge(provided, services)
          )
          return yield* HttpConnection.make(
            HttpEndpoint.make({ client, url, isUrlSecret, headers, authorizer }, receiver, yield* Effect.scope),
            services
          )
        })
      })
    })
  )
