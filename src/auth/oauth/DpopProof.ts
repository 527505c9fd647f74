/** The keys and proofs of DPoP, on Effect's JOSE. oauth4webapi signs only the requests that it sends itself. */
import * as Clock from "effect/Clock"
import * as SecureRandom from "effect/crypto/SecureRandom"
import * as Signature from "effect/crypto/Signature"
import * as Effect from "effect/Effect"
import * as Base64Url from "effect/encoding/Base64Url"
import type { HttpClientRequest } from "effect/http/HttpClientRequest"
import * as Jwk from "effect/jose/Jwk"
import * as Jws from "effect/jose/Jws"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { algorithm, type Key } from "./Dpop.ts"

/** Gives the proof for a request. */
export type Signer = (request: HttpClientRequest, nonce: string | undefined) => Effect.Effect<string>

const layerSignature = Layer.provide(Signature.layerWebCrypto, SecureRandom.layerWebCrypto)
const utf8 = new TextEncoder()

const hashOf = (token: string): Effect.Effect<string> =>
  Effect.promise(async () =>
    Base64Url.encode(new Uint8Array(await crypto.subtle.digest("SHA-256", utf8.encode(token))))
  )

/** A new private key. */
export const generateJwk: Effect.Effect<Jwk.PrivateJwk> = Jwk.generateKeyPair({ algorithm }).pipe(
  Effect.map(({ privateKey }) => Redacted.value(privateKey)),
  Effect.provide(layerSignature),
  Effect.orDie
)

/** Imports a key once, for all of its proofs. */
export const makeSigner = Effect.fnUntraced(
  function* ({ d, x, y }: Key) {
    const jwk = { kty: "EC", crv: "P-256", x, y } as const
    const key = yield* Jwk.importPrivate(Redacted.make({ ...jwk, d: Redacted.value(d) }), algorithm)
    const withSignature = Effect.provideService(Signature.Signature, yield* Signature.Signature)
    let last: { readonly token: string; readonly hash: string } | undefined
    const sign: Signer = Effect.fnUntraced(function* ({ headers, method, url }, nonce) {
      const token = /^DPoP (.+)/.exec(headers["authorization"] ?? "")?.[1]
      if (token !== undefined && token !== last?.token) last = { token, hash: yield* hashOf(token) }
      const ath = token && last?.hash
      const claims = {
        jti: crypto.randomUUID(),
        htm: method,
        htu: url.replace(/[?#].*/, ""),
        iat: Math.floor((yield* Clock.currentTimeMillis) / 1000),
        nonce,
        ath
      }
      const proof = Jws.sign(utf8.encode(JSON.stringify(claims)), key, { typ: "dpop+jwt", jwk })
      return Redacted.value(yield* Effect.orDie(withSignature(proof)))
    })
    return sign
  },
  Effect.provide(layerSignature),
  Effect.orDie
)
