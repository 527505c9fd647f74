import { describe, expect, it } from "vitest"
import * as PeerState from "../../src/core/PeerState.ts"
import { Ambiguous } from "../../src/protocol/NegotiationError.ts"
import { LimitExceeded, TransportError, Unauthorized } from "../../src/protocol/RequestError.ts"

const unreachable = (more = {}) =>
  new TransportError({ peer: "p", reason: "unreachable", detail: "", outcome: "not-sent", ...more })
const demanded = (by) => ({ _tag: "Demanded", by })
const connected = { _tag: "Connected", session: "session", era: "modern" }
const failed = (error = unreachable(), more = {}) => ({ _tag: "Failed", error, retryInMs: 250, ...more })
const after = (events, now = 0, from = PeerState.initial(undefined)) =>
  events.reduce((state, event) => PeerState.next(state, event, now), from)
const repeated = (times, events) => Array.from({ length: times }, () => events).flat()

describe("each event, in each state", () => {
  const events = [demanded("refresh"), connected, failed(), { _tag: "Stopped" }, { _tag: "Removed" }]

  it.each([
    ["Idle", after([]), ["Connecting", "same", "same", "Idle", "Off"]],
    ["Connecting", after([demanded("call")]), ["same", "Ready", "Down", "Idle", "Off"]],
    ["Ready", after([demanded("call"), connected]), ["same", "same", "Down", "Idle", "Off"]],
    ["Down", after([demanded("call"), failed()]), ["Connecting", "same", "same", "Idle", "Off"]],
    ["Off", PeerState.initial("disabled"), ["same", "same", "same", "same", "same"]]
  ])("%s", (tag, state, expected) => {
    expect(state._tag).toBe(tag)
    const results = events.map((event) => PeerState.next(state, event, 0))
    expect(results.map((result) => (result === state ? "same" : result._tag))).toEqual(expected)
  })
})

describe("the next attempt comes", () => {
  const attempt = (error, more?) => [demanded("refresh"), failed(error, more)]
  const crash = [demanded("refresh"), connected, failed()]
  const refusal = attempt(new Ambiguous({ peer: "p", signal: { _tag: "Empty" }, wasModern: false }), {
    isProcess: true,
    retryInMs: Infinity
  })

  it.each([
    ["a second after a failed one", attempt(), { call: 1000, listing: 1000, background: 250 }],
    ["at once after a lost connection", repeated(3, crash), { call: 0, listing: 0 }],
    ["after a second in a crash loop", repeated(4, crash), { call: 1000, listing: 1000 }],
    ["at once after a 401", attempt(new Unauthorized({ peer: "p", reason: "failed", detail: "" })), { call: 0 }],
    [
      "at once when there was no room for a process",
      attempt(LimitExceeded.of("p", { processes: 1 }, "processes")),
      { call: 0 }
    ],
    ["after Retry-After", attempt(unreachable({ reason: "status", status: 429, retryAfterMs: 9000 })), { call: 9000 }],
    ["later each time for a listing of a refused process", repeated(3, refusal), { call: 1000, listing: 4000 }],
    ["within 30 seconds even then", repeated(40, refusal), { listing: 30_000, background: Infinity }]
  ])("%s", (_, events, retryAt) => {
    const down = after(events)
    expect(down.retryAt).toMatchObject({ ...retryAt, refresh: 0 })
    expect(PeerState.next(down, demanded("call"), down.retryAt.call - 1)).toBe(down)
    expect(PeerState.next(down, demanded("call"), down.retryAt.call)._tag).toBe("Connecting")
  })
})

it("a connection that lasted a second ends a crash loop", () => {
  const ready = after([...repeated(9, [demanded("refresh"), connected, failed()]), demanded("refresh"), connected])
  expect(after([failed()], 1000, ready)).toMatchObject({ crashes: 0, connections: 10, retryAt: { call: 1000 } })
})

it("a person is asked to sign in for a call, a refresh and a first listing", () => {
  const mayLogIn = (from) =>
    ["call", "refresh", "listing", "background"].filter((by) => PeerState.mayLogIn(after([demanded(by)], 5000, from)))
  expect(mayLogIn(after([]))).toEqual(["call", "refresh", "listing"])
  expect(mayLogIn(after([demanded("call"), failed()]))).toEqual(["call", "refresh"])
})
