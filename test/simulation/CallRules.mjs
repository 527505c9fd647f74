/** The invariants of what a caller asks for: where it goes, how often it runs, and how and when it ends. */
import * as Library from "effect-mcp-host"
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import * as Privacy from "./Privacy.mjs"

/** Deadlines are rounded up to a millisecond. */
const roundingMs = 2
const exported = new Map(Object.entries(Library))

/** A context has been shown that a name leads to a peer's tool or prompt, by the catalog or by a call. */
export const leads = (world, context, list, name, peer, localName) => {
  const key = JSON.stringify([context, list, name])
  const target = JSON.stringify([peer, localName])
  const earlier = world.names.get(key) ?? target
  world.names.set(key, target)
  if (earlier !== target) world.fail("names", `${key} led to ${earlier}, and now to ${target}`)
  // Pins say whose each name is, with no listing.
  if (world.collisions === "prefix" && name === localName && !(world.pins && list === "tools")) {
    const isUnlisted = ({ listed }) => !listed.has(`${list} ${context}`) && !listed.has(`${list} public`)
    const rival = [...world.peers.values()].find((each) => each.isFounder && each.name < peer && isUnlisted(each))
    if (rival !== undefined) world.fail("names", `${key} led to ${target}, and "${rival.name}" has never been listed`)
  }
  // A peer that is added later cannot take over the names that were given out before it came.
  const addressee = world.founders.findLast((founder) => name.startsWith(`${founder}/`))
  if (addressee !== undefined && (name !== `${peer}/${localName}` || peer.length < addressee.length)) {
    world.fail("names", `${key} is an address of "${addressee}", and led to ${target}`)
  }
}

/** A server has been sent a tool call or a request for a prompt. */
export const arrived = (world, peer, { method, params }, details) => {
  const call = world.calls.get(params.arguments.token)
  const isVouchedFor = peer.options.trust === "trusted" && params.name === "look" && peer.server.state.vouches
  const attempt = { ...details, peer, isDeclined: false, isSafe: call.isSafe || isVouchedFor }
  const lost = call.attempts.findLast(({ isDeclined }) => !isDeclined)
  call.attempts.push(attempt)
  const { context, token = "none" } = attempt.sender
  const login = peer.kind === "http" && world.founders.includes(peer.name) ? call.login : "none"
  if (context !== call.context || token !== login)
    world.fail("privacy", `${call.label} was sent as "${context}" with ${token}`)
  if (method === "tools/call" && [world, peer, call].some(({ denied }) => denied.includes(params.name))) {
    world.fail("policy", `${call.label} was sent, though a policy denies ${params.name}`)
  }
  if (peer.user !== undefined) world.count("calls to a user's own peer")
  leads(world, call.context, method === "tools/call" ? "tools" : "prompts", call.name, peer.name, params.name)
  if (call.attempts.some(({ isTask, isHeard }) => isTask && isHeard))
    world.fail("at most once", `${call.label} was sent again after it became a task`)
  if (lost === undefined) return
  world.count("replays")
  if (!lost.isSafe || !attempt.isSafe) world.fail("at most once", `${call.label} was sent again, and may have run`)
}

/** The host is about to be given the reply to a tool call. */
export const answered = (world, peer, id) => {
  for (const { attempts } of world.running)
    for (const attempt of attempts) attempt.isHeard ||= attempt.peer === peer && attempt.id === id
}

/** What a caller has begun may go on for this long after it has left: a negotiation with its retries, and a listing. */
const finishingMs = 45_000

/** A server has been sent a request with a context's token. */
export const tokenSent = (world, { context, token }, method) => {
  const isInUse = (call) =>
    call.context === context && call.login === token && !(call.endedAt < world.now() - finishingMs)
  if (![...world.calls.values()].some(isInUse))
    world.fail("privacy", `${method} carried a token after its context ended`)
}

const checkError = (world, call, error) => {
  call.handle = error.task
  world.count(`ended in ${error._tag}`)
  if (!(error instanceof (exported.get(error._tag) ?? Function)) || !error.message) {
    return world.fail("typed errors", `${call.label} failed with ${String(error)}`)
  }
  if (error.outcome === "not-sent" && call.attempts.length > 0) {
    world.fail("outcome", `${call.label} says that it was not sent, but the server received it`)
  }
  const { peer, isModern } = call.attempts.at(-1) ?? {}
  const isKept = isModern && world.peers.get(peer.name) === peer && !world.isClosing
  if (isKept && error.reason?.detail === "was disconnected" && error.reason.outcome === "may-have-run") {
    world.fail("idle stop", `${call.label} was cut off by the host`)
  }
  if (error.outcome === "refused" && call.runs > 0 && !call.isRead) {
    world.fail("outcome", `${call.label} says that it was refused, but it ran`)
  }
}

/** A caller's fiber has ended. */
export const ended = (world, call, exit) => {
  const value = Exit.isSuccess(exit) ? exit.value : Cause.squash(exit.cause)
  world.log(call.label, "ends", value instanceof Error ? `${value._tag} (${value.outcome}): ${value.message}` : value)
  overdue(world, call)
  Privacy.check(world, call, call.label, value)
  if (Exit.isSuccess(exit)) {
    world.count("ended in a result")
    call.check?.(value)
  } else if (Cause.hasInterruptsOnly(exit.cause)) {
    world.count("ended by interruption")
    if (!call.isInterrupted) world.fail("typed errors", `${call.label} was interrupted, and not by its caller`)
  } else if (!Cause.hasDies(exit.cause)) checkError(world, call, value)
  if (call.attempts.some(({ isWaiting }) => isWaiting())) {
    world.fail("cancellation", `${call.label} has ended, and its server was not told`)
  }
}

/** Fails the history if a call is still running past its deadline, which is paused while a person is asked. */
export const overdue = (world, { label, startedAt, totalMs }) => {
  const askingMs = world.questions.reduce((sum, { until, ms }) => (until >= startedAt ? sum + ms : sum), 0)
  if (world.now() > startedAt + totalMs + askingMs + roundingMs) {
    world.fail("deadline", `${label} outlived its deadline of ${totalMs} ms`)
  }
}
