/** Listens to the connections of a real transport, and files each message under the request that it belongs to. */
import * as Effect from "effect/Effect"
import * as CurrentContext from "../../auth/CurrentContext.ts"
import * as Canonical from "../../internal/Canonical.ts"
import type { JsonObject } from "../../internal/Json.ts"
import * as Json from "../../internal/Json.ts"
import * as Incoming from "../../protocol/Incoming.ts"
import * as JsonRpc from "../../protocol/JsonRpc.ts"
import { type DeliveryError, LimitExceeded } from "../../protocol/RequestError.ts"
import { Meta } from "../../protocol/Revision.ts"
import type { Connection, Receiver, Transport } from "../../transport/Transport.ts"
import * as RecordingFile from "./RecordingFile.ts"
import * as Requests from "./Requests.ts"
import type { Entry, Transcript } from "./Transcript.ts"

const isCall = ({ request }: Entry): boolean => !Requests.isRoutine(request.method)

/** The reply as it is stored. A wrong id stays wrong, so that the checks that it failed fail again. */
const storeReply = ({ id: echo, ...reply }: JsonObject, id: number): JsonObject => {
  if (echo === id) return reply
  return {
    id: JsonRpc.ownId(echo) === id ? RecordingFile.idAsString : echo === undefined || echo === null ? null : -1,
    ...reply
  }
}

class Recorder {
  readonly #transcript: Transcript
  readonly #receiver: Receiver
  /** The requests without a reply, oldest first. Those of the negotiation stay past their deadline. */
  readonly #open = new Map<number, Entry>()
  readonly #questions = new Map<string, { readonly entry: Entry; readonly number: number }>()
  /** The latest request that can have caused what a server says by itself. */
  #latest: Entry | undefined
  /** The listing of each feature that was answered since then. */
  readonly #listings = new Map<string, Entry>()
  /** The requests that the transport tries again by itself. That is stored only where it changes the outcome. */
  readonly #seen = new Set<number>()
  /** Set once the session has expired. A connection may outlive an outage, but never this. */
  #expiry: RecordingFile.Event | undefined
  #isOver = false

  constructor(transcript: Transcript, receiver: Receiver) {
    this.#transcript = transcript
    this.#receiver = receiver
  }

  sent(message: Requests.Sent): void {
    if (message._tag === "Request") return this.#request(message.id, message.request)
    if (message._tag === "Answer") {
      const asked = this.#questions.get(Canonical.key(message.id))
      return void asked?.entry.events.push({ answer: message.answer, number: asked.number })
    }
    if (message.method === "notifications/cancelled") this.#open.delete(Number(message.params.requestId))
  }

  received(message: Incoming.Incoming, origin: number | undefined): void {
    if (this.#isOver) return
    const { peer, limits } = this.#receiver
    switch (message._tag) {
      case "Reply":
        return this.#reply(message, origin)
      case "Notification":
        return this.#notification(message.method, message.params, origin)
      case "Request":
        return this.#question(message.id, message.method, message.params, origin)
      case "Unparsed": {
        const error = LimitExceeded.of(peer, limits, message.limit)
        return origin === undefined ? this.closed(error) : this.failed(origin, error)
      }
    }
  }

  seen(id: number): void {
    this.#seen.add(id)
  }

  failed(id: number, error: RecordingFile.Failure): void {
    const entry = this.#open.get(id)
    if (entry === undefined || this.#isOver || entry.events.some(RecordingFile.isOutcome)) return
    if (error._tag !== "RequestTimeout" || !Requests.isNegotiation(entry.request.method)) this.#open.delete(id)
    // When an open subscription ends is a matter of time, which a recording does not have.
    if (entry.events.some(RecordingFile.isAcknowledgement)) return
    // On replay this request may be the first to fail, and its next try must get a new connection too.
    if (this.#expiry !== undefined && !entry.events.includes(this.#expiry)) entry.events.push(this.#expiry)
    if (this.#seen.has(id) && error.outcome === "not-sent") entry.events.push({ seen: true })
    entry.events.push({ failed: RecordingFile.storeError(error) })
  }

  retired(error: DeliveryError): void {
    if (this.#isOver || this.#expiry !== undefined) return
    const event = { retired: RecordingFile.storeError(error) }
    const entry = this.#waiting().at(-1) ?? this.#latest
    entry?.events.push(event)
    if (error._tag === "TransportError" && error.reason === "expired") this.#expiry = event
  }

  closed(error: DeliveryError): void {
    if (this.#isOver) return
    const lost = this.#waiting()
    for (const entry of lost.length > 0 ? lost : [this.#latest])
      entry?.events.push({ closed: RecordingFile.storeError(error) })
    this.end()
  }

  /** What happens while the client closes the connection is no part of the test. */
  end(): void {
    this.#isOver = true
  }

  #waiting(): ReadonlyArray<Entry> {
    return [...new Set(this.#open.values())].filter(({ events }) => RecordingFile.answerIn(events).length === 0)
  }

  #request(id: number, request: RecordingFile.Request): void {
    const { method } = request
    if (Requests.isTrivial(method)) return
    // How often a probe is sent again depends on how long the server takes to start.
    const probe = method === "server/discover" && this.#waiting().find((each) => Json.equals(each.request, request))
    const entry = probe || this.#transcript.add(request)
    this.#open.set(id, entry)
    if (Requests.isListing(method) || method === Requests.poll) return
    this.#latest = entry
    this.#listings.clear()
  }

  #reply({ reply, isTooDeep }: Incoming.Incoming & { _tag: "Reply" }, origin: number | undefined): void {
    const { peer, limits } = this.#receiver
    const negotiating = [...this.#open].find(([, { request }]) => Requests.isNegotiation(request.method))?.[0]
    // As for the client itself, only the negotiation hears a reply that lacks its envelope or its id.
    const isShaped = Json.isObject(reply.result) || JsonRpc.errorOf(reply) !== undefined
    if (origin === undefined && reply.jsonrpc === undefined && (negotiating === undefined || !isShaped)) return
    const id = origin ?? (reply.id === undefined || reply.id === null ? negotiating : JsonRpc.ownId(reply.id))
    const entry = this.#open.get(id ?? 0)
    if (id === undefined || entry === undefined) return
    if (isTooDeep) return this.failed(id, LimitExceeded.of(peer, limits, "depth"))
    for (const [each, open] of this.#open) if (open === entry) this.#open.delete(each)
    if (entry.events.some(RecordingFile.isAcknowledgement)) return
    // A late reply is the evidence that counts, and not the silence before it.
    entry.events = [...entry.events.filter((event) => !("failed" in event)), { reply: storeReply(reply, id) }]
    this.#transcript.answered(entry, reply)
    const { method } = entry.request
    if (Requests.isListing(method)) this.#listings.set(method.slice(0, method.indexOf("/")), entry)
  }

  /** The request that a message of the server's own is most likely about. */
  #cause(origin: number | undefined, taskId?: unknown): Entry | undefined {
    const own = this.#open.get(origin ?? 0)
    if (own !== undefined && isCall(own)) return own
    const calls = this.#waiting().filter(isCall)
    return calls.findLast(({ request }) => request.params?.taskId === taskId) ?? calls.at(-1) ?? this.#latest
  }

  #question(id: unknown, method: string, params: JsonObject, origin: number | undefined): void {
    const entry = this.#cause(origin, Json.at(params, ["_meta", Meta.relatedTask, "taskId"]))
    if (entry === undefined || Requests.isTrivial(method)) return
    const number = entry.events.filter((event) => "question" in event).length + 1
    this.#questions.set(Canonical.key(id), { entry, number })
    entry.events.push({ question: Requests.normalize(method, params), number })
  }

  #notification(method: string, params: JsonObject, origin: number | undefined): void {
    const requestOf = (echo: unknown): Entry | undefined => this.#open.get(JsonRpc.ownId(echo) ?? 0)
    if (method === "notifications/progress") {
      const { progressToken, ...report } = params
      return void requestOf(progressToken)?.events.push({ notification: Requests.normalize(method, report) })
    }
    if (method === "notifications/cancelled") {
      const asked = this.#questions.get(Canonical.key(params.requestId))
      return void asked?.entry.events.push({ withdrawn: asked.number })
    }
    // The client goes by its polls.
    if (method.startsWith("notifications/tasks")) return

    const event = { notification: Requests.normalize(method, params) }
    const subscriptionId = Json.at(params, ["_meta", Meta.subscriptionId])
    const listening = requestOf(subscriptionId)
    if (RecordingFile.isAcknowledgement(event)) return void listening?.events.push(event)
    const filter = listening?.request.params?.notifications
    if (subscriptionId !== undefined && !Json.isObject(filter)) return

    const [, feature] = /^notifications\/(\w+)\/list_changed$/.exec(method) ?? []
    const isIdle = !this.#waiting().some(isCall)
    const entry = (isIdle ? this.#listings.get(feature ?? "") : undefined) ?? this.#cause(origin)
    entry?.events.push(Json.isObject(filter) ? { ...event, subscription: filter } : event)
    if (feature !== undefined && entry !== undefined) this.#transcript.listChanged(feature, entry)
  }
}

/** The same way to connect, with all that is said written to the peer's transcript. */
export const connect =
  (
    transport: Transport["Service"],
    transcriptOf: (peer: string) => Transcript,
    onSecrets: (secrets: ReadonlyArray<string>) => void
  ): Transport["Service"]["connect"] =>
  (receiver) =>
    Effect.gen(function* () {
      const recorder = new Recorder(transcriptOf(receiver.peer), receiver)
      const opener = yield* CurrentContext.Current
      const connection = yield* transport.connect({
        ...receiver,
        message: (text, origin, secrets) => {
          if (secrets !== undefined) onSecrets(secrets())
          for (const message of Incoming.read(text, receiver.limits, secrets)) recorder.received(message, origin)
          receiver.message(text, origin, secrets)
        },
        failed: (id, error) => {
          recorder.failed(id, error)
          receiver.failed(id, error)
        },
        seen: (id) => {
          recorder.seen(id)
          receiver.seen(id)
        },
        retired: (error) => {
          recorder.retired(error)
          receiver.retired(error)
        },
        closed: (error) => {
          recorder.closed(error)
          receiver.closed(error)
        }
      })
      yield* Effect.addFinalizer(() => Effect.sync(() => recorder.end()))
      return {
        ...connection,
        send: (message) => {
          recorder.sent(Requests.read(message, opener))
          return connection.send(message)
        },
        timedOut: (id, error) => {
          recorder.failed(id, error)
          connection.timedOut?.(id, error)
        }
      } satisfies Connection
    })
