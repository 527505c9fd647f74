/** Chooses between the credentials that a context carries for a peer and the peer's own. */
import * as Effect from "effect/Effect"
import { Unauthorized } from "../protocol/RequestError.ts"
import type { Authorizer } from "../transport/http/Authorizer.ts"
import type { Auth } from "./Auth.ts"
import { Current, tokenFor } from "./CurrentContext.ts"
import * as Bearer from "./Bearer.ts"

const none: Auth = ({ peer }) =>
  Effect.succeed({
    headers: Effect.succeed({}),
    loginId: Effect.succeed(""),
    challenged: (challenge) => Effect.fail(Bearer.rejection(peer, challenge))
  })

/** Stands in for the peer's own credentials on a connection that was opened with a context's token. */
const refusing: Auth = ({ peer }) => {
  const detail = "this connection was opened with a context's token, and the current context has none for it"
  const refusal = Effect.suspend(() => Effect.fail(new Unauthorized({ peer, reason: "failed", detail })))
  return Effect.succeed({ headers: refusal, challenged: () => refusal })
}

/**
 * The context's token for this peer if it has one, else `auth`. A connection that is opened with a token never runs
 * `auth`, and each request still takes the token from its own context, so none outlives that context.
 */
export const orElse = <R>(auth: Auth<R> = none): Auth<R> =>
  Effect.fnUntraced(function* (target) {
    const hasToken = tokenFor(yield* Current, target.peer) !== undefined
    const own = yield* (hasToken ? refusing : auth)(target)
    const choose = <A, E>(use: (authorizer: Authorizer) => Effect.Effect<A, E>): Effect.Effect<A, E> =>
      Effect.withFiber((fiber) => {
        const token = tokenFor(fiber.getRef(Current), target.peer)
        return use(token === undefined ? own : Bearer.fixed(target, token))
      })
    return {
      currentLogin: own.currentLogin,
      loginId: choose(({ loginId }) => loginId ?? Effect.undefined),
      headers: choose(({ headers }) => headers),
      challenged: (challenge) => choose(({ challenged }) => challenged(challenge))
    } satisfies Authorizer
  })
