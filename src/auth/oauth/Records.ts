/** The formats of the records in the token store. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { at } from "../../internal/Json.ts"
import * as Bearer from "../Bearer.ts"
import { type AuthFailure, failed } from "./AuthFailure.ts"

/** How one kind of record is stored. Undefined stands for no record, on both sides. */
export interface Format<A> {
  readonly encode: (value: A | undefined) => string | undefined
  /** Fails on a record that is damaged or of another version, without quoting it. */
  readonly decode: (key: string, text: string | undefined) => Effect.Effect<A | undefined, AuthFailure>
}

const format = <A>(version: number, schema: Schema.Codec<A, object>): Format<A> => ({
  encode: (value) =>
    value === undefined ? undefined : JSON.stringify({ version, ...Schema.encodeSync(schema)(value) }),
  decode: (key, text) => {
    if (text === undefined) return Effect.undefined
    const json: unknown = Result.getOrUndefined(Result.try(() => JSON.parse(text)))
    const found = at(json, ["version"])
    const decoded = Schema.decodeUnknownResult(schema)(json)
    if (found === version && Result.isSuccess(decoded)) return Effect.succeed(decoded.success)
    const fault =
      typeof found === "number" && found !== version
        ? `has format version ${found}, and this release reads ${version}; upgrade, or remove it`
        : "is damaged; remove it"
    return Effect.fail(failed(`the token store's record ${key} ${fault}`))
  }
})

const Secret = Schema.optional(Schema.RedactedFromValue(Schema.String))
const Scopes = Schema.Array(Schema.String)
const Pending = Schema.optional(Schema.Struct({ scopes: Scopes, resourceMetadata: Schema.optional(Schema.String) }))

const Client = Schema.Struct({
  /** Where the id came from: the peer's options, a client metadata document, or dynamic registration. */
  kind: Schema.Literals(["configured", "document", "registered"]),
  id: Schema.String,
  /** Only that of a registered client. A configured secret is never stored. */
  secret: Secret,
  method: Schema.optional(Schema.String),
  expiresAt: Schema.optional(Schema.Finite),
  /** Present while the registration may serve another login. */
  redirectUri: Schema.optional(Schema.String)
})

/** The client that a grant was made to. */
export type Client = typeof Client.Type

const GrantV1 = Schema.Struct({
  issuer: Schema.String,
  resource: Schema.String,
  client: Client,
  /** The scopes that were asked for. */
  scopes: Scopes,
  accessToken: Schema.RedactedFromValue(Schema.String.check(Schema.isPattern(Bearer.legal))),
  refreshToken: Secret,
  expiresAt: Schema.optional(Schema.Finite)
})

/** A grant in format 1, which does not say which login it came from. */
export type GrantV1 = typeof GrantV1.Type

const Grant = Schema.Struct({
  ...GrantV1.fields,
  /** New with each login, and kept by a refresh. */
  loginId: Schema.String,
  /** Set in place of `refreshToken` by the refresh that has taken it. */
  refreshId: Schema.optional(Schema.String)
})

/** The outcome of one login, which is of use only with its own issuer and resource. */
export type Grant = typeof Grant.Type

/** One peer's login. */
export const grant: Format<Grant> = format(2, Grant)

const NextLogin = Schema.Struct({
  /** What the server demanded when nobody was there to sign in. */
  pending: Pending,
  /** The `loginId` of a grant whose registration has been tried for another login. */
  registrationTried: Schema.optional(Schema.String)
})

/** What a peer's next login should know. It is apart from the grant, so that no change to it rewrites a token. */
export type NextLogin = typeof NextLogin.Type

/** Its format. */
export const nextLogin: Format<NextLogin> = format(2, NextLogin)

const LoginsV1 = Schema.Struct({ grants: Schema.Array(GrantV1), pending: Pending })

/** The grants that all peers on one URL shared in format 1, newest first. */
export type LoginsV1 = typeof LoginsV1.Type

/** Its format. */
export const loginsV1: Format<LoginsV1> = format(1, LoginsV1)

const Binding = Schema.Struct({ issuer: Schema.optional(Schema.String) })

/** The issuer that a configured client first worked with. */
export type Binding = typeof Binding.Type

/** Its format. */
export const binding: Format<Binding> = format(1, Binding)
