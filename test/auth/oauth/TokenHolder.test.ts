/** Tokens are replaced shortly before they expire. */
import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import * as TestClock from "effect/testing/TestClock"
import * as Auth from "../../../src/auth/Auth.ts"
import { barrier, connect, inAnotherProcess, once, scenario, untilStored, withPerson } from "../Driver.ts"
import { json } from "../Site.ts"

const oauth = Auth.oauth()

const timed: typeof scenario = (name, body) =>
  scenario(name, function* (site) {
    yield* Effect.gen(() => body(site)).pipe(Effect.scoped, Effect.provide(TestClock.layer()))
  })

for (const [name, auth] of [
  ["a person's", oauth],
  ["a client's", Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("secret") })]
] as const) {
  timed(`${name} is replaced once in its last minute, with no refusal and no metadata`, function* ({ as, mcp, url }) {
    const call = yield* withPerson(connect(auth, url))
    const first = yield* call
    yield* TestClock.adjust("3539 seconds")
    expect(yield* call).toBe(first)
    yield* TestClock.adjust("1 second")
    const [asked, sent] = [as.seen.length, mcp.seen.length]
    const tokens = new Set(yield* Effect.replicateEffect(call, 4, { concurrency: 4 }))
    expect([tokens.size, tokens.has(first)]).toEqual([1, false])
    expect([as.seen.length - asked, mcp.seen.length - sent]).toEqual([1, 4])
  })
}

timed("a short-lived one is used for half of its life", function* ({ as, url }) {
  as.reply = { expires_in: 10 }
  const call = yield* withPerson(connect(oauth, url))
  const first = yield* call
  expect(yield* Effect.andThen(TestClock.adjust("4 seconds"), call)).toBe(first)
  expect(yield* Effect.andThen(TestClock.adjust("1 second"), call)).not.toBe(first)
})

timed("a process takes the token that another has just got", function* ({ as, url }) {
  yield* withPerson(once(oauth, url))
  const [first, second] = [yield* connect(oauth, url), yield* inAnotherProcess(connect(oauth, url))]
  yield* TestClock.adjust("1 hour")
  expect(yield* first).toBe(yield* second)
  expect(as.grants("refresh_token")).toHaveLength(1)
})

timed("a request does not go out as a login that another process has made", function* ({ url }) {
  const call = yield* withPerson(connect(oauth, url))
  const first = yield* call
  yield* TestClock.adjust("3550 seconds")
  yield* inAnotherProcess(Effect.andThen(Auth.logout({ url }), withPerson(once(oauth, url))))
  expect(yield* call).toBe(first)
})

timed("an authorization server that is down is asked once, and fails no call", function* ({ as, url }) {
  const call = yield* withPerson(connect(oauth, url))
  const first = yield* call
  const working = as.routes["/token"]!
  as.routes["/token"] = (_, response) => json(response, {}, 503)
  yield* TestClock.adjust("3550 seconds")
  expect([yield* call, yield* call, as.grants("refresh_token").length]).toEqual([first, first, 1])
  as.routes["/token"] = working
  as.access.clear()
  expect([as.access.has(yield* call), as.logins().length]).toEqual([true, 1])
})

timed("a slow one holds calls up for a second in all, and a refusal joins its refresh", function* ({ as, url }) {
  const call = yield* withPerson(connect(oauth, url))
  const first = yield* call
  const [spent, answered] = [barrier(2), barrier(2)]
  as.beforeReply = () => spent().then(answered)
  yield* TestClock.adjust("3550 seconds")
  const waiting = yield* Effect.forkChild(call)
  yield* Effect.promise(spent)
  yield* TestClock.adjust("1 second")
  expect([yield* Fiber.join(waiting), yield* call]).toEqual([first, first])
  as.access.delete(first)
  const refused = yield* Effect.forkChild(call)
  yield* TestClock.withLive(Effect.sleep(100))
  yield* Effect.promise(answered)
  yield* TestClock.withLive(untilStored(yield* Fiber.join(refused)))
  expect(as.grants("refresh_token")).toHaveLength(1)
})
