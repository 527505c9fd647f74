/** From what a model asked for to a call through the host. */
import type { NeedsApprovalContext } from "effect/ai/Tool"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import { Current } from "../auth/CurrentContext.ts"
import type { Host } from "../host/Host.ts"
import { dropOldest } from "../internal/Bounded.ts"
import * as Json from "../internal/Json.ts"
import { quote } from "../internal/Text.ts"
import * as Parameters from "../jsonschema/Parameters.ts"
import { Approver, hasFailed, type Question } from "../peer/Enforcement.ts"
import type * as Wire from "../protocol/Wire.ts"
import * as Approvals from "./Approvals.ts"
import * as ModelArguments from "./ModelArguments.ts"
import * as Explanation from "./Explanation.ts"
import * as ModelOutput from "./ModelOutput.ts"
import type { Offer } from "./Offer.ts"
import type { Budget, Options } from "./Options.ts"
import type { ResultStore } from "./ResultStore.ts"

/** What all toolkits of one `make` on one host are built on. It holds nothing of any one user. */
export interface Deps {
  readonly host: Host
  readonly options: Options
  readonly budget: Budget
  readonly results: ResultStore
}

/** A call that a model asked for. */
export interface Request {
  readonly offer: Offer
  readonly params: unknown
}

const parameters = new WeakMap<Offer, Parameters.Parameters>()

/** Whether the fiber's user is shown a tool. */
export const isVisible = ({ visible }: Options, { tool }: Offer, user: string): Effect.Effect<boolean> => {
  const answer = visible === undefined || visible(tool, user)
  return Effect.map(Effect.isEffect(answer) ? answer : Effect.succeed(answer), (isShown) => {
    // A Promise is truthy, whatever it will say.
    if (Predicate.isPromiseLike(isShown)) throw new TypeError("visible gave a Promise. Wrap it with Effect.promise.")
    return isShown
  })
}

/** The error of whatever fetches a value may hold a secret, so it goes to the log and not to the model. */
const supplied = (name: string, value: unknown): Effect.Effect<unknown, ModelOutput.Failure> =>
  (Effect.isEffect(value) ? (value as Effect.Effect<unknown, unknown>) : Effect.succeed(value)).pipe(
    Effect.filterOrFail(
      (given) => !Redacted.isRedacted(given),
      () => "It is a Redacted, which would be sent as its placeholder. Supply its Redacted.value."
    ),
    Effect.catchCause((cause) =>
      Effect.andThen(
        Effect.logError(`The argument ${quote(name)} could not be supplied.`, Cause.squash(cause)),
        Effect.fail(ModelOutput.notSent("InvalidRequest", "The application could not complete the arguments."))
      )
    )
  )

/** The arguments to send for a request. */
export const argumentsOf = Effect.fnUntraced(function* (
  options: Options,
  { offer, params }: Request
): Effect.fn.Return<Json.JsonObject, ModelOutput.Failure> {
  if (!(yield* isVisible(options, offer, (yield* Current).key)))
    return yield* Effect.fail(ModelOutput.notSent("UnknownTool", Explanation.notOffered))
  const known = parameters.get(offer) ?? Parameters.of(offer.tool.inputSchema)
  parameters.set(offer, known)
  const given = yield* Effect.mapError(
    Effect.fromResult(ModelArguments.read(known, params, offer.originalNames)),
    (why) => ModelOutput.notSent("InvalidRequest", why)
  )
  const sources = Object.entries(offer.supply)
  if (sources.length === 0) return given
  const args = new Map(Object.entries(given))
  for (const [name, source] of sources) {
    const value = yield* supplied(name, source)
    if (value === undefined) args.delete(name)
    else args.set(name, value)
  }
  return Object.fromEntries(args)
})

/** The error of a policy or of the store may hold a secret too. */
const failureOf = (error: Explanation.HostError): Effect.Effect<never, ModelOutput.Failure> =>
  error._tag === "CallDenied" && hasFailed(error)
    ? Effect.andThen(
        Effect.logError(error.message),
        Effect.fail({ ...ModelOutput.hostFailure(error), message: "The call was denied: the policy failed." })
      )
    : Effect.fail(ModelOutput.hostFailure(error))

/** A model cannot take a task up again, so one that its call has given up is cancelled. */
const cancelTaskOf = (host: Host, error: Explanation.HostError): Effect.Effect<void> =>
  "task" in error && error.task !== undefined
    ? Effect.ignore(host.cancelTask(error.task, { totalTimeout: "1 second" }))
    : Effect.void

const send = ({ host, options }: Deps, request: Request, approver: Approver | undefined) =>
  Effect.flatMap(argumentsOf(options, request), (args) => {
    const { tool } = request.offer
    const sent = host.callTool(tool.name, args, options.callOptions?.(tool))
    return Effect.catch(Effect.provideService(sent, Approver, approver), (error) =>
      Effect.andThen(cancelTaskOf(host, error), failureOf(error))
    )
  })

/**
 * The calls that are about to be made without a person being asked. Some providers repeat ids, so such a call must not
 * use the record of an earlier one, which may have been declined.
 */
const unasked = new Set<string>()
const maxUnasked = 10_000

const keyOf = (callId: string | undefined): Effect.Effect<string> =>
  Current.useSync(({ key }) => JSON.stringify([key, callId]))

const approverOf = (store: KeyValueStore, callId: string | undefined): Effect.Effect<Approver> =>
  Effect.map(keyOf(callId), (key) => {
    const wasAsked = !unasked.delete(key) && callId !== undefined
    return {
      isDryRun: false,
      findRefusal: (question) =>
        wasAsked ? Approvals.take(store, callId, question) : Effect.succeed(Approvals.missing(question))
    }
  })

/** Makes the call. `callId` is the model's id for it, under which it may have been approved. */
export const run = Effect.fnUntraced(function* (
  deps: Deps,
  request: Request,
  callId: string | undefined
): Effect.fn.Return<Wire.CallToolResult, ModelOutput.Failure> {
  const { approvals } = deps.options
  const result = yield* send(deps, request, approvals && (yield* approverOf(approvals, callId)))
  return result.isError === true ? yield* Effect.fail(ModelOutput.toolFailure(result)) : result
})

/** What a person would have to approve, if anything. Nothing is sent. A call that fails here fails again when it is made. */
export const questionOf = (deps: Deps, request: Request): Effect.Effect<Question | undefined> =>
  Effect.suspend(() => {
    let asked: Question | undefined
    const findRefusal = (question: Question) =>
      Effect.as(
        Effect.sync(() => (asked = question)),
        undefined
      )
    return Effect.map(Effect.ignore(send(deps, request, { isDryRun: true, findRefusal })), () => asked)
  })

/** The calls that were asked about in one response, by the messages that it answers. */
const askedIn = new WeakMap<NeedsApprovalContext["messages"], Map<string, Request>>()

/** Effect AI finds an approved call by its id alone, so a yes to one call would run another that has its id. */
const isIdTaken = (key: string, request: Request, { toolCallId, messages }: NeedsApprovalContext): boolean => {
  const asked = askedIn.get(messages) ?? new Map<string, Request>()
  const first = asked.get(key) ?? request
  askedIn.set(messages, asked.set(key, first))
  if (first.offer.tool.name !== request.offer.tool.name || !Json.equals(first.params, request.params)) return true
  return messages.some(
    ({ role, content }) =>
      role === "assistant" && content.some((part) => part.type === "tool-call" && part.id === toolCallId)
  )
}

/** Whether a person has to approve the call first. If they cannot be asked, the call is denied. */
export const needsApproval = Effect.fnUntraced(function* (
  deps: Deps,
  store: KeyValueStore,
  request: Request,
  context: NeedsApprovalContext
): Effect.fn.Return<boolean> {
  const { toolCallId: callId } = context
  const key = yield* keyOf(callId)
  const question = yield* questionOf(deps, request)
  const record = (asked: Question): Effect.Effect<void, unknown> =>
    isIdTaken(key, request, context)
      ? Effect.fail(`The provider gave two calls in one chat the id ${quote(callId)}.`)
      : Approvals.record(store, callId, asked)
  const isAsked =
    question !== undefined &&
    (yield* record(question).pipe(
      Effect.tapError((error) => Effect.logError("A request for approval could not be stored.", error)),
      Effect.isSuccess
    ))
  if (isAsked) unasked.delete(key)
  else dropOldest(unasked.add(key), maxUnasked)
  return isAsked
})
