/** Where input handlers are kept. Each kind is a service of its own, so that Layers side by side combine by kind. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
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
  /** Ask before opening the page, and return `accept` once the person is done there, unless the server says so first. */
  readonly url?: ((request: UrlRequest, asker: Asker) => Effect.Effect<UrlAnswer, unknown, R>) | undefined
  readonly sampling?:
    | ((request: SamplingRequest, asker: Asker) => Effect.Effect<SamplingAnswer, unknown, R>)
    | undefined
  /** Says that `sampling` can give a request's `tools` to the model. Otherwise such a request is refused. */
  readonly samplingTools?: boolean | undefined
  readonly roots?: ((asker: Asker) => Effect.Effect<ReadonlyArray<Root>, unknown, R>) | undefined
  /** Emits whenever `roots` would give another answer. It runs once for each connection to a legacy server. */
  readonly rootChanges?: Stream.Stream<unknown, never, R> | undefined
}

/** The handlers in use. Each carries its own setting, so that one Layer's cannot come to apply to another's handler. */
export interface Installed extends Pick<Handlers, "form" | "url"> {
  readonly sampling?: (NonNullable<Handlers["sampling"]> & { readonly takesTools?: boolean | undefined }) | undefined
  readonly roots?: (NonNullable<Handlers["roots"]> & { readonly changes?: Handlers["rootChanges"] }) | undefined
}

/** Every kind of handler. */
export const kinds = ["form", "url", "sampling", "roots"] as const
const keyOf = (kind: keyof Installed): string => `effect-mcp-host/Input/${kind}`

/** The handlers among some services. */
export const of = ({ mapUnsafe }: Context.Context<never>): Installed =>
  Object.fromEntries(kinds.map((kind) => [kind, mapUnsafe.get(keyOf(kind))]))

/** The same services, without the handlers of these kinds. */
export const omit = <R>(services: Context.Context<R>, omitted: ReadonlyArray<keyof Installed>): Context.Context<R> => {
  const keys = omitted.map(keyOf)
  return Context.makeUnsafe(new Map([...services.mapUnsafe].filter(([key]) => !keys.includes(key))))
}

/** The services that hold these handlers, and nothing for the kinds that have none. */
export const toContext = (handlers: Installed): Context.Context<never> =>
  Context.makeUnsafe(new Map(kinds.filter((kind) => handlers[kind]).map((kind) => [keyOf(kind), handlers[kind]])))
