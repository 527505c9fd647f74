/** Puts a call to every policy that is in reach. */
import * as Cause from "effect/Cause"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { restrictionsOf } from "../auth/Services.ts"
import * as Text from "../internal/Text.ts"
import { CallDenied } from "../protocol/RoutingError.ts"
import type { Request, Rules } from "./Policy.ts"

const none: ReadonlyArray<Rules> = []

/** The policies that a peer or its host was given, and those of the caller. Each counts once. */
export const inReach = (given: Context.Context<never>, caller: Context.Context<never>): ReadonlyArray<Rules> => {
  const own = restrictionsOf(given).mapUnsafe
  const added = restrictionsOf(caller).mapUnsafe
  return own.size + added.size === 0 ? none : [...new Set<Rules>([...own.values(), ...added.values()])]
}

/** Why a call is refused, if it is. Nobody is asked to confirm a call that another policy denies. */
const findRefusal = Effect.fnUntraced(function* (policies: ReadonlyArray<Rules>, request: Request) {
  const questions: Array<readonly [confirm: NonNullable<Rules["confirm"]>, reason: string]> = []
  for (const { decide, confirm } of policies) {
    const decision = yield* decide(request)
    if (decision._tag === "Allow") continue
    if (decision._tag !== "Ask") return decision.reason ?? "the policy did not allow it"
    if (confirm === undefined) return `it needs confirmation (${decision.reason}), and there is nobody to ask`
    questions.push([confirm, decision.reason])
  }
  for (const [confirm, reason] of questions) {
    if (!(yield* confirm(request, reason))) return `it was not confirmed (${reason})`
  }
  return undefined
})

/** Succeeds if every one of these policies lets the call through. */
export const enforce = (policies: ReadonlyArray<Rules>, request: Request): Effect.Effect<void, CallDenied> =>
  findRefusal(policies, request).pipe(
    Effect.catchCause((cause) => Effect.succeed(`the policy failed (${Text.reasonOf(Cause.squash(cause))})`)),
    Effect.flatMap((reason) =>
      reason === undefined
        ? Effect.void
        : Effect.fail(new CallDenied({ peer: request.peer, tool: request.tool.name, reason: String(reason) }))
    )
  )
