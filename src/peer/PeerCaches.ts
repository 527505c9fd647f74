/** One peer's caches. They outlive a connection, since a public answer serves the connections of every context. */
import type * as Clock from "effect/Clock"
import type { ListKind } from "../protocol/Notice.ts"
import type { InputFailed, RequestError } from "../protocol/RequestError.ts"
import type { ReadResourceResult } from "../protocol/Wire.ts"
import * as Cache from "./Cache.ts"
import * as Listing from "./Listing.ts"
import type { Telemetry } from "./Telemetry.ts"

/** The caches of one peer. */
export interface PeerCaches {
  readonly lists: { readonly [K in ListKind]: Cache.Cache<Listing.Listing<Listing.Items[K]>, RequestError> }
  readonly reads: Cache.Cache<ReadResourceResult, RequestError | InputFailed>
  /** The newest list of each kind, whoever fetched it. It is only ever compared with, never served. */
  readonly latest: { [K in ListKind]?: Listing.Listing<Listing.Items[K]> }
  /** Every cache, for what is done to them all. */
  readonly all: ReadonlyArray<Pick<Cache.Cache<unknown, never>, "clear" | "forget">>
}

/** Empty caches. */
export const make = (clock: Clock.Clock, telemetry: Telemetry): PeerCaches => {
  const onHit: Cache.Options["onHit"] = (call) => telemetry.cacheHit(call.services)
  const list = <K extends ListKind>(kind: K) =>
    Cache.make<Listing.Listing<Listing.Items[K]>, RequestError>({
      clock,
      onHit,
      method: Listing.kinds[kind].method,
      keepStale: true
    })
  const lists = {
    tools: list("tools"),
    prompts: list("prompts"),
    resources: list("resources"),
    resourceTemplates: list("resourceTemplates"),
    skills: list("skills")
  }
  const reads: PeerCaches["reads"] = Cache.make({ clock, onHit, method: "resources/read", keepStale: false })
  return { lists, reads, latest: {}, all: [...Object.values(lists), reads] }
}
