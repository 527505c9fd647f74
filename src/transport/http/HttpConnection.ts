/** A connection over HTTP: each message is an exchange in a fiber of its own. It turns legacy with `initialize`. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import { constVoid } from "effect/Function"
import * as Scope from "effect/Scope"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import * as Authorizer from "./Authorizer.ts"
import * as HttpEndpoint from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"
import * as HttpSession from "./HttpSession.ts"
import type { Connection, Outgoing } from "../Transport.ts"

/** Notifications and replies have no caller whose deadline would end them, so they get these bounds. */
const unanswered = { timeout: "30 seconds", most: 1024 } as const
/** How long a server has to end a stream after the reply. Cutting it off at once would cost the socket. */
const lingering = "1 second"

type Running = Fiber.Fiber<unknown, unknown>

/** `services` are those of the fiber that connects. A request runs with its own caller's. */
export const make = Effect.fnUntraced(function* (
  endpoint: HttpEndpoint.Endpoint,
  services: Context.Context<never>
): Effect.fn.Return<Connection, never, Scope.Scope> {
  const { receiver } = endpoint
  const background = Context.add(services, Authorizer.Foreground, false)
  // Forked first and so closed last: DELETE follows the end of every exchange.
  const sessionScope = yield* Scope.fork(yield* Effect.scope)
  const exchanges = yield* FiberSet.make()
  const run = (effect: Effect.Effect<unknown>, context = background): Running => {
    const fiber = Effect.runForkWith(HttpEndpoint.guarded(context))(effect)
    FiberSet.addUnsafe(exchanges, fiber)
    return fiber
  }

  // The modern revision has no notifications from the client: closing a request's stream is what cancels it.
  let carry: HttpSession.Carry = (message, onEvent) =>
    message.id === undefined
      ? Effect.void
      : Effect.flatMap(endpoint.send({ method: "POST", headers: message.headers, message }), (response) =>
          HttpReply.deliver(endpoint, response, message.id, onEvent)
        )

  // One timer serves all the streams that were answered within its period.
  let answered: Set<Running> | undefined
  const cutOffLater = (fiber: Running): Set<Running> => {
    if (answered !== undefined) return answered.add(fiber)
    const batch = (answered = new Set([fiber]))
    run(
      Effect.gen(function* () {
        yield* Effect.sleep(lingering)
        answered = undefined
        yield* Effect.sleep(lingering)
        yield* Fiber.interruptAll([...batch])
      })
    )
    return batch
  }

  const fail = (id: number, error: DeliveryError): void => {
    // A server that is out of reach may come back as another, so it is negotiated with anew.
    if (error._tag === "TransportError" && error.reason === "unreachable") receiver.retired(error)
    receiver.failed(id, error)
  }

  const request = (message: Outgoing, id: number): (() => void) => {
    let batch: Set<Running> | undefined
    let streamed = false
    const exchange = Effect.withFiber((self) =>
      Effect.match(
        carry(message, () => {
          streamed = true
          if (!receiver.awaits(id)) batch ??= cutOffLater(self)
        }),
        {
          onFailure: (error) => fail(id, error),
          onSuccess: (end) => {
            batch?.delete(self)
            if (end === "elsewhere" || !receiver.awaits(id)) return
            const [reason, detail] = streamed
              ? (["closed", "ended its stream before the reply"] as const)
              : (["empty", "sent a response with no reply in it"] as const)
            fail(id, new TransportError({ peer: receiver.peer, reason, outcome: "may-have-run", detail }))
          }
        }
      )
    )
    const fiber = run(exchange, message.context)
    // A client or a token's Effect that throws must not pass for a silent server. What it threw may hold a secret.
    fiber.addObserver((exit) => {
      if (!Exit.hasDies(exit)) return
      const detail = "could not be asked: the HTTP client or the source of credentials threw"
      receiver.failed(
        id,
        new TransportError({ peer: receiver.peer, reason: "defect", outcome: "may-have-run", detail })
      )
    })
    return () => fiber.interruptUnsafe()
  }

  const telling = new Set<Running>()
  const tell = (message: Outgoing): void => {
    if (telling.size >= unanswered.most) return
    const fiber = run(carry(message, constVoid).pipe(Effect.timeout(unanswered.timeout), Effect.ignore))
    telling.add(fiber)
    fiber.addObserver(() => telling.delete(fiber))
  }
  // A cancellation sent just before the end should still arrive.
  yield* Effect.addFinalizer(() => Effect.timeoutOption(Fiber.awaitAll([...telling]), lingering))

  return {
    send: (message) => {
      if (message.method === "initialize") carry = HttpSession.make(endpoint, sessionScope)
      return message.id === undefined ? tell(message) : request(message, message.id)
    }
  }
})
