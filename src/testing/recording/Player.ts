/** A connection that answers from a recording. It waits for the client's answers, and never for a clock. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Record from "effect/Record"
import * as CurrentContext from "../../auth/CurrentContext.ts"
import type { JsonObject } from "../../internal/Json.ts"
import * as Json from "../../internal/Json.ts"
import * as ExactJson from "../../internal/ExactJson.ts"
import * as Text from "../../internal/Text.ts"
import * as JsonRpc from "../../protocol/JsonRpc.ts"
import { TransportError } from "../../protocol/RequestError.ts"
import { Meta } from "../../protocol/Revision.ts"
import type { Connection, Receiver, Transport } from "../../transport/Transport.ts"
import { nextTick } from "../NextTick.ts"
import * as Comparison from "./Comparison.ts"
import type { Matcher } from "./Matcher.ts"
import * as RecordingFile from "./RecordingFile.ts"
import * as Requests from "./Requests.ts"

/** What all replayed connections share. */
export interface Source {
  readonly file: string
  readonly matchers: ReadonlyMap<string, Matcher>
  readonly hide: Comparison.Hide
  /** What to run when any of them is sent a message. */
  readonly waiting: Set<() => void>
}

const withoutPollInterval = (task: JsonObject): JsonObject =>
  Record.filter(task, (_, key) => key !== "pollIntervalMs" && key !== "pollInterval")

const notRecorded = (peer: string, file: string, what: string, outcome: TransportError["outcome"]): TransportError =>
  new TransportError({
    peer,
    reason: "not-recorded",
    outcome,
    detail: Text.printable(`is replayed from "${file}", which has no ${what}`)
  })

class Player {
  readonly #source: Source
  readonly #matcher: Matcher
  readonly #receiver: Receiver
  readonly #isHttp: boolean
  /** The filters of the open subscriptions, by the ids of their requests. */
  readonly #subscriptions = new Map<number, unknown>()
  readonly #answers = new Map<unknown, JsonObject>()
  #isInitialized = false

  constructor(source: Source, matcher: Matcher, receiver: Receiver, isHttp: boolean) {
    this.#source = source
    this.#matcher = matcher
    this.#receiver = receiver
    this.#isHttp = isHttp
  }

  /** Takes a message from the client, and gives what is to be done about it. */
  receive(message: Requests.Sent): Effect.Effect<void> {
    if (message._tag === "Answer") this.#answers.set(message.id, message.answer)
    if (message._tag === "Notification") {
      if (message.method === "notifications/initialized") this.#isInitialized = true
      if (message.method === "notifications/cancelled") this.#subscriptions.delete(Number(message.params.requestId))
    }
    const serving = message._tag === "Request" ? this.#serve(message.id, message.request) : Effect.void
    return Effect.andThen(Effect.andThen(nextTick, this.#wake), serving)
  }

  readonly #wake = Effect.sync(() => [...this.#source.waiting].forEach((check) => check()))

  /** Waits until the client has done something that gives `find` a value. */
  #until<A>(find: () => A | undefined): Effect.Effect<A> {
    const { waiting } = this.#source
    const found = Deferred.makeUnsafe<A>()
    const check = (): void => {
      const value = Deferred.isDoneUnsafe(found) ? undefined : find()
      if (value !== undefined) Deferred.doneUnsafe(found, Effect.succeed(value))
    }
    return Effect.acquireUseRelease(
      Effect.sync(() => [waiting.add(check), check()]),
      () => Deferred.await(found),
      () => Effect.sync(() => waiting.delete(check))
    )
  }

  /** The exchange is picked at once, so that equal requests get their answers in the order in which they were sent. */
  #serve(id: number, request: RecordingFile.Request): Effect.Effect<void> {
    const pick = () => {
      if (!this.#receiver.awaits(id)) return { _tag: "Play", events: [] } as const
      const picked = this.#matcher.pick(request)
      return picked._tag === "Wait" ? undefined : picked
    }
    const atOnce = pick()
    return Effect.gen({ self: this }, function* () {
      const picked = atOnce ?? (yield* this.#until(pick))
      if (picked._tag === "Miss") return this.#miss(id, request, picked.detail)
      for (const event of picked.events) {
        const mismatch = yield* this.#play(id, request, event)
        if (mismatch !== undefined) return this.#miss(id, request, mismatch)
        yield* nextTick
      }
    })
  }

  #miss(id: number, { method }: RecordingFile.Request, detail: string): void {
    const error = notRecorded(this.#receiver.peer, this.#source.file, detail, "refused")
    if (!method.startsWith("tasks/")) return this.#receiver.failed(id, error)
    // After any failure of its transport, a request about a task is sent again.
    this.#send(id, { id, error: { code: JsonRpc.Code.invalidRequest, message: error.message } })
  }

  #write(id: number, text: string): void {
    this.#receiver.message(text, this.#isHttp && this.#receiver.awaits(id) ? id : undefined)
  }

  #send(id: number, message: JsonObject): void {
    this.#write(id, JsonRpc.serializeMessage(message))
  }

  /** Gives what the recording lacks, if the client's answer is not the recorded one. */
  #play(id: number, request: RecordingFile.Request, event: RecordingFile.Event): Effect.Effect<string | void> {
    return Effect.gen({ self: this }, function* () {
      const receiver = this.#receiver
      if ("reply" in event) {
        const { id: echo = id, ...reply } = Requests.mapTask(event.reply, withoutPollInterval)
        const text = ExactJson.stringify({ id: echo === RecordingFile.idAsString ? String(id) : echo, ...reply })
        this.#write(id, text)
        if (request.method === "initialize") yield* this.#until(() => this.#isInitialized || undefined)
      } else if ("notification" in event) this.#notify(id, request, event)
      else if ("question" in event) this.#send(id, { ...event.question, id: `${id}.${event.number}` })
      else if ("withdrawn" in event)
        this.#send(id, { method: "notifications/cancelled", params: { requestId: `${id}.${event.withdrawn}` } })
      else if ("seen" in event) receiver.seen(id)
      else if ("failed" in event) receiver.failed(id, RecordingFile.readFailure(event.failed, receiver.peer))
      else if ("retired" in event) receiver.retired(RecordingFile.readEnd(event.retired, receiver.peer))
      else if ("closed" in event) receiver.closed(RecordingFile.readEnd(event.closed, receiver.peer))
      else {
        const answer = yield* this.#until(() => this.#answers.get(`${id}.${event.number}`))
        const found = Comparison.differences(event.answer, answer)
        // Once the request is over, nothing is left to fail.
        if (found.length > 0 && receiver.awaits(id))
          return `such answer to a question during ${request.method}: ${Comparison.describe(found, this.#source.hide)}`
      }
    })
  }

  #notify(
    id: number,
    request: RecordingFile.Request,
    event: Extract<RecordingFile.Event, { notification: unknown }>
  ): void {
    const { method, params = {} } = event.notification
    const sendTo = (subscription: number, changes?: JsonObject): void => {
      const _meta = { ...(Json.isObject(params._meta) && params._meta), [Meta.subscriptionId]: subscription }
      this.#send(subscription, { method, params: { ...params, ...changes, _meta } })
    }
    if (RecordingFile.isAcknowledgement(event)) {
      // The client compares it with its own filter, of which a part may be hidden.
      const notifications = request.params?.notifications
      this.#subscriptions.set(id, notifications)
      return sendTo(id, Comparison.matches(params.notifications, notifications) ? { notifications } : {})
    }
    if (event.subscription === undefined) {
      const token = method === "notifications/progress" ? { progressToken: id } : {}
      return this.#send(id, { method, params: { ...params, ...token } })
    }
    // A test that does not subscribe gets no such event, as from a server.
    const open = [...this.#subscriptions].find(([, filter]) => Comparison.matches(event.subscription, filter))
    if (open !== undefined) sendTo(open[0])
  }
}

/** The way to connect to a recording, in place of a transport of this kind. */
export const connect =
  (source: Source, kind: Transport["Service"]["kind"]): Transport["Service"]["connect"] =>
  (receiver) =>
    Effect.gen(function* () {
      const { peer } = receiver
      const matcher = source.matchers.get(peer)
      if (matcher === undefined) {
        const others = Text.some([...source.matchers.keys()], Text.quote, 12) || "none"
        return yield* notRecorded(peer, source.file, `peer of that name. Its peers are ${others}`, "not-sent")
      }
      const player = new Player(source, matcher, receiver, kind === "http")
      const opener = yield* CurrentContext.Current
      const fork = yield* FiberSet.makeRuntime()
      return { send: (message) => void fork(player.receive(Requests.read(message, opener))) } satisfies Connection
    })
