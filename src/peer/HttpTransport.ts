/** The transport of `Peer.http`, for an application that wraps it or gives it to `Peer.layer` itself. */
import type { HttpClient } from "effect/http/HttpClient"
import * as Layer from "effect/Layer"
import type { Auth } from "../auth/Auth.ts"
import * as Credentials from "../auth/Credentials.ts"
import * as PeerScope from "../auth/PeerScope.ts"
import * as Http from "../transport/http/Http.ts"
import type { Transport } from "../transport/Transport.ts"

/** The server to reach, and how to prove who is calling. */
export interface Options<R = never> extends Http.Options {
  /** How to get credentials. Without it, a 401 or 403 is `Unauthorized`. */
  readonly auth?: Auth<R> | undefined
}

/** Streamable HTTP, or the older HTTP+SSE for a legacy server that turns out to speak that. */
export const layer = <R = never>(options: Options<R>): Layer.Layer<Transport, never, HttpClient | NoInfer<R>> =>
  Layer.provide(
    Http.layer(options, Credentials.orElse(options.auth, Object.keys(options.headers ?? {}))),
    PeerScope.layer()
  )
