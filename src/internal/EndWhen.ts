import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

/** Ends a stream when `signal` succeeds. Unlike `Stream.interruptWhen`, it reads nothing ahead of its consumer. */
export const endWhen =
  (signal: Effect.Effect<unknown>) =>
  <A, E, R>(self: Stream.Stream<A, E, R>): Stream.Stream<A, E, R> =>
    Stream.transformPull(self, (pull) => Effect.succeed(Effect.raceFirst(Effect.andThen(signal, Cause.done()), pull)))
