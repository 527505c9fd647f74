/** One named peer, from which sessions are opened again and again. It holds what outlives a connection. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import * as AuthContext from "../auth/AuthContext.ts"
import * as Capability from "../core/Capability.ts"
import * as Decode from "../internal/Decode.ts"
import type { NegotiationError } from "../protocol/NegotiationError.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import type { StepData, Step } from "../protocol/Step.ts"
import * as Wire from "../protocol/Wire.ts"
import type { Transport } from "../transport/Transport.ts"
import type { EraDeps } from "../era/Era.ts"
import { Input } from "../era/Input.ts"
import * as Negotiation from "../era/Negotiation.ts"
import * as Options from "../core/Options.ts"
import * as Rpc from "../rpc/Rpc.ts"
import * as Session from "./Session.ts"
import * as PeerCaches from "./PeerCaches.ts"
import * as Telemetry from "./Telemetry.ts"
import * as Timing from "../rpc/Timing.ts"

/** Hears all that a connection has to tell. */
export interface Observer extends Session.Observer {
  readonly step: (step: Step) => void
  /** A server's log message, and the context that it is for. */
  readonly log: (message: Wire.LogMessage, owner: string) => void
}

/** A peer that is ready to be connected to. */
export interface Connector extends Rpc.Target {
  readonly caches: PeerCaches.PeerCaches
  readonly telemetry: Telemetry.Telemetry
  /** Connects and negotiates, for the fiber's authorization context. */
  readonly open: (observer: Observer) => Effect.Effect<Session.Session, NegotiationError, Scope.Scope>
}

/** The transport of a peer that cannot be used: every connection fails with the reason. */
export const unusable = (error: InvalidConfig): Transport["Service"] => ({
  kind: "stdio",
  connect: () => Effect.fail(error)
})

const decodeLog = Decode.make(Wire.LogMessage)

/** Never fails: options that cannot be used make a connector whose every connection does. */
export const make = Effect.fnUntraced(function* (
  name: string,
  options: Options.Options,
  transport: Transport["Service"]
): Effect.fn.Return<Connector> {
  const settled = yield* Effect.result(Options.settle(name, options))
  if (Result.isFailure(settled)) {
    return yield* make(name, { required: options.required, disabled: options.disabled }, unusable(settled.failure))
  }
  const settings = settled.success
  if (settings.disabled === true)
    transport = unusable(new InvalidConfig({ peer: name, key: "disabled", detail: "The peer is never started." }))
  const clock = yield* Clock.Clock
  let lastId = 0
  const target: Rpc.Target = {
    settings,
    clock,
    transport,
    isShared: transport.kind === "stdio",
    nextId: () => ++lastId
  }
  const telemetry = Telemetry.make(name, transport.kind, clock)
  const caches = PeerCaches.make(clock, telemetry)
  const shownModern = new Set<string>()

  const open = Effect.fnUntraced(function* (observer: Observer) {
    const { key } = yield* AuthContext.Current
    const handlers = yield* Input
    const startedAt = Timing.now(clock)
    const record = (step: StepData): void => observer.step({ ...step, atMs: Timing.now(clock) - startedAt })
    let isNoisy = false
    const onNoise = (): void => {
      if (!isNoisy) observer.notice({ _tag: "Noise" })
      isNoisy = true
    }

    const connection = Rpc.open(target, onNoise).pipe(
      Effect.tapError((error) => Effect.sync(() => record({ _tag: "Failed", reason: error.message }))),
      Effect.map((rpc): EraDeps => {
        record({ _tag: "Opened" })
        const log: EraDeps["log"] = (params, origin) => {
          const message = decodeLog(params)
          // What cannot be traced to one user's call goes to the context that the connection was opened in.
          if (Result.isSuccess(message)) observer.log(message.success, rpc.ownerBehind(origin) ?? key)
        }
        return { target, rpc, handlers, notice: observer.notice, log }
      })
    )
    const { rpc, era } = yield* telemetry.negotiation(
      Negotiation.negotiate({ target, open: connection, record, key, shownModern }),
      (agreement) => agreement.era.description()
    )

    const unmet = Capability.unmet(settings, era.description())
    if (unmet !== undefined) {
      record({ _tag: "Decided", rule: unmet.message })
      return yield* unmet
    }
    const reportWants = (): void => {
      for (const capability of settings.wants ?? []) {
        if (!Capability.has(era.description().capabilities, capability))
          observer.notice({ _tag: "CapabilityMissing", capability })
      }
    }
    reportWants()
    const changed: Session.Observer["changed"] = (what) => {
      if (what === "description") reportWants()
      observer.changed(what)
    }
    const serves = target.isShared ? undefined : key
    return yield* Session.make({ target, rpc, era, caches, telemetry, serves }, { notice: observer.notice, changed })
  })

  return { ...target, caches, telemetry, open }
})
