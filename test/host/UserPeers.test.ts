import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted } from "effect"
import { AuthContext, Input, Peer } from "effect-mcp-host"
import { NodeSpawner } from "effect-mcp-host/node"
import { ScriptedServer } from "effect-mcp-host/testing"
import { inMemory, resolverOf } from "../fixtures/http/Network.ts"
import { advance, multiUserHostOf, settle } from "../support.ts"
import { as, collect, names, serveUsers, text } from "./world.ts"

const own = (name, tools = ["echo"]) => ScriptedServer.make({ name, kind: "http", tools })
const peerNames = (host) => Effect.map(host.status, ({ peers }) => peers.map(({ name }) => name))

it.effect("a peer that a user adds is that user's alone", () =>
  Effect.gen(function* () {
    const { host } = yield* serveUsers({})
    const [hers, his] = [own("hers"), own("his")]
    yield* as("alice", host.setPeer("mine", hers.peer()))
    for (const other of ["bob", ""]) {
      expect(yield* as(other, peerNames(host))).toEqual(["p"])
      expect((yield* as(other, Effect.flip(host.callTool("mine/echo"))))._tag).toBe("UnknownTool")
      expect((yield* as(other, Effect.flip(host.removePeer("mine"))))._tag).toBe("UnknownPeer")
    }
    yield* as("bob", host.setPeer("mine", his.peer()))
    expect(yield* Effect.forEach(["alice", "bob"], (user) => as(user, text(host.callTool("mine/echo"))))).toEqual([
      "hers:echo",
      "his:echo"
    ])
    yield* as("alice", host.removePeer("mine"))
    expect([hers, his].map((server) => server.connections().open)).toEqual([0, 1])
  })
)

it.effect("it takes no bare name, and makes none uncertain", () =>
  Effect.gen(function* () {
    const { host } = yield* serveUsers({})
    yield* as("alice", host.setPeer("a", own("a", ["echo", "more", "p/echo"]).peer()))
    yield* as("alice", host.setPeer("b", ScriptedServer.make({ refuse: "cannot-start" }).peer()))
    expect(yield* as("alice", names(host.tools))).toEqual(["a/echo", "a/more", "a/p/echo", "echo"])
    for (const name of ["echo", "p/echo"]) expect(yield* as("alice", text(host.callTool(name)))).toBe("p:echo")
  })
)

it.effect("it cannot replace, remove or overlap one of the operator's, present or past", () =>
  Effect.gen(function* () {
    const { host } = yield* serveUsers({})
    yield* as("", Effect.all([host.setPeer("gone/x", own("gone").peer()), host.removePeer("gone/x")]))
    const attempts = [
      host.removePeer("p"),
      ...["p", "p/sub", "gone", ""].map((name) => host.setPeer(name, own("x").peer()))
    ]
    for (const attempt of attempts) expect((yield* as("alice", Effect.flip(attempt)))._tag).toBe("PeerDenied")
    expect(yield* as("alice", text(host.callTool("p/echo")))).toBe("p:echo")
  })
)

it.effect("if the operator takes its name, neither server gets the user's calls or token until they remove it", () =>
  Effect.gen(function* () {
    const { host } = yield* serveUsers({})
    const [hers, official] = [own("hers"), own("official")]
    const withHerToken = AuthContext.provide({ key: "alice", credentials: { crm: Redacted.make("for hers") } })
    yield* withHerToken(Effect.andThen(host.setPeer("crm", hers.peer()), host.tools))
    yield* collect(withHerToken(host.changes))
    yield* Effect.andThen(as("", host.setPeer("crm", official.peer())), settle)
    const error = yield* withHerToken(Effect.andThen(host.tools, Effect.flip(host.callTool("crm/echo"))))
    expect(error.message).toContain("removePeer")
    expect([official.received().filter(({ context }) => context === "alice"), hers.connections().open]).toEqual([[], 0])
    expect(yield* as("bob", text(host.callTool("crm/echo")))).toBe("official:echo")
    yield* as("alice", host.removePeer("crm"))
    expect(yield* as("alice", text(host.callTool("crm/echo")))).toBe("official:echo")
    yield* settle
    expect(official.received().filter(({ token }) => token !== undefined)).toEqual([])
  })
)

it.effect.each([true, false])("its addresses and a server's own names stay apart (added first: %s)", (isFirst) =>
  Effect.gen(function* () {
    const { host, server } = yield* serveUsers({ kind: "http" })
    const steps = [
      as("alice", host.setPeer("mine", own("hers", ["save"]).peer())),
      server.update({ tools: ["mine/save"] })
    ]
    for (const step of isFirst ? steps : steps.toReversed()) yield* Effect.andThen(step, as("alice", host.tools))
    expect(yield* as("alice", names(host.tools))).toEqual(["mine/save", "p/mine/save"])
    expect(yield* as("alice", text(host.callTool("mine/save")))).toBe("hers:save")
    expect(yield* as("alice", text(host.callTool("p/mine/save")))).toBe("p:mine/save")
  })
)

it.effect("it may ask its user, but gets neither the host's roots nor its model", () =>
  Effect.gen(function* () {
    const answer = () => Effect.succeed([])
    const handlers = Input.layer({ form: answer, roots: answer, sampling: answer })
    const host = yield* Effect.provide(multiUserHostOf({}), handlers)
    const hers = own("hers")
    yield* as("alice", Effect.andThen(host.setPeer("mine", hers.peer()), host.tools))
    const { _meta } = hers.received("server/discover")[0].message.params
    expect(Object.keys(_meta["io.modelcontextprotocol/clientCapabilities"])).toEqual(["elicitation"])
  })
)

it.effect("it outlasts its user's eviction, and takes that user's token", () =>
  Effect.gen(function* () {
    const { host } = yield* serveUsers({}, {}, { contextIdleTimeout: 1000 })
    const hers = own("hers")
    const asAlice = AuthContext.provide({ key: "alice", credentials: { mine: Redacted.make("token") } })
    yield* asAlice(Effect.andThen(host.setPeer("mine", hers.peer()), host.tools))
    yield* advance(1000)
    expect(hers.connections().open).toBe(0)
    yield* asAlice(host.callTool("mine/echo"))
    expect(hers.received("tools/call")).toMatchObject([{ context: "alice", token: "token" }])
  })
)

it.effect("the operator says what users may add, and how much", () =>
  Effect.gen(function* () {
    const userPeers = { max: 1, allow: ({ user, name }) => user === "alice" && name !== "bad" }
    const { host } = yield* serveUsers({}, {}, { userPeers })
    const add = (user, name) => as(user, Effect.isSuccess(host.setPeer(name, own(name).peer())))
    const tries = [add("bob", "a"), add("alice", "bad"), add("alice", "a"), add("alice", "a"), add("alice", "b")]
    expect(yield* Effect.all(tries)).toEqual([false, false, true, true, false])
  })
)

it.effect("a user's URL cannot lead to a private address, unless the operator allows that", () =>
  Effect.gen(function* () {
    const client = inMemory()
    const network = [client.layer, resolverOf({ "inside.example": ["10.0.0.1"] })]
    const peer = Layer.provide(Peer.http({ url: "https://inside.example/mcp" }), network)
    const use = (host) => as("alice", Effect.andThen(host.setPeer("a", peer), host.callTool("a/echo")))
    const error = yield* Effect.flip(use(yield* multiUserHostOf({})))
    expect(error.message).toContain("userPeers.allowPrivateAddresses")
    expect(client.seen).toEqual([])
    yield* use(yield* multiUserHostOf({}, { userPeers: { allowPrivateAddresses: true } }))
    expect(client.seen.at(-1).headers["mcp-method"]).toBe("tools/call")
  })
)

it.effect("a user cannot add a command, unless the operator allows that", () =>
  Effect.gen(function* () {
    const command = Layer.provide(Peer.stdio({ command: "never-started" }), NodeSpawner.layer)
    const [strict, lenient] = [yield* serveUsers({}), yield* serveUsers({}, {}, { userPeers: { allowCommands: true } })]
    expect((yield* as("alice", Effect.flip(strict.host.setPeer("a", command)))).message).toContain(
      "userPeers.allowCommands"
    )
    yield* as("alice", lenient.host.setPeer("a", command))
    expect(yield* as("alice", peerNames(lenient.host))).toEqual(["a", "p"])
  })
)
