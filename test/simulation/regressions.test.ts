/** Faults that the simulation has found, each without the simulation. */
import { assert, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { AuthContext, Peer } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { collect } from "../host/world.ts"
import { advance, hostOf, itAsOperator, multiUserHostOf, settle } from "../support.ts"

const asAnn = AuthContext.provide({ key: "ann" })

it.effect("a peer that is added later is not listed under a name that another peer holds", () =>
  Effect.gen(function* () {
    const host = yield* hostOf({ a: ScriptedServer.make({ tools: ["c/look", "look"] }).peer() })
    yield* host.tools
    yield* host.setPeer("c", ScriptedServer.make({ tools: ["look"] }).peer())
    const owners = (yield* host.tools).filter(({ name }) => name === "c/look").map(({ peer }) => peer)
    assert.deepStrictEqual(owners, ["a"])
  })
)

itAsOperator("one context's modern connection does not reopen the fallback for another", () =>
  Effect.gen(function* () {
    const server = ScriptedServer.make({
      kind: "http",
      on: { "server/discover": ({ context }) => (context === "" ? Reply.silence : undefined) }
    })
    const host = yield* multiUserHostOf({ a: server.peer({ allowLegacy: true }) })
    // The probe goes unanswered, initialize is refused with a modern error, and the second probe is on its way.
    yield* advance("16 seconds")
    assert.lengthOf(server.received("initialize"), 1)
    yield* asAnn(host.tools)
    yield* advance("24100 millis")
    assert.lengthOf(server.received("initialize"), 1)
  })
)

itAsOperator("two first calls of a context share its connections, however many peers there are", () =>
  Effect.gen(function* () {
    const servers = Array.from({ length: 200 }, () => ScriptedServer.make({ kind: "http" }))
    const peers = Object.fromEntries(servers.map((server, index) => [`p${index}`, server.peer()]))
    const host = yield* multiUserHostOf(peers, { start: "onDemand" })
    yield* asAnn(Effect.all([host.explain("p0"), host.explain("p0")], { concurrency: 2 }))
    assert.strictEqual(servers[0].connections().made, 1)
  })
)

it.effect("a subscription that begins just as its connection closes ends", () =>
  Effect.gen(function* () {
    const peer = ScriptedServer.make({ resources: ["doc:"] }).peer()
    const client = yield* Effect.scoped(Effect.provide(Peer.connect(), peer))
    const watching = yield* Effect.forkChild(Stream.runDrain(client.subscribe("doc:")))
    yield* settle
    assert.isDefined(watching.pollUnsafe())
    yield* Fiber.join(watching)
  })
)

it.effect("an address that was listed while its name was uncertain is not given to another peer's tool", () =>
  Effect.gen(function* () {
    const a = ScriptedServer.make({ tools: ["b/echo"], refuse: "cannot-start" })
    const host = yield* hostOf({ a: a.peer(), "a/b": ScriptedServer.make({ tools: ["echo"] }).peer() })
    yield* Effect.all([host.tools, a.update({ refuse: undefined }), host.refresh()])
    assert.deepStrictEqual(
      (yield* host.tools).map(({ name }) => name),
      ["b/echo", "a/b/echo"]
    )
    assert.strictEqual((yield* host.tool("b/echo")).name, "b/echo")
  })
)

itAsOperator("the stderr of a user's own process is theirs, and not the operator's", () =>
  Effect.gen(function* () {
    const host = yield* multiUserHostOf({})
    const hers = ScriptedServer.make({ tools: ["echo"], on: { "tools/call": Reply.crash(1, "hers") } })
    const notices = yield* collect(host.notices)
    const error = yield* asAnn(
      Effect.andThen(host.setPeer("mine", hers.peer()), Effect.flip(host.callTool("mine/echo")))
    )
    yield* settle
    assert.deepStrictEqual([error.reason.stderr, notices], ["hers", []])
  })
)
