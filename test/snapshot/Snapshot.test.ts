import { describe, expect, it } from "@effect/vitest"
import * as Result from "effect/Result"
import * as Snapshot from "../../src/snapshot/Snapshot.ts"

const peer = (name: string, more: Partial<Snapshot.PeerInput> = {}): Snapshot.PeerInput => ({
  name,
  state: "ready",
  era: "modern",
  protocolVersion: "2026-07-28",
  serverInfo: { name: "server", version: "1" },
  capabilities: { tools: {}, prompts: {} },
  ...more
})
const tool = (owner: string, name: string, more = {}) => ({
  name,
  peer: owner,
  localName: name,
  inputSchema: { type: "object" },
  ...more
})

const sample = Snapshot.make({
  peers: [peer("bücher"), peer("a")],
  tools: [tool("bücher", "x", { description: "one\r\ntwo \u009b\u202e", vendor: { k: null } }), tool("a", "y")]
})
const text = Snapshot.encode(sample)
const messageOf = (input: string) => Result.getOrThrow(Result.flip(Snapshot.decode(input, "mcp.json"))).message

describe("Snapshot", () => {
  it("is the same text whatever the order of peers, tools and keys", () => {
    const other = Snapshot.make({
      peers: [peer("a", { capabilities: { prompts: {}, tools: {} } }), peer("bücher")],
      tools: sample.tools.toReversed()
    })
    expect(Snapshot.encode(other)).toBe(text)
  })

  it("holds nothing that varies between runs", () => {
    const row = { ...peer("a"), serverInfo: { name: "server", _meta: { pid: 4711 } }, trust: "trusted" }
    const error = new Error("port 4711")
    const { peers } = Snapshot.make({
      peers: [{ ...row, error }, peer("b", { state: "connecting", error })],
      tools: []
    })
    expect(JSON.stringify(peers)).not.toMatch(/4711|trust/)
    expect(peers[0]?.state).toBe("unlisted")
    expect(peers[1]).toEqual({ name: "b", state: "unavailable", era: "unknown", capabilities: {} })
  })

  it("is fit to print", () => {
    expect(text).toContain("two \\u009b\\u202e")
    expect(text.endsWith("}\n")).toBe(true)
  })

  it.each([
    ["as written", text],
    ["with a BOM and CRLF", `\uFEFF${text.replaceAll("\n", "\r\n")}`]
  ])("reads back %s", (_name, input) => {
    expect(Result.getOrThrow(Snapshot.decode(input))).toEqual(sample)
  })

  const edited = (change: object) => JSON.stringify({ ...JSON.parse(text), ...change })

  it.each([
    ["nothing", "", "not JSON"],
    ["a merge conflict", `<<<<<<< HEAD\n${text}`, "not JSON"],
    ["UTF-16", Buffer.from(text, "utf16le").toString(), "not UTF-8"],
    ["a config file", '{"mcpServers":{}}', '"format" is not'],
    ["null", "null", '"format" is not'],
    ["a newer format", edited({ formatVersion: 2, peers: {} }), "version 2, and this library reads version 1. Upgrade"],
    ["no version", edited({ formatVersion: "1" }), '"formatVersion" is not 1'],
    ["a malformed tool", edited({ tools: [{ name: "x" }] }), "inputSchema"],
    ["a repeated name", edited({ tools: [tool("a", "x"), tool("a", "x")] }), '"x" twice'],
    ["a tool with no peer", edited({ tools: [tool("c", "x")] }), "belongs to no peer"],
    ["endless nesting", text.replace('"object"', "[".repeat(20_000) + "]".repeat(20_000)), "nests too deeply"]
  ])("names the cause and the file for %s", (_name, input, cause) => {
    expect(messageOf(input)).toContain(cause)
    expect(messageOf(input)).toContain('"mcp.json"')
  })
})
