/** A peer's own certificates. Only an `HttpClient` that has declared that it can use them is given any. */
import * as Effect from "effect/Effect"
import type { HttpClient } from "effect/http/HttpClient"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { reveal } from "../Secret.ts"
import * as Setting from "../Setting.ts"

/** Certificates and a key, each as PEM text. They apply to the peer's OAuth requests too. */
export interface Options {
  /** Authorities to trust, beside the usual ones. */
  readonly ca?: Setting.Setting | undefined
  /** The client's certificate, followed by any intermediate ones. */
  readonly cert?: Setting.Setting | undefined
  /** The private key of `cert`. */
  readonly key?: Setting.Setting | undefined
  /** Decrypts `key`. */
  readonly passphrase?: Setting.Setting | undefined
}

/** The options, read. */
export interface Settings {
  readonly ca: string | undefined
  readonly cert: string | undefined
  readonly key: Redacted.Redacted | undefined
  readonly passphrase: Redacted.Redacted | undefined
}

const names = ["ca", "cert", "key", "passphrase"] as const

/** Reads and checks the options of the peer at `url`. Gives nothing if none is set. */
export const read = Effect.fnUntraced(function* (
  options: Options | undefined,
  url: URL
): Effect.fn.Return<Settings | undefined, Setting.Invalid> {
  const invalid = (key: string, detail: string) => Effect.fail({ key, detail })
  const given: Partial<Record<keyof Options, string>> = {}
  for (const [key, setting] of Object.entries<Setting.Setting | undefined>({ ...options })) {
    const name = names.find((known) => known === key)
    if (name === undefined) return yield* invalid("tls", `It takes only ${names.join(", ")}.`)
    if (setting === undefined) continue
    const value: unknown = reveal(yield* Setting.read(`tls.${name}`, setting))
    if (typeof value !== "string" || (name !== "passphrase" && !value.includes("-----BEGIN ")))
      return yield* invalid(`tls.${name}`, "Give text in PEM format, not bytes or the path of a file.")
    given[name] = value
  }
  const { ca, cert, key, passphrase } = given
  if ((cert === undefined) !== (key === undefined)) return yield* invalid("tls", "Give a certificate with its key.")
  if (cert !== undefined && url.protocol !== "https:")
    return yield* invalid("tls", "A client certificate needs an https:// URL.")
  if (ca === undefined && cert === undefined) return undefined
  const hide = (text: string | undefined) => (text === undefined ? undefined : Redacted.make(text))
  return { ca, cert, key: hide(key), passphrase: hide(passphrase) }
})

/** Makes a client that uses these settings on sockets of its own. */
export type MakeClient = (settings: Settings) => Effect.Effect<HttpClient, Setting.Invalid, Scope.Scope>

const supporting = new WeakMap<HttpClient, MakeClient>()

/** Declares how to make a client like this one with a peer's certificates. */
export const declareSupport = (client: HttpClient, make: MakeClient): void => void supporting.set(client, make)

/** The client for a peer with these settings. One that would ignore them is refused. */
export const clientFor = (client: HttpClient, settings: Settings | undefined): ReturnType<MakeClient> => {
  if (settings === undefined) return Effect.succeed(client)
  const detail =
    "Only NodeHttp.layer, not wrapped, can use it. Provide that, or set TLS in your own HttpClient instead."
  return supporting.get(client)?.(settings) ?? Effect.fail({ key: "tls", detail })
}
