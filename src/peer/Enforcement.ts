/** Puts a call to every policy that is in reach. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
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

/** Stands in for `confirm` where a policy has none, with an approval that is given outside the call. */
export interface Approver {
  /** The call is only judged: nobody is asked to confirm it, and it always fails unsent. */
  readonly isDryRun: boolean
  /** Why this call is not approved, if it is not. It is asked last, and only if a policy asks. */
  readonly findRefusal: (question: Question) => Effect.Effect<string | undefined, unknown>
}

/** A call that needs a person's approval. */
export interface Question {
  readonly request: Request
  readonly reasons: ReadonlyArray<string>
  /** Names the login that the call would run as, in every process. It may hold a secret. */
  readonly login: string | undefined
}

/** The approver of one call. No callback inherits it. */
export const Approver = Context.Reference<Approver | undefined>("effect-mcp-host/Approver", {
  defaultValue: () => undefined
})

/** Whether a caller only wants its call judged. */
export const isDryRun = (caller: Context.Context<never>): boolean => Context.get(caller, Approver)?.isDryRun === true

const declined = "a person declined it"
const failed = "the policy failed"

/** Whether a call was denied because a person said no. */
export const wasDeclined = ({ reason }: CallDenied): boolean => reason.startsWith(declined)

/** Whether a call was denied because a policy failed. The reason then quotes its error. */
export const hasFailed = ({ reason }: CallDenied): boolean => reason.startsWith(`${failed} (`)

/** Why a call is refused, if it is. Nobody is asked to confirm a call that another policy denies. */
const findRefusal = Effect.fnUntraced(function* (
  policies: ReadonlyArray<Rules>,
  request: Request,
  login: Effect.Effect<Question["login"]>
) {
  const approver = yield* Approver
  const confirmations: Array<readonly [confirm: NonNullable<Rules["confirm"]>, reason: string]> = []
  const reasons: Array<string> = []
  for (const { decide, confirm } of policies) {
    const decision = yield* decide(request)
    if (decision._tag === "Allow") continue
    if (decision._tag !== "Ask") return decision.reason ?? "the policy did not allow it"
    if (confirm !== undefined) confirmations.push([confirm, decision.reason])
    else if (approver !== undefined) reasons.push(decision.reason)
    else return `it needs confirmation (${decision.reason}), and there is nobody to ask`
  }
  for (const [confirm, reason] of approver?.isDryRun ? [] : confirmations) {
    if (!(yield* confirm(request, reason))) return `${declined} (${reason})`
  }
  const refusal =
    reasons.length > 0 && approver ? yield* approver.findRefusal({ request, reasons, login: yield* login }) : undefined
  return approver?.isDryRun ? "it was only to be judged" : refusal
})

/** Succeeds if every one of these policies lets the call through. */
export const enforce = (
  policies: ReadonlyArray<Rules>,
  request: Request,
  login: Effect.Effect<Question["login"]>
): Effect.Effect<void, CallDenied> =>
  findRefusal(policies, request, login).pipe(
    Effect.catchCause((cause) => Effect.succeed(`${failed} (${Text.reasonOf(Cause.squash(cause))})`)),
    Effect.flatMap((reason) =>
      reason === undefined
        ? Effect.void
        : Effect.fail(new CallDenied({ peer: request.peer, tool: request.tool.name, reason: String(reason) }))
    )
  )
