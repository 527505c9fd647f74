/** Compares two definitions of one tool. */
import * as Json from "../internal/Json.ts"
import { members, type Report, review } from "./Difference.ts"
import * as SchemaDiff from "./SchemaDiff.ts"
import type { Tool } from "./Snapshot.ts"

/** Reports each difference but that of the catalog name. */
export const compareDefinitions = (report: Report, before: Tool, after: Tool): void => {
  for (const [key, was, now] of members(before, after)) {
    if (key === "name" || was === now) continue
    if (key === "inputSchema") SchemaDiff.diff(report, "input", key, was, now)
    else if (key === "outputSchema") {
      if (was === undefined) report("safe", key, "An output schema was added.")
      else if (now === undefined) report("breaking", key, "The output schema was removed.")
      else SchemaDiff.diff(report, "output", key, was, now)
    } else if (Json.isObject(was) && Json.isObject(now)) {
      for (const member of members(was, now)) review(report, key, ...member)
    } else review(report, "", key, was, now)
  }
}
