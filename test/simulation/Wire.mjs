/** What lies between the host and one server. It holds back, repeats and damages replies, and shows all to the rules. */
import { AuthContext, Peer, Transport } from "effect-mcp-host"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as WireRules from "./WireRules.mjs"

/** Each gives the lines that arrive in place of a reply. */
const damages = {
  duplicated: (reply) => [reply, reply],
  "cut short": (reply) => [JSON.stringify(reply).slice(0, -5)],
  "of the wrong shape": ({ id }) => [{ jsonrpc: "2.0", id, result: 7 }],
  "with its id as text": (reply) => [{ ...reply, id: String(reply.id) }],
  "after noise": (reply) => ["Listening...", { id: reply.id, level: "info" }, reply],
  // Only HTTP says whose reply it is apart from the id.
  "under another id": (reply, kind) => [kind === "http" ? { ...reply, id: reply.id - 1 } : reply]
}

const tap = (world, peer, transport) =>
  Effect.fnUntraced(function* (receiver) {
    const { dice } = world
    const senderOf = ({ key, credentials }) => ({
      context: key,
      token: peer.kind === "http" && credentials?.[peer.name] ? Redacted.value(credentials[peer.name]) : undefined
    })
    const opener = senderOf(yield* AuthContext.Current)
    const rules = WireRules.make(world, peer, opener)

    const deliver = (line, origin) => {
      if (!rules.isOpen()) return
      rules.delivered(line, origin)
      receiver.message(typeof line === "string" ? line : JSON.stringify(line), origin)
    }

    const message = (text, origin) => {
      const line = text.startsWith("{") ? JSON.parse(text) : text
      if (line.id === undefined || line.method !== undefined || !dice.chance(world.faultRate))
        return deliver(line, origin)
      const damage = dice.chance(0.5) ? "held back" : dice.pick(Object.keys(damages))
      world.count(`replies ${damage}`)
      if (damage === "held back") return void world.held.push(() => deliver(line, origin))
      for (const damaged of damages[damage](line, transport.kind)) deliver(damaged, origin)
      if (damage === "duplicated") world.held.push(() => deliver(line, origin))
    }

    // Registered first and so run last: the host may still cancel its requests while it closes.
    yield* Effect.addFinalizer(() => Effect.sync(() => rules.closed()))
    const connection = yield* transport.connect({
      ...receiver,
      message,
      failed: (id, error) => {
        rules.failed(id, error)
        receiver.failed(id, error)
      },
      closed: (error) => {
        rules.closed()
        receiver.closed(error)
      }
    })
    return {
      ...connection,
      send: (outgoing) => {
        const sender = outgoing.context ? senderOf(Context.get(outgoing.context, AuthContext.Current)) : opener
        if (rules.isOpen()) rules.received(JSON.parse(outgoing.text), outgoing.headers, sender)
        return connection.send(outgoing)
      }
    }
  })

/** The Layer of a simulated peer. */
export const layer = (world, peer) =>
  Peer.layer(peer.options).pipe(
    Layer.provide(
      Layer.effect(
        Transport.Transport,
        Transport.Transport.useSync((transport) => ({ ...transport, connect: tap(world, peer, transport) }))
      )
    ),
    Layer.provide(peer.server.scripted.layer)
  )
