/** The credentials of a person: a stored token, else a refreshed one, else a login. */
import * as Effect from "effect/Effect"
import { HttpClient } from "effect/http/HttpClient"
import * as Option from "effect/Option"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Result from "effect/Result"
import type { Authorizer, Headers, Target } from "../../transport/http/Authorizer.ts"
import { Foreground } from "../../transport/http/Authorizer.ts"
import { AuthFailure, isTransient, rejected, toError } from "./AuthFailure.ts"
import * as Bearer from "../Bearer.ts"
import { Browser } from "./Browser.ts"
import type { Authority } from "./Discovery.ts"
import * as Discovery from "./Discovery.ts"
import * as Login from "./Login.ts"
import * as Refresh from "./Refresh.ts"
import * as ChallengeHandler from "./ChallengeHandler.ts"
import type { Grant, Logins } from "./TokenStore.ts"
import * as TokenStore from "./TokenStore.ts"
import * as OAuthHttp from "./OAuthHttp.ts"
import type { Demand } from "../WwwAuthenticate.ts"

/** Counts the logouts from each store, so that open connections know when to read it again. */
const logouts = new WeakMap<KeyValueStore, number>()

/** Removes the current context's tokens for a server, and says whether there were any. */
export const logout = Effect.fnUntraced(function* (url: URL): Effect.fn.Return<boolean, AuthFailure, KeyValueStore> {
  const store = yield* KeyValueStore
  const slot = yield* TokenStore.logins(url)
  const wasEmpty = yield* Effect.match(slot.read, { onSuccess: (r) => r.grants.length === 0, onFailure: () => false })
  const removed = yield* slot.remove
  logouts.set(store, (logouts.get(store) ?? 0) + 1)
  return removed && !wasEmpty
})

/** The credentials of one connection. Until the server refuses a request, all that they cost is one read of the store. */
export const make = Effect.fnUntraced(function* (
  { peer, url }: Target,
  options: Login.Options
): Effect.fn.Return<Authorizer, never, HttpClient | KeyValueStore> {
  const http = OAuthHttp.make(yield* HttpClient, [url.href, options.issuer])
  const store = yield* KeyValueStore
  const slot = yield* TokenStore.logins(url)
  const binding = options.clientId === undefined ? undefined : yield* TokenStore.binding(url, options.clientId)
  const ownBrowser = yield* Effect.serviceOption(Browser)

  let held: { readonly grant: Grant; readonly from: "store" | "refresh" | "login" } | undefined
  let headers: Headers = {}
  let logoutsSeen: number | undefined
  /** The server refused the token of a new login, so another would only pester the person. */
  let loginIsFutile = false

  const hold = (grant: Grant | undefined, from: "store" | "refresh" | "login"): void => {
    held = grant && { grant, from }
    headers = grant === undefined ? {} : Bearer.headersOf(grant.accessToken)
  }

  const grantIn = (record: Logins, authority?: Authority): Grant | undefined =>
    record.grants.find(
      (grant) =>
        TokenStore.configuredId(grant) === options.clientId &&
        grant.issuer === (authority?.server.issuer ?? options.issuer ?? grant.issuer) &&
        grant.resource === (authority?.resource ?? grant.resource)
    )

  /** A store that cannot be read matters only to a server that asks for a login, and is reported then. */
  const load = Effect.gen(function* () {
    const count = logouts.get(store)
    const record = Result.getOrUndefined(yield* Effect.result(slot.read))
    hold(record && grantIn(record), "store")
    logoutsSeen = count
    loginIsFutile = false
    return record
  })

  const availableBrowser = Effect.gen(function* () {
    const browser = Option.orElse(yield* Effect.serviceOption(Browser), () => ownBrowser)
    return (yield* Foreground) ? Option.getOrUndefined(browser) : undefined
  })

  const discover = Effect.fnUntraced(function* (demand: Demand) {
    const issuer = options.issuer ?? (binding && (yield* binding.read).issuer)
    return yield* Discovery.discover(http, url, demand.resourceMetadata, issuer)
  })

  const login = Effect.fnUntraced(function* (browser: Browser["Service"], authority: Authority, demand: Demand) {
    const record = yield* slot.read
    const before = grantIn(record, authority)
    const scopes = ChallengeHandler.scopesFor({
      before: before?.scopes,
      configured: options.scopes,
      demanded: demand.scopes,
      published: authority.scopes
    })
    // A server that forgot a registration shows an error page and never calls back, so each one gets a single try.
    const withoutReuse = (grant: Grant): Grant =>
      before !== undefined && TokenStore.isSame(grant, before)
        ? { ...grant, client: { ...grant.client, redirectUri: undefined } }
        : grant
    yield* slot.update((current) => ({ ...current, grants: current.grants.map(withoutReuse) }))
    const grant = yield* Login.run({ peer, http, browser, authority, options, scopes, known: before?.client })
    if (binding !== undefined) yield* binding.update((current) => ({ ...current, issuer: grant.issuer }))
    yield* slot.update((current) => ({ ...TokenStore.withGrant(current, grant), pending: undefined }))
    hold(grant, "login")
  })

  const renew = Effect.fnUntraced(function* (refusal: ChallengeHandler.Refusal) {
    const { again, detail, resourceMetadata, stepUp } = refusal
    if (again && !stepUp && held?.from === "login") {
      loginIsFutile = true
      return yield* rejected(`${detail} to the token of a new login`)
    }
    // The metadata is read each time, because a refusal is the only sign that the issuer has changed.
    const authority = yield* discover(refusal)
    const stored = grantIn(yield* slot.read, authority)
    if (stored !== undefined) {
      if (yield* Refresh.isWorthTrying(stored, held?.grant)) return hold(stored, "store")
      yield* ChallengeHandler.mustWiden(refusal, stored.scopes)
      if (!stepUp && !(again && held?.from === "refresh")) {
        const renewed = yield* Refresh.run({ http, authority, options }, slot, stored)
        if (renewed !== undefined) return hold(renewed, "refresh")
      }
    }
    if (loginIsFutile) return yield* rejected(`${detail}, as it did to the token of a new login`)
    const browser = yield* availableBrowser
    if (browser !== undefined) return yield* login(browser, authority, refusal)

    // Connecting alone may not provoke this demand again, so it is left for the next connection that has a browser.
    yield* slot.update((current) => ({
      ...current,
      pending: { scopes: ChallengeHandler.union(current.pending?.scopes, refusal.scopes), resourceMetadata }
    }))
    return yield* new AuthFailure({ reason: "needs-login", detail })
  })

  const start = Effect.gen(function* () {
    const pending = (yield* load)?.pending
    const browser = yield* availableBrowser
    if (pending === undefined || browser === undefined) return
    const found = yield* Effect.result(discover(pending))
    // A demand gets one try, and an authorization server that is down does not use it up.
    if (Result.isSuccess(found) || !isTransient(found.failure.reason)) {
      yield* slot.update((current) => ({ ...current, pending: undefined }))
    }
    yield* login(browser, yield* Effect.fromResult(found), pending)
  })

  const started = yield* Effect.result(start)
  const current = Effect.sync(() => headers)
  return {
    headers: Result.isFailure(started)
      ? Effect.fail(toError(peer, started.failure))
      : Effect.suspend(() => (logouts.get(store) === logoutsSeen ? current : Effect.andThen(load, current))),
    challenged: ChallengeHandler.make(peer, () => headers, renew)
  }
})
