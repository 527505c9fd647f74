/** Chooses between the credentials that a context carries for a peer and the peer's own. */
import * as Effect from "effect/Effect"
import { Unauthorized } from "../protocol/RequestError.ts"
import type { Authorizer } from "../transport/http/Authorizer.ts"
import type { Auth } from "./Auth.ts"
import * as AuthContext from "./AuthContext.ts"
import * as Bearer from "./Bearer.ts"

const none: Auth = ({ peer }) =>
  Effect.succeed({
    headers: Effect.succeed({}),
    challenged: (challenge) =>
      Effect.fail(
        new Unauthorized({ peer, reason: "rejected", detail: Bearer.describe(challenge), status: challenge.status })
      )
  })

/** The context's token for this peer if it has one, else `auth`. A refused token never falls back to `auth`. */
export const orElse =
  <R>(auth: Auth<R> = none): Auth<R> =>
  (target) =>
    Effect.map(auth(target), (own): Authorizer => {
      const chosen = Effect.withFiber((fiber) => {
        const { credentials = {} } = fiber.getRef(AuthContext.Current)
        const token = Object.hasOwn(credentials, target.peer) ? credentials[target.peer] : undefined
        return token === undefined ? Effect.succeed(own) : Bearer.make<never>(target, token)
      })
      return {
        headers: Effect.flatMap(chosen, ({ headers }) => headers),
        challenged: (challenge) => Effect.flatMap(chosen, ({ challenged }) => challenged(challenge))
      }
    })
