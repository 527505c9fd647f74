/** Where a fiber's authorization context is kept, and how the operator's is told from none at all. */
import * as Context from "effect/Context"
import type * as Redacted from "effect/Redacted"
import { authContextKey } from "../transport/http/Authorizer.ts"

/** A user, tenant or session. Caches, names, notices, connections and tokens are all kept by `key`. */
export interface AuthContext {
  /** The operator's key is the empty one. */
  readonly key: string
  /** Bearer tokens by peer name. Each goes to that peer alone, in place of the peer's own `auth`. */
  readonly credentials?: Readonly<Record<string, Redacted.Redacted>> | undefined
}

/** The context of a fiber that has said nothing. It is compared by identity. */
export const unset: AuthContext = { key: "" }

/** The context of a fiber that has said that it acts as the operator. It is compared by identity. */
export const operator: AuthContext = { key: "" }

/** The context of the running fiber. */
export const Current = Context.Reference<AuthContext>(authContextKey, { defaultValue: () => unset })

/** Whether the host serves many users. A login then begins only when the application begins it. */
export const MultiUser = Context.Reference<boolean>("effect-mcp-host/MultiUser", { defaultValue: () => false })

/** The token that a context carries for a peer. */
export const tokenFor = ({ credentials }: AuthContext, peer: string): Redacted.Redacted | undefined =>
  credentials !== undefined && Object.hasOwn(credentials, peer) ? credentials[peer] : undefined
