/** The OAuth library, which no peer loads before a server asks for credentials. */
import * as Effect from "effect/Effect"
import type * as OAuth from "oauth4webapi"

/** Loads it, or finds it loaded. */
export const load: Effect.Effect<typeof OAuth> = Effect.promise(() => import("oauth4webapi"))
