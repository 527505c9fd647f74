/** Cuts a stream of bytes into lines of text, in linear time and bounded memory. */
import { Chunks } from "../../internal/Chunks.ts"

const lineFeed = 0x0a
const decoder = new TextDecoder("utf-8", { ignoreBOM: true })

/** How many bytes are kept from each end of a line that is skipped. */
const edgeBytes = 512

/**
 * Returns the function to feed chunks to, which answers `false` if a line has exceeded `maxBytes`. That line is skipped,
 * and `onSkipped` gets its start and its end.
 *
 * Only a line feed ends a line, and only whole lines are decoded, so no chunk boundary can change the result.
 */
export const make = (
  maxBytes: number,
  onLine: (line: string) => void,
  onSkipped?: (start: string, end: string) => void
): ((chunk: Uint8Array) => boolean) => {
  /** The start of a line that has not ended, or the latest bytes of one that is skipped. */
  const held = new Chunks()
  let isSkipping = false
  let skippedStart = ""

  const skip = (piece: Uint8Array): void => {
    const end = piece.indexOf(lineFeed)
    const bytes = held.take(end === -1 ? piece : piece.subarray(0, end))
    if (!isSkipping) skippedStart = decoder.decode(bytes.subarray(0, edgeBytes))
    isSkipping = end === -1
    if (isSkipping) return held.add(bytes.slice(-edgeBytes))
    onSkipped?.(skippedStart, decoder.decode(bytes.subarray(-edgeBytes)))
    feed(piece.subarray(end + 1))
  }

  // No line that lies wholly within a piece can exceed the limit, so only the one that began earlier is measured.
  const feed = (piece: Uint8Array): boolean => {
    const end = piece.lastIndexOf(lineFeed)
    const earlierLine = held.size === 0 ? 0 : held.size + (end === -1 ? piece.length : piece.indexOf(lineFeed))
    if (isSkipping || earlierLine > maxBytes) {
      const isKnown = isSkipping
      skip(piece)
      return isKnown
    }
    if (end === -1) {
      held.add(piece)
      return true
    }
    const text = decoder.decode(held.take(piece.subarray(0, end)))
    if (end + 1 < piece.length) held.add(piece.subarray(end + 1))
    for (const line of text.split("\n")) onLine(line.startsWith("\ufeff") ? line.slice(1) : line)
    return true
  }

  return (chunk) => {
    let fits = true
    for (let start = 0; start < chunk.length; start += maxBytes || 1) {
      if (!feed(chunk.length <= maxBytes ? chunk : chunk.subarray(start, start + (maxBytes || 1)))) fits = false
    }
    return fits
  }
}
