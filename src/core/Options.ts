/** What an operator says about one peer. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import type { JsonObject } from "../internal/Json.ts"
import * as Limits from "../protocol/Limits.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import type { TransportError } from "../protocol/RequestError.ts"
import * as Revision from "../protocol/Revision.ts"
import type { PeerError } from "../protocol/RoutingError.ts"
import type { Implementation, LogLevel } from "../protocol/Wire.ts"

/** Whether a server's own word about its tools is believed. Only the operator sets it. */
export type Trust = "trusted" | "untrusted"

/** The options of any peer, whatever its transport. */
export interface Options {
  /** Its name when it is used alone: in errors, in `credentials`, and for its OAuth login. In a host, its key in `peers` is its name. */
  readonly name?: string | undefined
  /** Lets this one peer be sent `initialize` after an ambiguous probe. Only `true` does. */
  readonly allowLegacy?: boolean | undefined
  /** A legacy revision, valid beside `allowLegacy`: the peer is not probed and goes straight to `initialize`. */
  readonly protocolVersion?: string | undefined
  /** The host's Layer fails if this peer's first attempt does. */
  readonly required?: boolean | undefined
  /** The peer shows in the capability table and is never started. */
  readonly disabled?: boolean | undefined
  /** On a multi-user host, one process serves all users. By default each has their own. */
  readonly shared?: boolean | undefined
  /** Capabilities without which the peer is unavailable, such as `tools` or `resources.subscribe`. */
  readonly requires?: ReadonlyArray<string> | undefined
  /** Capabilities whose absence is a notice. */
  readonly wants?: ReadonlyArray<string> | undefined
  /** Default `untrusted`. */
  readonly trust?: Trust | undefined
  /** The `serverInfo.name` that the server must report. */
  readonly serverName?: string | undefined
  /** Only these tools are listed and callable. Names are the server's own, or `<peer>/<tool>`. */
  readonly includeTools?: ReadonlyArray<string> | undefined
  /** These tools are neither listed nor callable. */
  readonly excludeTools?: ReadonlyArray<string> | undefined
  /** From a config file: the exclusions that should match a tool, each as the names it may have. */
  readonly expectedExclusions?: ReadonlyArray<ReadonlyArray<string>> | undefined
  /** The least severity of server log messages to ask for. By default none are asked for. */
  readonly logLevel?: LogLevel | undefined
  /** How long `server/discover` may go unanswered. Default 15 seconds. */
  readonly probeTimeout?: Duration.Input | undefined
  /** How long `initialize` may go unanswered. Default 10 seconds. */
  readonly legacyProbeTimeout?: Duration.Input | undefined
  /** How long a request may go without a reply or progress. Default 60 seconds. */
  readonly callTimeout?: Duration.Input | undefined
  /** How long a whole call may take, progress or not. Default 10 minutes, and for a listing `callTimeout`. */
  readonly totalTimeout?: Duration.Input | undefined
  /** In a host, it is stopped after this long with no call, and loses what state it has. By default it is not. */
  readonly idleTimeout?: Duration.Input | undefined
  /** When an unanswered probe is sent again on stdio. Default once, after 2 seconds. */
  readonly probeSchedule?: Schedule.Schedule<unknown> | undefined
  /** What is added to both probe deadlines after each attempt in a row that timed out. Default 1, 2, 4, 8 `probeTimeout`s. */
  readonly probeExtensionSchedule?: Schedule.Schedule<unknown> | undefined
  /** When a server that is busy or out of reach is probed again. Default three times, from 250 ms. */
  readonly discoverySchedule?: Schedule.Schedule<unknown, TransportError> | undefined
  /** When a lost connection or subscription is made again. Default for ever: from 250 ms to 30 seconds, jittered. */
  readonly reconnectSchedule?: Schedule.Schedule<unknown, PeerError> | undefined
  /** When a lost request that is safe to repeat is sent again. Default at once, then after 200 ms and 1 second. */
  readonly replaySchedule?: Schedule.Schedule<unknown, TransportError> | undefined
  /** When a legacy response that was cut is resumed again. Default five times, from 250 ms. */
  readonly resumeSchedule?: Schedule.Schedule<unknown, TransportError> | undefined
  /** The pauses between listings, while they fail or the server keeps announcing changes. Default 50 ms to 30 seconds. */
  readonly relistSchedule?: Schedule.Schedule<unknown> | undefined
  /** When a server that is still at work, and asks nothing, is asked again. Default at once, then 50 ms to 2 seconds. */
  readonly pollSchedule?: Schedule.Schedule<unknown> | undefined
  /** The modern revisions to accept. */
  readonly modernVersions?: ReadonlyArray<string> | undefined
  /** The legacy revisions to accept. */
  readonly legacyVersions?: ReadonlyArray<string> | undefined
  /** How the client introduces itself. */
  readonly clientInfo?: Implementation | undefined
  /** The extensions that the client declares, with their settings. */
  readonly extensions?: Readonly<Record<string, JsonObject>> | undefined
  readonly limits?: Partial<Limits.Limits> | undefined
  /** Settings that a config file held and that could not be used. Each becomes a notice. */
  readonly ignored?: ReadonlyArray<{ readonly key: string; readonly reason: string }> | undefined
}

const shareable = [
  "required",
  "logLevel",
  "probeTimeout",
  "legacyProbeTimeout",
  "callTimeout",
  "totalTimeout",
  "idleTimeout",
  "probeSchedule",
  "probeExtensionSchedule",
  "discoverySchedule",
  "reconnectSchedule",
  "replaySchedule",
  "resumeSchedule",
  "relistSchedule",
  "pollSchedule",
  "modernVersions",
  "legacyVersions",
  "clientInfo",
  "extensions",
  "limits"
] as const

/** The options that a host can set for all its peers. Whatever grants something, such as `allowLegacy`, is not one. */
export type Defaults = Pick<Options, (typeof shareable)[number]>

/** A peer's own options over a host's defaults. `limits` are combined one by one. */
export const withDefaults = <O extends Options>(options: O, defaults: Defaults): O => ({
  ...options,
  ...Object.fromEntries(shareable.map((key) => [key, options[key] ?? defaults[key]])),
  limits: { ...defaults.limits, ...options.limits }
})

type Schedules = { readonly [K in keyof Options & `${string}Schedule`]: NonNullable<Options[K]> }

/** A peer's name and options, checked and with every default in place. */
export interface Settings extends Omit<Options, keyof Schedules>, Schedules {
  readonly name: string
  readonly probeMs: number
  readonly legacyProbeMs: number
  readonly callMs: number
  readonly totalMs: number | undefined
  readonly idleMs: number
  /** Newest first. */
  readonly modernVersions: readonly [string, ...Array<string>]
  /** Newest first. */
  readonly legacyVersions: readonly [string, ...Array<string>]
  readonly clientInfo: Implementation
  readonly limits: Limits.Limits
}

const doubling = (fromMs: number, toMs: number): Schedule.Schedule<unknown> =>
  Schedule.min([Schedule.exponential(fromMs), Schedule.spaced(toMs)])

const usualSchedules: Omit<Schedules, "probeExtensionSchedule"> = {
  probeSchedule: Schedule.duration(2000),
  discoverySchedule: Schedule.upTo(Schedule.exponential(250), { times: 3 }),
  reconnectSchedule: Schedule.jittered(doubling(250, 30_000)),
  replaySchedule: Schedule.concat(Schedule.recurs(1), Schedule.upTo(Schedule.exponential(200, 5), { times: 2 })),
  resumeSchedule: Schedule.upTo(Schedule.exponential(250), { times: 5 }),
  relistSchedule: doubling(50, 30_000),
  pollSchedule: Schedule.concat(Schedule.recurs(1), doubling(50, 2000))
}

const schedulesOf = (options: Options, probeMs: number): Schedules => ({
  ...(Record.map(usualSchedules, (usual, key) => options[key] ?? usual) as typeof usualSchedules),
  probeExtensionSchedule: options.probeExtensionSchedule ?? doubling(probeMs, 8 * probeMs)
})

/** A positive duration in milliseconds. */
export const millis = (input: Duration.Input): number | undefined =>
  Option.getOrUndefined(
    Duration.fromInput(input).pipe(
      Option.map(Duration.toMillis),
      Option.filter((ms) => ms > 0)
    )
  )

/** Checks a peer's options and fills in the defaults. */
export const resolve = (name: string, options: Options): Effect.Effect<Settings, InvalidConfig> => {
  const invalid = (key: string, detail: string): Result.Result<never, InvalidConfig> =>
    Result.fail(new InvalidConfig({ peer: name, key, detail }))

  const deadline = (
    key: keyof Options & `${string}Timeout`,
    otherwise: number
  ): Result.Result<number, InvalidConfig> => {
    const ms = millis(options[key] ?? otherwise)
    return ms === undefined ? invalid(key, "Give a positive duration.") : Result.succeed(ms)
  }

  const versions = (key: keyof Options & `${string}Versions`, otherwise: ReadonlyArray<string>) => {
    const [newest, ...older] = (options[key] ?? otherwise).toSorted().reverse()
    return newest === undefined
      ? invalid(key, "Give at least one revision.")
      : Result.succeed([newest, ...older] as const)
  }

  return Effect.fromResult(
    Result.gen(function* () {
      const legacyVersions = yield* versions("legacyVersions", Revision.legacy)
      if (options.protocolVersion !== undefined && !legacyVersions.includes(options.protocolVersion)) {
        return yield* invalid(
          "protocolVersion",
          `Pin one of the legacy revisions (${legacyVersions.join(", ")}), or none.`
        )
      }
      if (options.protocolVersion !== undefined && options.allowLegacy !== true) {
        return yield* invalid("protocolVersion", `A pin skips the probe, so it needs "allowLegacy": true beside it.`)
      }
      for (const key of ["includeTools", "excludeTools", "requires", "wants"] as const) {
        if (!Array.isArray(options[key] ?? [])) return yield* invalid(key, "Give a list of names.")
      }
      const limits = { ...Limits.defaults, ...options.limits }
      for (const [key, max] of Object.entries(limits)) {
        if (!(max >= 0)) return yield* invalid(`limits.${key}`, "Give a number that is not negative.")
      }
      if (!(limits.requests >= 1)) return yield* invalid("limits.requests", "Give at least 1.")
      const probeMs = yield* deadline("probeTimeout", 15_000)
      // In V8 an object that begins with a spread gets a shape of its own, which slows every loop over many peers.
      return {
        probeMs,
        ...options,
        name,
        legacyProbeMs: yield* deadline("legacyProbeTimeout", 10_000),
        callMs: yield* deadline("callTimeout", 60_000),
        totalMs: options.totalTimeout === undefined ? undefined : yield* deadline("totalTimeout", 0),
        idleMs: yield* deadline("idleTimeout", Infinity),
        ...schedulesOf(options, probeMs),
        modernVersions: yield* versions("modernVersions", Revision.modern),
        legacyVersions,
        clientInfo: options.clientInfo ?? Revision.library,
        limits
      }
    })
  )
}
