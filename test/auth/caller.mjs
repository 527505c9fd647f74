// Calls the tool of the server at argv[2] twice, with the tokens in the folder argv[3], and prints both answers.
// Its clock runs argv[4] times as fast as the real one.
import { Auth, McpHost, Peer } from "effect-mcp-host"
import { NodeHttp, NodeTokenStore } from "effect-mcp-host/node"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

const [url, directory, speed] = process.argv.slice(2)

const real = Effect.runSync(Clock.Clock)
const now = () => Date.now() * speed
const nanos = () => real.monotonicTimeNanosUnsafe() * BigInt(speed)
const clock = {
  currentTimeMillisUnsafe: now,
  currentTimeMillis: Effect.sync(now),
  currentTimeNanosUnsafe: () => real.currentTimeNanosUnsafe(),
  currentTimeNanos: real.currentTimeNanos,
  monotonicTimeNanosUnsafe: nanos,
  monotonicTimeNanos: Effect.sync(nanos),
  sleep: (duration) => real.sleep(Duration.divideUnsafe(duration, Number(speed)))
}

const Mcp = McpHost.layer({ peers: { docs: Peer.http({ url, auth: Auth.oauth(), probeTimeout: "2 minutes" }) } }).pipe(
  Layer.provide([NodeHttp.layer, NodeTokenStore.layer({ directory })])
)

const twice = McpHost.McpHost.use((host) => Effect.replicateEffect(host.callTool("docs/whoami"), 2))
const results = await Effect.runPromise(twice.pipe(Effect.provide(Mcp), Effect.provideService(Clock.Clock, clock)))
console.log(JSON.stringify(results.map(({ content }) => content[0].text)))
