/** Checks one server's entry: other products' spellings become ours, and no key is dropped in silence. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"
import * as Suggest from "../internal/Suggest.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import * as ConfigSchema from "./ConfigSchema.ts"
import { isComment } from "./Dialect.ts"
import { saveAsUtf8 } from "./Document.ts"
import type { Fault, Ignored } from "./Fault.ts"

/** An entry that has the right shape. Its variables are not yet expanded. */
export interface Checked {
  readonly server: ConfigSchema.Server
  readonly ignored: ReadonlyArray<Ignored>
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

const oauthKeys = spellings(ConfigSchema.OAuth.fields, {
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

const isAllTools = (key: string, value: unknown): boolean => key === "tools" && Json.equals(value, ["*"])

interface Normalized {
  readonly known: Record<string, unknown>
  readonly originals: Map<string, string>
  readonly ignored: Array<Ignored>
}

const normalize = (raw: Json.JsonObject, keys: Map<string, string>, prefix = ""): Result.Result<Normalized, Fault> => {
  const normalized: Normalized = { known: {}, originals: new Map(), ignored: [] }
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
    // Carrying on past a typo or another product's filter could expose tools, or start a server, against the file's intent.
    const typo = intendedKey(name, keys.keys())
    if (typo !== undefined) return Result.fail({ key, detail: `Unknown key. Did you mean ${Text.quote(typo)}?` })
    if (/tool/i.test(name) && Array.isArray(value) && value.length > 0 && !isAllTools(name, value)) {
      return Result.fail({ key, detail: `Unknown key. To choose tools, use "includeTools" or "excludeTools".` })
    }
    normalized.ignored.push({ key, reason: "it is not a key that this host knows" })
  }
  return Result.succeed(normalized)
}

const decode = Schema.decodeUnknownResult(ConfigSchema.Server, { onExcessProperty: "error" })
const issuesOf = SchemaIssue.makeFormatterStandardSchemaV1()

const explain = (error: Schema.SchemaError, known: Json.JsonObject): Fault & { readonly key: string } => {
  const [issue] = issuesOf(error.issue).issues
  const path = (issue?.path ?? []).map(String)
  const found = Json.at(known, path)
  const expected = (issue?.message ?? "Expected something else").replace("no excess property", "a known key")
  const quoted = typeof found === "string" && /^(?:true|false|\d+)$/i.test(found) && /boolean|number/.test(expected)
  const advice = quoted ? ", not a string. Write it without quotes" : ""
  return { key: path.join("."), detail: `${expected}${advice}.` }
}

/** Checks an entry against the Schema. */
export const check = (name: string, raw: unknown): Result.Result<Checked, Fault> =>
  Result.gen(function* () {
    if (!Predicate.isObject(raw)) return yield* Result.fail({ detail: `Expected an object with "command" or "url".` })
    if (JSON.stringify([name, raw]).includes("\ufffd")) {
      return yield* Result.fail({ detail: `This entry has letters in another encoding. ${saveAsUtf8}` })
    }
    const { known, originals, ignored } = yield* normalize(raw, serverKeys)
    const originalKey = (key: string): string => key.replace(/^\w+/, (first) => originals.get(first) ?? first)
    const { type } = known
    if (typeof type === "string")
      known["type"] = ConfigSchema.types.find((each) => letters(each) === letters(type)) ?? type
    if (Predicate.isObject(known["oauth"])) {
      const oauth = yield* normalize(known["oauth"], oauthKeys, `${originalKey("oauth")}.`)
      known["oauth"] = oauth.known
      ignored.push(...oauth.ignored)
    }
    const server = yield* Result.mapError(decode(known), (error): Fault => {
      const { key, detail } = explain(error, known)
      return { key: originalKey(key), detail }
    })
    return { server, ignored, originalKey }
  })
