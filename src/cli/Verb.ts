/** The types that all verbs share. */
import type * as Effect from "effect/Effect"
import type { FileSystem } from "effect/FileSystem"
import type { Path } from "effect/Path"
import type { Scope } from "effect/Scope"
import type { Tagged } from "./Failure.ts"
import type { Io } from "./Io.ts"

/** The services that a verb may use. */
export type Services = Io | Scope | FileSystem | Path

/** The body of a verb. Its scope closes, and its servers stop, after it has printed its answer. */
export type Run = Effect.fn.Return<void, Tagged, Services>
