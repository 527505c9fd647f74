/** The members of a host that sign the caller in to a peer, and out of it. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as CurrentContext from "../auth/CurrentContext.ts"
import { CallbackRefused } from "../protocol/LoginError.ts"
import { Unauthorized } from "../protocol/RequestError.ts"
import { Foreground } from "../transport/http/Authorizer.ts"
import { type Callback, type LoginError, type Logins as PeerLogins, queryOf, statePrefix } from "../transport/Logins.ts"
import type { Caller } from "./Caller.ts"
import { findPeer } from "./Calls.ts"
import type { Contexts } from "./Contexts.ts"
import type { Host } from "./Host.ts"
import type { HostedPeer } from "./HostedPeer.ts"
import * as Readiness from "./Readiness.ts"

/** Runs with the services that the peer's connections have, so that a caller's store or lock is never used. */
const withLogins = <A, E>(
  { name: peer, connector, services }: HostedPeer,
  use: (logins: PeerLogins) => Effect.Effect<A, E>
): Effect.Effect<A, E | LoginError> => {
  const { logins } = connector.transport
  if (logins === undefined) {
    const detail = "it has no login, which takes a peer that is enabled and has a valid URL and Auth.oauth"
    return Effect.fail(new Unauthorized({ peer, reason: "failed", detail }))
  }
  return CurrentContext.Current.use((context) =>
    Effect.setContext(Effect.flatMap(logins(peer), use), Context.add(services, CurrentContext.Current, context))
  )
}

/** Connects and lists, and opens no browser. A server says in its refusal where to sign in, and for which scopes. */
const connect = (caller: Caller, hosted: HostedPeer): Effect.Effect<void> =>
  Effect.gen(function* () {
    const peer = yield* caller.checkLogin(caller.peer(hosted))
    yield* peer.supervisor.beginConnect("background")
    yield* Readiness.updateList(peer, "tools")
  }).pipe(Effect.provideService(Foreground, false))

const complete = Effect.fnUntraced(function* (caller: Caller, callback: Callback) {
  const query = queryOf(callback)
  const state = query.get("state") ?? ""
  for (const hosted of caller.table.all(caller.state.user)) {
    if (hosted.connector.transport.logins === undefined || !state.startsWith(yield* statePrefix(hosted.name))) continue
    yield* withLogins(hosted, (logins) => logins.complete(query))
    caller.peer(hosted).retire()
    yield* connect(caller, hosted)
    return { peer: hosted.name }
  }
  return yield* CallbackRefused.unknown()
})

const logout = Effect.fnUntraced(function* (caller: Caller, name: string) {
  const hosted = yield* findPeer(caller, name)
  const result = yield* withLogins(hosted, (logins) => logins.logout)
  caller.peer(hosted).retire()
  // Only the server can say whether it needs a login now, and one that is down must not hold up the logout.
  yield* Effect.timeoutOption(connect(caller, hosted), "1 second")
  return result
})

/** The members, for these contexts. */
export const make = (contexts: Contexts): Pick<Host, "beginLogin" | "completeLogin" | "logout"> => {
  /** A token in the context would stand in for the very login that is meant. */
  const use = <A, E>(body: (caller: Caller) => Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.updateService(contexts.use(body), CurrentContext.Current, (context) =>
      context.credentials === undefined ? context : { key: context.key }
    )

  return {
    beginLogin: (name, { redirectUri }) =>
      use((caller) =>
        Effect.flatMap(findPeer(caller, name), (hosted) =>
          withLogins(hosted, (logins) => Effect.andThen(connect(caller, hosted), logins.begin(String(redirectUri))))
        )
      ),
    completeLogin: (callback) => use((caller) => complete(caller, callback)),
    logout: (name) => use((caller) => logout(caller, name))
  }
}
