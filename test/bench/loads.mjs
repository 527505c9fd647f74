// The loads that every client is put under. Run with a load's name and a client's, this measures one and prints it.
import { tmpdir } from "node:os"
import { fileURLToPath } from "node:url"
import { check } from "./clients/loops.mjs"
import { repeated, steady, targetOf, time } from "./measure.mjs"

/** What takes longer than this is not measured a second time: warming up changes nothing about it. */
const slowMs = 1000

/** Times the first `coldCount` operations of a process that has only connected and listed, and then the steady state. */
const against = (server, coldCount, warmUpMs, runOf) => async (connect) => {
  const client = await connect(await targetOf(server))
  check(await client.list(), 2000)
  const run = runOf(client)
  const cold = await time(() => run(coldCount), coldCount)
  const warm = cold.ms > slowMs ? cold : await steady(run, 400, warmUpMs)
  await client.close()
  return { cold, warm }
}

// Over HTTP the slower clients take longer to be fully compiled.
const calls = (transport, inFlight) => ({
  perSecond: true,
  run: against(
    { transport },
    1000,
    transport === "stdio" ? 600 : 1500,
    (client) => (count) => client.echo(count, inFlight)
  )
})
const listing = (server) => ({
  run: against(server, 10, 300, (client) => repeated(async () => check(await client.list(), 2000)))
})
const result = (megabytes, coldCount, server = {}) => ({
  run: against(server, coldCount, 250, (client) => repeated(() => client.blob(megabytes * 1e6)))
})

export const published = Array.from({ length: 10 }, (_, index) => {
  const [name, ...args] = [["everything"], ["filesystem", tmpdir()], ["memory"]][index % 3]
  const script = fileURLToPath(
    new URL(`../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, import.meta.url)
  )
  return { command: process.execPath, args: [script, ...args], legacy: true }
})

/** From nothing to a merged catalog of these servers. */
const startUp = async (connect) => {
  let client
  const cold = await time(async () => {
    client = await connect(...published)
    check((await client.list()) > 100, true)
  })
  await client.close()
  return { cold }
}

export const loads = {
  "stdio, 64 in flight": calls("stdio", 64),
  "stdio, one at a time": calls("stdio", 1),
  "HTTP JSON, 64 in flight": calls("json", 64),
  "HTTP JSON, one at a time": calls("json", 1),
  "HTTP SSE, 64 in flight": calls("sse", 64),
  "list 2,000 tools, unchanged": listing({}),
  "list 2,000 tools, one changed": listing({ changing: "one" }),
  "list 2,000 tools, all changed": listing({ changing: "all" }),
  "the same list over HTTP SSE": listing({ changing: "all", transport: "sse" }),
  "result of 1 MB": result(1, 10),
  "result of 1 MB over HTTP SSE": result(1, 10, { transport: "sse" }),
  "result of 50 MB": result(50, 1),
  // Effect's client has no negotiation, and these servers are legacy.
  "start ten published servers": { run: startUp, without: "effect" }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [load, client] = process.argv.slice(2)
  const { connect } = await import(`./clients/${client}.mjs`)
  console.log(JSON.stringify(await loads[load].run(connect)))
  process.exit()
}
