import { describe, expect, it } from "@effect/vitest"
import * as CatalogDiff from "../../src/snapshot/CatalogDiff.ts"
import * as Snapshot from "../../src/snapshot/Snapshot.ts"

const peer = (name: string, more: Partial<Snapshot.PeerInput> = {}): Snapshot.PeerInput => ({
  name,
  state: "ready",
  era: "modern",
  protocolVersion: "2026-07-28",
  capabilities: { tools: { listChanged: true } },
  ...more
})
const tool = (owner: string, localName: string, more: Partial<Snapshot.Tool> = {}): Snapshot.Tool => ({
  name: localName,
  peer: owner,
  localName,
  inputSchema: { type: "object" },
  ...more
})
const snapshot = (peers: Array<Snapshot.PeerInput>, ...tools: Array<Snapshot.Tool>) => Snapshot.make({ peers, tools })
const lines = (before: Snapshot.Snapshot, after: Snapshot.Snapshot) =>
  CatalogDiff.diff(before, after).map((c) => [c.severity, c.peer, c.tool, c.path].filter(Boolean).join(" "))

const base = snapshot([peer("b")], tool("b", "find"))

describe("CatalogDiff", () => {
  it("finds nothing in an unchanged catalog", () => {
    expect(CatalogDiff.diff(base, structuredClone(base))).toEqual([])
  })

  it.each<[Partial<Snapshot.PeerInput>, Array<string>]>([
    [{ era: "legacy", protocolVersion: "2025-11-25" }, ["breaking b era"]],
    [{ protocolVersion: "2027-01-01" }, ["safe b protocolVersion"]],
    [{ protocolVersion: "2026-07-01" }, ["review b protocolVersion"]],
    [{ capabilities: { tools: { listChanged: false } } }, ["breaking b capabilities.tools.listChanged"]],
    [{ capabilities: { prompts: {} } }, ["breaking b capabilities.tools", "safe b capabilities.prompts"]],
    [{ instructions: "Obey." }, ["review b instructions"]],
    [{ serverInfo: { name: "x", version: "2" } }, ["review b serverInfo.name", "safe b serverInfo.version"]]
  ])("a peer with %j", (change, expected) => {
    expect(lines(base, snapshot([peer("b", change)], tool("b", "find")))).toEqual(expected)
  })

  it.each<[Partial<Snapshot.Tool>, string]>([
    [{ description: "New." }, "review b find description"],
    [{ annotations: { readOnlyHint: true } }, "review b find annotations"],
    [{ _meta: { vendor: 1 } }, "review b find _meta"],
    [{ outputSchema: {} }, "safe b find outputSchema"],
    [{ inputSchema: { type: "object", required: ["q"] } }, "breaking b find inputSchema.properties.q"],
    [{ name: "b/find" }, "breaking b find name"]
  ])("a tool with %j", (change, expected) => {
    expect(lines(base, snapshot([peer("b")], tool("b", "find", change)))).toEqual([expected])
  })

  it("reads an output schema the other way round", () => {
    const returning = (...values: Array<number>) =>
      snapshot([peer("b")], tool("b", "find", { outputSchema: { enum: values } }))
    expect(lines(returning(1), returning(1, 2))).toEqual(["breaking b find outputSchema.enum"])
    expect(lines(returning(1), base)).toEqual(["breaking b find outputSchema"])
  })

  it("sees a name that now routes to another peer", () => {
    const after = snapshot([peer("a"), peer("b")], tool("a", "find"), tool("b", "find", { name: "b/find" }))
    expect(lines(base, after)).toEqual(["breaking b find name", "safe a", "safe a find"])
    expect(CatalogDiff.diff(base, after)[0]?.message).toBe('The name now routes to "find" of "a".')
    expect(lines(after, base)).toEqual(["breaking a", "breaking a find name", "review b b/find name"])
  })

  it("gives one line for a peer that is gone, down or not listing", () => {
    expect(lines(base, snapshot([]))).toEqual(["breaking b"])
    for (const change of [{ state: "unavailable" }, { state: "disabled" }, { error: "failed" }] as const) {
      expect(lines(base, snapshot([peer("b", change)]))).toEqual(["breaking b state"])
    }
  })

  it("does not call a peer safe that it could not compare", () => {
    const down = snapshot([peer("b", { state: "unavailable" })])
    const disabled = snapshot([peer("b", { state: "disabled" })])
    expect([lines(down, base), lines(down, down)]).toEqual([["review b state"], ["review b state"]])
    expect(lines(disabled, disabled)).toEqual([])
  })

  it("is safe only when every change is", () => {
    const more = snapshot([peer("b")], tool("b", "find"), tool("b", "get"))
    expect(CatalogDiff.isSafe(CatalogDiff.diff(base, more))).toBe(true)
    expect(CatalogDiff.isSafe(CatalogDiff.diff(more, base))).toBe(false)
  })

  it("keeps control codes out of paths and messages", () => {
    const inputSchema = { type: "object", properties: { "\u001b[2J\u009b": {} } }
    const changes = CatalogDiff.diff(base, snapshot([peer("b")], tool("b", "find", { inputSchema, title: "\u009b" })))
    expect(changes).toHaveLength(2)
    for (const { path, message } of changes) expect(path + message).toMatch(/^[ -~]+$/)
  })

  it("compares a catalog of the largest size", () => {
    const large = (from: number): Snapshot.Snapshot => ({
      peers: base.peers,
      tools: Array.from({ length: 50_000 }, (_, i) => tool("b", `t${from + i}`))
    })
    expect(lines(large(0), large(1))).toEqual(["breaking b t0", "safe b t50000"])
  })
})
