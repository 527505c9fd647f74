import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted, Stream } from "effect"
import { AuthContext } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { connectTo } from "../peer/connect.ts"
import { advance, during, multiUserHostOf, settle } from "../support.ts"
import {
  as,
  begin,
  body,
  collect,
  defectOf,
  eras,
  names,
  noticed,
  row,
  serve,
  serveUsers,
  text,
  withToken
} from "./world.ts"

const token = Redacted.make("token")
const everyMember = (host) => [
  host.tools,
  host.status,
  host.callTool("p/echo"),
  host.readResource("p", "r:1"),
  host.has("p", "tools"),
  ...[host.changes, host.notices, host.logs, host.subscribe("p", "r:1")].map(Stream.runHead)
]

describe("an unclear context is refused before anything is sent", () => {
  it.effect.each([
    ["a user on a one-user host", false, AuthContext.provide({ key: "alice" }), "multiUser: true"],
    ["none", true, (effect) => effect, "nobody said who is calling"],
    ["an empty key", true, AuthContext.provide({ key: "" }), "not empty"],
    ["a missing key", true, AuthContext.provide({ key: undefined }), "not empty"],
    ["a misspelt peer", true, AuthContext.provide({ key: "a", credentials: { q: token } }), '"q", which is not a peer'],
    ["a misspelt peer, for one user", false, AuthContext.provide({ key: "", credentials: { q: token } }), "not a peer"],
    ["a missing token", true, AuthContext.provide({ key: "a", credentials: { p: undefined } }), "not a Redacted token"]
  ])("%s", ([, multiUser, provide, message]) =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers({ kind: "http", resources: [] }, {}, { multiUser })
      const before = server.received().length
      for (const member of everyMember(host)) expect(yield* defectOf(provide(member))).toContain(message)
      expect(server.received()).toHaveLength(before)
    })
  )

  it.effect("as is a stream that has left the context it was made in, unless it has its own", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers({ kind: "http" })
      const response = yield* as("alice", Effect.succeed(Stream.fromEffect(host.callTool("p/echo"))))
      expect(yield* defectOf(Stream.runDrain(response))).toContain("nobody said")
      yield* Stream.runDrain(withToken("alice", "hers", response))
      yield* Stream.runDrain(AuthContext.operator(response))
      expect(server.received("tools/call")).toMatchObject([
        { context: "alice", token: "hers" },
        { context: "", token: undefined }
      ])
    })
  )

  it.effect("as is another user on a client without a host", () =>
    Effect.gen(function* () {
      const client = yield* as("alice", connectTo(ScriptedServer.make({ tools: ["echo"] }).peer()))
      for (const other of [
        as("bob", client.callTool("echo")),
        AuthContext.provide({ key: "alice", credentials: { server: token } })(client.tools)
      ])
        expect(yield* defectOf(other)).toContain("another authorization context")
      expect(yield* defectOf(withToken("alice", "hers", connectTo(ScriptedServer.make({}).peer())))).toContain(
        'none for "server"'
      )
    })
  )
})

describe.each(eras)("credentials (%s)", (era) => {
  const byToken = {
    era,
    kind: "http",
    ttlMs: 600_000,
    tools: (_, token) => ["echo", `for_${token}`],
    resources: (_, token) => [`r:${token}`],
    on: {
      "resources/read": ({ token }) => Reply.result({ contents: [{ uri: "r:1", text: `${token}` }], ttlMs: 600_000 })
    }
  }

  it.effect.each([
    ["alice", true],
    ["", false]
  ])("of %j are not sent once their context has ended", ([key, multiUser]) =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers(byToken, {}, { multiUser })
      yield* withToken(key, "once", host.callTool("p/echo"))
      const before = server.received().length
      yield* Effect.andThen(server.update({ tools: ["echo"] }), advance("1 minute"))
      yield* Effect.andThen(server.crash, advance("1 minute"))
      yield* as(key, Effect.all([host.tools, host.callTool("p/echo"), host.refresh()]))
      expect(
        new Set(
          server
            .received()
            .slice(before)
            .map(({ token }) => token)
        )
      ).toEqual(new Set([undefined]))
    })
  )

  it.effect("reach a stream, and what is done for it in the background", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers(byToken)
      const seen = yield* collect(withToken("alice", "hers", host.subscribe("p", "r:1")))
      yield* Effect.andThen(server.crash, advance("1 second"))
      expect(seen.map(({ reason }) => reason)).toEqual(["opened", "opened"])
      const hers = server.received().filter(({ context }) => context === "alice")
      expect(new Set(hers.map(({ token }) => token))).toEqual(new Set(["hers"]))
    })
  )

  it.effect("each have their own lists, reads and session, also at the same time", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers(byToken)
      const everything = Effect.all([
        names(host.tools),
        names(host.resources("p")),
        body(host.readResource("p", "r:1"))
      ])
      const tokens = ["one", "two", "one", "two"]
      for (const concurrency of [4, 1]) {
        const seen = yield* Effect.forEach(tokens, (each) => withToken("alice", each, everything), { concurrency })
        expect(seen).toEqual(tokens.map((each) => [["echo", `for_${each}`], [`r:${each}`], each]))
      }
      expect((yield* withToken("alice", "two", Effect.flip(host.callTool("for_one"))))._tag).toBe("UnknownTool")
      expect(new Set(server.received().map(({ connection, token }) => `${connection} ${token}`)).size).toBe(3)
    })
  )

  it.effect("that keep changing leave a few connections open, not one each", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers(byToken)
      for (let round = 0; round < 20; round++) yield* withToken("alice", `t${round}`, host.callTool("p/echo"))
      yield* settle
      expect(server.connections().open).toBe(1 + 3)
    })
  )

  it.effect("do not get another login's log messages", () =>
    Effect.gen(function* () {
      const log = ({ notify, token }) => notify("notifications/message", { level: "info", data: token })
      const { host } = yield* serveUsers({ era, kind: "http", on: { "tools/call": log } })
      const seen = yield* collect(withToken("alice", "one", host.logs))
      for (const each of ["one", "two"])
        yield* Effect.andThen(withToken("alice", each, host.callTool("p/echo")), settle)
      expect(seen.map(({ data }) => data)).toEqual(["one"])
    })
  )
})

describe.each(eras)("a process on a multi-user host (%s)", (era) => {
  const connectionsOf = (server) => server.received("tools/call").map(({ connection }) => connection)

  it.effect("is one for each user, started when they need it", () =>
    Effect.gen(function* () {
      const { host, server } = yield* serveUsers({ era }, { shared: undefined })
      expect([(yield* as("alice", row(host))).state, server.connections().made]).toEqual(["idle", 1])
      for (const user of ["alice", "bob", "alice"]) yield* as(user, host.callTool("p/echo"))
      expect(connectionsOf(server)).toEqual([2, 3, 2])
    })
  )

  it.effect("is stopped for another user's if it is idle, and never if it is busy", () =>
    Effect.gen(function* () {
      const on = { "tools/call": ({ params }) => (params.arguments.hang ? Reply.silence : undefined) }
      const { host, server } = yield* serveUsers({ era, on }, { shared: false, limits: { processes: 2 } })
      const hanging = (user) => begin(as(user, host.callTool("p/echo", { hang: true })))
      yield* hanging("alice")
      for (const user of ["bob", "carol"]) yield* as(user, host.callTool("p/echo"))
      expect(server.connections()).toEqual({ made: 4, open: 3 })
      expect(yield* as("bob", noticed(host, "ProcessStopped"))).toHaveLength(1)
      const carols = yield* hanging("carol")
      expect(yield* as("bob", Effect.flip(host.callTool("p/echo")))).toMatchObject({
        outcome: "not-sent",
        reason: { _tag: "LimitExceeded", limit: "processes" }
      })
      yield* Effect.andThen(Fiber.interrupt(carols), advance("1 second"))
      expect(yield* as("bob", text(host.callTool("p/echo")))).toBe("p:echo")
    })
  )
})

describe.each([true, false])("the stderr of a process (shared: %s)", (shared) => {
  const crash = Reply.crash(1, "panic: secret-in-stderr")
  const everything = (value) =>
    JSON.stringify(value, (_, part) => (part instanceof Error ? [part.message, Object.values(part)] : part))

  it.effect.each([
    ["Ambiguous", { "server/discover": crash }, false],
    ["LegacyProbeFailed", { initialize: crash }, true],
    ["LegacyFallback", { "server/discover": crash }, true],
    ["OutcomeUnknown", { "tools/call": crash }, true]
  ])("reaches the operator, and no user through %s", ([tag, on, allowLegacy]) =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ era: "legacy", tools: ["echo"], on })
      const host = yield* multiUserHostOf({ p: server.peer({ allowLegacy, shared }) }, { start: "onDemand" })
      const heard = yield* collect(as("bob", host.notices))
      const seen = yield* as(
        "bob",
        Effect.all([Effect.result(host.callTool("p/echo")), host.status, host.explain("p")])
      )
      yield* settle
      expect(everything([seen, heard])).toContain(tag)
      expect(everything([seen, heard])).not.toContain("secret-in-stderr")
      expect((yield* as("", noticed(host, "ProcessEnded")))[0].message).toContain("secret-in-stderr")
    })
  )
})

it.effect("the operator of a one-user host finds stderr in the error", () =>
  Effect.gen(function* () {
    const { host } = yield* serve({ on: { "tools/call": Reply.crash(1, "out of memory") } })
    expect((yield* during(0, Effect.flip(host.callTool("echo")))).message).toContain("out of memory")
  })
)
