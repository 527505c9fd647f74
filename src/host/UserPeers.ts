/** What a user may add to a multi-user host. */
import * as Naming from "../core/Naming.ts"
import type { Transport } from "../transport/Transport.ts"
import type { Peers } from "./Peers.ts"

/** A peer that a user wants to add. */
export interface UserPeer {
  /** The key of the user's authorization context. */
  readonly user: string
  readonly name: string
  readonly url: URL | undefined
  readonly command: string | undefined
}

/** The operator's limits on the peers that users add for themselves. */
export interface UserPeerOptions {
  /** A further test that each must pass. */
  readonly allow?: ((peer: UserPeer) => boolean) | undefined
  /** Lets a user's peer be a command, which then runs on this machine with the host's rights. */
  readonly allowCommands?: boolean | undefined
  /** Lets a user's URL lead to a loopback, private or link-local address. */
  readonly allowPrivateAddresses?: boolean | undefined
  /** How many each user may have. Default 20. */
  readonly max?: number | undefined
}

/** Why a user may not have a peer of this name, if they may not. */
const refuseName = (peers: Peers, name: string): string | undefined => {
  if ([...peers.operatorNames].some((taken) => Naming.overlap(taken, name))) return "that name is the operator's"
  return name === "" || name.includes("/") ? 'its name is empty, or holds a "/"' : undefined
}

/** Why a user may not add this peer, if they may not. */
export const refuse = (
  peers: Peers,
  { allow, allowCommands, max = 20 }: UserPeerOptions,
  user: string,
  name: string,
  { url, command }: Transport["Service"]
): string | undefined => {
  const own = peers.addedBy(user)
  if (own.size >= max && !own.has(name)) return `userPeers.max allows each user ${max}`
  if (command !== undefined && allowCommands !== true) return "it runs a command, which needs userPeers.allowCommands"
  const isAllowed = allow === undefined || allow({ user, name, url, command }) === true
  return refuseName(peers, name) ?? (isAllowed ? undefined : "userPeers.allow refuses it")
}
