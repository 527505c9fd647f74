import { expect, it } from "vitest"
import { findFlaw } from "../../src/jsonschema/FormField.ts"

const titled = [
  { const: "r", title: "Red" },
  { const: "g", title: "Green" }
]

it.each([
  [{ type: "string", minLength: 2, maxLength: 2 }, ["😀é"], [7, "a", "abc"]],
  [{ type: "integer", minimum: 1, maximum: 2 ** 60 }, [1, 2n ** 55n], [0, 1.5, "1", NaN, 2n ** 61n]],
  [{ type: "number" }, [0.5], [Infinity, true]],
  [{ type: "boolean" }, [false], ["false"]],
  [{ type: "string", enum: ["a"] }, ["a"], ["b"]],
  [{ type: "string", oneOf: titled }, ["g"], ["Green"]],
  [{ type: "array", items: { anyOf: titled }, minItems: 1 }, [["r", "g"]], [[], ["b"], "r", [["r"]]]],
  [{ type: "string", format: "email" }, ["a@b.example"], ["a", "a b@c"]],
  [{ type: "string", format: "uri" }, ["urn:x:1"], ["no scheme"]],
  [{ type: "string", format: "date" }, ["2024-02-29"], ["2023-02-29", "2023-13-01", "1.2.2023"]],
  [{ type: "string", format: "date-time" }, ["2024-02-29T10:00:00.5+01:00"], ["2024-02-29", "2024-02-29T10:00"]],
  [{ type: "colour", format: "hex" }, ["anything"], []]
])("%j", (field, valid, invalid) => {
  expect(valid.map((value) => findFlaw(field, value))).toEqual(valid.map(() => undefined))
  expect(invalid.filter((value) => findFlaw(field, value) === undefined)).toEqual([])
})
