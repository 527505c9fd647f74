import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Peer } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { advance, during, hostOf, multiUserHostOf } from "../support.ts"
import { as, names, text } from "./world.ts"

const servers = (staging, script = {}) => [
  ScriptedServer.make({ name: "a", kind: "http", tools: ["delete"], prompts: ["greet"], on: staging, ...script }),
  ScriptedServer.make({ name: "b", kind: "http", tools: ["delete", "only_b"], prompts: ["greet"], ...script })
]
const soon = (effect) => during("3 seconds", effect)

describe.each([
  ["answers 503", { "server/discover": Reply.status(503) }],
  ["cannot list", { "tools/list": Reply.error(-32602), "prompts/list": Reply.error(-32602) }]
])("while the first peer %s", (_, fault) => {
  it.effect("a bare name is refused, with the address to use", () =>
    Effect.gen(function* () {
      const [a, b] = servers(fault)
      const host = yield* hostOf({ a: a.peer(), b: b.peer() })
      for (const attempt of [host.callTool("delete"), host.tool("delete")]) {
        const error = yield* soon(Effect.flip(attempt))
        expect(error).toMatchObject({
          _tag: "UncertainName",
          address: "b/delete",
          unlisted: ["a"],
          outcome: "not-sent"
        })
        expect(error.message).toContain('"b/delete"')
      }
      expect(yield* soon(Effect.flip(host.getPrompt("greet")))).toMatchObject({ list: "prompts", address: "b/greet" })
      expect(b.received("tools/call")).toEqual([])
      yield* Effect.andThen(a.update({ on: {} }), advance("1 second"))
      expect(yield* soon(text(host.callTool("delete")))).toBe("a:delete")
    })
  )

  it.effect("the later peers' tools are listed by address, and stay so", () =>
    Effect.gen(function* () {
      const [a, b] = servers(fault)
      const host = yield* hostOf({ a: a.peer(), b: b.peer() })
      expect(yield* soon(names(host.tools))).toEqual(["b/delete", "b/only_b"])
      yield* Effect.andThen(a.update({ on: {} }), advance("1 second"))
      expect(yield* soon(names(host.tools))).toEqual(["delete", "b/delete", "b/only_b"])
      for (const name of ["b/only_b", "only_b"]) expect(yield* text(host.callTool(name))).toBe("b:only_b")
    })
  )
})

it.effect.each(["public", "private"])(
  "a user who arrives while the owner is down does not reach its rival (%s)",
  (cacheScope) =>
    Effect.gen(function* () {
      const [a, b] = servers({})
      yield* b.update({ cacheScope })
      const host = yield* multiUserHostOf({ a: a.peer(), b: b.peer() })
      // Carol's list of `a` lacks the name, which says nothing about Bob's.
      yield* a.update({ tools: (user) => (user === "carol" ? [] : ["delete"]) })
      expect(yield* as("carol", text(host.callTool("delete")))).toBe("b:delete")
      yield* a.update({ on: { "server/discover": Reply.status(503) } })
      expect((yield* soon(as("bob", Effect.flip(host.callTool("delete")))))._tag).toBe("UncertainName")
    })
)

it.effect("a peer that is disabled, removed or later in order makes no name uncertain", () =>
  Effect.gen(function* () {
    const down = ScriptedServer.make({ refuse: "cannot-start" })
    const up = ScriptedServer.make({ name: "c", tools: ["t"] })
    const host = yield* hostOf({ a: Peer.disabled(), b: down.peer(), c: up.peer(), d: down.peer() })
    yield* host.removePeer("b")
    expect(yield* text(host.callTool("t"))).toBe("c:t")
  })
)

it.effect("a peer that shows the operator no tools may still own a user's name", () =>
  Effect.gen(function* () {
    const withoutTools = Reply.result({ supportedVersions: ["2026-07-28"], capabilities: {} })
    const on = { "server/discover": ({ context }) => (context === "" ? withoutTools : undefined) }
    const [a, b] = servers(on, { cacheScope: "public" })
    const host = yield* multiUserHostOf({ a: a.peer(), b: b.peer() })
    yield* as("", host.tools)
    expect(yield* as("alice", text(host.callTool("delete")))).toBe("a:delete")
  })
)
