/** What stderr shows while a verb waits: a spinner, or a progress bar. */
import * as Effect from "effect/Effect"
import type { CallOptions } from "../rpc/Call.ts"
import * as Text from "../internal/Text.ts"
import type * as Wire from "../protocol/Wire.ts"
import { Io } from "./Io.ts"

const frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
const barWidth = 20

const animate = <A, E, R>({ err }: Io, line: () => string, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> => {
  if (!err.isTerminal) return effect
  let frame = 0
  const draw = Effect.sync(() => err.statusLine(`${frames[frame++ % frames.length]} ${line()}`))
  return Effect.raceFirst(effect, Effect.forever(Effect.delay(draw, "100 millis"))).pipe(
    Effect.ensuring(Effect.sync(() => err.statusLine("")))
  )
}

/** Shows a spinner while an Effect runs, on a terminal only. */
export const spinning =
  (label: string) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | Io> =>
    Io.use((io) => animate(io, () => label, effect))

/** One report as a line. */
export const describe = ({ progress, total = 0, message = "" }: Wire.Progress, withBar: boolean): string => {
  const share = Math.min(1, Math.max(0, progress / total))
  const bar = withBar ? `[${"#".repeat(Math.round(share * barWidth)).padEnd(barWidth, "-")}] ` : ""
  return `${total > 0 ? `${bar}${Math.floor(share * 100)}%` : progress} ${Text.excerpt(message)}`.trimEnd()
}

/** Makes a request, and shows its progress: as a bar on a terminal, else as a line for each report that differs. */
export const during = <A, E>(
  label: string,
  request: (options: CallOptions) => Effect.Effect<A, E>
): Effect.Effect<A, E, Io> =>
  Io.use((io) => {
    let line = label
    const onProgress = (progress: Wire.Progress): Effect.Effect<void> =>
      Effect.suspend(() => {
        const before = line
        line = describe(progress, io.err.isTerminal)
        return io.err.isTerminal || line === before ? Effect.void : Effect.ignore(io.err.write(`progress: ${line}\n`))
      })
    return animate(io, () => line, request({ onProgress }))
  })
