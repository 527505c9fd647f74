/** Options of a transport that may come from a `Config`. They are read once, when its Layer is built. */
import type * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as SchemaIssue from "effect/SchemaIssue"
import { quote } from "../internal/Text.ts"
import type { Secret } from "./Secret.ts"

/** A string or a `Redacted`, given directly or by a `Config`. */
export type Setting = Secret | Config.Config<Value>

type Value = Secret | URL | number | boolean

/** Why an option cannot be used. It becomes an `InvalidConfig` once the peer's name is known. */
export interface Invalid {
  readonly key: string
  readonly detail: string
}

/** Only the variable's name is taken from the error, since its message can quote the value. */
const explain = ({ cause }: Config.ConfigError): string => {
  const [first] = "issue" in cause ? SchemaIssue.makeFormatterStandardSchemaV1()(cause.issue).issues : []
  return first?.path === undefined || first.path.length === 0
    ? "Its Config could not be read. Check the ConfigProvider."
    : `The Config variable ${quote(first.path.map(String).join("_"))} is not set, or is not valid. Set it.`
}

const asText = (value: Value): Secret =>
  value instanceof URL || typeof value === "number" || typeof value === "boolean" ? String(value) : value

const isConfig = (setting: Setting | URL): setting is Config.Config<Value> => Effect.isEffect(setting)

/** The value of the option `key`. */
export const read = (key: string, setting: Setting | URL): Effect.Effect<Secret, Invalid> =>
  isConfig(setting)
    ? setting.pipe(
        Effect.mapBoth({ onSuccess: asText, onFailure: (error) => ({ key, detail: explain(error) }) }),
        Effect.catchDefect(() => Effect.fail({ key, detail: "Its Config threw. Check the value that it reads." }))
      )
    : Effect.succeed(asText(setting))

/** The names and values of the option `key`. */
export const readEntries = (
  key: string,
  settings: Readonly<Record<string, Setting>> = {}
): Effect.Effect<ReadonlyArray<readonly [string, Secret]>, Invalid> =>
  Effect.forEach(Object.entries(settings), ([name, setting]) =>
    Effect.map(read(key, setting), (value) => [name, value])
  )
