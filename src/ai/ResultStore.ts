/** Cuts a text that is too long for a model, and keeps it so that the same user's model can read on. */

/** The name of the tool that reads on. */
export const readerName = "mcp___read_result"

interface Stored {
  readonly user: string
  readonly text: string
  readonly expiresAt: number
}

/** In characters, as all lengths here. */
const maxTextLength = 16_000_000
const maxTotalLength = 64_000_000
/** A short text counts as this long, which bounds their number. */
const minLength = 16_000
const lifetimeMs = 60 * 60_000

/** Who is reading, when, and how much they may be shown. */
export interface Reader {
  readonly user: string
  readonly now: number
  readonly length: number
}

const isInsidePair = (text: string, at: number): boolean => (text.codePointAt(at - 1) ?? 0) > 0xffff

const page = (id: string, text: string, offset: number, length: number): string => {
  if (offset + length >= text.length) return text.slice(offset)
  // A provider refuses half of a surrogate pair.
  const end = offset + length + (isInsidePair(text, offset + length) ? 1 : 0)
  const next = JSON.stringify({ id, offset: end })
  return `${text.slice(offset, end)}\n[Cut at character ${end} of ${text.length}. To read on, call ${readerName} with ${next}.]`
}

/** The long results of one host's users, in memory. */
export class ResultStore {
  /** Oldest first. */
  readonly #stored = new Map<string, Stored>()

  /** The start of a text, with a marker that says how to read on. */
  cut(whole: string, { user, now, length }: Reader): string {
    const id = crypto.randomUUID()
    const end = maxTextLength - (isInsidePair(whole, maxTextLength) ? 1 : 0)
    const text =
      whole.length > maxTextLength
        ? `${whole.slice(0, end)}\n[${whole.length - end} more characters were not kept.]`
        : whole
    this.#stored.set(id, { user, text, expiresAt: now + lifetimeMs })
    this.#evict(now)
    return page(id, text, 0, length)
  }

  /** More of a text, if it is this user's and is still kept. */
  read(id: string, offset: number, { user, now, length }: Reader): string | undefined {
    this.#evict(now)
    const stored = this.#stored.get(id)
    if (stored?.user !== user) return undefined
    const { text } = stored
    if (offset >= text.length) return `[The result ends at character ${text.length}.]`
    return page(id, text, offset - (isInsidePair(text, offset) ? 1 : 0), length)
  }

  /** Room is taken from whoever holds most, so that one user cannot push out the results of the others. */
  #evict(now: number): void {
    const held = new Map<string, number>()
    let total = 0
    for (const [id, { user, text, expiresAt }] of this.#stored) {
      const length = expiresAt > now ? Math.max(text.length, minLength) : 0
      if (length === 0) this.#stored.delete(id)
      held.set(user, (held.get(user) ?? 0) + length)
      total += length
    }
    if (total <= maxTotalLength) return
    const most = Math.max(...held.values())
    const [oldest = ""] = [...this.#stored].find(([, { user }]) => held.get(user) === most) ?? []
    this.#stored.delete(oldest)
    this.#evict(now)
  }
}
