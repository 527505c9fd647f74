/** A connection over HTTP: each message is an exchange in a fiber of its own. It turns legacy with `initialize`. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberSet from "effect/FiberSet"
import { constVoid } from "effect/Function"
import type * as Scope from "effect/Scope"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import type { Connection, Outgoing } from "../Transport.ts"
import * as Authorizer from "./Authorizer.ts"
import { withSafeDefaults } from "./ClientDefaults.ts"
import * as HttpEndpoint from "./HttpEndpoint.ts"
import * as HttpReply from "./HttpReply.ts"
import * as HttpSession from "./HttpSession.ts"

/** How long a server has to end a stream after the reply. Closing it at once would lose the pooled socket. */
const gracePeriod = "1 second"

type Running = Fiber.Fiber<unknown, unknown>

/** A request runs with its own caller's services, and all other work with `services`. */
export const make = Effect.fnUntraced(function* (
  options: HttpEndpoint.Options,
  services: Context.Context<never>
): Effect.fn.Return<Connection, never, Scope.Scope> {
  const { receiver } = options
  const { peer } = receiver
  const background = (context = services): Context.Context<never> => Context.add(context, Authorizer.Foreground, false)
  let session: HttpSession.Session | undefined

  // Finalizers run in reverse: waiting notifications leave, then every exchange ends, and then the session does.
  yield* Effect.addFinalizer(() => Effect.setContext(session?.end ?? Effect.void, withSafeDefaults(background())))
  const exchanges = yield* FiberSet.make()
  yield* Effect.addFinalizer(() => session?.flush ?? Effect.void)

  const run = <A, E>(effect: Effect.Effect<A, E>, context = background()): Fiber.Fiber<A, E> => {
    const fiber = Effect.runForkWith(withSafeDefaults(context))(effect)
    FiberSet.addUnsafe(exchanges, fiber)
    return fiber
  }
  const endpoint = HttpEndpoint.make(options, (effect, context) => run(effect, background(context)))
  const legacy = (): HttpSession.Session => (session ??= HttpSession.make(endpoint))

  /** A legacy session takes this over at `initialize`. */
  let carrier: Pick<HttpSession.Session, "request" | "notify"> = {
    request: (message, id, onEvent) =>
      Effect.flatMap(endpoint.send({ method: "POST", headers: message.headers, message }), (response) =>
        HttpReply.deliver(endpoint, response, id, onEvent)
      ),
    // The modern revision has no notifications from the client: closing a request's stream is what cancels it.
    notify: constVoid
  }

  // One timer serves all the streams that were answered within its period.
  let answered: Set<Running> | undefined
  const closeLater = (fiber: Running): Set<Running> => {
    if (answered !== undefined) return answered.add(fiber)
    const batch = (answered = new Set([fiber]))
    run(
      Effect.gen(function* () {
        yield* Effect.sleep(gracePeriod)
        answered = undefined
        yield* Effect.sleep(gracePeriod)
        yield* Fiber.interruptAll([...batch])
      })
    )
    return batch
  }

  /** A server that is unreachable may come back as a different one, so it is negotiated with again. */
  const retireIfUnreachable = (error: DeliveryError): void => {
    if (error._tag === "TransportError" && error.reason === "unreachable") receiver.retired(error)
  }

  const request = (message: Outgoing, id: number): (() => void) => {
    let batch: Set<Running> | undefined
    let streamed = false
    const exchange = Effect.withFiber((self) =>
      Effect.match(
        carrier.request(message, id, () => {
          streamed = true
          if (!receiver.awaits(id)) batch ??= closeLater(self)
        }),
        {
          onFailure: (error) => {
            retireIfUnreachable(error)
            receiver.failed(id, error)
          },
          onSuccess: (end) => {
            batch?.delete(self)
            if (end === "elsewhere" || !receiver.awaits(id)) return
            const [reason, detail] = streamed
              ? (["closed", "ended its stream before the reply"] as const)
              : (["empty", "sent a response with no reply in it"] as const)
            receiver.failed(id, new TransportError({ peer, reason, outcome: "may-have-run", detail }))
          }
        }
      )
    )
    const fiber = run(exchange, message.context)
    let isStopped = false
    fiber.addObserver((exit) => {
      if (Exit.isFailure(exit) && !isStopped) receiver.failed(id, HttpEndpoint.threw(peer))
    })
    return () => {
      isStopped = true
      fiber.interruptUnsafe()
    }
  }

  /** The stream is read in a fiber of the connection, so it ends with the connection as well as with its caller. */
  const listen: Connection["listen"] = (opened) =>
    Effect.acquireUseRelease(
      Effect.sync(() => run(legacy().listen(opened))),
      (fiber) =>
        Effect.flatMap(Fiber.await(fiber), (exit) => {
          if (Exit.hasDies(exit)) return Effect.fail(HttpEndpoint.threw(peer))
          if (Exit.isSuccess(exit) || !Cause.hasInterruptsOnly(exit.cause)) return exit
          return Effect.fail(HttpEndpoint.closed(peer, "was disconnected"))
        }),
      Fiber.interrupt
    ).pipe(Effect.tapError((error) => Effect.sync(() => retireIfUnreachable(error))))

  return {
    send: (message) => {
      if (message.method === "initialize") carrier = legacy()
      return message.id === undefined ? carrier.notify(message) : request(message, message.id)
    },
    listen,
    currentLogin: options.authorizer.currentLogin,
    loginId: options.authorizer.loginId
  }
})
