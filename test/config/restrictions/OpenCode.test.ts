import { expect, it } from "@effect/vitest"
import { peersOf } from "../files.ts"

const read = async (top: object, own: object = {}, name = "git") =>
  (await peersOf("opencode.json", { ...top, mcp: { [name]: { type: "local", command: ["a"], ...own } } }))[name]

it.each([
  { tools: { "git*": false } },
  { tools: { "git_*": false } },
  { tools: { "g?t**": false, git_log: true }, permission: { git_log: "deny" } },
  { permission: "deny" },
  { policies: [{ action: "mcp.use", resource: "g*", effect: "deny" }] },
  { experimental: { policies: [{ action: "integration.use", resource: "mcp:git", effect: "deny" }] } },
  { permission: { git_log: "allow", "*": "deny", bash: "allow" } },
  { permission: { "git_*": { "*": "deny" } } },
  { permissions: [{ action: "git_*", resource: "*", effect: "deny" }] }
])("%j switches the server off", async (top) => {
  expect((await read(top))._tag).toBe("Disabled")
})

it.each([
  { policies: [{ action: "tool.use", resource: "*:*.env", effect: "deny" }] },
  { policies: ["deny", "allow"].map((effect) => ({ action: "mcp.use", resource: "*", effect })) },
  { tools: { write: false, "github_*": false, git: false } },
  { tools: { "git*": false }, permission: { "git_*": "allow" } },
  { permission: { "git_get*": "allow", bash: { "git *": "deny" } } },
  { permissions: [{ action: "*", resource: "*.env", effect: "deny" }] }
])("%j leaves it whole", async (top) => {
  expect((await read(top)).options).toEqual({ ignored: [] })
})

it("withholds a named tool however it is spelt, beside the entry's own", async () => {
  const { options } = await read({ tools: { my_git_force_push: false } }, { excludeTools: ["rm"] }, "my git")
  expect(options.excludeTools).toEqual(["rm", "force_push", "force.push"])
})

it("offers only the tools that are switched on again", async () => {
  const top = { permission: { "*": "deny", git_log: "allow", git_diff: "allow" } }
  expect((await read(top)).options.includeTools).toEqual(["log", "diff"])
  expect((await read(top, { includeTools: ["log", "push"] })).options.includeTools).toEqual(["log"])
})

it.each([{ "git_delete*": false }, { "*_delete_tag": false }, { "git_*": false, "git_get*": true }])(
  "%j refuses the server, until its entry lists tools that the wildcard can be tried on",
  async (tools) => {
    expect((await read({ tools })).error).toMatch(/tools: The pattern .* "includeTools"/)
    expect((await read({ tools }, { excludeTools: ["rm"] }))._tag).toBe("Invalid")
    const includeTools = ["get_log", "delete_tag", "git/delete_tag", "delete.tag"]
    expect((await read({ tools }, { includeTools })).options).toEqual({ includeTools: ["get_log"], ignored: [] })
  }
)

it("refuses a server whose calls need approval, unless those tools are left out", async () => {
  expect((await read({ permission: { "*": "ask" } })).error).toContain(`permission: "*" needs a person's approval`)
  const top = { permission: { git_push: "ask" } }
  expect((await read(top, { includeTools: ["push"] }))._tag).toBe("Invalid")
  expect((await read(top, { includeTools: ["log"] })).options.includeTools).toEqual(["log"])
  expect((await read(top, { excludeTools: ["push"] })).options.excludeTools).toEqual(["push"])
})

it("still denies a named tool when approval is enforced elsewhere", async () => {
  const { options } = await read({ permission: { "*": "ask", git_rm: "deny" } }, { enforcedElsewhere: ["permission"] })
  expect(options.excludeTools).toEqual(["rm"])
})

it.each([
  { agent: { build: { tools: { git_push: false } }, plan: { tools: { git_log: false } } } },
  { default_agent: "x", agents: { x: { permissions: [{ action: "git_push", resource: "*", effect: "deny" }] } } },
  { tools: { git_push: false }, agent: { build: { tools: { git_push: true } } } },
  { policies: [{ action: "tool.use", resource: "git_push:*", effect: "deny" }], permission: "allow" }
])("%j withholds one tool", async (top) => {
  expect((await read(top)).options.excludeTools).toEqual(["push"])
})

it("leaves another product's tools alone", async () => {
  const peers = await peersOf("mcp.json", { tools: { "*": false }, mcpServers: { a: { command: "a" } } })
  expect(peers.a._tag).toBe("Stdio")
})
