import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as ModelName from "../../src/ai/ModelName.ts"

const nameOf = (name: string) => Effect.runPromise(ModelName.of(name))

describe("ModelName", () => {
  it.each([
    ["read_file", "read_file"],
    ["docs/search", "docs__search"],
    ["get-sum", "get-sum"],
    ["_private", "_private"],
    ["a".repeat(64), "a".repeat(64)],
    ["my-docs/read_file", "my-docs__read_file"],
    ["検索", "tool___dxv88hf28xz9vj"]
  ])("%s is always %s", async (name, expected) => {
    expect(await nameOf(name)).toBe(expected)
  })

  it("gives every name a distinct one that providers accept", async () => {
    const signs = ["", "a", "1", "_", "/", "-", "_a", "-a"]
    const short = signs.flatMap((a) =>
      signs.flatMap((b) => signs.flatMap((c) => signs.map((d) => `a${a}${b}${c}${d}`)))
    )
    const long = [61, 62, 63, 64, 500].flatMap((n) => ["a".repeat(n), `${"a".repeat(n - 2)}/b`, `b${"-a".repeat(n)}`])
    const names = [...new Set([...short, ...long, "1a", "_a", "/", "a\n", "\ud800", "\ud801", "__proto__"])]
    const mapped = await Promise.all(names.map(nameOf))
    expect(mapped.filter((name) => !/^[A-Za-z_][A-Za-z0-9_-]{0,63}$/.test(name))).toEqual([])
    expect(new Set(mapped).size).toBe(names.length)
  })

  it.each(["mcp___call_tool", "mcp/_call_tool", "mcp_/call_tool"])("keeps %s from a built-in name", async (name) => {
    expect(await nameOf(name)).toMatch(/___[a-z0-9]{14}$/)
  })

  it.each(["docs/search", "get-sum", "get.sum"])("lets no tool take the model name of %s", async (victim) => {
    const taken = await nameOf(victim)
    for (const attempt of [taken, taken.replace("__", "/"), taken.replace("___", "_/")]) {
      if (attempt !== victim) expect(await nameOf(attempt)).not.toBe(taken)
    }
  })
})
