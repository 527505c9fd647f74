import { expect } from "@effect/vitest"
import { Auth, AuthContext } from "effect-mcp-host"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Credentials from "../../src/auth/Credentials.ts"
import { connect, open, scenario } from "./Driver.ts"

const withToken = (token: string) => AuthContext.provide({ key: "ann", credentials: { docs: Redacted.make(token) } })

scenario("a connection with a context's token never runs the peer's own auth", function* ({ as, mcp, url }) {
  as.access.set("anns", "")
  const auth = Credentials.orElse(() => Effect.die("the peer's own auth ran"))
  const { call, currentLogin } = yield* withToken("anns")(open(auth, url))
  expect(currentLogin).toBeUndefined()
  expect(yield* withToken("anns")(call)).toBe("anns")
  expect(yield* Effect.flip(withToken("expired")(call))).toMatchObject({ reason: "rejected" })
  expect(yield* Effect.flip(call)).toMatchObject({ _tag: "Unauthorized", reason: "failed" })
  expect(mcp.seen).toHaveLength(2)
})

scenario("a context's token is sent in place of the peer's own, and only in that context", function* ({ as, url }) {
  as.access.set("anns", "").set("own", "")
  const call = yield* connect(Credentials.orElse(Auth.bearer(Redacted.make("own"))), url)
  expect([yield* withToken("anns")(call), yield* call]).toEqual(["anns", "own"])
})
