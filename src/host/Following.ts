/**
 * The work that nobody waits for: reconnecting on the Schedule, and listing again after a change. It runs for the
 * operator always, and for a user only while they have a stream open. An idle user costs no requests.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { Broadcast } from "../internal/Broadcast.ts"
import type { Session } from "../peer/Session.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import type { ContextPeer } from "./ContextPeer.ts"

const followSession = Effect.fnUntraced(function* (peer: ContextPeer, session: Session, mayLogIn: boolean) {
  const [tools, prompts] = [peer.lists("tools"), peer.lists("prompts")]
  const listTools = Effect.gen(function* () {
    yield* session.changes.subscribe()
    if (tools.answerFrom(session) === undefined) yield* Effect.provideService(tools.load(session), Foreground, mayLogIn)
    yield* tools.follow(session)
  })
  // A new description counts as a change to every list, and shows in the status even if no list differs.
  const publishChanges = Stream.runForEach(Broadcast.stream([session.changes.events], 1), () =>
    Effect.sync(() => peer.events.changes.publish())
  )
  yield* Effect.all([listTools, prompts.follow(session), publishChanges], { concurrency: 3, discard: true })
})

/** A lazy peer that is down waits for its next use, unless a subscription is waiting for it. */
const isWanted = ({ hosted, supervisor }: ContextPeer): boolean =>
  !hosted.isLazy || supervisor.idleStop?.isInUse === true

const run = (peer: ContextPeer): Effect.Effect<void> =>
  peer.supervisor.states.pipe(
    Stream.switchMap((state) => {
      peer.events.changes.publish()
      if (state._tag === "Ready") return Stream.fromEffect(followSession(peer, state.session, state.mayLogIn))
      return state._tag === "Down"
        ? Stream.fromEffect(peer.supervisor.retryWhenDue(state, () => isWanted(peer)))
        : Stream.empty
    }),
    Stream.runDrain,
    Effect.provideService(Foreground, false)
  )

const join = (peer: ContextPeer): void => {
  peer.acquire()
  if (peer.following === undefined) {
    const fiber = peer.fork(Effect.andThen(peer.supervisor.whenUsed(), () => run(peer)))
    peer.following = { stop: () => fiber.interruptUnsafe(), count: 0 }
  }
  peer.following.count++
}

const leave = (peer: ContextPeer): void => {
  const { following } = peer
  if (following !== undefined && --following.count === 0) {
    peer.following = undefined
    following.stop()
  }
  peer.release()
}

/** Follows a peer until this is interrupted, or the peer is retired. */
export const follow = (peer: ContextPeer): Effect.Effect<void> =>
  Effect.acquireUseRelease(
    Effect.sync(() => join(peer)),
    () => Deferred.await(peer.retired),
    () => Effect.sync(() => leave(peer))
  )
