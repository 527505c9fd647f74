/** Handlers for what servers ask of the client. The same ones serve both eras. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { bind } from "../auth/Services.ts"
import type { Content, FormRequest, SamplingRequest, UrlRequest } from "../protocol/Wire.ts"

/** Who is asking. Show it to the person who answers. */
export interface Asker {
  readonly peer: string
}

/** A person's answer to a form. Fields left out of `content` take the defaults of the form's schema. */
export type FormAnswer =
  | {
      readonly action: "accept"
      readonly content?: Readonly<Record<string, string | number | boolean | ReadonlyArray<string>>> | undefined
    }
  | { readonly action: "decline" | "cancel" }

/** Whether a person agreed to visit a page. */
export interface UrlAnswer {
  readonly action: "accept" | "decline" | "cancel"
}

/** A language model's completion. */
export interface SamplingAnswer {
  readonly role: "user" | "assistant"
  readonly content: Content | ReadonlyArray<Content>
  readonly model: string
  readonly stopReason?: string | undefined
}

/** A folder that a server may work in, as a `file:` URI. */
export interface Root {
  readonly uri: string
  readonly name?: string | undefined
}

/**
 * Only the capabilities that have a handler are declared to servers. A handler runs in the authorization context of
 * the call that it serves, and that call's deadlines stand still meanwhile.
 */
export interface Handlers<R = never> {
  readonly form?: ((request: FormRequest, asker: Asker) => Effect.Effect<FormAnswer, unknown, R>) | undefined
  /** Ask before opening the page, and return `accept` once the person is done there. */
  readonly url?: ((request: UrlRequest, asker: Asker) => Effect.Effect<UrlAnswer, unknown, R>) | undefined
  readonly sampling?:
    | ((request: SamplingRequest, asker: Asker) => Effect.Effect<SamplingAnswer, unknown, R>)
    | undefined
  readonly roots?: ((asker: Asker) => Effect.Effect<ReadonlyArray<Root>, unknown, R>) | undefined
}

/** The handlers, read when a peer connects. By default there are none. */
export const Input = Context.Reference<Handlers>("effect-mcp-host/Input", { defaultValue: () => ({}) })

/** Provide this to the host's Layer. The services that the handlers need become its requirements. */
export const layer = <R = never>({ form, url, sampling, roots }: Handlers<R>): Layer.Layer<never, never, R> =>
  Layer.effect(
    Input,
    Effect.map(Effect.context<R>(), (services) => ({
      form: form && bind(services, form),
      url: url && bind(services, url),
      sampling: sampling && bind(services, sampling),
      roots: roots && bind(services, roots)
    }))
  )
