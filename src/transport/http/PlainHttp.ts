/** Keeps credentials off an unencrypted connection that leaves this machine, unless the peer allows it. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { Unauthorized } from "../../protocol/RequestError.ts"
import { isLoopback } from "../Address.ts"
import type { Authorizer } from "./Authorizer.ts"

/** The peer's `allowInsecureHttp`, for the OAuth requests that its `Authorizer` makes. */
export const Allowed = Context.Reference<boolean>("effect-mcp-host/AllowInsecureHttp", { defaultValue: () => false })

/** Whether others on the network can read what is sent to a URL. */
export const isExposed = (url: URL): boolean => url.protocol === "http:" && !isLoopback(url.href)

/** How to get past a refusal. */
export const remedy = `Use an https:// URL, or set "allowInsecureHttp": true for this peer`

/** An authorizer that fails where it would have sent credentials, or begun to get some. */
export const withoutCredentials = (peer: string, authorizer: Authorizer): Authorizer => {
  const refuse = (what: string, status?: number): Unauthorized =>
    new Unauthorized({
      peer,
      reason: "failed",
      detail: `${what} would cross the network unencrypted. ${remedy}`,
      status
    })
  return {
    ...authorizer,
    headers: Effect.filterOrFail(
      authorizer.headers,
      (headers) => Object.keys(headers).length === 0,
      () => refuse("its token")
    ),
    challenged: ({ status }) => Effect.fail(refuse(`it answered HTTP ${status}, and credentials`, status))
  }
}
