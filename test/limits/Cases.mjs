/**
 * What is put to the test. A case is given a scale and `measure`, which runs one trial under a deadline and prints what
 * it cost. `heapMiB` is the cap that its process runs under at full size.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import assert from "node:assert/strict"
import * as Host from "./Host.mjs"

const MiB = 1024 * 1024

/** At full size no limit is set, so these numbers also pin the defaults. A flood is of one kilobyte at a time. */
export const scales = {
  full: {
    max: {
      messageBytes: 64 * MiB,
      listItems: 50_000,
      listPages: 1000,
      inputRounds: 10,
      inputRequests: 100,
      depth: 256,
      containers: 4_000_000
    },
    flood: 60_000
  },
  small: {
    max: {
      messageBytes: MiB / 4,
      listItems: 200,
      listPages: 8,
      inputRounds: 4,
      inputRequests: 4,
      depth: 16,
      containers: 1000
    },
    flood: 200,
    isSet: true
  }
}

const assertNames = (error, limit, max) => {
  assert.deepEqual([error._tag, error.limit, error.max], ["LimitExceeded", limit, max], error.message)
  assert.match(error.message, new RegExp(`limits\\.${limit}\\b`))
}

/** Works up to a limit and is refused past it. `prepare` gives the function that tries one size. */
const ladder = (limit, heapMiB, prepare, excess) => ({
  heapMiB,
  run: Effect.fnUntraced(function* ({ max: { [limit]: max }, isSet }, measure) {
    const attempt = yield* prepare(isSet ? { [limit]: max } : undefined)
    for (const size of isSet ? [max] : [Math.ceil(max / 4), max / 2, max]) yield* measure(size, attempt(size))
    for (const size of isSet && excess !== Infinity ? [max + 1] : [max + 1, excess]) {
      assertNames(
        yield* measure(`${size}, refused`, Effect.flip(attempt(size === Infinity ? undefined : size))),
        limit,
        max
      )
    }
  })
})

const started = (script, limits) => Effect.tap(Host.make(script, limits), (host) => host.ready)

const calling = (wire, tool, argumentsOf, check) => (limits) =>
  Effect.map(
    started({ wire }, limits),
    (host) => (size) => Effect.map(host.callTool(tool, argumentsOf(size)), (result) => check?.(result, size))
  )

const large = (wire) => {
  const isWhole = ({ content }, size) => assert.ok(size - content[0].text.length < 100)
  return ladder(
    "messageBytes",
    256,
    calling(wire, "large", (size) => ({ size }), isWhole),
    Infinity
  )
}

const listing = (scriptOf) => (limits) =>
  Effect.succeed(
    Effect.fnUntraced(function* (size) {
      const host = yield* Host.make({ wire: "stdio", ...scriptOf(size) }, limits)
      const { error } = (yield* host.ready).peers[0]
      if (error !== undefined) return yield* error
      assert.equal((yield* host.tools).length, scriptOf(size).items)
    }, Effect.scoped)
  )

/** Calls pile up, and are given up, on a process that reads none of them. */
const deaf = {
  heapMiB: 192,
  run: Effect.fnUntraced(function* ({ max: { messageBytes }, isSet }, measure) {
    const host = yield* started({ wire: "stdio" }, isSet ? { messageBytes } : undefined)
    yield* host.callTool("deafen")
    const call = Effect.flip(host.callTool("large", { text: "x".repeat(messageBytes / 8) }, { callTimeout: 5 }))
    const errors = yield* measure("5 times messageBytes", Effect.replicateEffect(call, isSet ? 80 : 40))
    assertNames(errors.at(-1), "messageBytes", messageBytes)
    assert.equal(errors.at(-1).outcome, "not-sent")
  })
}

/** The server asks and asks, and reads no answer. The answers may fill `messageBytes`, so that is set low. */
const pings = (wire) => ({
  heapMiB: wire === "stdio" ? 64 : 96,
  run: Effect.fnUntraced(function* ({ flood }, measure) {
    const host = yield* started({ wire, era: "legacy" }, { messageBytes: MiB })
    // Once they do, a process loses the answers, and an HTTP server its session.
    const flooding = Effect.catchTag(
      host.callTool("flood", { what: "pings", size: flood }),
      "OutcomeUnknown",
      (error) => Effect.sync(() => assert.ok(wire !== "stdio" && /replies unread/.test(error.message), error.message))
    )
    yield* measure(flood, flooding)
  })
})

/**
 * A consumer stops reading during a flood. When it reads again it must reach the latest event, by way of no more than
 * the batch that it had in hand and a queue of `capacity`.
 */
const stalled = (wire, capacity, isLatest, flooding) => ({
  heapMiB: 64,
  run: Effect.fnUntraced(function* (scale, measure) {
    const flood = Math.max(scale.flood, 2.5 * capacity)
    const host = yield* started({ wire })
    const [resumed, caughtUp] = [yield* Deferred.make(), yield* Deferred.make()]
    let seen = 0
    const consume = Effect.fnUntraced(function* (event) {
      yield* Deferred.await(resumed)
      seen++
      if (isLatest(event, flood)) yield* Deferred.succeed(caughtUp, undefined)
    })
    const follow = (stream) => Effect.forkScoped(Stream.runForEach(stream, consume), { startImmediately: true })
    yield* measure(flood, flooding(host, flood, { follow, consume }))
    yield* Deferred.succeed(resumed, undefined)
    yield* Deferred.await(caughtUp)
    assert.ok(seen <= 2 * capacity + 2, `${seen} events were kept for a consumer that had stopped`)
  })
})

const logs = (wire) =>
  stalled(
    wire,
    1024,
    ({ data }, size) => data.startsWith(`${size} `),
    (host, size, { follow }) => Effect.andThen(follow(host.logs), host.callTool("flood", { what: "logs", size }))
  )

const progress = stalled(
  "stdio",
  4096,
  (report, size) => report.progress === size,
  // The call itself waits for its listener, so a second call tells when the flood has passed.
  Effect.fnUntraced(function* (host, size, { consume }) {
    const flooding = host.callTool("flood", { what: "progress", size }, { onProgress: consume })
    yield* Effect.forkScoped(flooding, { startImmediately: true })
    yield* host.callTool("afterFlood")
  })
)

const updates = stalled(
  "stdio",
  64,
  ({ uri }, size) => uri.startsWith(`doc:/${size}/`),
  Effect.fnUntraced(function* (host, size, { follow }) {
    const opened = yield* Deferred.make()
    yield* follow(Stream.tap(host.subscribe("server", "doc:"), () => Deferred.succeed(opened, undefined)))
    yield* Deferred.await(opened)
    yield* host.callTool("flood", { what: "updates", size })
  })
)

/** Each fallback for another capability is a new notice, and with it a change of the table. */
const noticing = (member) =>
  Effect.fnUntraced(function* (host, size, { follow }) {
    yield* follow(host[member])
    const either = { use: Effect.void, fallback: Effect.void }
    for (let index = 1; index <= size; index++) yield* host.withCapability("server", `${index}`, either)
  })
const isLastNotice = (notice, size) => notice?.capability === `${size}`

/** Every case, by name. */
export const all = {
  "messageBytes on stdio": large("stdio"),
  "messageBytes in a JSON response": large("json"),
  "messageBytes in an event stream": large("sse"),
  listItems: ladder(
    "listItems",
    128,
    listing((items) => ({ items, pages: Math.ceil(items / 5000) })),
    1e9
  ),
  listPages: ladder(
    "listPages",
    64,
    listing((pages) => ({ items: 10 * pages, pages })),
    1e9
  ),
  inputRounds: ladder(
    "inputRounds",
    64,
    calling("stdio", "ask", (rounds) => ({ rounds, questions: 1 })),
    1e9
  ),
  inputRequests: ladder(
    "inputRequests",
    64,
    calling("stdio", "ask", (questions) => ({ rounds: 1, questions })),
    50_000
  ),
  // Nearly as deep as a message within `messageBytes` can be.
  depth: ladder(
    "depth",
    192,
    calling("stdio", "deep", (size) => ({ size })),
    30e6
  ),
  containers: ladder(
    "containers",
    384,
    calling("stdio", "wide", (size) => ({ size })),
    20e6
  ),
  "a server that stops reading its stdin": deaf,
  "a flood of pings on stdio": pings("stdio"),
  "a flood of pings on HTTP": pings("sse"),
  "a flood of logs on stdio, unread": logs("stdio"),
  "a flood of logs on HTTP, unread": logs("sse"),
  "a flood of progress, unread": progress,
  "a flood of resource updates, unread": updates,
  "a flood of notices, unread": stalled("stdio", 1024, isLastNotice, noticing("notices")),
  "a flood of changes, unread": stalled(
    "stdio",
    1,
    ({ notices }, size) => isLastNotice(notices.at(-1), size),
    noticing("changes")
  )
}
