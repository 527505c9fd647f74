/** Handlers for what servers ask of the client. The same ones serve both eras. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { bind } from "../auth/Services.ts"
import { type Handlers, toContext } from "./Handlers.ts"

export type { Asker, FormAnswer, Handlers, Root, SamplingAnswer, UrlAnswer } from "./Handlers.ts"

/**
 * Provide this to the host's Layer, or to a peer's. The services that the handlers need become its requirements.
 * Several of these Layers combine by kind.
 */
export const layer = <R = never>({ form, url, sampling, roots }: Handlers<R>): Layer.Layer<never, never, R> =>
  Effect.context<R>().pipe(
    Effect.map((services) =>
      toContext({
        form: form && bind(services, form),
        url: url && bind(services, url),
        sampling: sampling && bind(services, sampling),
        roots: roots && bind(services, roots)
      })
    ),
    Layer.effectContext,
    Layer.fresh
  )
