/** Checks one server's entry: other products' spellings become ours, and no key is dropped in silence. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Suggest from "../internal/Suggest.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import * as ConfigSchema from "./ConfigSchema.ts"
import * as Decode from "./Decode.ts"
import { isComment, saveAsUtf8 } from "./Document.ts"
import type { Fault, Ignored } from "./Fault.ts"
import { OAuth } from "./OAuthSchema.ts"
import type { Unsupported } from "./restrictions/Restriction.ts"
import * as Restrictions from "./restrictions/Restrictions.ts"

/** An entry that has the right shape. Its variables are not yet expanded. */
export interface Checked {
  readonly server: ConfigSchema.Server
  readonly ignored: ReadonlyArray<Ignored>
  /** Unknown keys that may be restrictions. */
  readonly unsupported: ReadonlyArray<Unsupported>
  /** A key of ours, or a path that starts with one, as this entry spells it. */
  readonly originalKey: (key: string) => string
}

/** Each spelling of each key of a struct, to our own. */
const spellings = (fields: object, others: Readonly<Record<string, ReadonlyArray<string>>>): Map<string, string> =>
  new Map(Object.keys(fields).flatMap((ours) => [ours, ...(others[ours] ?? [])].map((key) => [key, ours] as const)))

const serverKeys = spellings(ConfigSchema.Server.fields, {
  type: ["transportType"],
  url: ["serverUrl", "httpUrl"],
  env: ["environment"],
  headers: ["http_headers"],
  oauth: ["auth"],
  includeTools: ["enabled_tools"],
  excludeTools: ["disabled_tools", "disabledTools"]
})

const oauthKeys = spellings(OAuth.fields, {
  clientId: ["client_id", "CLIENT_ID"],
  clientSecret: ["client_secret", "CLIENT_SECRET"],
  scopes: ["scope"]
})

/** Labels, and approvals that skip another product's prompts. Leaving them out changes nothing here. */
const harmless = /^(?:name|title|description|icon|tags|version|gallery|source|dev|alwaysAllow|autoApprove\w*)$/

const letters = (key: string): string => key.toLowerCase().replaceAll(/[\s_-]/g, "")

/** The first known key that an unknown one is a typo of. Looser matches are other products' own keys. */
export const intendedKey = (key: string, known: Iterable<string>): string | undefined => {
  const byLetters = new Map([...known].reverse().map((each) => [letters(each), each]))
  const typo = letters(key)
  const near = Suggest.near(typo, byLetters.keys()).find((each) => Math.abs(each.length - typo.length) <= 2)
  return byLetters.get(typo) ?? byLetters.get(near ?? "")
}

/** Whether a value is false or empty. */
export const isBlank = (value: unknown): boolean =>
  !value || (Predicate.isObjectOrArray(value) && Object.keys(value).length === 0)

/** Whether a key that this host does not know may limit what a server does. */
const mayRestrict = (key: string, value: unknown): boolean =>
  !isBlank(value) &&
  (/sandbox|approv|confirm|permission|read_?only/i.test(key) ||
    /(?:allow|deny|block|includ|exclud|enabled|disabled)\w*tools$/i.test(key) ||
    (Predicate.isObjectOrArray(value) && /tool|allow|deny|denied|block|includ|exclud|(?:white|black)list/i.test(key)))

interface Normalized {
  readonly known: Record<string, unknown>
  readonly originals: Map<string, string>
  readonly ignored: Array<Ignored>
  readonly unsupported: Array<Unsupported>
}

const normalize = (raw: Json.JsonObject, keys: Map<string, string>, prefix = ""): Result.Result<Normalized, Fault> => {
  const normalized: Normalized = { known: {}, originals: new Map(), ignored: [], unsupported: [] }
  for (const [name, value] of Object.entries(raw)) {
    if (value === null || isComment(name) || harmless.test(name)) continue
    const key = prefix + name
    const ours = keys.get(name)
    if (ours !== undefined) {
      const earlier = normalized.originals.get(ours)
      if (earlier !== undefined && !Json.equals(normalized.known[ours], value)) {
        return Result.fail({ key, detail: `${Text.quote(earlier)} sets the same thing. Keep one of them.` })
      }
      normalized.known[ours] = value
      normalized.originals.set(ours, name)
      continue
    }
    // Ignoring a typo could expose tools, or start a server, against the file's intent.
    const typo = intendedKey(name, keys.keys())
    if (typo !== undefined) return Result.fail({ key, detail: `Unknown key. Did you mean ${Text.quote(typo)}?` })
    if (name === "pins")
      return Result.fail({ key, detail: "Put this at the top of the file, where it covers every server." })
    if (mayRestrict(name, value)) {
      const detail = `Unknown key. To choose tools, use "includeTools" or "excludeTools". To limit calls, use a Policy.`
      normalized.unsupported.push({ _tag: "Unsupported", key, detail })
      continue
    }
    normalized.ignored.push({ key, reason: "it is not a key that this host knows" })
  }
  return Result.succeed(normalized)
}

/** Checks an entry against the Schema. */
export const check = (name: string, raw: unknown): Result.Result<Checked, Fault> =>
  Result.gen(function* () {
    if (!Predicate.isObject(raw)) return yield* Result.fail({ detail: `Expected an object with "command" or "url".` })
    if (JSON.stringify([name, raw]).includes("\ufffd")) {
      return yield* Result.fail({ detail: `This entry has letters in another encoding. ${saveAsUtf8}` })
    }
    const rest = Object.fromEntries(Object.entries(raw).filter(([key]) => !Restrictions.entryKeys.has(key)))
    const { known, originals, ignored, unsupported } = yield* normalize(rest, serverKeys)
    const originalKey = (key: string): string => key.replace(/^\w+/, (first) => originals.get(first) ?? first)
    const { type } = known
    if (typeof type === "string")
      known["type"] = ConfigSchema.types.find((each) => letters(each) === letters(type)) ?? type
    if (Predicate.isObject(known["oauth"])) {
      const oauth = yield* normalize(known["oauth"], oauthKeys, `${originalKey("oauth")}.`)
      known["oauth"] = oauth.known
      ignored.push(...oauth.ignored)
      unsupported.push(...oauth.unsupported)
    }
    const server = yield* Result.mapError(
      Decode.decode(ConfigSchema.Server, known, { strict: true }),
      ({ key, detail }): Fault => ({ key: originalKey(key), detail })
    )
    return { server, ignored, unsupported, originalKey }
  })

/** Whether an entry, however broken, says that it is required. */
export const isRequired = (raw: unknown): boolean =>
  Predicate.isObject(raw) &&
  Object.entries(raw).some(([key, value]) => Boolean(value) && intendedKey(key, serverKeys.keys()) === "required")
