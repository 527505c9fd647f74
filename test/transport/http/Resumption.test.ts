import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Schedule, Scope } from "effect"
import { Auth } from "effect-mcp-host"
import * as Redacted from "effect/Redacted"
import { open, transportOf } from "../../fixtures/http/Bare.ts"
import { clients, type Hit, said, site, until } from "../../fixtures/http/Site.ts"

describe.each(clients)("through %s", (_, client) => {
  const connect = Effect.fnUntraced(function* (plan, receiver = {}) {
    const server = yield* site({ era: "legacy", ...plan })
    const bare = yield* open(yield* transportOf(server, client, Auth.bearer(Redacted.make("token"))), receiver)
    const opened: Array<boolean> = []
    const listen = bare.connection.listen((isResumed) => opened.push(isResumed))
    const eventIds = () => server.hits("GET").map(({ headers }) => headers["last-event-id"])
    return { ...bare, server, opened, listen, eventIds }
  })
  const inTurn =
    (...answers: Array<(hit: Hit) => unknown>) =>
    (hit: Hit, n: number) =>
      answers[Math.min(n, answers.length) - 1](hit)

  it.live("there is one GET for each listen, after the handshake, and it continues from the last event", () =>
    Effect.gen(function* () {
      const GET = inTurn(
        (hit) => hit.write("").end(),
        (hit) => hit.event({ method: "news" }, "id: g1\nretry: 200\n").end(),
        (hit) => hit.status(503, "", { "retry-after": "7" }),
        (hit) => hit.write("").end()
      )
      const { server, handshake, listen, opened, heard, eventIds } = yield* connect({
        on: { GET, "notifications/initialized": () => {} }
      })
      const first = yield* Effect.forkChild(listen)
      yield* handshake
      const initialized = yield* server.hit("notifications/initialized")
      yield* Effect.sleep(30)
      expect(server.hits("GET")).toEqual([])
      initialized.usual()
      yield* Effect.andThen(Fiber.join(first), listen)
      const endedAt = performance.now()
      expect(yield* Effect.flip(listen)).toMatchObject({ _tag: "TransportError", status: 503, retryAfterMs: 7000 })
      expect(performance.now() - endedAt).toBeGreaterThan(150)
      yield* Effect.andThen(listen, Effect.sleep(400))
      expect(eventIds()).toEqual([undefined, undefined, "g1", "g1"])
      expect(opened).toEqual([false, false, true])
      expect(heard).toMatchObject({ messages: [{ method: "news" }], retired: [] })
    })
  )

  it.live.each([
    [401, { _tag: "Unauthorized", status: 401 }],
    [404, { reason: "status", status: 404 }],
    [405, { reason: "status", status: 405 }],
    [200, { reason: "status", status: 200 }]
  ])("listen fails with the real error of a %i, and works again later", ([status, error]) =>
    Effect.gen(function* () {
      const GET = inTurn(
        (hit) => hit.status(status),
        (hit) => hit.write("").end()
      )
      const { handshake, listen, opened, heard } = yield* connect({ on: { GET } })
      yield* handshake
      expect(yield* Effect.flip(listen)).toMatchObject(error)
      yield* listen
      expect([opened, heard.retired]).toEqual([[false], []])
    })
  )

  it.live("a refused event id is dropped, and a 404 after the stream has worked is an expiry", () =>
    Effect.gen(function* () {
      const GET = inTurn(
        (hit) => hit.write("id: g1\ndata:\n\n").cut(),
        (hit) => hit.status(400),
        (hit) => hit.status(404)
      )
      const { handshake, listen, heard, eventIds } = yield* connect({ on: { GET } })
      yield* handshake
      const errors = yield* Effect.replicateEffect(Effect.flip(listen), 3)
      expect(errors.map(({ reason }) => reason)).toEqual(["closed", "status", "expired"])
      expect([eventIds(), heard.retired]).toEqual([[undefined, "g1", undefined], [errors[2]]])
    })
  )

  it.live("the GET's socket closes when listen is interrupted, also as it opens, and with the connection", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      const server = yield* site({ era: "legacy", on: { GET: (hit) => hit.write(":\n\n") } })
      const { connection, handshake } = yield* Scope.provide(open(yield* transportOf(server, client)), scope)
      yield* handshake
      let opened = 0
      const later = yield* Effect.forkChild(connection.listen(() => opened++))
      yield* Effect.andThen(
        until(() => opened === 1),
        Fiber.interrupt(later)
      )
      const atOnce = yield* Effect.forkChild(connection.listen(() => atOnce.interruptUnsafe()))
      yield* Fiber.await(atOnce)
      yield* until(() => server.hits("GET").every((hit) => hit.isClosed))

      const last = yield* Effect.forkChild(Effect.flip(connection.listen(() => opened++)))
      yield* Effect.andThen(
        until(() => opened === 2),
        Scope.close(scope, Exit.void)
      )
      expect(yield* Fiber.join(last)).toMatchObject({ reason: "closed" })
      yield* until(() => server.hits("GET")[2].isClosed)
    })
  )

  it.live("on HTTP+SSE, listen is open at once and sends nothing", () =>
    Effect.gen(function* () {
      const { server, handshake, listen, opened } = yield* connect({ era: "sse" })
      yield* handshake
      const listening = yield* Effect.forkChild(listen)
      yield* Effect.andThen(
        until(() => opened.length > 0),
        Effect.sleep(30)
      )
      expect([opened, server.hits("GET").length, listening.pollUnsafe()]).toEqual([[true], 1, undefined])
    })
  )

  const cutCall = { "tools/call": (hit: Hit) => hit.write("id: e1\ndata:\n\n").cut() }

  it.live("resuming a response survives a 503, a lost socket and a cut stream, and waits for Retry-After", () =>
    Effect.gen(function* () {
      const GET = inTurn(
        (hit) => hit.status(503, "", { "retry-after": "1" }),
        (hit) => hit.cut(),
        (hit) => hit.write(":\n\n").cut(),
        (hit) => hit.event({ id: 2, result: said("ok") }).end()
      )
      const { server, handshake, ask, eventIds } = yield* connect(
        { on: { ...cutCall, GET } },
        { resumeSchedule: Schedule.recurs(3) }
      )
      yield* handshake
      const started = performance.now()
      expect((yield* ask("tools/call")).result).toEqual(said("ok"))
      expect(performance.now() - started).toBeGreaterThan(950)
      expect([eventIds(), server.hits("tools/call").length]).toEqual([Array(4).fill("e1"), 1])
    })
  )

  it.live.each([
    [429, 3],
    [405, 1]
  ])("resuming that gets %i is tried %i times, and the call may have run", ([status, times]) =>
    Effect.gen(function* () {
      const on = { ...cutCall, GET: (hit: Hit) => hit.status(status) }
      const { handshake, ask, eventIds } = yield* connect({ on }, { resumeSchedule: Schedule.recurs(2) })
      yield* handshake
      expect(yield* ask("tools/call")).toMatchObject({ reason: "closed", outcome: "may-have-run" })
      expect(eventIds()).toHaveLength(times)
    })
  )
})
