/** Tokens that are bound to a key, so that a stolen one is of no use (DPoP, RFC 9449). */
import * as Effect from "effect/Effect"
import type { HttpClient } from "effect/http/HttpClient"
import type { HttpClientError } from "effect/http/HttpClientError"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Schema from "effect/Schema"
import { drain } from "../../transport/http/HttpEndpoint.ts"
import * as WwwAuthenticate from "../WwwAuthenticate.ts"
import type { Signer } from "./DpopProof.ts"

/** The one algorithm that proofs are signed with. */
export const algorithm = "ES256"

/** The error code of a server that wants a proof with its nonce. It has not carried out the request. */
export const nonceRequired = "use_dpop_nonce"

const loadProofs = Effect.promise(() => import("./DpopProof.ts"))
const legalNonce = /^[\x21\x23-\x5b\x5d-\x7e]{1,1024}$/

const Coordinate = Schema.String.check(Schema.isPattern(/^[\w-]{43}$/))

/** A P-256 key, with the members of its JWK. */
export const Key = Schema.Struct({ x: Coordinate, y: Coordinate, d: Schema.RedactedFromValue(Coordinate) })
export type Key = typeof Key.Type

/** A new key. */
export const generateKey: Effect.Effect<Key> = Effect.flatMap(loadProofs, ({ generateJwk }) =>
  Effect.map(generateJwk, Schema.decodeUnknownSync(Key))
)

/** Proves to one server that it has a key. */
export class Prover {
  readonly #key: Key
  #signer: Signer | undefined
  #nonce: string | undefined

  constructor(key: Key) {
    this.#key = key
  }

  /** Sends a request with a new proof, and keeps the nonce of the response for the next. */
  send<R>(
    execute: (request: HttpClientRequest.HttpClientRequest) => Effect.Effect<HttpClientResponse, HttpClientError, R>,
    request: HttpClientRequest.HttpClientRequest
  ): Effect.Effect<HttpClientResponse, HttpClientError, R> {
    return Effect.suspend(() => this.#sign(request)).pipe(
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

  #sign(request: HttpClientRequest.HttpClientRequest): Effect.Effect<string> {
    if (this.#signer !== undefined) return this.#signer(request, this.#nonce)
    return loadProofs.pipe(
      Effect.flatMap(({ makeSigner }) => makeSigner(this.#key)),
      Effect.flatMap((signer) => (this.#signer = signer)(request, this.#nonce))
    )
  }
}
