/** What the host's tests share: one test body for both eras, and short ways to look at what happened. */
import { Deferred, Effect, Redacted, Stream } from "effect"
import { AuthContext, Wire } from "effect-mcp-host"
import { ScriptedServer } from "effect-mcp-host/testing"
import { hostOf, settle } from "../support.ts"

export const eras = ["modern", "legacy"]
export const kinds = ["stdio", "http"]
export const erasAndKinds = eras.flatMap((era) => kinds.map((kind) => ({ era, kind })))

/** A server of this script, as the only peer of a host whose first attempt has ended. The peer is named `p`. */
export const serve = Effect.fnUntraced(function* (script, options = {}, behaviour = {}) {
  const server = ScriptedServer.make({ name: "p", tools: ["echo"], ...script })
  const host = yield* hostOf({ p: server.peer({ allowLegacy: true, ...options }) }, behaviour)
  yield* host.ready
  return { server, host, sent: (method) => server.received(method).map(({ message }) => message) }
})

/** `serve` on a multi-user host. A process is shared, unless the options say otherwise. */
export const serveUsers = (script, options = {}, behaviour = {}) =>
  AuthContext.operator(serve(script, { shared: true, ...options }, { multiUser: true, ...behaviour }))

/** Runs in a user's authorization context, or with the empty key in the operator's. */
export const as = (key, effect) => (key === "" ? AuthContext.operator : AuthContext.provide({ key }))(effect)

/** Runs as a user who has a token for the peer `p`. */
export const withToken = (key, token, effect) =>
  AuthContext.provide({ key, credentials: { p: Redacted.make(token) } })(effect)

/** The message of the defect that an Effect ends in. */
export const defectOf = (effect) =>
  effect.pipe(
    Effect.as("no defect"),
    Effect.catchDefect((defect) => Effect.succeed(defect.message))
  )

/** Starts an Effect, and lets it get as far as it can. */
export const begin = (effect) => Effect.tap(Effect.forkScoped(effect), () => settle)

/** The array that a stream fills from now on. */
export const collect = Effect.fnUntraced(function* (stream) {
  const seen = []
  yield* begin(Stream.runForEach(stream, (item) => Effect.sync(() => seen.push(item))))
  return seen
})

/** Holds up whoever waits for it until the test opens it. */
export const gate = () => {
  const opened = Deferred.makeUnsafe()
  return { wait: Deferred.await(opened), open: Effect.andThen(Deferred.succeed(opened, undefined), settle) }
}

export const names = (list) => Effect.map(list, (items) => items.map(({ name }) => name))
export const text = (call) => Effect.map(call, ({ content }) => Wire.textOf(content))
export const body = (read) => Effect.map(read, ({ contents }) => contents[0].text)
export const row = (host) => Effect.map(host.status, ({ peers }) => peers[0])
export const noticed = (host, tag) =>
  Effect.map(host.status, ({ notices }) => notices.filter(({ _tag }) => _tag === tag))

/** The ids that the server was told to stop working on. */
export const cancelled = (server) =>
  server.received("notifications/cancelled").map(({ message }) => message.params.requestId)

/** A form with one field that has a default, and one that has none. */
export const form = (message = "Who?") => ({
  message,
  requestedSchema: { type: "object", properties: { name: { type: "string" }, age: { type: "integer", default: 30 } } }
})
