/** Tokens that are bound to a key, so that a stolen one is of no use (DPoP, RFC 9449). */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Base64Url from "effect/encoding/Base64Url"
import type { HttpClient } from "effect/http/HttpClient"
import type { HttpClientError } from "effect/http/HttpClientError"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { drain } from "../../transport/http/HttpEndpoint.ts"
import * as WwwAuthenticate from "../WwwAuthenticate.ts"

/** The one algorithm that proofs are signed with. */
export const algorithm = "ES256"

/** The error code of a server that wants a proof with its nonce. It has not carried out the request. */
export const nonceRequired = "use_dpop_nonce"

const ecdsa = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }
const curve = { kty: "EC", crv: "P-256" }
const legalNonce = /^[\x21\x23-\x5b\x5d-\x7e]{1,1024}$/

const Coordinate = Schema.String.check(Schema.isPattern(/^[\w-]{43}$/))

/** A P-256 key, with the members of its JWK. */
export const Key = Schema.Struct({ x: Coordinate, y: Coordinate, d: Schema.RedactedFromValue(Coordinate) })
export type Key = typeof Key.Type

/** A new key. */
export const generateKey: Effect.Effect<Key> = Effect.promise(async () => {
  const { privateKey } = await crypto.subtle.generateKey(ecdsa, true, ["sign"])
  return Schema.decodeUnknownSync(Key)(await crypto.subtle.exportKey("jwk", privateKey))
})

const bytesOf = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text)
const encode = (bytes: ArrayBuffer): string => Base64Url.encode(new Uint8Array(bytes))

/** Proves to one server that it has a key. oauth4webapi signs only the requests that it sends itself, with `fetch`. */
export class Prover {
  readonly #key: Key
  #imported: ReturnType<typeof crypto.subtle.importKey> | undefined
  #nonce: string | undefined

  constructor(key: Key) {
    this.#key = key
  }

  /** Sends a request with a new proof, and keeps the nonce of the response for the next. */
  send<R>(
    execute: (request: HttpClientRequest.HttpClientRequest) => Effect.Effect<HttpClientResponse, HttpClientError, R>,
    request: HttpClientRequest.HttpClientRequest
  ): Effect.Effect<HttpClientResponse, HttpClientError, R> {
    return Clock.currentTimeMillis.pipe(
      Effect.flatMap((now) => Effect.promise(() => this.#sign(request, now))),
      Effect.flatMap((proof) => execute(HttpClientRequest.setHeader(request, "dpop", proof))),
      Effect.map((response) => {
        const nonce = response.headers["dpop-nonce"]
        if (nonce !== undefined && legalNonce.test(nonce)) this.#nonce = nonce
        return response
      })
    )
  }

  /** `send` to an MCP server, and once more if that asks for its nonce. */
  sendToResource(client: HttpClient, request: HttpClientRequest.HttpClientRequest): ReturnType<HttpClient["execute"]> {
    const send = this.send(client.execute, request)
    return Effect.flatMap(send, (response) =>
      response.status === 401 && WwwAuthenticate.parse(response.headers["www-authenticate"]).error === nonceRequired
        ? Effect.andThen(drain(response), send)
        : Effect.succeed(response)
    )
  }

  async #sign({ headers, method, url }: HttpClientRequest.HttpClientRequest, now: number): Promise<string> {
    const { d, x, y } = this.#key
    const jwk = { ...curve, x, y }
    this.#imported ??= crypto.subtle.importKey("jwk", { ...jwk, d: Redacted.value(d) }, ecdsa, false, ["sign"])
    const token = /^DPoP (.+)/.exec(headers["authorization"] ?? "")?.[1]
    const claims = {
      jti: crypto.randomUUID(),
      htm: method,
      htu: url.replace(/[?#].*/, ""),
      iat: Math.floor(now / 1000),
      nonce: this.#nonce,
      ath: token && encode(await crypto.subtle.digest("SHA-256", bytesOf(token)))
    }
    const parts = [{ typ: "dpop+jwt", alg: algorithm, jwk }, claims]
    const signed = parts.map((part) => Base64Url.encode(JSON.stringify(part))).join(".")
    return `${signed}.${encode(await crypto.subtle.sign(ecdsa, await this.#imported, bytesOf(signed)))}`
  }
}
