/** How a client proves to a token endpoint who it is. */
import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Redacted from "effect/Redacted"
import type { ClientAuth } from "oauth4webapi"
import type { AuthFailure } from "./AuthFailure.ts"
import { failed } from "./AuthFailure.ts"
import type { Authority } from "./Discovery.ts"
import * as Primitives from "./Primitives.ts"

const algorithms = {
  ES256: { name: "ECDSA", namedCurve: "P-256" },
  ES384: { name: "ECDSA", namedCurve: "P-384" },
  ES512: { name: "ECDSA", namedCurve: "P-521" },
  RS256: { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" },
  PS256: { name: "RSA-PSS", hash: "SHA-256" },
  Ed25519: { name: "Ed25519" }
}

/** How a client assertion is signed. */
export type Algorithm = keyof typeof algorithms

/** A client, and whatever it has to prove that with. */
export interface Identity {
  readonly id: string
  readonly secret?: Redacted.Redacted | undefined
  /** The `token_endpoint_auth_method` that it is registered with. */
  readonly method?: string | undefined
  readonly privateKey?: Redacted.Redacted | undefined
  readonly algorithm?: Algorithm | undefined
  readonly keyId?: string | undefined
}

/** The methods that an authorization server takes. */
export const methodsOf = ({ server }: Authority): ReadonlyArray<string> =>
  server.token_endpoint_auth_methods_supported ?? ["client_secret_basic"]

/** A value as it appears in a form. */
export const formEncoded = (text: string): string => new URLSearchParams({ "": text }).toString().slice(1)

/** The library's own also escapes `-`, `_` and `.`, which the many servers that decode nothing then refuse. */
const basic =
  (secret: string): ClientAuth =>
  (_server, client, _body, headers) =>
    headers.set("authorization", `Basic ${Base64.encode(`${formEncoded(client.client_id)}:${formEncoded(secret)}`)}`)

const importKey = (pem: Redacted.Redacted, algorithm: Algorithm) =>
  Effect.fromResult(Base64.decode(Redacted.value(pem).replace(/-----[A-Z ]+-----|\s/g, ""))).pipe(
    Effect.flatMap((der) =>
      Effect.tryPromise(() =>
        crypto.subtle.importKey("pkcs8", new Uint8Array(der), algorithms[algorithm], false, ["sign"])
      )
    ),
    Effect.mapError(() => failed(`privateKey is not a PKCS #8 key in PEM form for the algorithm ${algorithm}`))
  )

/** The function that adds a client's proof to a token request. */
export const choose = Effect.fnUntraced(function* (
  authority: Authority,
  { algorithm = "ES256", keyId, method, privateKey, secret }: Identity
): Effect.fn.Return<ClientAuth, AuthFailure> {
  const oauth = yield* Primitives.load
  if (privateKey !== undefined) {
    const key = yield* importKey(privateKey, algorithm)
    return oauth.PrivateKeyJwt(keyId === undefined ? key : { key, kid: keyId })
  }
  if (secret === undefined || method === "none") return oauth.None()
  if (Redacted.value(secret) === "") return yield* failed("clientSecret is empty")
  const methods = method === undefined ? methodsOf(authority) : [method]
  return methods.includes("client_secret_post") && !methods.includes("client_secret_basic")
    ? oauth.ClientSecretPost(Redacted.value(secret))
    : basic(Redacted.value(secret))
})
