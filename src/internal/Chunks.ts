/** Collects bytes that come in pieces, in linear time and in little more memory than the bytes take. */
import * as Bytes from "effect/Bytes"

/** Each piece costs a hundred bytes, and keeps the buffer that it was cut from. So runs of small ones are joined. */
const run = { pieces: 256, bytes: 4 * 1024 * 1024 }

/** The pieces so far. */
export class Chunks {
  /** How many bytes it holds. */
  size = 0
  #pieces: Array<Uint8Array> = []
  #runLength = 0
  #sizeBeforeRun = 0

  add(piece: Uint8Array): void {
    if (piece.length === 0) return
    this.#pieces.push(piece)
    this.size += piece.length
    if (++this.#runLength < run.pieces) return
    if (this.size - this.#sizeBeforeRun < run.bytes) this.#pieces.push(Bytes.concat(this.#pieces.splice(-run.pieces)))
    this.#runLength = 0
    this.#sizeBeforeRun = this.size
  }

  /** Gives all the bytes, followed by `last`, and is then empty. A single piece is not copied. */
  take(last?: Uint8Array): Uint8Array {
    if (last !== undefined && this.size === 0) return last
    const pieces = last === undefined ? this.#pieces : [...this.#pieces, last]
    this.#pieces = []
    this.size = this.#runLength = this.#sizeBeforeRun = 0
    return (pieces.length === 1 ? pieces[0] : undefined) ?? Bytes.concat(pieces)
  }
}
