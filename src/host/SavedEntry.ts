/** The stored form of one peer's saved lists. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Decode from "../internal/Decode.ts"
import * as ExactJson from "../internal/ExactJson.ts"
import * as Json from "../internal/Json.ts"
import * as Wire from "../protocol/Wire.ts"

const version = 1

const section = <Item extends Schema.Top>(item: Item) =>
  Schema.Struct({
    /** When the server last gave this list, in milliseconds since 1970. */
    savedAt: Schema.Finite,
    /** After the operator's filters, and before any pins. */
    items: Schema.Array(item),
    skipped: Schema.Array(Schema.Struct({ name: Schema.String, reason: Schema.String })),
    owners: Schema.Array(
      Schema.Struct({ peer: Schema.String, since: Schema.Finite, names: Schema.Array(Schema.String) })
    )
  })

const About = Schema.Struct({
  serverInfo: Schema.optional(Wire.Implementation),
  instructions: Schema.optional(Schema.String),
  capabilities: Wire.AnyObject
})

/** What a server said of itself. Its era and revision are never saved. */
export type About = typeof About.Type

const Entry = Schema.Struct({
  /** When any process may remove it. Every later version keeps this field. */
  expiresAt: Schema.Finite,
  about: About,
  tools: Schema.optional(section(Wire.Tool)),
  prompts: Schema.optional(section(Wire.Prompt))
})

/** All that is saved of one peer, for one login of one user. */
export type Entry = typeof Entry.Type

const decodeEntry = Decode.make(Entry)

const parse = (text: string): Result.Result<unknown, string> =>
  Result.try({ try: () => ExactJson.parse(text), catch: () => "the entry is not JSON" })

/** The text to store. */
export const encode = (entry: Entry): string => ExactJson.stringify({ version, ...entry })

/** The entry in a stored text, or what is wrong with it. */
export const decode = (text: string): Result.Result<Entry, string> =>
  Result.flatMap(parse(text), (json) =>
    Json.at(json, ["version"]) === version
      ? Result.mapError(decodeEntry(json), () => "the entry is damaged")
      : Result.fail(`the entry is not of format ${version}`)
  )

/** Whether a stored text, of whatever version, is of no more use to anybody. */
export const isExpired = (text: string, now: number): boolean =>
  !(Number(Json.at(Result.getOrUndefined(parse(text)), ["expiresAt"])) > now)
