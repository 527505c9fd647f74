/** All OAuth traffic: only to addresses that may be trusted with it, bounded in size and time, and never traced. */
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import { excerpt } from "../../internal/Text.ts"
import { isLoopback } from "../../transport/Address.ts"
import { refusalIn } from "../../transport/http/AddressGuard.ts"
import { withSafeDefaults } from "../../transport/http/ClientDefaults.ts"
import * as PlainHttp from "../../transport/http/PlainHttp.ts"
import { AuthFailure, failed } from "./AuthFailure.ts"

const maxBodyBytes = 1024 * 1024
const maxRedirects = 5
const timeoutSeconds = 20

/** A finished exchange. `json` is undefined where the body is not JSON. */
export interface Reply {
  readonly ok: boolean
  readonly status: number
  readonly json: unknown
}

/** What a POST carries. Both parts may hold secrets. */
interface Payload {
  readonly body: string
  readonly contentType: string
  readonly headers?: Readonly<Record<string, string>> | undefined
}

/** Sends requests to the authorization servers of one MCP server. */
export interface OAuthHttp {
  /** Refuses an address that is not safe to use, naming it as `what`. */
  readonly check: (address: string, what: string) => Effect.Effect<URL, AuthFailure>
  /** A POST if there is a payload, else a GET. */
  readonly send: (address: string, what: string, payload?: Payload) => Effect.Effect<Reply, AuthFailure>
}

/** An address without the parts that may hold a secret. A server's path may, and its metadata's address repeats it. */
export const shown = (url: URL): string => excerpt(`${url.protocol}//${url.host}`)

/** A server elsewhere cannot send the host to its own machine: loopback is open only if a configured address is there. */
export const make = (client: HttpClient.HttpClient, configured: ReadonlyArray<string | undefined>): OAuthHttp => {
  const local = configured.some((address) => address !== undefined && isLoopback(address))

  const check: OAuthHttp["check"] = (address, what) => {
    if (!URL.canParse(address)) return Effect.fail(failed(`the address of ${what} is not a URL`))
    const url = new URL(address)
    const refuse = (why: string) => Effect.fail(failed(`the address of ${what}, ${shown(url)}, ${why}`))
    if (isLoopback(address) && !local) return refuse("is on this machine, and the server is not")
    if (url.protocol !== "https:" && url.protocol !== "http:") return refuse("is not HTTPS")
    if (!PlainHttp.isExposed(url)) return Effect.succeed(url)
    return PlainHttp.Allowed.use((isAllowed) =>
      isAllowed ? Effect.succeed(url) : refuse(`is not HTTPS, and the peer does not have "allowInsecureHttp": true`)
    )
  }

  const exchange = Effect.fnUntraced(
    function* (url: URL, what: string, payload: Payload | undefined) {
      const headers = { accept: "application/json", ...payload?.headers }
      const response = yield* HttpClient.withScope(client).execute(
        payload === undefined
          ? HttpClientRequest.get(url, { headers })
          : HttpClientRequest.bodyText(HttpClientRequest.post(url, { headers }), payload.body, payload.contentType)
      )
      const tooLarge = (): Stream.Stream<Uint8Array, AuthFailure> =>
        Stream.fail(failed(`${what} at ${shown(url)} sent more than ${maxBodyBytes} bytes`))
      const text = yield* response.stream.pipe(
        Stream.catch((error) =>
          error.reason._tag === "EmptyBodyError" ? Stream.empty : Stream.fail(unreachable(url, what, "broke off"))
        ),
        Stream.limitBytes(maxBodyBytes, tooLarge),
        Stream.decodeText(),
        Stream.mkString
      )
      return { status: response.status, location: response.headers["location"], text }
    },
    Effect.scoped,
    Effect.updateContext(withSafeDefaults),
    (effect, url, what) =>
      effect.pipe(
        // The client's own error holds the request, secrets and all.
        Effect.catchTag("HttpClientError", (error) => {
          const refusal = refusalIn(error)
          return Effect.fail(
            refusal === undefined
              ? unreachable(url, what, "cannot be reached")
              : failed(`${what} at ${shown(url)} ${refusal.message}`)
          )
        }),
        Effect.timeoutOrElse({
          duration: `${timeoutSeconds} seconds`,
          orElse: () => Effect.fail(unreachable(url, what, `did not answer within ${timeoutSeconds} seconds`))
        })
      )
  )

  const send: OAuthHttp["send"] = Effect.fnUntraced(function* (address, what, payload) {
    let url = yield* check(address, what)
    for (let redirects = 0; redirects <= maxRedirects; redirects++) {
      const { location, status, text } = yield* exchange(url, what, payload)
      const answer = `${what} at ${shown(url)} answered HTTP ${status}`
      if (status === 429 || status > 501) return yield* new AuthFailure({ reason: "busy", detail: answer })
      if (status < 300 || status > 399 || location === undefined || !URL.canParse(location, url.href)) {
        const json: unknown = Result.getOrUndefined(Result.try(() => JSON.parse(text)))
        return { ok: status >= 200 && status < 300, status, json }
      }
      const next = new URL(location, url)
      if (payload !== undefined && (next.origin !== url.origin || status < 307)) {
        return yield* failed(`${answer}, and credentials follow only a 307 or 308 within one origin`)
      }
      url = yield* check(next.href, what)
    }
    return yield* failed(`${what} redirected more than ${maxRedirects} times`)
  })

  return { check, send }
}

const unreachable = (url: URL, what: string, how: string): AuthFailure =>
  new AuthFailure({ reason: "unreachable", detail: `${what} at ${shown(url)} ${how}` })
