/** Lists of allowed and denied servers, which Claude Code and VS Code write alike. */
import * as Schema from "effect/Schema"
import { disabledIf, type Restriction, type Settings, unsupportedIf } from "./Restriction.ts"

const Matchers = Schema.Array(
  Schema.Union([
    Schema.Struct({ serverName: Schema.String }),
    Schema.Struct({ serverCommand: Schema.Array(Schema.String) }),
    Schema.Struct({ serverUrl: Schema.String })
  ])
)

const unmatchable = (key: string, list: typeof Matchers.Type): Array<Restriction> =>
  (["serverCommand", "serverUrl"] as const).flatMap((field) =>
    unsupportedIf(
      list.some((matcher) => field in matcher),
      key,
      `This host does not match servers by "${field}". Use "serverName".`,
      field === "serverUrl" ? "Http" : "Stdio"
    )
  )

/** Applies the lists at these two keys. */
export const read = ({ name, file }: Settings, allowedKey: string, deniedKey: string): Array<Restriction> => {
  const allowed = file([allowedKey], Matchers)
  const denied = file([deniedKey], Matchers) ?? []
  const isNamed = (matcher: object): boolean => "serverName" in matcher && matcher.serverName === name
  const isUnnamed = allowed !== undefined && !allowed.some(isNamed)
  return [
    ...disabledIf(denied.some(isNamed) || (isUnnamed && allowed.every((matcher) => "serverName" in matcher))),
    ...unmatchable(deniedKey, denied),
    ...unmatchable(allowedKey, allowed ?? []),
    ...unsupportedIf(isUnnamed, allowedKey, `This list does not name the server. Add its "serverName".`)
  ]
}
