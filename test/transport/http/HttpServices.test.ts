import { expect, it } from "@effect/vitest"
import { Clock, Context, Effect, Scope, Tracer } from "effect"
import { AuthContext } from "effect-mcp-host"
import { PublicAddressesOnly } from "../../../src/transport/Address.ts"
import { Foreground } from "../../../src/transport/http/Authorizer.ts"
import { anonymous, open, transportOf } from "../../fixtures/http/Bare.ts"
import { inMemory } from "../../fixtures/http/Network.ts"

const Store = Context.Service<string>("test/Store")
const url = "https://mcp.example"

it.effect("the Layer's services win, except those that say who connects and when", () =>
  Effect.gen(function* () {
    let seen
    const authorize = () =>
      Effect.andThen(
        Effect.map(Effect.context(), (services) => (seen = services)),
        anonymous
      )
    const transport = yield* transportOf({ url }, inMemory().layer, authorize).pipe(
      Effect.provideService(Store, "the peer's"),
      Effect.provideService(Foreground, false),
      Effect.provideService(PublicAddressesOnly, true),
      Effect.provideService(Clock.Clock, Object.create(yield* Clock.Clock)),
      AuthContext.provide({ key: "ann" }),
      Effect.withSpan("building")
    )
    const scope = yield* Scope.fork(yield* Effect.scope)
    yield* open(transport).pipe(Effect.provideService(Store, "the host's"), Scope.provide(scope))
    expect(Context.get(seen, Store)).toBe("the peer's")
    expect(Context.get(seen, AuthContext.Current)).toEqual(yield* AuthContext.Current)
    expect(Context.get(seen, Foreground)).toBe(true)
    expect(Context.get(seen, PublicAddressesOnly)).toBe(false)
    expect(Context.get(seen, Clock.Clock)).toBe(yield* Clock.Clock)
    expect(Context.get(seen, Scope.Scope)).toBe(scope)
    expect(Context.getOrUndefined(seen, Tracer.ParentSpan)).toBeUndefined()
  })
)

it.effect.each([{ url }, { url: "http://mcp.example" }, { url, allowInsecureHttp: true }])(
  "a connection reports its authorizer's login changes (%#)",
  (options) =>
    Effect.gen(function* () {
      const authorize = () => Effect.map(anonymous(), (rest) => ({ ...rest, currentLogin: Effect.succeed(7) }))
      const { connection } = yield* open(yield* transportOf(options, inMemory().layer, authorize))
      expect(yield* connection.currentLogin).toBe(7)
    })
)
