/** Turns a peer's TLS settings into what Node's sockets take. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { X509Certificate } from "node:crypto"
import { readFile } from "node:fs/promises"
import * as tls from "node:tls"
import type * as Tls from "../transport/http/Tls.ts"
import type { Invalid } from "../transport/Setting.ts"

/** What the process trusts. Node's `ca` would replace these, and a private server's identity provider may be public. */
const usualAuthorities = Effect.promise(async (): Promise<ReadonlyArray<string>> => {
  // Node 20 lacks this function.
  if (Predicate.isFunction(tls.getCACertificates)) return tls.getCACertificates()
  const file = process.env["NODE_EXTRA_CA_CERTS"]
  const extra = file === undefined ? "" : await readFile(file, "utf8").catch(() => "")
  return [...tls.rootCertificates, extra]
})

/** Only the code is repeated, since a message could quote the key. */
const attempt = <A>(key: string, detail: string, run: () => A): Effect.Effect<A, Invalid> =>
  Effect.try({
    try: run,
    catch: (cause) => ({
      key,
      detail: Predicate.hasProperty(cause, "code") ? `${detail} (${String(cause.code)}).` : `${detail}.`
    })
  })

/** Fails if a certificate cannot be read, or the key is not its own. */
export const make = Effect.fnUntraced(function* ({
  ca,
  cert,
  key,
  passphrase
}: Tls.Settings): Effect.fn.Return<tls.SecureContext, Invalid> {
  // Node would skip an authority that it cannot read, and say nothing.
  if (ca !== undefined) yield* attempt("tls.ca", "It holds no certificate", () => new X509Certificate(ca))
  const authorities = ca === undefined ? undefined : [...(yield* usualAuthorities), ca]
  return yield* attempt("tls", "The certificate, its key and the passphrase do not go together", () =>
    tls.createSecureContext({
      ca: authorities,
      cert,
      key: key && Redacted.value(key),
      passphrase: passphrase && Redacted.value(passphrase)
    })
  )
})
