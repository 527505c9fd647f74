/** Signing in to a server and out of it, apart from any connection. */
import * as Effect from "effect/Effect"
import * as Digest from "../internal/Digest.ts"
import type { CallbackRefused } from "../protocol/LoginError.ts"
import type { TransportError, Unauthorized } from "../protocol/RequestError.ts"

/** `Unauthorized` if the settings are wrong or a server refuses. `TransportError` if the same step may succeed later. */
export type LoginError = Unauthorized | TransportError

/** What a logout did. */
export interface Logout {
  /** Whether there was a login. */
  readonly removed: boolean
  /** Whether the authorization server confirmed that its tokens no longer work. */
  readonly revoked: boolean
}

/** The logins to one peer, of one authorization context. */
export interface Logins {
  /** Gives the page to send the person to. Its `state` begins with `statePrefix`. */
  readonly begin: (redirectUri: string) => Effect.Effect<URL, LoginError>
  readonly complete: (callback: URLSearchParams) => Effect.Effect<void, CallbackRefused | LoginError>
  /**
   * Signs in with the `Browser` although the server has not asked, if it publishes OAuth metadata. Says whether there
   * is a login now. One that exists is kept.
   */
  readonly ensure: Effect.Effect<boolean, LoginError>
  readonly logout: Effect.Effect<Logout, LoginError>
}

/** How the `state` of a peer's logins begins. It leads a callback to the peer, and does not show the peer's name. */
export const statePrefix = (peer: string): Effect.Effect<string> =>
  Effect.map(Digest.short(peer), (hash) => hash.slice(0, 16))

/** The request that ends a login: its URL, its path with the query, or its query in any usual form. */
export type Callback =
  | string
  | URL
  | URLSearchParams
  | Readonly<Record<string, string | ReadonlyArray<string> | undefined>>

/** Its query. A parameter that is repeated stays so, for the check to refuse. */
export const queryOf = (callback: Callback): URLSearchParams => {
  if (callback instanceof URLSearchParams) return callback
  if (callback instanceof URL) return callback.searchParams
  if (typeof callback === "string") return new URLSearchParams(callback.trim().replace(/^[^?=]*\?|#.*/gs, ""))
  return new URLSearchParams(
    Object.entries(callback).flatMap(([name, values]) =>
      [values].flat().flatMap((value): Array<[string, string]> => (typeof value === "string" ? [[name, value]] : []))
    )
  )
}
