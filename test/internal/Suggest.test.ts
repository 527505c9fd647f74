import { expect, it } from "@effect/vitest"
import * as Suggest from "../../src/internal/Suggest.ts"

const names = ["read_files", "read_file", "search", "docs/search", "add", "ls"]

it.each([
  ["serach", ["search"]],
  ["Search", ["search", "docs/search"]],
  ["read-file", ["read_file", "read_files"]],
  ["read", ["read_file", "read_files"]],
  ["ad", ["add"]],
  ["rm", []],
  ["deploy", []],
  ["", []]
])("suggests for %j the names %j", (name, suggestions) => {
  expect(Suggest.near(name, names)).toEqual(suggestions)
})

it("gives three at most, best first", () => {
  expect(Suggest.near("tool_1", ["tool_234", "tool_23", "tool_2", "tool_3", "TOOL_1"])).toEqual([
    "TOOL_1",
    "tool_2",
    "tool_3"
  ])
})

it("is not held up by very long names", () => {
  expect(Suggest.near("ab".repeat(1e6), ["a".repeat(1e6), "c".repeat(256)])).toEqual([])
})
