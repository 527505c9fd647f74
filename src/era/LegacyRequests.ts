/** Serves the requests that a legacy server sends of its own. Handlers run in their own fibers, never in the reader. */
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Canonical from "../internal/Canonical.ts"
import type { JsonObject } from "../internal/Json.ts"
import { Limiter, Nested } from "../internal/Limiter.ts"
import { Code } from "../protocol/JsonRpc.ts"
import type { InputFailed } from "../protocol/RequestError.ts"
import { LimitExceeded } from "../protocol/RequestError.ts"
import * as Answers from "./Answers.ts"
import type * as Era from "./Era.ts"
import type { InFlight } from "../rpc/Pending.ts"
import type * as Rpc from "../rpc/Rpc.ts"

/** A handler's own error stays with the client: it may say things that are none of the server's business. */
const refusals: Record<InputFailed["reason"], JsonObject> = {
  unsupported: { code: Code.methodNotFound, message: "Method not found" },
  invalid: { code: Code.invalidParams, message: "Invalid params" },
  failed: { code: Code.internalError, message: "The client could not answer" }
}

/** Before `initialize` has succeeded, a server gets an answer to `ping` and nothing else. */
export const beforeHandshake =
  (rpc: Rpc.Rpc): NonNullable<Rpc.Inbound["request"]> =>
  (id, method) =>
    void rpc.tell(method === "ping" ? { id, result: {} } : { id, error: refusals.unsupported })

/** The server's side of the conversation. */
export interface Responder {
  readonly request: NonNullable<Rpc.Inbound["request"]>
  /** The server has cancelled one of its requests. */
  readonly cancel: (id: unknown) => void
  /** A call was given up. A question is withdrawn once that holds for every call that it could be for. */
  readonly abandoned: () => void
  readonly isAnswering: () => boolean
}

const questions = new Set(["elicitation/create", "sampling/createMessage", "roots/list"])

/** Answers with the application's handlers. */
export const make = ({ target, rpc, handlers, notice }: Era.EraDeps): Responder => {
  const { name: peer, limits } = target.settings
  const working = new Map<string, { readonly fiber: Fiber.Fiber<unknown>; readonly calls: ReadonlyArray<InFlight> }>()
  /** Questions that no call accounts for, and that are being answered now. */
  let unsolicited = 0

  const refuse = (id: unknown, method: string, reason: string): void => {
    rpc.tell({ id, error: refusals.failed })
    notice({ _tag: "InputRefused", method, reason })
  }

  const serve = (
    id: unknown,
    method: string,
    params: JsonObject,
    calls: ReadonlyArray<InFlight>,
    asking?: InFlight
  ): void => {
    // The calls that wait for this answer keep their sockets, and so their permits.
    const answer = Effect.provideService(Answers.answer(handlers, { peer }, method, params), Nested, new Limiter(1))
    const inContext = asking === undefined ? answer : Effect.provideContext(answer, asking.exchange.call.services)
    if (asking === undefined) unsolicited++
    const fiber = rpc.fork(
      rpc.pending.pausing(calls, inContext).pipe(
        Effect.map((result) => rpc.tell({ id, result })),
        Effect.catchDefect(() => Effect.sync(() => refuse(id, method, "the handler's answer is not JSON"))),
        Effect.catch((error) =>
          Effect.sync(() => {
            rpc.tell({ id, error: refusals[error.reason] })
            // A notice is for everyone on the connection, so it holds nothing of the question or the handler's error.
            notice({
              _tag: "InputRefused",
              method,
              reason:
                error.reason === "unsupported"
                  ? error.detail
                  : `the question was ${error.reason === "invalid" ? "malformed" : "one that the handler failed on"}`
            })
          })
        )
      )
    )
    working.set(Canonical.key(id), { fiber, calls })
    fiber.addObserver(() => {
      if (working.get(Canonical.key(id))?.fiber === fiber) working.delete(Canonical.key(id))
      if (asking === undefined) unsolicited--
    })
  }

  return {
    isAnswering: () => working.size > 0,
    cancel: (id) => working.get(Canonical.key(id))?.fiber.interruptUnsafe(),
    abandoned: () => {
      for (const { fiber, calls } of working.values()) {
        if (calls.length > 0 && calls.every((call) => call.isAbandoned)) fiber.interruptUnsafe()
      }
    },
    request: (id, method, params, origin) => {
      if (!questions.has(method)) return beforeHandshake(rpc)(id, method, params, origin)
      // A server keeps its roots for the whole connection, so they are never one caller's to give.
      const calls = method === "roots/list" ? [] : rpc.pending.candidateCalls(origin)
      if (calls === undefined) return refuse(id, method, "several users had calls in flight, and it could be any one's")
      if (calls.length === 0) {
        return unsolicited < limits.inputRequests
          ? serve(id, method, params, calls)
          : refuse(id, method, "too many questions are open")
      }
      // On a shared channel nothing says which call is asking, so the calls in flight pool their rounds.
      const asking = calls.find(({ exchange }) => exchange.call.rounds < limits.inputRounds)
      if (asking === undefined) {
        refuse(id, method, "its calls have used up their rounds of input")
        return calls.forEach((request) => rpc.abort(request, LimitExceeded.of(peer, limits, "inputRounds")))
      }
      asking.exchange.call.rounds++
      serve(id, method, params, calls, asking)
    }
  }
}
