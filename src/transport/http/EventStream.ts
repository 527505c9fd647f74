/**
 * Reads server-sent events from bytes, as `Sse.makeParser` does from text. That one visits each character in
 * JavaScript, which takes longer than parsing the JSON of a large result.
 */
import * as Duration from "effect/Duration"
import * as Sse from "effect/encoding/Sse"
import { Chunks } from "../../internal/Chunks.ts"
import * as Text from "../../internal/Text.ts"

const [lineFeed, carriageReturn] = [0x0a, 0x0d]
const decoder = new TextDecoder("utf-8", { ignoreBOM: true })

/** Room for the other fields of an event, and for the names of all of them. */
const fieldBytes = 1024

/** Splitting by strings is far quicker than by a pattern, and copies nothing. */
const splitLines = (text: string): Array<string> =>
  text.includes("\r")
    ? ["\r\n", "\r", "\n"].reduce((parts, ending) => parts.flatMap((part) => part.split(ending)), [text])
    : text.split("\n")

/** The reader of one stream. Only whole lines are decoded, so no chunk boundary can change an event. */
export class EventStream {
  readonly #maxBytes: number
  readonly #onEvent: (event: Sse.AnyEvent) => void
  /** The start of a line that has not ended. */
  readonly #held = new Chunks()
  /** A character to skip if the next text begins with it: at first a byte order mark, and after a CR a line feed. */
  #skippable: string | undefined = "\ufeff"
  #id: string | undefined
  #name = ""
  #data: string | undefined
  /** The length of the event from its first data on. Comments count too, since data keeps its whole chunk in memory. */
  #eventLength = 0

  constructor(maxBytes: number, onEvent: (event: Sse.AnyEvent) => void) {
    this.#maxBytes = maxBytes
    this.#onEvent = onEvent
  }

  /** Answers `false` if an event exceeds `maxBytes`. The stream must then be closed. */
  feed(chunk: Uint8Array): boolean {
    const afterLineFeed = chunk.lastIndexOf(lineFeed) + 1
    const end = chunk.includes(carriageReturn, afterLineFeed) ? chunk.lastIndexOf(carriageReturn) + 1 : afterLineFeed
    if (end > 0 && !this.#readLines(chunk.subarray(0, end))) return false
    if (end < chunk.length) this.#held.add(chunk.subarray(end))
    return this.#hasRoomFor(this.#held.size)
  }

  #hasRoomFor(lineLength: number): boolean {
    return this.#eventLength + lineLength <= this.#maxBytes + fieldBytes
  }

  #readLines(ending: Uint8Array): boolean {
    const text = decoder.decode(this.#held.take(ending))
    const lines = text.slice(text[0] === this.#skippable ? 1 : 0)
    this.#skippable = text.endsWith("\r") ? "\n" : undefined
    for (const line of splitLines(lines).slice(0, -1)) {
      if (!this.#hasRoomFor(line.length)) return false
      if (line !== "") this.#readField(line)
      else if (!this.#endEvent()) return false
    }
    return true
  }

  #readField(line: string): void {
    const colon = line.indexOf(":")
    const field = colon === -1 ? line : line.slice(0, colon)
    const value = colon === -1 ? "" : line.slice(colon + (line[colon + 1] === " " ? 2 : 1))
    if (field === "data") this.#data = this.#data === undefined ? value : `${this.#data}\n${value}`
    else if (field === "event") this.#name = value
    else if (field === "id" && !value.includes("\0")) this.#id = value
    else if (field === "retry" && /^\d+$/.test(value))
      this.#onEvent(new Sse.Retry({ duration: Duration.millis(Number(value)), lastEventId: this.#id }))
    if (this.#data !== undefined) this.#eventLength += (field === "data" ? value : line).length + 1
  }

  #endEvent(): boolean {
    const [data, event] = [this.#data, this.#name || "message"]
    this.#data = undefined
    this.#name = ""
    this.#eventLength = 0
    if (data === undefined) return true
    if (!Text.fitsIn(data, this.#maxBytes)) return false
    this.#onEvent({ _tag: "Event", id: this.#id, event, data })
    return true
  }
}
