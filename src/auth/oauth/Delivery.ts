/** OAuth traffic whose failures say whether the server may have acted, and whose replies survive a pause. */
import * as Effect from "effect/Effect"
import * as HttpClient from "effect/http/HttpClient"
import { networkError } from "../../transport/http/HttpEndpoint.ts"
import { AuthFailure } from "./AuthFailure.ts"
import * as OAuthHttp from "./OAuthHttp.ts"
import * as RunningTime from "./RunningTime.ts"

/** The statuses that say that a request was not carried out. A gateway's 502 or 504 may have replaced the reply. */
const isRefusal = (status: number): boolean => [307, 308, 503].includes(status) || (status >= 400 && status <= 501)

/** `OAuthHttp.make`, with `mayHaveRun` set on each failure of `send`. */
export const make = (
  client: HttpClient.HttpClient,
  configured: ReadonlyArray<string | undefined>
): OAuthHttp.OAuthHttp => ({
  ...OAuthHttp.make(client, configured),
  send: Effect.fnUntraced(function* (address, what, payload) {
    let mayHaveRun = false
    const observed = HttpClient.transform(client, (response) =>
      Effect.sync(() => (mayHaveRun = true)).pipe(
        Effect.andThen(response),
        Effect.tap(({ status }) => Effect.sync(() => (mayHaveRun = !isRefusal(status)))),
        Effect.tapError((error) => Effect.sync(() => (mayHaveRun = networkError(what, error).outcome !== "not-sent")))
      )
    )
    return yield* Effect.mapError(
      OAuthHttp.make(observed, configured).send(address, what, payload),
      ({ detail, reason }) => new AuthFailure({ reason, detail, mayHaveRun })
    )
  }, RunningTime.only)
})
