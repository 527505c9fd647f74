import { expect, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Schema } from "effect"
import { Auth, TransportError } from "effect-mcp-host"
import { HttpClient } from "effect/http"
import { inspect } from "node:util"
import { clients, site, through } from "../../fixtures/http/Site.ts"

/** All that could be seen of an error in a log, or at the other end of an RPC. */
const everything = (error) => inspect([error, Schema.encodeSync(TransportError)(error)], { depth: 20 })

it.live.each(clients)("a failure of the network keeps its cause, through %s", ([, client]) =>
  Effect.gen(function* () {
    const server = yield* site()
    yield* server.stop
    const error = yield* Effect.flip(through(client).connect({ url: `${server.url}?key=5ecret-key` }))
    expect(error.cause).toBeInstanceOf(Error)
    expect(inspect(error.cause)).toContain("connect ECONNREFUSED")
    expect(everything(error)).not.toContain("5ecret")
  })
)

it.live("a client that dies fails the probe at once, and says what it threw without the secrets", () =>
  Effect.gen(function* () {
    const sent: Array<unknown> = []
    const dying = HttpClient.make(({ headers }, url) => {
      sent.push(headers["mcp-method"])
      const cause = Object.assign(new Error(`at ${url.href}`), { headers })
      return Effect.die(new TypeError(`Cannot send ${headers["x-key"]}`, { cause }))
    })
    const { connect } = through(Layer.succeed(HttpClient.HttpClient, dying))
    const options = { allowLegacy: true, headers: { "X-Key": "5ecret-key" } }
    const error = yield* Effect.flip(connect({ url: "https://mcp.example/private-path" }, options))
    expect(error.message).toContain("the HTTP client threw (TypeError: Cannot send <redacted>)")
    expect(error.cause).toMatchObject({ name: "TypeError", cause: { message: "at <redacted>" } })
    expect(error.cause.stack).toContain("HttpFailure.test.ts")
    expect(everything(error)).not.toMatch(/5ecret|private-path/)
    expect(new Set(sent)).toEqual(new Set(["server/discover"]))
  })
)

it.live("a source of credentials that dies shows where, but not its message, whose secrets are unknown", () =>
  Effect.gen(function* () {
    const auth = Auth.bearer(Effect.sync(() => Redacted.make(JSON.parse("5ecret\n    at 5ecret"))))
    const error = yield* Effect.flip(through().connect(yield* site(), { auth }))
    expect(error.message).toContain("threw (SyntaxError)")
    expect(error.cause.stack).toContain("HttpFailure.test.ts")
    expect(everything(error)).not.toContain("5ecret")
  })
)

it.live.each([
  [400, "<html><head><title>400 No required SSL certificate was sent</title></head></html>"],
  [496, ""]
] as const)("nginx's demand for a certificate, as HTTP %s, is named and is no evidence", ([status, page]) =>
  Effect.gen(function* () {
    const server = yield* site({ on: { "*": (hit) => hit.status(status, page) } })
    const error = yield* Effect.flip(through().connect(server, { allowLegacy: true }))
    expect(error).toMatchObject({ reason: "unreachable", message: expect.stringContaining("client certificate") })
    expect(server.hits("initialize")).toEqual([])
  })
)
