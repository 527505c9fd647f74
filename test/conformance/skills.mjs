// What the adapter does with a server that has skills. The suite sees only requests, so a refusal shows as their absence.
import * as Effect from "effect/Effect"

/** Lists the skills and, unless the scenario is about listing alone, loads each and reads its files. */
export const useSkills = Effect.fnUntraced(function* (host, scenario) {
  const entries = yield* host.skills("server")
  for (const entry of scenario.endsWith("no-prefetch") ? [] : entries) {
    const { paths, readFile } = yield* host.loadSkill(entry)
    for (const path of paths) yield* readFile(path)
  }
})
