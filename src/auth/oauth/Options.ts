/** The settings of OAuth credentials. */
import type * as Redacted from "effect/Redacted"

/** Settings for every way of getting a token. */
export interface TokenOptions {
  /** Asked for beside the scopes that the server demands, in place of those that it publishes. */
  readonly scopes?: ReadonlyArray<string> | undefined
  /** The only authorization server to use. By default, a `clientId` stays with the first that accepts it. */
  readonly issuer?: string | undefined
  /** `false` leaves out the `resource` parameter, so the authorization server alone decides who takes the token. */
  readonly resource?: boolean | undefined
  /** `true` takes only tokens that are bound to a key (DPoP), and `false` asks for none. By default the server decides. */
  readonly dpop?: boolean | undefined
}

/** Settings for signing a person in. With none, the client registers itself. */
export interface LoginOptions extends TokenOptions {
  /** A client that is already registered with the authorization server. */
  readonly clientId?: string | undefined
  /** The secret of `clientId`, if it has one. It is never stored. */
  readonly clientSecret?: Redacted.Redacted | undefined
  /** The HTTPS address of this client's metadata document, used as its id where the server supports that. */
  readonly clientMetadataUrl?: string | undefined
  /** The name under which the client registers itself, which the person sees. */
  readonly clientName?: string | undefined
  /** The redirect URI that the client is registered with. By default the `Browser` chooses. */
  readonly redirectUri?: string | undefined
  /** Signs in although the metadata does not say that PKCE works. It is sent either way. */
  readonly assumePkce?: boolean | undefined
  /** More parameters for the login page, such as `access_type: "offline"`. */
  readonly authorizationParams?: Readonly<Record<string, string>> | undefined
}
