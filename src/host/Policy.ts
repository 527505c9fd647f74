/** The operator's say on each tool call. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { bind } from "../auth/Services.ts"
import type { Trust } from "../core/Options.ts"
import type { JsonObject } from "../internal/Json.ts"
import { CallDenied } from "../protocol/RoutingError.ts"
import * as Text from "../internal/Text.ts"
import type { Implementation, Tool } from "../protocol/Wire.ts"

/** A call that is about to be sent. */
export interface Request {
  readonly peer: string
  readonly trust: Trust
  /** What the server says of itself. It may narrow what is allowed, never widen it. */
  readonly serverInfo: Implementation | undefined
  /** The tool under the server's own name, whichever name it was called by. */
  readonly tool: Tool
  readonly arguments: JsonObject
}

/** What to do with a call. */
export type Decision = { readonly _tag: "Allow" } | { readonly _tag: "Ask" | "Deny"; readonly reason: string }

/** Send it. */
export const allow: Decision = { _tag: "Allow" }

/** Send it only if `confirm` agrees. */
export const ask = (reason: string): Decision => ({ _tag: "Ask", reason })

/** Fail it with `CallDenied`. */
export const deny = (reason: string): Decision => ({ _tag: "Deny", reason })

/** Both run in the caller's authorization context, off the call's clock. If either fails, the call is denied. */
export interface Rules<R = never> {
  readonly decide: (request: Request) => Effect.Effect<Decision, unknown, R>
  /** Asks a person. Without it, `ask` denies. */
  readonly confirm?: ((request: Request, reason: string) => Effect.Effect<boolean, unknown, R>) | undefined
}

/** The rules in force. A call must pass them all: those that the host was built with, and those of the calling fiber. */
export const Policy = Context.Reference<ReadonlyArray<Rules>>("effect-mcp-host/Policy", { defaultValue: () => [] })

/** Provide this to the host's Layer, or to a part of a program. It adds to the rules around it, so it only narrows. */
export const layer = <R = never>({ decide, confirm }: Rules<R>): Layer.Layer<never, never, R> =>
  Layer.effect(
    Policy,
    Effect.map(Effect.context<R>(), (services) => [
      ...Context.get(services, Policy),
      { decide: bind(services, decide), confirm: confirm && bind(services, confirm) }
    ])
  )

/** Why these rules refuse a call, if they do. */
const objection = (rules: Rules, request: Request): Effect.Effect<string | undefined> =>
  Effect.suspend(() => rules.decide(request)).pipe(
    Effect.flatMap((decision) => {
      if (decision._tag === "Allow") return Effect.succeed(undefined)
      if (decision._tag !== "Ask") return Effect.succeed(decision.reason ?? "the policy did not allow it")
      if (rules.confirm === undefined)
        return Effect.succeed(`it needs confirmation (${decision.reason}), and there is nobody to ask`)
      return Effect.map(rules.confirm(request, decision.reason), (agreed) =>
        agreed ? undefined : `it was not confirmed (${decision.reason})`
      )
    }),
    Effect.catchCause((cause) => Effect.succeed(`the policy failed (${Text.reasonOf(Cause.squash(cause))})`))
  )

/** Succeeds if every one of these policies lets the call through. */
export const enforce = Effect.fnUntraced(function* (
  policies: ReadonlyArray<Rules>,
  request: Request
): Effect.fn.Return<void, CallDenied> {
  for (const rules of new Set(policies)) {
    const reason = yield* objection(rules, request)
    if (reason !== undefined) return yield* new CallDenied({ peer: request.peer, tool: request.tool.name, reason })
  }
})
