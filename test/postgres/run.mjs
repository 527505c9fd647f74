// Host processes that share nothing but one PostgreSQL, through `KeyValueStore.layerSql`.
import assert from "node:assert/strict"
import { fork } from "node:child_process"
import { once } from "node:events"
import { test } from "node:test"
import { setTimeout as sleep } from "node:timers/promises"
import * as Database from "./database.mjs"
import * as Server from "./server.mjs"

const database = Database.start()
const children = []
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL")
  database.stop()
})
const server = await Server.start()

/** Gives `ask(user, command, argument)`, which has a `stop`. */
const startReplica = async () => {
  const settings = JSON.stringify({ url: server.url, database: database.options })
  const child = fork(new URL("replica.mjs", import.meta.url), [settings])
  children.push(child)
  await once(child, "message")
  const waiting = []
  child.on("message", ({ id, value, error }) =>
    error ? waiting[id].reject(new Error(error)) : waiting[id].resolve(value)
  )
  const ask = (user, command, argument) =>
    new Promise((resolve, reject) => child.send({ id: waiting.push({ resolve, reject }) - 1, user, command, argument }))
  return Object.assign(ask, { stop: () => (child.disconnect(), once(child, "exit")) })
}

const [a, b] = [await startReplica(), await startReplica()]
const onBoth = (...args) => [a, b].map((replica) => replica(...args))
const slowDown = (ms) => Promise.all(onBoth("admin", "slowDown", ms))
const begin = async (replica, user) => server.signIn(user, await replica(user, "begin"))
const users = ["ann", "bob", "cat", "dan"]

await test("logins that begin at once on two replicas register one client, and each ends on the other", async () => {
  await slowDown(20)
  const counts = await server.counting(() =>
    Promise.all(
      users.map(async (user, n) => {
        const [first, second] = n % 2 === 0 ? [a, b] : [b, a]
        await second(user, "complete", await begin(first, user))
        assert.deepEqual(await first(user, "tools"), [`only_${user}`, "whoami"])
        assert.deepEqual(await Promise.all(onBoth(user, "whoami")), [user, user])
      })
    )
  )
  assert.deepEqual([counts.register, counts.authorization_code], [1, users.length])
})

await test("a callback that reaches both replicas at once is used once, and never by another user", async () => {
  await slowDown(50)
  const query = await begin(a, "eve")
  const counts = await server.counting(async () => {
    await assert.rejects(b("mallory", "complete", query), /^Error: CallbackRefused/)
    const ends = await Promise.allSettled(onBoth("eve", "complete", query))
    assert.deepEqual(
      ends.flatMap(({ reason }) => reason?.message.split(":")[0] ?? []),
      ["CallbackRefused"]
    )
  })
  assert.equal(counts.authorization_code, 1)
  assert.deepEqual(await Promise.all(onBoth("eve", "whoami")), ["eve", "eve"])
  await assert.rejects(b("mallory", "whoami"), /needs login/)
})

for (const [maxDelayMs, rounds] of [
  [0, 20],
  [20, 5],
  [250, 1]
]) {
  await test(`a token is refreshed once, where a query takes up to ${2 * maxDelayMs} ms`, async () => {
    await slowDown(maxDelayMs)
    const callers = users.flatMap((user) => Array(4).fill(user))
    for (let round = 0; round < rounds; round++) {
      server.expireAccessTokens()
      const counts = await server.counting(async () => {
        const answers = await Promise.all(callers.flatMap((user) => onBoth(user, "whoami")))
        assert.deepEqual(
          answers,
          callers.flatMap((user) => [user, user])
        )
      })
      assert.equal(counts.refresh_token, users.length)
    }
  })
}

await test("a login and a catalog outlive their replica, and a new one lists without a request", async () => {
  await slowDown(0)
  const old = await startReplica()
  await old("fay", "complete", await begin(old, "fay"))
  assert.deepEqual(await old("fay", "tools"), ["only_fay", "whoami"])
  const pending = await begin(old, "gus")
  await old.stop()

  const fresh = await startReplica()
  const counts = await server.counting(async () =>
    assert.deepEqual(await fresh("fay", "tools"), ["only_fay", "whoami"])
  )
  assert.deepEqual(counts, {})
  assert.deepEqual(await fresh("gus", "tools"), [])
  await fresh("gus", "complete", pending)
  assert.deepEqual(await fresh("gus", "tools"), ["only_gus", "whoami"])
})

await test("a logout on one replica holds on the other", async () => {
  await a("ann", "logout")
  await assert.rejects(b("ann", "whoami"), /needs login/)
  assert.deepEqual(await b("ann", "tools"), [])
  assert.equal(await b("bob", "whoami"), "bob")
})

await test("a login to another account on one replica reaches the other within ten seconds", async () => {
  await a("bob", "complete", server.signIn("robert", await a("bob", "begin")))
  await sleep(10_100)
  assert.equal(await b("bob", "whoami"), "robert")
  assert.deepEqual(await b("bob", "tools"), ["only_robert", "whoami"])
})

for (const child of children) if (child.connected) child.disconnect()
