/** All that one history consists of: its dice, its runtime, its peers, its callers and its record. */
import { AuthContext } from "effect-mcp-host"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as CallRules from "./CallRules.mjs"
import * as Dice from "./Dice.mjs"
import * as Policies from "./Policies.mjs"
import * as Privacy from "./Privacy.mjs"
import * as Runtime from "./Runtime.mjs"
import * as Server from "./Server.mjs"
import * as Wire from "./Wire.mjs"

/** In order. The name of one is the beginning of another's. */
export const peerNames = ["a", "a/b", "b", "c"]

/** Every peer's `totalTimeout`. */
export const totalMs = 12_000

/** The world of a seed. What it exercises is added to `counts`. */
export const make = async (seed, counts) => {
  const dice = Dice.make(seed)
  const opsPerTurn = dice.pick([2048, 2048, 2048, 8 + dice.below(60)])
  const runtime = await Runtime.make(dice, opsPerTurn, (exit) => {
    if (Exit.isFailure(exit) && Cause.hasDies(exit.cause)) world.fail("no defects", Cause.pretty(exit.cause))
  })

  const contexts = dice.pick([[""], ["", "ann"], ["ann", "bob"], Privacy.contexts])
  const world = {
    ...runtime,
    dice,
    opsPerTurn,
    faultRate: dice.pick([0.02, 0.06, 0.15]),
    contexts,
    multiUser: contexts.length > 1,
    hasLogins: dice.chance(0.4),
    /** The peers that the host has now, by name; the names that it began with; and every peer that it has had. */
    peers: new Map(),
    founders: [],
    /** The peer that each user has added for themselves. */
    ownPeers: new Map(),
    /** The tools that the host's policies deny. */
    denied: [],
    everyPeer: [],
    /** Every call by its token, and those that have not ended. */
    calls: new Map(),
    running: new Set(),
    /** Where each name has led, by context. */
    names: new Map(),
    /** The replies that the wire is holding back. */
    held: [],
    /** When and for how long a person was asked for input. */
    questions: [],
    record: [],
    violation: undefined,

    count: (what) => counts.set(what, (counts.get(what) ?? 0) + 1),
    log: (...parts) => world.violation ?? world.record.push([runtime.now(), ...parts]),
    fail: (rule, detail) => void (world.violation ??= { rule, detail }),

    /** A new peer with a server of its own. With `user`, it is that user's. */
    peer: (name, tools = dice.some(Server.toolNames, 0.6), user) => {
      const [kind, era] = [dice.pick(["stdio", "http"]), dice.pick(["modern", "modern", "legacy", "legacy", "dual"])]
      const allowLegacy = dice.chance(era === "legacy" ? 0.85 : 0.6) || dice.pick([false, undefined])
      const options = {
        allowLegacy,
        protocolVersion: allowLegacy && dice.chance(0.08) ? "2025-06-18" : undefined,
        trust: dice.pick(["trusted", "untrusted", undefined]),
        required: dice.chance(0.03),
        shared: user === undefined && dice.chance(0.5),
        probeTimeout: 3000,
        legacyProbeTimeout: 2000,
        callTimeout: 4000,
        totalTimeout: totalMs,
        idleTimeout: dice.pick([undefined, undefined, undefined, 100, 3100]),
        limits: { inputRounds: 3, requests: dice.pick([2, 128, 128]), processes: dice.pick([1, 32, 32]) }
      }
      const server = Server.make(world, { name, kind, era, tools, user })
      if (dice.chance(0.2)) server.state.startsInMs = dice.pick([500, 2500, 3500, 4500])
      if (dice.chance(0.1))
        Effect.runSync(server.scripted.update({ refuse: dice.pick(["unreachable", "cannot-start"]) }))
      const policies = Policies.make(world, 0.15)
      const peer = {
        name,
        kind,
        options,
        server,
        user,
        denied: policies.denied,
        isFounder: world.host === undefined,
        /** Which lists it has given, as `<list> <context>` or `<list> public`. */
        listed: new Set(),
        /** The tools of its public lists, each with every definition that it had. */
        definitions: new Map(),
        ids: new Set(),
        lateEvidence: new Set(),
        connections: 0,
        received: 0
      }
      world.log("peer", {
        name,
        kind,
        ...server.state,
        allowLegacy,
        shared: options.shared,
        pin: options.protocolVersion,
        trust: options.trust
      })
      if (user === undefined) world.peers.set(name, peer)
      else world.ownPeers.set(user, peer)
      world.everyPeer.push(peer)
      return dice.pick([Layer.provide, Layer.merge])(Wire.layer(world, peer), policies.layer)
    },

    /** Starts a caller in a context. `body` is given the call, whose token is unique. */
    start: (what, details, body) => {
      const token = `call${world.calls.size + 1}`
      const { context = dice.pick(world.contexts) } = details
      const { login = world.hasLogins && world.host !== undefined ? dice.pick(Privacy.logins) : "none" } = details
      const label = `${token} (${what} as "${context}" with ${login})`
      const call = {
        totalMs: Infinity,
        ...details,
        token,
        label,
        context,
        login,
        startedAt: world.now(),
        attempts: [],
        runs: 0
      }
      world.calls.set(token, call)
      world.running.add(call)
      world.log(label, "starts", details)
      const credentials = Object.fromEntries(
        login === "none" ? [] : world.founders.map((name) => [name, Redacted.make(login)])
      )
      const asCaller =
        context === "" && world.multiUser ? AuthContext.operator : AuthContext.provide({ key: context, credentials })
      if (asCaller === AuthContext.operator) call.login = "none"
      if (call.login !== "none") world.count("uses with a token")
      call.fiber = runtime.fork(asCaller(body(call)))
      call.fiber.addObserver((exit) => {
        world.running.delete(call)
        call.endedAt = world.now()
        CallRules.ended(world, call, exit)
      })
      return call
    },

    /** Lets time pass, sleep by sleep, for so long or until `isDone`. */
    advance: async (ms, isDone = () => false) => {
      const limit = world.now() + ms
      await runtime.settle()
      while (world.now() < limit && !isDone() && world.violation === undefined) {
        await runtime.tick(limit)
        for (const call of world.running) CallRules.overdue(world, call)
      }
    }
  }
  return world
}
