/** Lines that wait for the other side to read them. Those sent in one turn of the event loop leave in few writes. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"

/** A bounded buffer with one reader. */
export interface Outbox {
  /** Answers `false`, and keeps nothing, if the line does not fit. */
  readonly offer: (line: string) => boolean
  /** How many characters are waiting. */
  readonly backlog: () => number
  /** Ends it once what is waiting has left. */
  readonly end: () => void
  /** Calls back once, with the next lines or with nothing at the end. */
  readonly take: (use: (text: string | undefined) => void) => void
  /** All that `take` would give. */
  readonly bytes: Stream.Stream<Uint8Array>
}

const encoder = new TextEncoder()
/** This much is written without waiting for the turn to end, so that the server works while the client goes on. */
const batchLength = 8192

/** A `Queue` would wake its reader a whole turn of the event loop later; this does so in a microtask. */
export const make = (capacity: number): Outbox => {
  let waiting = ""
  let ended = false
  let isWaking = false
  let linesInTurn = 0
  /** Whether the last turn that had any line had only one. */
  let wasAlone = false
  let reader: ((text: string | undefined) => void) | undefined

  const wakeNow = (): void => {
    if (reader === undefined) return
    const [use, text] = [reader, waiting]
    reader = undefined
    waiting = ""
    use(text === "" ? undefined : text)
  }

  const wakeIfDue = (): void => {
    isWaking = false
    if (linesInTurn > 0) wasAlone = linesInTurn === 1
    linesInTurn = 0
    if (waiting !== "" || ended) wakeNow()
  }

  const wakeSoon = (): void => {
    if (isWaking) return
    isWaking = true
    void Promise.resolve().then(wakeIfDue)
  }

  const take: Outbox["take"] = (use) => {
    reader = use
    if (waiting !== "" || ended) wakeSoon()
  }

  const pull = Effect.callback<readonly [Uint8Array], Cause.Done>((resume) =>
    take((text) => resume(text === undefined ? Cause.done() : Effect.succeed([encoder.encode(text)])))
  )

  return {
    offer: (line) => {
      if (waiting.length + line.length > capacity) return false
      waiting += `${line}\n`
      linesInTurn++
      // A caller who waits for each reply gains nothing by a batch, and the other side can begin while this turn ends.
      if ((wasAlone && linesInTurn === 1) || waiting.length >= batchLength) wakeNow()
      wakeSoon()
      return true
    },
    backlog: () => waiting.length,
    end: () => {
      ended = true
      wakeSoon()
    },
    take,
    bytes: Stream.fromPull(Effect.succeed(pull))
  }
}
