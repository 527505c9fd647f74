/** Runs a schema's regular expressions on RE2, whose time is linear in the text whatever the pattern. */
import { RE2JS } from "re2js"

/** A compiled pattern. A match takes at most `size` operations a character. */
export interface Pattern {
  readonly size: number
  readonly test: (text: string) => boolean
}

/** Compiles one schema's patterns, each once. Gives nothing for one that RE2 cannot run or that is too large. */
export type Patterns = (source: string) => Pattern | undefined

const maxTotalSize = 50_000

const tokens = /\\.|\[(?:\\.|[^\]\\])*\]?|\{(\d+)(?:,(\d*))?\}|[^]/gs

/** The length with each counted repeat written out, as RE2 will: known before any time is spent on it. */
const expandedSize = (source: string): number => {
  const enclosing: Array<number> = []
  let total = 0
  let last = 0
  for (const [token, least, most] of source.matchAll(tokens)) {
    if (token === "(") {
      enclosing.push(total)
      total = last = 0
    } else if (token === ")") {
      last = total + 1
      total = last + (enclosing.pop() ?? 0)
    } else if (least !== undefined) {
      total += last * Number(most || least)
    } else {
      // A Unicode property stands for hundreds of ranges.
      last = token.length + (/\\p/i.test(token) ? 50 : 0)
      total += last
    }
  }
  return total
}

const compile = (source: string): Pattern | undefined => {
  try {
    // Parsed, never run: another language's syntax, such as `\A`, would be misread. Escaped punctuation is harmless.
    RegExp(
      source.replace(/\\([ -/:-@[-`{-~])/g, (_, sign: string) => `\\x${sign.charCodeAt(0).toString(16)}`),
      "u"
    )
    const compiled = RE2JS.compile(RE2JS.translateRegExp(source))
    return { size: compiled.programSize(), test: (text) => compiled.test(text) }
  } catch {
    return undefined
  }
}

/** A lookahead with no group inside it, and the anchor before it if it is the first. */
const lookahead = /(?:^\^|(?!^))\(\?([=!])((?:\\.|\[(?:\\.|[^\]\\])*\]|[^\\[()])*)\)/gsy

/** Whether a pattern has a `|` outside all groups, or closes a group that it never opened. */
const splits = (source: string): boolean => {
  let depth = 0
  for (const [token] of source.matchAll(tokens)) {
    if ((token === "|" || token === ")") && depth === 0) return true
    depth += token === "(" ? 1 : token === ")" ? -1 : 0
  }
  return false
}

/** RE2 has no lookahead, but those right after `^`, as in the usual pattern for e-mail, can each be run by itself. */
const compileWithLookaheads = (source: string): Pattern | undefined => {
  const found = [...source.matchAll(lookahead)]
  if (found.length === 0) return compile(source)
  const rest = source.slice(found.reduce((length, [whole]) => length + whole.length, 0))
  if (splits(rest)) return undefined
  const parts: Array<Pattern> = []
  for (const [, sign, body] of [...found, ["", "=", rest]]) {
    const part = compile(`^(?:${body})`)
    if (part === undefined) return undefined
    parts.push(sign === "=" ? part : { size: part.size, test: (text) => !part.test(text) })
  }
  return {
    size: parts.reduce((total, { size }) => total + size, 0),
    test: (text) => parts.every(({ test }) => test(text))
  }
}

/** A compiler for one schema, whose patterns share one allowance of size. */
export const make = (): Patterns => {
  const known = new Map<string, Pattern | undefined>()
  let left = maxTotalSize
  return (source) => {
    if (!known.has(source)) {
      const size = Math.max(source.length, expandedSize(source))
      const fits = size <= left
      if (fits) left -= size
      known.set(source, fits ? compileWithLookaheads(source) : undefined)
    }
    return known.get(source)
  }
}
