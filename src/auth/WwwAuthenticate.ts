/** Reads the Bearer and DPoP challenges of a `WWW-Authenticate` header (RFC 9110 section 11.6.1, RFC 6750, RFC 9449). */

/** What a server asks for. */
export interface Demand {
  readonly error?: string | undefined
  readonly scopes: ReadonlyArray<string>
  /** Where its protected resource metadata is. */
  readonly resourceMetadata?: string | undefined
  /** True if it takes tokens that are bound to a key. */
  readonly dpop?: boolean | undefined
}

/** A word by itself is a scheme. A word with `=` is a parameter of the scheme before it. */
const item = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?/g

/** The scopes in a space-separated list. */
export const scopesOf = (list: string | undefined): ReadonlyArray<string> => list?.match(/\S+/g) ?? []

/** Other schemes' parameters are skipped, and a missing or malformed header demands nothing. */
export const parse = (header: string | undefined): Demand => {
  const parameters = new Map<string, string>()
  let scheme = ""
  let dpop: true | undefined
  for (const [, word = "", quoted, bare] of (header ?? "").matchAll(item)) {
    const name = word.toLowerCase()
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare
    if (value === undefined) scheme = name
    else if ((scheme === "bearer" || scheme === "dpop") && !parameters.has(name)) parameters.set(name, value)
    if (scheme === "dpop") dpop = true
  }
  return {
    error: parameters.get("error"),
    scopes: scopesOf(parameters.get("scope")),
    resourceMetadata: parameters.get("resource_metadata"),
    dpop
  }
}
