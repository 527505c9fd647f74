/** The gateway on standard input and output, for one client. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import { Stdio } from "effect/Stdio"
import * as Stream from "effect/Stream"
import type { Host } from "../host/Host.ts"
import { Broadcast } from "../internal/Broadcast.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { Handlers } from "../protocol/Questions.ts"
import * as Lines from "../transport/stdio/Lines.ts"
import * as Outbox from "../transport/stdio/Outbox.ts"
import * as Batches from "./Batches.ts"
import * as ClientHandlers from "./ClientHandlers.ts"
import * as ClientProfile from "./ClientProfile.ts"
import { askDirectly } from "./ClientRelay.ts"
import { Connection } from "./Connection.ts"
import * as GatewayState from "./GatewayState.ts"
import { limitsOf, type Options } from "./Options.ts"
import { type Batch, type Invalid, type Message, parse, skipped } from "./Parsing.ts"
import type { Output } from "./Request.ts"
import { type Sender, senderOf } from "./Sender.ts"
import * as Subscriptions from "./Subscriptions.ts"
import * as Writing from "./Writing.ts"

/** Once its input has ended, a client may still be reading. This is how long its requests are waited for. */
const drainTimeout = "5 seconds"
/** How long each of two attempts to write the last replies may take. */
const flushTimeout = "500 millis"

/** If a gateway always ended before a server had started, each of its runs would give the same saved list. */
const startsEnded = (host: Host): Effect.Effect<void> =>
  Stream.runDrain(Stream.takeWhile(host.changes, ({ peers }) => peers.some(({ state }) => state === "connecting")))

/** Gives the host, once the client's first message has shown what it can answer. */
export type OpenHost<E, R> = (handlers: Handlers, capabilities: JsonObject) => Effect.Effect<Host, E, R>

/** Serves until the input ends or the output breaks. */
export const serve = Effect.fnUntraced(function* <E, R>(
  options: Options,
  openHost: OpenHost<E, R>
): Effect.fn.Return<void, E, R | Stdio | Scope.Scope> {
  const stdio = yield* Stdio
  const { messageBytes } = limitsOf(options).total
  const outbox = Outbox.make(Writing.capacity)
  const overflowed = yield* Deferred.make<void>()
  const initialized = yield* Deferred.make<Connection>()
  const rootChanges = new Broadcast<void>()
  const send = (message: Writing.Outgoing | undefined): void => {
    if (message !== undefined && !Writing.write(outbox, message)) Deferred.doneUnsafe(overflowed, Effect.void)
  }
  const output: Output = { send, end: send }
  let client: { readonly host: Host; readonly connection: Connection; readonly sender: Sender } | undefined

  const open = Effect.fnUntraced(function* ({ method, params }: Message & { _tag: "Request" }) {
    const isLegacy = method === "initialize"
    const profile = isLegacy
      ? ClientProfile.ofHandshake(params, options)
      : ClientProfile.ofRequest({ method, params, headers: undefined }, options)
    const capabilities = "error" in profile ? ClientHandlers.everything : profile.capabilities
    const ask: ClientHandlers.Ask = (...question) =>
      Effect.flatMap(Deferred.await(initialized), (connection) => askDirectly(connection, send, ...question))
    const handlers = isLegacy
      ? { ...ClientHandlers.make(capabilities, ask), rootChanges: Broadcast.stream([rootChanges], 1) }
      : ClientHandlers.make({ ...capabilities, roots: undefined }, ClientHandlers.askNobody)
    const host = yield* openHost(handlers, capabilities)
    const gateway = yield* GatewayState.make(host, options, yield* Scope.fork(yield* Effect.scope, "parallel"))
    client = {
      host,
      connection: new Connection(gateway, send),
      sender: senderOf(yield* Effect.context<never>(), gateway.scope)
    }
  })

  const receiveBatch = (batch: Batch): void => {
    const members = Batches.read(batch, client?.connection.legacy)
    if ("error" in members) return send({ id: null, error: members.error })
    const collecting = Batches.collect(members, output)
    for (const member of members) receive(member, collecting)
  }

  const receive = (message: Message | Invalid, replyTo: Output): void => {
    if (message._tag === "Invalid") return replyTo.end({ id: message.id, error: message.reason.error })
    // Only a ping does not open the host.
    if (client === undefined) return message._tag === "Request" ? send({ id: message.id, result: {} }) : undefined
    const { connection, sender } = client
    connection.receive(message, sender, replyTo)
    if (message._tag !== "Notification") return
    if (message.method === "notifications/roots/list_changed") rootChanges.publish()
    if (message.method === "notifications/initialized" && Deferred.doneUnsafe(initialized, Effect.succeed(connection)))
      // A client may not have waited for the reply to its `initialize`.
      sender.fork(Effect.andThen(Fiber.awaitAll(connection.unanswered), Subscriptions.pushToLegacy(connection, sender)))
  }

  const messages: Array<Message | Invalid | Batch> = []
  const feed = Lines.make(
    messageBytes,
    (line) => line.trim() !== "" && messages.push(parse(line)),
    (start, end) => messages.push(...skipped(start, end, messageBytes))
  )
  const receiveAll = (): void => {
    for (const message of messages.splice(0))
      if (message._tag === "Batch") receiveBatch(message)
      else receive(message, output)
  }
  const read = (chunk: Uint8Array): Effect.Effect<void, E, R | Scope.Scope> => {
    feed(chunk)
    const first =
      client === undefined
        ? messages.filter((message) => message._tag === "Request").find(({ method }) => method !== "ping")
        : undefined
    return Effect.map(first === undefined ? Effect.void : open(first), receiveAll)
  }

  const write = Effect.ignore(Stream.run(outbox.bytes, stdio.stdout()))
  const writing = yield* Effect.forkScoped(write)
  // The gateway's scope closes before this, and answers each request that it gives up.
  yield* Effect.addFinalizer(() => {
    outbox.end()
    if (Deferred.isDoneUnsafe(overflowed)) return Effect.void
    // If the client is not reading, the rest is handed to the output as well, which holds it for as long as it can.
    const orElse = () => Effect.timeoutOption(write, flushTimeout)
    return Effect.timeoutOrElse(Fiber.await(writing), { duration: flushTimeout, orElse })
  })
  const reading = Effect.gen(function* () {
    // A last line needs no line feed.
    yield* Stream.runForEach(Stream.concat(Stream.ignore(stdio.stdin), Stream.succeed(Uint8Array.of(10))), read)
    const drained = Effect.gen(function* () {
      yield* Fiber.awaitAll(client?.connection.unanswered ?? [])
      if (client !== undefined) yield* startsEnded(client.host)
      outbox.end()
      yield* Fiber.await(writing)
    })
    yield* Effect.timeoutOption(drained, drainTimeout)
  })
  yield* Effect.raceAllFirst([reading, Effect.asVoid(Fiber.await(writing)), Deferred.await(overflowed)])
}, Effect.scoped)
