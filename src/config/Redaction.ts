/** Tells which values may be credentials, so that they are kept `Redacted` and blanked out of what servers echo. */
import * as Redacted from "effect/Redacted"
import type { Secret } from "../transport/Secret.ts"

const credentialWord =
  /(?:key|token|secret|password|passwd|passphrase|credential|cookie)s?\b|\b(?:pass|pat|auth|authorization|bearer|jwt|dsn|headers?|connection string)\b|. pwd\b/
const placeWord = /\b(?:path|file|dir|directory|folder|root|home)$/
const pathOfFile = /^(?:~|\.{0,2}|[A-Za-z]:)[\\/].*\.\w{1,5}$/
const credentialShape = /:\/\/[^/@]+@|\b(?:Bearer|Basic) \S|^(?:sk-|[sr]k_|gh[opsu]_|github_pat_|glpat-|xox\w-|eyJ)/

const isCredentialName = (name: string): boolean => {
  const words = name
    .replaceAll(/([a-z])([A-Z])/g, "$1 $2")
    .replaceAll(/[\W_]+/g, " ")
    .toLowerCase()
  return credentialWord.test(words) && !placeWord.test(words)
}

/** Whether a value, which goes by a name such as that of its variable or flag, looks like a credential. */
export const looksLikeCredential = (name: string, value: string): boolean =>
  credentialShape.test(value) ||
  (isCredentialName(name) && !pathOfFile.test(value)) ||
  // `--token=…`, `?key=…`, `X-Key: …`, `{"secret": …}`
  [...value.matchAll(/(?<![\w-])([\w-]+)"?[=:]/g)].some(([, inner = ""]) => isCredentialName(inner))

/** Redacts a value that looks like a credential under this name. */
export const redactIfCredential = (name: string, value: Secret): Secret =>
  typeof value === "string" && looksLikeCredential(name, value) ? Redacted.make(value) : value
