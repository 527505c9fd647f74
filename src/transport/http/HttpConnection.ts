/** A connection over HTTP: each message is an exchange in a fiber of its own. It turns legacy with `initialize`. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Sse from "effect/encoding/Sse"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import type { DeliveryError } from "../../protocol/RequestError.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import type { Connection, Outgoing } from "../Transport.ts"
import type { Authorizer } from "./Authorizer.ts"
import { withSafeDefaults } from "./ClientDefaults.ts"
import type { Endpoint } from "./HttpEndpoint.ts"
import * as HttpFailure from "./HttpFailure.ts"
import type { HttpFibers } from "./HttpFibers.ts"
import * as HttpReply from "./HttpReply.ts"
import { type Exchange, HttpSession } from "./HttpSession.ts"

/** How long a server has to end a stream after the reply. Closing it at once would lose the pooled socket. */
const gracePeriod = "1 second"

type Running = Fiber.Fiber<unknown, unknown>

class HttpConnection {
  readonly #endpoint: Endpoint
  readonly #fibers: HttpFibers
  #session: HttpSession | undefined
  /** The streams that were answered within the present grace period. One timer serves them all. */
  #answered: Set<Running> | undefined

  constructor(endpoint: Endpoint, fibers: HttpFibers) {
    this.#endpoint = endpoint
    this.#fibers = fibers
  }

  send(message: Outgoing): (() => void) | void {
    if (message.method === "initialize") this.#session ??= new HttpSession(this.#endpoint)
    // The modern revision has no notifications from the client: closing a request's stream is what cancels it.
    return message.id === undefined ? this.#session?.notify(message) : this.#request(message, message.id)
  }

  /** The stream is read in a fiber of the connection, so it ends with the connection as well as with its caller. */
  listen(opened: (isResumed: boolean) => void): Effect.Effect<void, DeliveryError> {
    const { peer } = this.#endpoint.receiver
    return Effect.acquireUseRelease(
      Effect.sync(() => this.#fibers.fork((this.#session ??= new HttpSession(this.#endpoint)).listen(opened))),
      (fiber) =>
        Effect.flatMap(Fiber.await(fiber), (exit) => {
          if (Exit.isSuccess(exit)) return exit
          if (Cause.hasDies(exit.cause)) return Effect.fail(HttpFailure.threw(peer, Cause.squash(exit.cause)))
          return Cause.hasInterruptsOnly(exit.cause) ? Effect.fail(HttpFailure.closed(peer, "was disconnected")) : exit
        }),
      Fiber.interrupt
    ).pipe(Effect.tapError((error) => Effect.sync(() => this.#retireIfUnreachable(error))))
  }

  /** Waiting notifications leave, then every exchange ends, and then the session does. */
  close(): Effect.Effect<void> {
    const session = this.#session
    if (session === undefined) return this.#fibers.close()
    return session
      .flush()
      .pipe(
        Effect.ensuring(Effect.suspend(() => this.#fibers.close())),
        Effect.ensuring(Effect.suspend(() => session.end())),
        Effect.setContext(withSafeDefaults(this.#fibers.background()))
      )
  }

  #exchange(message: Outgoing, id: number, onEvent: (event: Sse.AnyEvent) => void): Exchange {
    if (this.#session !== undefined) return this.#session.request(message, id, onEvent)
    return Effect.flatMap(this.#endpoint.send({ method: "POST", headers: message.headers, message }), (response) =>
      HttpReply.deliver(this.#endpoint, response, id, onEvent)
    )
  }

  #request(message: Outgoing, id: number): () => void {
    const { receiver } = this.#endpoint
    const { peer } = receiver
    let batch: Set<Running> | undefined
    let streamed = false
    const exchange = Effect.withFiber((self) =>
      Effect.match(
        this.#exchange(message, id, () => {
          streamed = true
          if (!receiver.awaits(id)) batch ??= this.#closeLater(self)
        }),
        {
          onFailure: (error) => {
            this.#retireIfUnreachable(error)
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
    const fiber = this.#fibers.fork(exchange, message.context)
    let isStopped = false
    fiber.addObserver((exit) => {
      if (Exit.isSuccess(exit) || isStopped) return
      receiver.failed(id, HttpFailure.threw(peer, Cause.hasDies(exit.cause) ? Cause.squash(exit.cause) : undefined))
    })
    return () => {
      isStopped = true
      fiber.interruptUnsafe()
    }
  }

  #closeLater(fiber: Running): Set<Running> {
    if (this.#answered !== undefined) return this.#answered.add(fiber)
    const batch = (this.#answered = new Set([fiber]))
    this.#fibers.fork(
      Effect.gen({ self: this }, function* () {
        yield* Effect.sleep(gracePeriod)
        this.#answered = undefined
        yield* Effect.sleep(gracePeriod)
        yield* Fiber.interruptAll([...batch])
      })
    )
    return batch
  }

  /** A server that is unreachable may come back as a different one, so it is negotiated with again. */
  #retireIfUnreachable(error: DeliveryError): void {
    if (error._tag === "TransportError" && error.reason === "unreachable") this.#endpoint.receiver.retired(error)
  }
}

/** A request runs with its own caller's services, and all other work with the connection's. */
export const make = (
  endpoint: Endpoint,
  fibers: HttpFibers,
  { currentLogin, loginId }: Authorizer
): Effect.Effect<Connection, never, Scope.Scope> => {
  const connection = new HttpConnection(endpoint, fibers)
  return Effect.as(
    Effect.flatMap(Effect.scope, (scope) => Scope.addFinalizerExit(scope, () => connection.close())),
    // A plain object, which an application that wraps the transport can spread.
    {
      send: (message: Outgoing) => connection.send(message),
      listen: (opened: (isResumed: boolean) => void) => connection.listen(opened),
      currentLogin,
      loginId
    }
  )
}
