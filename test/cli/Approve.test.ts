/** `mcp-host approve`, and the other verbs under a config with pins or a lazy start. */
import { expect, it } from "@effect/vitest"
import { Result } from "effect"
import { Snapshot } from "effect-mcp-host"
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { controlCode, run, setUp, start } from "./support.ts"

const withPins = (servers) => {
  const world = setUp(servers, { pins: "pins.json" })
  const file = join(world.home, "pins.json")
  const pinned = () => Result.getOrThrow(Snapshot.decode(readFileSync(file, "utf8"))).tools
  return { ...world, file, pinned }
}

it("fails closed with no pin file, which approve then makes as snapshot would", async () => {
  const { file, started } = withPins({ a: {}, b: {} })
  const refused = await run(["call", "a/echo", "text=hi"])
  expect([refused.code, started()]).toEqual([2, []])
  expect(refused.stderr).toContain("mcp-host approve")

  const shown = await run(["approve"])
  expect([shown.code, existsSync(file)]).toEqual([1, false])
  expect(shown.stdout).toMatch(/a\/echo\n {2}The tool is new[^]*What to say[^]*add --yes/)
  expect(shown.stdout.replaceAll("\n", "")).not.toMatch(controlCode)

  expect((await run(["approve", "--yes"])).code).toBe(0)
  expect(readFileSync(file, "utf8")).toBe((await run(["snapshot"])).stdout)
  expect((await run(["call", "a/echo", "text=hi"])).code).toBe(0)
})

it("approves one tool or one peer, and leaves the rest of the file", async () => {
  const { write, pinned, started } = withPins({ a: { traits: ["changed"] }, b: { traits: ["changed"] } })
  await run(["approve", "--yes"])
  const before = pinned()
  write({ a: { traits: ["exact"] }, b: {} })
  const withheld = await run(["call", "b/fail", "--json"])
  expect([withheld.code, withheld.json().error._tag]).toEqual([1, "ToolWithheld"])

  const starts = started().length
  const answer = (stdin) => run(["approve", "a/fail"], { stdin, tty: ["stdin"] })
  expect([(await answer("n\n")).code, (await answer("")).code, pinned()]).toEqual([1, 1, before])
  expect((await answer("y\n")).stderr).toMatch(/a\/fail[^]*Approve 1 change\?/)
  expect(started().slice(starts)).toEqual(["a", "a", "a"])
  expect((await run(["approve", "b", "--yes", "--json"])).json()).toMatchObject({
    approved: true,
    changes: [{ tool: "fail" }]
  })
  expect(pinned().filter(({ localName }) => localName !== "fail")).toEqual(before)
  expect(pinned().flatMap(({ name, localName }) => (localName === "fail" ? name : []))).toEqual(["fail", "b/fail"])
})

it("keeps the pins of a server that is down, and never overwrites a damaged file", async () => {
  const { write, pinned, file } = withPins({ a: {} })
  await run(["approve", "--yes"])
  const before = pinned()
  write({ a: { traits: ["tools/list"] } })
  expect([(await run(["approve", "--yes"])).code, pinned()]).toEqual([1, before])
  writeFileSync(file, "{")
  expect([(await run(["approve", "--yes"])).code, readFileSync(file, "utf8")]).toEqual([2, "{"])
})

it("approves by address a tool that is listed only to a client that answers questions, and then keeps it", async () => {
  const { pinned } = withPins({ a: { traits: ["choosy"], idleTimeoutMs: 1 } })
  await run(["approve", "a/ask", "--yes"])
  await run(["approve", "--yes"])
  expect(pinned().map(({ name }) => name)).toEqual(expect.arrayContaining(["ask", "echo"]))
})

it("neither a call by address nor the first pins give a name to another server", async () => {
  const { write, config } = setUp({ b: {}, c: {} }, { start: "lazy" })
  const owner = async () => (await run(["tools", "--json"])).json().tools.find(({ name }) => name === "echo").peer
  await run(["call", "c/echo", "text=hi"])
  expect(await owner()).toBe("b")
  write({ a: {}, b: {} })
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), pins: "pins.json" }))
  await run(["approve", "--yes"])
  expect(await owner()).toBe("b")
})

it("records no secret that a server repeats, and logs none", async () => {
  const { write, file } = withPins({ a: {} })
  await run(["approve", "--yes"])
  writeFileSync(file, readFileSync(file, "utf8").replaceAll("a long description", "a short one"))
  write({ a: { env: { API_TOKEN: "a long description" } } })
  for (const args of [["approve", "--yes"], ["snapshot"], ["tools"]]) {
    const { stdout, stderr } = await run(args)
    expect(stderr).toContain("secret")
    expect(stdout + stderr + readFileSync(file, "utf8")).not.toContain("long desc")
  }
})

it.each([
  [{}, ["approve"], /no pins/],
  [{ pins: "p.json" }, ["approve", "aa"], /no peer "aa"/],
  [{ pins: "p.json" }, ["approve", "a/ecko"], /Did you mean "a\/echo"/],
  [{ pin: "p.json" }, ["tools"], /Did you mean "pins"/],
  [{ pins: true }, ["tools"], /the path of a snapshot/],
  [{ start: "Lazy" }, ["tools"], /Expected "eager", "onDemand" or "lazy"/]
])("with %j, %j says what is wrong", async (top, args, message) => {
  setUp({ a: {} }, top)
  const { code, stderr } = await run(args)
  expect(code).not.toBe(0)
  expect(stderr.replace(/\s+/g, " ")).toMatch(message)
})

it("under a lazy config, processes share the saved lists, and only a call or --refresh starts a server", async () => {
  const { started } = setUp({ a: {}, b: { traits: ["changed"] } }, { start: "lazy" })
  const [first] = await Promise.all([1, 2].map(() => start(["tools"]).ended))
  const before = started().length
  expect(await run(["tools"])).toMatchObject({ code: 0, stdout: first.stdout })
  expect((await run(["prompts"])).stdout).toContain("greet")
  expect((await run(["status"])).stdout).toMatch(/a +idle +unknown +- +7[^]*saved ones[^]*a +\d{4}-.* UTC/)
  expect((await run(["call", "echo", "text=hi"])).code).toBe(0)
  expect(started().slice(before)).toEqual(["a"])
  expect((await run(["status", "--refresh"])).stdout).toMatch(/a +ready[^]*b +ready/)
})
