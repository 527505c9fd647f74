/** Tells which values may be credentials, so that they are kept `Redacted` and blanked out of what servers echo. */
import * as Redacted from "effect/Redacted"
import type { Secret } from "../transport/Secret.ts"

const credentialWord =
  /(?:key|token|secret|password|passwd|passphrase|credential|cookie)s?\b|\b(?:pass|pw|pat|creds?|sig|signature|auth|authorization|bearer|jwt|dsn|headers?|connection string)\b|. pwd\b/
const placeWord = /\b(?:path|file|dir|directory|folder|root|home)$/
const pathOfFile = /^(?:~|\.{0,2}|[A-Za-z]:)[\\/].*\.\w{1,5}$/
const credentialShape = /:\/\/[^/@]+@|\b(?:Bearer|Basic) \S|^(?:sk-|[sr]k_|gh[opsu]_|github_pat_|glpat-|xox\w-|eyJ)/

/** A long run of letters and digits that is no path, version or sentence. */
const opaque = /^(?=.*\d)(?=.*[A-Za-z])(?:[\w+=-]*[A-Za-z\d]{20}[\w+=-]*|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/i

/** Whether a text has a URL that may hold a key. Hosted servers put one in the query, or in a long piece of the path. */
export const hasSecretUrl = (text: string): boolean =>
  text.split(/\s/).some((word) => /[?@]|\/[\w=-]{24}/.test(/(?:https?|wss?):\/\/(.*)/i.exec(word)?.[1] ?? ""))

const isCredentialName = (name: string): boolean => {
  const words = name
    .replaceAll(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll(/[\W\d_]+/g, " ")
    .trim()
    .toLowerCase()
  return credentialWord.test(words) && !placeWord.test(words)
}

/** Whether a value, which goes by a name such as that of its variable or flag, looks like a credential. */
export const looksLikeCredential = (name: string, value: string): boolean =>
  credentialShape.test(value) ||
  hasSecretUrl(value) ||
  (value.length <= 512 && opaque.test(value)) ||
  (isCredentialName(name) && !pathOfFile.test(value)) ||
  // `--token=…`, `?key=…`, `X-Key: …`, `{"secret": …}`
  [...value.matchAll(/(?<![\w-])([\w-]+)"?[=:]/g)].some(([, inner = ""]) => isCredentialName(inner))

/** Redacts a value that looks like a credential under this name. */
export const redactIfCredential = (name: string, value: Secret): Secret =>
  typeof value === "string" && looksLikeCredential(name, value) ? Redacted.make(value) : value
