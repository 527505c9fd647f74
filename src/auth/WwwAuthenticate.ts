/** Reads the Bearer challenge of a `WWW-Authenticate` header (RFC 9110 section 11.6.1, RFC 6750 section 3). */

/** What a server asks for. */
export interface Demand {
  readonly error?: string | undefined
  readonly scopes: ReadonlyArray<string>
  /** Where its protected resource metadata is. */
  readonly resourceMetadata?: string | undefined
}

/** A word by itself is a scheme. A word with `=` is a parameter of the scheme before it. */
const item = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?/g

/** The scopes in a space-separated list. */
export const scopesOf = (list: string | undefined): ReadonlyArray<string> => list?.match(/\S+/g) ?? []

/** Other schemes' parameters are skipped, and a missing or malformed header demands nothing. */
export const parse = (header: string | undefined): Demand => {
  const parameters = new Map<string, string>()
  let scheme = ""
  for (const [, word = "", quoted, bare] of (header ?? "").matchAll(item)) {
    const name = word.toLowerCase()
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare
    if (value === undefined) scheme = name
    else if (scheme === "bearer" && !parameters.has(name)) parameters.set(name, value)
  }
  return {
    error: parameters.get("error"),
    scopes: scopesOf(parameters.get("scope")),
    resourceMetadata: parameters.get("resource_metadata")
  }
}
