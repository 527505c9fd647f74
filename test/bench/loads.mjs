// The loads that every client is put under. Run with a load's name and a client's, this measures one and prints it.
import { tmpdir } from "node:os"
import { fileURLToPath } from "node:url"
import { check } from "./clients/loops.mjs"
import { repeated, steady, targetOf, time } from "./measure.mjs"

const against = (server, run) => async (connect) => {
  const client = await connect(await targetOf(server))
  check(await client.list(), 2000)
  // Over HTTP a second holds too few calls for the slower clients to be fully compiled.
  const isHttp = (server.transport ?? "stdio") !== "stdio"
  const result = await steady(run(client), 1000, isHttp ? 3000 : 1000)
  await client.close()
  return result
}

const calls = (transport, inFlight) => ({
  perSecond: true,
  run: against({ transport }, (client) => (count) => client.echo(count, inFlight))
})
const listing = (server) => ({
  run: against(server, (client) => repeated(async () => check(await client.list(), 2000)))
})
const result = (megabytes) => ({ run: against({}, (client) => repeated(() => client.blob(megabytes * 1e6))) })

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
  const result = await time(async () => {
    client = await connect(...published)
    check((await client.list()) > 100, true)
  })
  await client.close()
  return result
}

export const loads = {
  "stdio, 64 in flight": calls("stdio", 64),
  "stdio, one at a time": calls("stdio", 1),
  "HTTP JSON, 64 in flight": calls("json", 64),
  "HTTP JSON, one at a time": calls("json", 1),
  "HTTP SSE, 64 in flight": calls("sse", 64),
  "HTTP SSE, one at a time": calls("sse", 1),
  "list 2,000 tools, unchanged": listing({}),
  "list 2,000 tools, changed": listing({ changing: true }),
  "result of 1 MB": result(1),
  "result of 8 MB": result(8),
  "result of 50 MB": result(50),
  // Effect's client has no negotiation, and these servers are legacy.
  "start ten published servers": { run: startUp, without: "effect" }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [load, client] = process.argv.slice(2)
  const { connect } = await import(`./clients/${client}.mjs`)
  console.log(JSON.stringify(await loads[load].run(connect)))
  process.exit()
}
