/** Credentials whose tokens need no person. They are cheap to get again, so they stay in memory. */
import * as Effect from "effect/Effect"
import type { HttpClient } from "effect/http/HttpClient"
import type { Scope } from "effect/Scope"
import type { Authorizer, Target } from "../../transport/http/Authorizer.ts"
import * as PeerScope from "../PeerScope.ts"
import { type AuthFailure, rejected } from "./AuthFailure.ts"
import type { Identity } from "./ClientAuthentication.ts"
import * as Discovery from "./Discovery.ts"
import type { Form } from "./Endpoint.ts"
import { type TokenServer, tokenServerOf } from "./Metadata.ts"
import * as OAuthHttp from "./OAuthHttp.ts"
import type { TokenOptions } from "./Options.ts"
import * as Scopes from "./Scopes.ts"
import { mustWiden, type Refusal, TokenHolder } from "./TokenHolder.ts"
import * as Tokens from "./Tokens.ts"

/** How many logins' step-ups are remembered. One that is forgotten is only made again. */
const maxStepUps = 10_000

/** What a token is asked for. */
export interface Order {
  readonly server: TokenServer
  readonly resource: string
  readonly scopes: Scopes.Scopes
  readonly dpop: boolean
}

/** One way of getting a token, for one connection. */
export interface Method {
  readonly client: Identity | undefined
  /** Tells apart those who share a client and must not share scopes. */
  readonly user?: string | undefined
  /** The grant's own parameters. */
  readonly grant: (order: Order) => Effect.Effect<Form, AuthFailure>
}

/** What the connections that use one set of options learn, and keep for each other. */
export class Shared {
  readonly options: TokenOptions
  /** The configured issuer, else the first that has accepted the client. */
  issuer: string | undefined
  /** How that issuer takes the client's secret. */
  method: string | undefined
  /** The host reconnects after a step-up, and the new connection must not need the same one again. */
  readonly afterStepUp = new Map<string, Scopes.Scopes>()

  constructor(options: TokenOptions) {
    this.options = options
    this.issuer = options.issuer
  }
}

/** The token of one connection. */
export class UnattendedToken extends TokenHolder {
  stepUps = 0
  readonly #url: URL
  readonly #http: OAuthHttp.OAuthHttp
  readonly #shared: Shared
  readonly #method: Method
  /** What the present token was asked for. */
  #order: Order | undefined

  constructor(
    { peer, url }: Target,
    scope: Scope | undefined,
    http: OAuthHttp.OAuthHttp,
    shared: Shared,
    method: Method
  ) {
    super(peer, scope)
    this.#url = url
    this.#http = http
    this.#shared = shared
    this.#method = method
  }

  /** Names the login of this subject in the same way in every process. */
  loginIdOf(subject?: string): string {
    const { afterStepUp, options } = this.#shared
    return JSON.stringify([
      this.#method.client?.id,
      options.issuer,
      options.scopes,
      afterStepUp.get(this.#key),
      subject
    ])
  }

  /** Stops sending the token. */
  drop(): void {
    this.#order = undefined
    this.hold(undefined)
  }

  /** The credentials of a login that only a step-up changes. */
  authorizer(loginId: Authorizer["loginId"]): Authorizer {
    return {
      headers: Effect.suspend(() => this.headers()),
      execute: (client, request) => this.execute(client, request),
      challenged: (challenge) => this.challenged(challenge),
      currentLogin: Effect.sync(() => this.stepUps),
      loginId
    }
  }

  protected renew(refusal: Refusal): Effect.Effect<void, AuthFailure> {
    const { afterStepUp, issuer: pinned, options } = this.#shared
    return Effect.gen({ self: this }, function* () {
      const asked = this.#order?.scopes
      if (refusal.again && !refusal.stepUp) return yield* rejected(`${refusal.detail} to a new token`)
      yield* mustWiden(refusal, asked)
      const authority = yield* Discovery.discover(this.#http, this.#url, { ...refusal, pinned }, options)
      const scopes = Scopes.choose({
        before: Scopes.union(asked, afterStepUp.get(this.#key)),
        configured: options.scopes,
        demanded: refusal.scopes,
        published: authority.scopes
      })
      const { dpop, isAssumed, resource, server } = authority
      // Secrets go to no address that is only a guess, unless the options name its issuer.
      if (isAssumed === true && options.issuer === undefined) {
        return yield* Discovery.noMetadata(`; if it has the default endpoints of revision 2025-03-26, set "issuer"`)
      }
      yield* this.#request({ server: tokenServerOf(server), resource, scopes, dpop })
      if (asked === undefined || scopes.length === asked.length) return
      this.stepUps++
      afterStepUp.set(this.#key, scopes)
      if (afterStepUp.size > maxStepUps) afterStepUp.delete(afterStepUp.keys().next().value ?? "")
    })
  }

  protected refresh(): Effect.Effect<void, AuthFailure> {
    return this.#order === undefined ? Effect.void : this.#request(this.#order)
  }

  get #key(): string {
    return `${this.#url.href} ${this.#method.user ?? ""}`
  }

  #request(order: Order): Effect.Effect<void, AuthFailure> {
    const { dpop, resource, scopes, server } = order
    const [http, shared] = [this.#http, this.#shared]
    const client = this.#method.client && { ...this.#method.client, method: shared.method }
    return Effect.gen({ self: this }, function* () {
      const form = { ...(yield* this.#method.grant(order)), ...Scopes.parameter(scopes) }
      const dpopKey = yield* Tokens.newKeyIf(dpop)
      const answer = yield* Tokens.request({ http, server, client, resource, options: shared.options, dpopKey }, form)
      if (client !== undefined) shared.issuer = server.issuer
      shared.method = answer.method
      this.#order = order
      this.hold(answer.value)
    })
  }
}

/** The token of a new connection. None is asked for until the server refuses a request. */
export const make = Effect.fnUntraced(function* (
  target: Target,
  shared: Shared,
  method: Method
): Effect.fn.Return<UnattendedToken, never, HttpClient> {
  const http = yield* OAuthHttp.make(target.url.href, shared.options.issuer)
  return new UnattendedToken(target, yield* PeerScope.current, http, shared, method)
})
