/** Where input handlers are kept. Each kind is a service of its own, so that Layers side by side combine by kind. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { LargeNumber } from "../internal/LargeNumber.ts"
import type { Content, FormRequest, SamplingRequest, UrlRequest } from "../protocol/Wire.ts"

/** Who is asking. Show it to the person who answers. */
export interface Asker {
  readonly peer: string
}

/** A person's answer to a form. Fields left out of `content` take the defaults of the form's schema. */
export type FormAnswer =
  | {
      readonly action: "accept"
      readonly content?:
        | Readonly<Record<string, string | number | bigint | LargeNumber | boolean | ReadonlyArray<string>>>
        | undefined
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
 * the call that it serves, and that call's deadlines are paused meanwhile.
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

/** Every kind of handler. */
export const kinds = ["form", "url", "sampling", "roots"] as const
const keyOf = (kind: keyof Handlers): string => `effect-mcp-host/Input/${kind}`

/** The handlers among some services. */
export const of = ({ mapUnsafe }: Context.Context<never>): Handlers =>
  Object.fromEntries(kinds.map((kind) => [kind, mapUnsafe.get(keyOf(kind))]))

/** The same services, without the handlers of these kinds. */
export const omit = <R>(services: Context.Context<R>, omitted: ReadonlyArray<keyof Handlers>): Context.Context<R> => {
  const keys = omitted.map(keyOf)
  return Context.makeUnsafe(new Map([...services.mapUnsafe].filter(([key]) => !keys.includes(key))))
}

/** The services that hold these handlers, and nothing for the kinds that have none. */
export const toContext = (handlers: Handlers): Context.Context<never> =>
  Context.makeUnsafe(new Map(kinds.filter((kind) => handlers[kind]).map((kind) => [keyOf(kind), handlers[kind]])))
