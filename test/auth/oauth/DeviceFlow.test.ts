import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Auth from "../../../src/auth/Auth.ts"
import { once, person, scenario, withSleeps } from "../Driver.ts"
import { json, offerDeviceFlow } from "../Site.ts"

/** Signs in with a browser that prefers the device flow. Gives the result, the prompts and the seconds between polls. */
const signIn = Effect.fnUntraced(function* (url: string) {
  const [prompts, waits] = [[] as Array<Auth.DevicePrompt>, [] as Array<number>]
  const { begin } = yield* Effect.provide(Auth.Browser, person)
  const result = yield* once(Auth.oauth(), url).pipe(
    Effect.provideService(Auth.Browser, { begin, showCode: (prompt) => Effect.sync(() => void prompts.push(prompt)) }),
    withSleeps((ms) => ms > 1000 && ms < 60_000 && Effect.sync(() => waits.push(ms / 1000))),
    Effect.match({ onSuccess: () => "signed in", onFailure: ({ message }) => message })
  )
  return { result, prompts, waits }
})

scenario("it polls at the server's pace, more slowly when told to or when the server is down", function* ({ as, url }) {
  const answers = ["authorization_pending", "slow_down", "authorization_pending", "temporarily_unavailable"]
  offerDeviceFlow(as, { interval: 2, user_code: "AB\u001b[2JCD" }, answers)
  const { prompts, result, waits } = yield* signIn(url)
  expect([result, waits]).toEqual(["signed in", [2, 7, 7, 12]])
  expect(prompts).toEqual([{ peer: "docs", page: new URL(`${as.origin}/enter`), code: "AB\\u001b[2JCD" }])
  expect(new URLSearchParams(as.to("/device")[0]!.body).get("resource")).toBe(url)
})

for (const [reply, answer, says] of [
  [{}, "access_denied", "answered access_denied"],
  [{}, "expired_token", "needs login: the code expired"],
  [{ expires_in: 4 }, "authorization_pending", "needs login: the code expired"]
] as const) {
  scenario(`it ends at ${answer} with ${JSON.stringify(reply)}`, function* ({ as, url }) {
    offerDeviceFlow(as, reply, [answer])
    expect((yield* signIn(url)).result).toContain(says)
    expect([as.to("/token").length, as.logins()]).toEqual([1, []])
  })
}

scenario("a client that may not use it, or a page that is not safe, gets the redirect", function* ({ as, url }) {
  offerDeviceFlow(as, { verification_uri: "javascript:void 0" })
  expect(yield* signIn(url)).toMatchObject({ result: "signed in", prompts: [] })
  yield* Auth.logout({ url })
  as.routes["/device"] = (_, response) => json(response, { error: "unauthorized_client" }, 400)
  expect(yield* signIn(url)).toMatchObject({ result: "signed in", prompts: [] })
  expect(as.logins()).toHaveLength(2)
})
