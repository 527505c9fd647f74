/** The credentials of a person: a stored token, else a refreshed one, else a login. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { HttpClient } from "effect/http/HttpClient"
import * as Option from "effect/Option"
import type { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Result from "effect/Result"
import type { Authorizer, Headers, Target } from "../../transport/http/Authorizer.ts"
import { Foreground } from "../../transport/http/Authorizer.ts"
import * as Bearer from "../Bearer.ts"
import type { Demand } from "../WwwAuthenticate.ts"
import { AuthFailure, isTransient, rejected, toError } from "./AuthFailure.ts"
import { Browser, CallersBrowser } from "./Browser.ts"
import * as ChallengeHandler from "./ChallengeHandler.ts"
import * as Delivery from "./Delivery.ts"
import type { Authority } from "./Discovery.ts"
import * as Discovery from "./Discovery.ts"
import type { KeyState } from "./KeyState.ts"
import * as Login from "./Login.ts"
import type { Grant, GrantV1 } from "./Records.ts"
import * as Refresh from "./Refresh.ts"
import * as TokenStore from "./TokenStore.ts"

export { logout } from "./TokenStore.ts"

/** A grant, and how a connection came by it. */
interface Held {
  readonly grant: Grant
  readonly from: "store" | "refresh" | "login"
}

/** New logins whose token the server refused. The host reconnects after a login, so this outlives a connection. */
const refusedLogins = new WeakMap<KeyState, { readonly loginId: string; readonly until: number }>()

/** For this long after such a login, another would only be refused too. */
const loginPauseMs = 5 * 60_000

/** The credentials of one connection. Until the server refuses a request, they only read the store, at the start. */
export const make = Effect.fnUntraced(function* (
  target: Target,
  options: Login.Options
): Effect.fn.Return<Authorizer, never, HttpClient | KeyValueStore> {
  const { peer, url } = target
  const http = Delivery.make(yield* HttpClient, [url.href, options.issuer])
  const store = yield* TokenStore.make(target, options.clientId)
  const binding = options.clientId === undefined ? undefined : yield* TokenStore.binding(url, options.clientId)
  const ownBrowser = yield* Effect.serviceOption(Browser)
  const { state } = store.grant

  let held: Held | undefined
  let headers: Headers = {}
  let currentLogin = 0
  let logoutsSeen = 0

  /** Changes the credentials. A logout in the meantime is noticed by the next request. */
  const replaceWith = Effect.fnUntraced(function* (obtain: Effect.Effect<Held | undefined, AuthFailure>) {
    const logouts = state.removals
    const next = yield* obtain
    if (next?.grant.loginId !== held?.grant.loginId) currentLogin++
    held = next
    headers = next === undefined ? {} : Bearer.headersOf(next.grant.accessToken)
    logoutsSeen = logouts
  })

  const isSuitable =
    (authority?: Authority) =>
    ({ client, issuer, resource }: GrantV1): boolean =>
      (client.kind === "configured" ? client.id : undefined) === options.clientId &&
      issuer === (authority?.server.issuer ?? options.issuer ?? issuer) &&
      resource === (authority?.resource ?? resource)

  /** A store that cannot be read matters only to a server that asks for a login, and is reported then. */
  const load = store.find(isSuitable()).pipe(
    Effect.match({
      onSuccess: (grant): Held | undefined => grant && { grant, from: "store" },
      onFailure: () => undefined
    }),
    replaceWith,
    Effect.ignore
  )

  const availableBrowser = Effect.gen(function* () {
    if (!(yield* Foreground)) return undefined
    const browser = Option.isSome(ownBrowser) ? ownBrowser : yield* Effect.serviceOption(Browser)
    return Option.getOrUndefined(browser) ?? (yield* CallersBrowser)
  })

  const discover = Effect.fnUntraced(function* (demand: Demand) {
    const issuer = options.issuer ?? (binding && (yield* binding.read)?.issuer)
    return yield* Discovery.discover(http, url, demand.resourceMetadata, issuer)
  })

  const login = Effect.fnUntraced(function* (
    browser: Browser["Service"],
    authority: Authority,
    demand: Demand
  ): Effect.fn.Return<Held, AuthFailure> {
    const before = yield* store.find(isSuitable(authority))
    const scopes = ChallengeHandler.scopesFor({
      before: before?.scopes,
      configured: options.scopes,
      demanded: demand.scopes,
      published: authority.scopes
    })
    // A server that forgot a registration shows an error page and never calls back, so each one gets a single try.
    const known = (yield* store.nextLogin).registrationTried === before?.loginId ? undefined : before?.client
    yield* store.updateNextLogin((next) => ({ ...next, registrationTried: before?.loginId }))
    const boundTo = binding && (yield* binding.read)?.issuer

    const grant = yield* Login.run({ peer, http, browser, authority, options, scopes, known })
    const { issuer } = grant
    // All at once: a slow store must not keep any of them from memory.
    yield* Effect.all(
      [store.grant.save(grant), binding && issuer !== boundTo ? binding.save({ issuer }) : Effect.void],
      {
        concurrency: "unbounded"
      }
    )
    yield* Effect.ignore(store.updateNextLogin(() => ({})))
    return { grant, from: "login" }
  })

  /** Another token of a stored login, if one can be had. */
  const withoutLogin = Effect.fnUntraced(function* (
    refusal: ChallengeHandler.Refusal,
    authority: Authority,
    stored: Grant
  ): Effect.fn.Return<Held | undefined, AuthFailure> {
    if (yield* Refresh.isWorthTrying(stored, held?.grant)) return { grant: stored, from: "store" }
    yield* ChallengeHandler.mustWiden(refusal, stored.scopes)
    if (refusal.stepUp || (refusal.again && held?.from === "refresh")) return undefined
    const grant = yield* Refresh.run({ http, authority, options, store }, stored)
    return grant && { grant, from: "refresh" }
  })

  /** A demand that a new token meets must not open a browser later. */
  const clearPending = ({ scopes }: Grant): Effect.Effect<void> =>
    Effect.ignore(
      store.updateNextLogin((next) =>
        next.pending?.scopes.every((scope) => scopes.includes(scope)) ? { ...next, pending: undefined } : next
      )
    )

  const renew = Effect.fnUntraced(function* (refusal: ChallengeHandler.Refusal) {
    const { again, detail, resourceMetadata, stepUp } = refusal
    const now = yield* Clock.currentTimeMillis
    if (again && !stepUp && held?.from === "login") {
      refusedLogins.set(state, { loginId: held.grant.loginId, until: now + loginPauseMs })
      return yield* rejected(`${detail} to the token of a new login`)
    }
    // The metadata is read each time, because a refusal is the only sign that the issuer has changed.
    const authority = yield* discover(refusal)
    const stored = yield* store.find(isSuitable(authority))
    const renewed = stored && (yield* withoutLogin(refusal, authority, stored))
    if (renewed !== undefined) return yield* Effect.as(clearPending(renewed.grant), renewed)

    const refused = refusedLogins.get(state)
    if (refused !== undefined && refused.loginId === stored?.loginId && now < refused.until) {
      return yield* rejected(`${detail}, as it did to the token of a new login`)
    }
    const browser = yield* availableBrowser
    if (browser !== undefined) return yield* login(browser, authority, refusal)

    // Another process has signed out.
    if (stored === undefined) yield* replaceWith(Effect.undefined)
    // Connecting alone may not cause this demand again, so it is left for the next connection that has a browser.
    yield* store.updateNextLogin((next) => ({
      ...next,
      pending: { scopes: ChallengeHandler.union(next.pending?.scopes, refusal.scopes), resourceMetadata }
    }))
    return yield* new AuthFailure({ reason: "needs-login", detail })
  }, replaceWith)

  const start = Effect.gen(function* () {
    yield* load
    const browser = yield* availableBrowser
    if (browser === undefined) return
    const pending = Result.getOrUndefined(yield* Effect.result(store.nextLogin))?.pending
    if (pending === undefined) return
    const found = yield* Effect.result(discover(pending))
    // A demand gets one try, and an authorization server that is down does not use it up.
    if (Result.isSuccess(found) || !isTransient(found.failure.reason)) {
      yield* store.updateNextLogin((next) => ({ ...next, pending: undefined }))
    }
    yield* replaceWith(login(browser, yield* Effect.fromResult(found), pending))
  })

  const afterLogouts = <A>(get: () => A): Effect.Effect<A> =>
    Effect.suspend(() => (state.removals === logoutsSeen ? Effect.succeed(get()) : Effect.map(load, get)))

  const started = yield* Effect.result(start)
  return {
    headers: Result.isFailure(started) ? Effect.fail(toError(peer, started.failure)) : afterLogouts(() => headers),
    challenged: ChallengeHandler.make(peer, () => headers, renew),
    currentLogin: afterLogouts(() => currentLogin),
    loginId: afterLogouts(() => held?.grant.loginId ?? "")
  }
})
