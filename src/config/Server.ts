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

/** Why an entry cannot be used. The detail never holds a value from the file. */
export interface Fault {
  readonly key?: string | undefined
  readonly detail: string
}

/** A setting that has no effect, and why. */
export interface Unused {
  readonly key: string
  readonly reason: string
}

/** An entry that has the right shape. Its variables are not yet expanded. */
export interface Checked {
  readonly server: ConfigSchema.Server
  readonly unused: ReadonlyArray<Unused>
  /** A key of ours, or a path that starts with one, as this entry spells it. */
  readonly spelt: (key: string) => string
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
const inert = /^(?:name|title|description|icon|tags|version|gallery|source|dev|alwaysAllow|autoApprove\w*)$/

const letters = (key: string): string => key.toLowerCase().replaceAll(/[\s_-]/g, "")

/** The first known key that an unknown one is a slip for. Looser matches are other products' own keys. */
export const meant = (key: string, known: Iterable<string>): string | undefined => {
  const byLetters = new Map([...known].reverse().map((each) => [letters(each), each]))
  const slip = letters(key)
  const near = Suggest.near(slip, byLetters.keys()).find((each) => Math.abs(each.length - slip.length) <= 2)
  return byLetters.get(slip) ?? byLetters.get(near ?? "")
}

const isAllTools = (key: string, value: unknown): boolean => key === "tools" && Json.equals(value, ["*"])

interface Respelt {
  readonly known: Record<string, unknown>
  readonly theirs: Map<string, string>
  readonly unused: Array<Unused>
}

const respell = (raw: Json.JsonObject, keys: Map<string, string>, prefix = ""): Result.Result<Respelt, Fault> => {
  const respelt: Respelt = { known: {}, theirs: new Map(), unused: [] }
  for (const [name, value] of Object.entries(raw)) {
    if (value === null || isComment(name) || inert.test(name)) continue
    const key = prefix + name
    const ours = keys.get(name)
    if (ours !== undefined) {
      const earlier = respelt.theirs.get(ours)
      if (earlier !== undefined && !Json.equals(respelt.known[ours], value)) {
        return Result.fail({ key, detail: `${Text.quote(earlier)} sets the same thing. Keep one of them.` })
      }
      respelt.known[ours] = value
      respelt.theirs.set(ours, name)
      continue
    }
    // Carrying on past a slip or a foreign filter could expose tools, or start a server, against the file's intent.
    const slip = meant(name, keys.keys())
    if (slip !== undefined) return Result.fail({ key, detail: `Unknown key. Did you mean ${Text.quote(slip)}?` })
    if (/tool/i.test(name) && Array.isArray(value) && value.length > 0 && !isAllTools(name, value)) {
      return Result.fail({ key, detail: `Unknown key. To choose tools, use "includeTools" or "excludeTools".` })
    }
    respelt.unused.push({ key, reason: "it is not a key that this host knows" })
  }
  return Result.succeed(respelt)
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
    const { known, theirs, unused } = yield* respell(raw, serverKeys)
    const spelt = (key: string): string => key.replace(/^\w+/, (first) => theirs.get(first) ?? first)
    const { type } = known
    if (typeof type === "string")
      known["type"] = ConfigSchema.types.find((each) => letters(each) === letters(type)) ?? type
    if (Predicate.isObject(known["oauth"])) {
      const oauth = yield* respell(known["oauth"], oauthKeys, `${spelt("oauth")}.`)
      known["oauth"] = oauth.known
      unused.push(...oauth.unused)
    }
    const server = yield* Result.mapError(decode(known), (error): Fault => {
      const { key, detail } = explain(error, known)
      return { key: spelt(key), detail }
    })
    return { server, unused, spelt }
  })
