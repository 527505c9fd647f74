/** What is kept in the `KeyValueStore` about one server, for one authorization context. */
import * as Effect from "effect/Effect"
import * as Hex from "effect/encoding/Hex"
import type { KeyValueStoreError } from "effect/persistence/KeyValueStore"
import { KeyValueStore } from "effect/persistence/KeyValueStore"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { at } from "../../internal/Json.ts"
import { excerpt } from "../../internal/Text.ts"
import * as AuthContext from "../AuthContext.ts"
import { AuthFailure, failed } from "./AuthFailure.ts"
import * as Bearer from "../Bearer.ts"
import { TokenLock } from "./TokenLock.ts"

const version = 1
const lockWait = "90 seconds"
const writeRetries = { schedule: Schedule.exponential("50 millis"), times: 5 }

const Secret = Schema.optional(Schema.RedactedFromValue(Schema.String))
const Scopes = Schema.Array(Schema.String)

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

const Grant = Schema.Struct({
  issuer: Schema.String,
  resource: Schema.String,
  client: Client,
  /** The scopes that were asked for. */
  scopes: Scopes,
  accessToken: Schema.RedactedFromValue(Schema.String.check(Schema.isPattern(Bearer.legal))),
  refreshToken: Secret,
  expiresAt: Schema.optional(Schema.Finite)
})

/** The outcome of one login, which is of use only with its own issuer and resource. */
export type Grant = typeof Grant.Type

const Logins = Schema.Struct({
  version: Schema.Literal(version),
  /** Newest first. */
  grants: Schema.Array(Grant),
  /** What the server demanded when nobody was there to sign in. */
  pending: Schema.optional(Schema.Struct({ scopes: Scopes, resourceMetadata: Schema.optional(Schema.String) }))
})

/** One context's standing with one server. */
export type Logins = typeof Logins.Type

const Binding = Schema.Struct({ version: Schema.Literal(version), issuer: Schema.optional(Schema.String) })

/** One record of the store. */
export interface Slot<A> {
  /** Fails on a record of an unknown format, and so does every change to it. */
  readonly read: Effect.Effect<A, AuthFailure>
  /** Runs with the record as it is once the lock is held, and with the only way to write it. */
  readonly locked: <B>(
    use: (current: A, write: (next: A) => Effect.Effect<void, AuthFailure>) => Effect.Effect<B, AuthFailure>
  ) => Effect.Effect<B, AuthFailure>
  /** Changes the record under the lock. A change that changes nothing takes no lock and writes nothing. */
  readonly update: (change: (current: A) => A) => Effect.Effect<void, AuthFailure>
  /** Removes the record, whatever it holds, and says whether there was one. */
  readonly remove: Effect.Effect<boolean, AuthFailure>
}

const storeFailed = (error: KeyValueStoreError): AuthFailure =>
  failed(`the token store failed (${excerpt(error.message)})`)

const slot = Effect.fnUntraced(function* <A>(
  kind: string,
  owner: ReadonlyArray<string>,
  schema: Schema.Codec<A, unknown>,
  empty: A
): Effect.fn.Return<Slot<A>, never, KeyValueStore> {
  const store = yield* KeyValueStore
  const lock = yield* TokenLock
  // A URL or a context's key may itself be a secret, and keys get listed and logged.
  const bytes = new TextEncoder().encode(JSON.stringify(owner))
  const digest = yield* Effect.promise(() => crypto.subtle.digest("SHA-256", bytes))
  const key = `mcp-${kind}-${Hex.encode(new Uint8Array(digest))}`
  const encode = (value: A): string => JSON.stringify(Schema.encodeSync(schema)(value))

  const read = Effect.flatMap(Effect.mapError(store.get(key), storeFailed), (text) => {
    if (text === undefined) return Effect.succeed(empty)
    const json: unknown = Result.getOrUndefined(Result.try(() => JSON.parse(text)))
    const found = at(json, ["version"])
    const fault =
      typeof found === "number" && found !== version
        ? `has format version ${found}, and this release reads ${version}; upgrade, or remove it`
        : "is damaged; remove it"
    const decoded = Schema.decodeUnknownResult(schema)(json)
    return Effect.fromResult(Result.mapError(decoded, () => failed(`the token store's record ${key} ${fault}`)))
  })

  const acquire = lock(store, key).pipe(
    Effect.mapError(storeFailed),
    Effect.timeoutOrElse({
      duration: lockWait,
      orElse: () => Effect.fail(new AuthFailure({ reason: "busy", detail: `its tokens stayed locked for ${lockWait}` }))
    })
  )
  // What is written may be the only copy of a refresh token whose predecessor is spent.
  const write = (next: A): Effect.Effect<void, AuthFailure> =>
    store.set(key, encode(next)).pipe(Effect.retry(writeRetries), Effect.mapError(storeFailed))
  const locked: Slot<A>["locked"] = (use) =>
    Effect.scoped(Effect.flatMap(Effect.andThen(acquire, read), (current) => use(current, write)))

  return {
    read,
    locked,
    update: (change) =>
      Effect.flatMap(read, (seen) =>
        encode(change(seen)) === encode(seen) ? Effect.void : locked((current) => write(change(current)))
      ),
    remove: Effect.gen(function* () {
      if (!(yield* Effect.mapError(store.has(key), storeFailed))) return false
      yield* acquire
      yield* Effect.mapError(store.remove(key), storeFailed)
      return true
    }).pipe(Effect.scoped)
  }
})

const addressOf = (url: URL): string => url.origin + url.pathname + url.search

/** The current context's logins to a server. */
export const logins = (url: URL): Effect.Effect<Slot<Logins>, never, KeyValueStore> =>
  AuthContext.Current.use(({ key }) => slot<Logins>("tokens", [key, addressOf(url)], Logins, { version, grants: [] }))

/** The issuer that a configured client first worked with. It holds for all contexts, and outlives a logout. */
export const binding = (url: URL, clientId: string): Effect.Effect<Slot<typeof Binding.Type>, never, KeyValueStore> =>
  slot<typeof Binding.Type>("issuer", [clientId, addressOf(url)], Binding, { version })

/** Whether two grants are for the same issuer and resource, and to the same client as far as options can tell. */
export const isSame = (a: Grant, b: Grant): boolean =>
  a.issuer === b.issuer && a.resource === b.resource && configuredId(a) === configuredId(b)

/** The `clientId` option that a grant was made under. */
export const configuredId = ({ client }: Grant): string | undefined =>
  client.kind === "configured" ? client.id : undefined

/** The record with a grant in front, in place of the one that it succeeds. */
export const withGrant = (record: Logins, grant: Grant): Logins => ({
  ...record,
  grants: [grant, ...record.grants.filter((other) => !isSame(other, grant))]
})
