/** What bounds the sockets of HTTP peers, and which permits each exchange needs. */
import * as Context from "effect/Context"
import { Limiter, Nested, type Permit } from "../internal/Limiter.ts"
import type { Owner } from "./Owner.ts"
import type { Exchange } from "./Pending.ts"

/** The limiters that all peers of a host share. They are apart because one kind of exchange may wait for the next. */
export interface HostLimiters {
  /** Requests in which a server may ask for input: tool calls, prompts, reads. */
  readonly calls: Limiter
  /** All other requests, such as probes and listings. */
  readonly setup: Limiter
  readonly notifications: Limiter
}

/** The limiters of one peer. */
export interface Limiters extends HostLimiters {
  readonly peerCalls: Limiter
  /** What it counts as in the host's limiters. All the peers that users have added count as one. */
  readonly group: unknown
}

/** With the default of `maxRequests`, a host's sockets stay well under the usual limit of 1,024 file descriptors. */
export const hostLimiters = (maxRequests = 384): HostLimiters => ({
  calls: new Limiter(maxRequests),
  setup: new Limiter(Math.max(64, maxRequests / 3)),
  notifications: new Limiter(64)
})

/** Logins take turns. No peer gets all of a host's permits, and no user does, however many peers they have. */
const ofHost = (limiter: Limiter, { group }: Limiters, owner: Owner): Permit =>
  owner.user === undefined ? limiter.permit(owner, group) : limiter.permit(owner, group, owner.user)

/** The permits of a request. */
export const forRequest = (limiters: Limiters, { call, interactive }: Exchange): ReadonlyArray<Permit> => {
  const { owner, services } = call
  if (interactive !== true) return [ofHost(limiters.setup, limiters, owner)]
  const nested = Context.get(services, Nested)
  return nested === undefined
    ? [limiters.peerCalls.permit(owner.user), ofHost(limiters.calls, limiters, owner)]
    : [nested.permit(owner)]
}

/** The permits of an exchange that is no request. */
export const forNotification = (limiters: Limiters, owner: Owner): ReadonlyArray<Permit> => [
  ofHost(limiters.notifications, limiters, owner)
]
