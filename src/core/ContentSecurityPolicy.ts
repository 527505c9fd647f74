/** The Content Security Policy of a view, from the origins that its server declares. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Json from "../internal/Json.ts"

const lists = ["connectDomains", "resourceDomains", "frameDomains", "baseUriDomains"] as const

/** One host, or its subdomains. Anything else could add a keyword or a directive to the policy, or allow every host. */
const origin = /^(?:(?:https?|wss?):\/\/)?(?:\*\.)?[a-z\d-]+(?:\.[a-z\d-]+)*(?::(?:\d{1,5}|\*))?(?:\/[\w.~%/@-]*)?$/i

const isOrigin = (value: unknown): value is string =>
  Predicate.isString(value) && value.length <= 2000 && origin.test(value)

/** The value of the header for a view's `_meta.ui.csp`, or what is wrong with that. */
export const of = (csp: unknown): Result.Result<string, string> => {
  const declared: Array<ReadonlyArray<string>> = []
  for (const list of lists) {
    const origins = Json.at(csp, [list]) ?? []
    if (!Array.isArray(origins)) return Result.fail(`its ${list} is not a list`)
    const at = origins.findIndex((each) => !isOrigin(each))
    if (at !== -1) return Result.fail(`item ${at + 1} of its ${list} is not an origin`)
    declared.push(origins)
  }
  const [connect = [], resource = [], frame = [], base = []] = declared
  const or = (origins: ReadonlyArray<string>, otherwise: string) => (origins.length > 0 ? origins : [otherwise])
  const directives = {
    "default-src": ["'none'"],
    "script-src": ["'self'", "'unsafe-inline'", ...resource],
    "style-src": ["'self'", "'unsafe-inline'", ...resource],
    "img-src": ["'self'", "data:", ...resource],
    "media-src": ["'self'", "data:", ...resource],
    "font-src": or(resource, "'none'"),
    "connect-src": or(connect, "'none'"),
    "frame-src": or(frame, "'none'"),
    "base-uri": or(base, "'self'"),
    // `default-src` does not cover forms, which could post to any host.
    "form-action": ["'none'"],
    "object-src": ["'none'"]
  }
  return Result.succeed(
    Object.entries(directives)
      .map(([name, sources]) => `${name} ${sources.join(" ")}`)
      .join("; ")
  )
}
