/** The options of an HTTP transport, and their validation. */
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { isHeaderName } from "../../core/HeaderMirror.ts"
import { quote } from "../../internal/Text.ts"
import { reveal } from "../Secret.ts"
import * as Setting from "../Setting.ts"
import type { Headers } from "./Authorizer.ts"
import * as PlainHttp from "./PlainHttp.ts"
import * as Tls from "./Tls.ts"

/** The server to reach. */
export interface Options {
  readonly url: Setting.Setting | URL
  /** Sent with every request, to this origin alone, and never shown. */
  readonly headers?: Readonly<Record<string, Setting.Setting>> | undefined
  /** Lets credentials go to an `http://` URL that is not on this machine. */
  readonly allowInsecureHttp?: boolean | undefined
  /** A private authority to trust, and a client certificate. It needs `NodeHttp.layer`. */
  readonly tls?: Tls.Options | undefined
}

/** A valid URL. */
export interface Location {
  readonly url: URL
  /** Whether its path is a secret too. Its query always is. */
  readonly isUrlSecret: boolean
}

/** Valid options. All connections of a peer share them. */
export interface Settings extends Location {
  readonly headers: Headers
  readonly allowInsecureHttp: boolean
  readonly tls: Tls.Settings | undefined
}

/** Reads and checks `url`. */
export const readLocation = Effect.fnUntraced(function* (
  options: Options
): Effect.fn.Return<Location, Setting.Invalid> {
  const given = yield* Setting.read("url", options.url)
  const url = URL.canParse(reveal(given)) ? new URL(reveal(given)) : undefined
  const invalid = (detail: string) => Effect.fail({ key: "url", detail })
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    return yield* invalid("Give a URL that starts with https:// or http://.")
  if (url.username !== "" || url.password !== "")
    return yield* invalid("Move the credentials out of the URL, into a header.")
  return { url, isUrlSecret: Redacted.isRedacted(given) }
})

/** Headers that the protocol or HTTP itself sets. A fixed value would break requests, or invent a session. */
const reserved =
  /^(mcp-(session-id|protocol-version|method|name|param-.*)|last-event-id|content-length|transfer-encoding|connection|upgrade)$/i

const readHeaders = Effect.fnUntraced(function* (options: Options): Effect.fn.Return<Headers, Setting.Invalid> {
  const headers: Record<string, string> = {}
  for (const [name, secret] of yield* Setting.readEntries("headers", options.headers)) {
    const value = reveal(secret).trim()
    const invalid = (detail: string) => Effect.fail({ key: "headers", detail: `${quote(name)} ${detail}` })
    if (!isHeaderName(name)) return yield* invalid("is not a header name.")
    if (reserved.test(name)) return yield* invalid("is set by the protocol. Remove it.")
    if (/[^\t -~]/.test(value)) return yield* invalid("must be one line of ASCII text.")
    headers[name.toLowerCase()] = value
  }
  return headers
})

/** Reads and checks the rest. Any header or query counts as a credential, since its name need not say so. */
export const read = Effect.fnUntraced(function* (
  options: Options,
  location: Location
): Effect.fn.Return<Settings, Setting.Invalid> {
  const headers = yield* readHeaders(options)
  const allowInsecureHttp = options.allowInsecureHttp === true
  if (!allowInsecureHttp && PlainHttp.isExposed(location.url)) {
    const exposed = (key: string, what: string) =>
      Effect.fail({ key, detail: `${what} may hold credentials, and http:// is not encrypted. ${PlainHttp.remedy}.` })
    if (Object.keys(headers).length > 0) return yield* exposed("headers", "Headers")
    if (location.url.search !== "") return yield* exposed("url", "Its query")
    if (location.isUrlSecret) return yield* exposed("url", "This URL")
  }
  return { ...location, headers, allowInsecureHttp, tls: yield* Tls.read(options.tls, location.url) }
})
