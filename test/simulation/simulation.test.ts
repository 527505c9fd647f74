import { expect, it } from "vitest"
import * as History from "./History.mjs"

// The last ones have found faults.
const seeds = [...Array.from({ length: 1000 }, (_, index) => index + 1), 7207, 34662, 52490, 69316, 81198, 87634]

/** A rule that nothing put to the test has not been shown to hold. */
const exercised = [
  "initialize",
  "late modern evidence",
  "replays",
  "recoveries",
  "ended in OutcomeUnknown",
  "ended in RequestTimeout",
  "ended by interruption",
  "ended in UncertainName",
  "ended in CallDenied",
  "ended in ToolWithheld",
  "tasks",
  "tasks taken up",
  "pinned tools seen",
  "saved entries read",
  "idle peers with a saved list",
  "uses with a token",
  "calls to a user's own peer",
  "private values seen",
  "questions put to a person",
  "replies held back",
  "replies duplicated",
  "shutdowns with callers waiting",
  ...["legacy", "modern"].flatMap((era) => [`${era} requests on stdio`, `${era} requests on http`])
]

it("keeps every rule in a fixed set of histories", async () => {
  const counts = new Map()
  for (const seed of seeds) {
    const { violation, report } = await History.run(seed, counts)
    if (violation !== undefined) expect.fail(report())
  }
  expect(exercised.filter((what) => !(counts.get(what) >= 10))).toEqual([])
})

it("replays a seed exactly", async () => {
  for (const seed of seeds.slice(0, 10)) {
    expect((await History.run(seed)).history()).toBe((await History.run(seed)).history())
  }
})
