/** From the shared flags to a running host, with its notices on stderr. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import * as ConfigFile from "../config/ConfigFile.ts"
import * as Naming from "../core/Naming.ts"
import * as McpHost from "../host/McpHost.ts"
import { unknownPeer } from "../host/Calls.ts"
import * as NodeMcpHost from "../node/NodeMcpHost.ts"
import * as Input from "../era/Input.ts"
import { PeerUnavailable, type UnknownPeer } from "../protocol/RoutingError.ts"
import * as ConfigPath from "./ConfigPath.ts"
import { UsageError } from "./Failure.ts"
import { Io } from "./Io.ts"
import * as Notices from "./Notices.ts"
import * as Progress from "./Progress.ts"
import * as Questions from "./Questions.ts"

/** The flags that every verb shares. */
export interface Source {
  readonly config: string | undefined
  readonly allowLegacy: ReadonlyArray<string>
  /** The verb records what the servers offer, so it uses neither pins nor saved lists. */
  readonly isRecording?: boolean
}

/** A config with the peers that a verb needs, and no others. */
export interface Selection extends ConfigFile.ConfigFile {
  /** The names that `--allow-legacy` gave. */
  readonly allowed: ReadonlyArray<string>
  /** Set if the verb is about one peer alone. */
  readonly peer?: string
}

const read = Effect.fnUntraced(function* (source: Source, path: string, only?: (name: string) => boolean) {
  const io = yield* Io
  const ask = Questions.canAsk(io) ? Questions.configInput(io) : undefined
  const file = yield* ConfigFile.read(path, { only, ask, ignorePins: source.isRecording })
  const allowed = source.allowLegacy.flatMap((value) => (file.names.includes(value) ? value : value.split(",")))
  const config = yield* Effect.mapError(
    ConfigFile.allowLegacy(file, allowed),
    ({ message }) => new UsageError({ message })
  )
  return { ...config, start: source.isRecording === true ? undefined : config.start, allowed } satisfies Selection
})

const narrow = (config: Selection, peer: string): Selection => ({
  ...config,
  peer,
  peers: Record.filter(config.peers, (_, name) => name === peer)
})

/** Every peer of the config, or those that `only` picks. */
export const all = (source: Source, only?: (name: string) => boolean): ReturnType<typeof read> =>
  Effect.flatMap(ConfigPath.locate(source.config), (path) => read(source, path, only))

/** One peer of a config that has been read, to be connected to whatever is saved. */
export const narrowTo = (config: Selection, peer: string): Effect.Effect<Selection, UnknownPeer> =>
  config.names.includes(peer)
    ? Effect.succeed(narrow({ ...config, start: undefined }, peer))
    : Effect.fail(unknownPeer(peer, config.names))

/** One peer of the config, likewise. */
export const one = Effect.fnUntraced(function* (source: Source, peer: string) {
  return yield* narrowTo(yield* all(source, (name) => name === peer), peer)
})

/** The peers that could own a tool or prompt: the one that a qualified name addresses, else all. */
export const ownersOf = Effect.fnUntraced(function* (source: Source, name: string) {
  const path = yield* ConfigPath.locate(source.config)
  if (name.includes("/")) {
    const config = yield* read(source, path, (peer) => name.startsWith(`${peer}/`))
    const address = Naming.addressed(new Set(config.names), name)
    if (address !== undefined) return narrow(config, address.peer)
  }
  const config: Selection = yield* read(source, path)
  return config
})

/** How a verb wants its host. */
export interface Options {
  /** The verb's own output says why a peer is down, so no notice need repeat it. */
  readonly explainsDown?: boolean | undefined
  /** What to answer questions with, in place of the person at the terminal. A server may list other tools for each. */
  readonly handlers?: Input.Handlers | undefined
}

/** Fails if a `required` peer is down, but only once the others have been tried, so that one run shows all to fix. */
const checkRequired = Effect.fnUntraced(function* (host: McpHost.Host, required: ReadonlyArray<string>) {
  yield* Effect.forEach(required, (name) => host.has(name, "tools"), { concurrency: "unbounded" })
  for (const { name, state, error } of (yield* host.status).peers) {
    if (state === "ready" || error === undefined || !required.includes(name)) continue
    yield* host.ready
    return yield* new PeerUnavailable({ peer: name, reason: error })
  }
})

/** Starts a host in the current scope. A peer starts when it is first needed. */
export const open = Effect.fnUntraced(function* (config: Selection, options: Options = {}) {
  const io = yield* Io
  const { explainsDown = config.peer !== undefined } = options
  const input = Input.layer(options.handlers ?? (Questions.canAsk(io) ? Questions.handlers(io) : {}))
  const services = yield* Layer.build(Layer.mergeAll(NodeMcpHost.layerPlatform, Notices.layerLogger(io), input))
  const optional = Record.map(config.peers, (entry) => ({ ...entry, options: { ...entry.options, required: false } }))
  const host = yield* McpHost.make({
    peers: ConfigFile.peers({ ...config, peers: optional }),
    // A host of one peer out of several cannot tell whose a bare name is, and must not save one as that peer's.
    collisions: config.start === "lazy" && config.peer !== undefined ? "qualify" : config.collisions,
    start: config.start === "lazy" ? "lazy" : "onDemand"
  }).pipe(Effect.provideContext(services), Progress.spinning("Connecting"))
  yield* Notices.follow(host, { allowed: config.allowed, explainsDown })
  // A verb that is about one peer reports that peer's failure itself.
  const required = Object.keys(config.peers).filter((name) => config.peers[name]?.options.required === true)
  if (config.peer === undefined) yield* Progress.spinning("Connecting")(checkRequired(host, required))
  return host
})
