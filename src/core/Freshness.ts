/** How long an answer may be used, and by whom. */
import type { JsonObject } from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"

/** When an answer goes stale, and whether other authorization contexts may see it. */
export interface Freshness {
  readonly staleAt: number
  readonly isPublic: boolean
}

/** How long an answer lasts where the protocol has no hint for it. */
export const unhintedMs = 5 * 60_000

const positive = (ttlMs: unknown): number | undefined => {
  const ms = LargeNumber.is(ttlMs) ? LargeNumber.toNumber(ttlMs) : ttlMs
  return typeof ms === "number" && ms > 0 ? ms : undefined
}

/** What a modern result's hints allow. An absent or negative TTL is 0, and only `public` is shared. */
export const hinted = (result: JsonObject, receivedAt: number): Freshness => ({
  staleAt: receivedAt + (positive(result.ttlMs) ?? 0),
  isPublic: result.cacheScope === "public"
})

/** The freshness of a whole made of two parts: it lasts as long, and is as public, as the lesser. */
export const both = (a: Freshness, b: Freshness): Freshness => ({
  staleAt: Math.min(a.staleAt, b.staleAt),
  isPublic: a.isPublic && b.isPublic
})

/** When discovery goes stale. With no positive hint, a process is trusted to stay as it is, and a URL is not. */
export const discoveryStaleAt = (ttlMs: unknown, receivedAt: number, kind: "stdio" | "http"): number =>
  receivedAt + (positive(ttlMs) ?? (kind === "stdio" ? Infinity : unhintedMs))

/** Whether an old answer may stand in after this failure to refresh it. Not once the right to see it is gone. */
export const mayServeStale = (error: { readonly _tag: string }): boolean => error._tag !== "Unauthorized"
