/** Lays text out in columns. A width of `Infinity` means a pipe, where nothing is wrapped or cut. */
import { displayWidth } from "effect/cli/CliOutput"
import { stripVTControlCharacters } from "node:util"

/** How many columns a text takes, colour aside. */
export const widthOf = (text: string): number =>
  /^[ -~]*$/.test(text) ? text.length : displayWidth(stripVTControlCharacters(text))

/** Cuts a line without colour to a width. */
export const clip = (line: string, width: number): string => {
  if (widthOf(line) <= width) return line
  let kept = ""
  for (const character of line) {
    if (widthOf(kept + character) >= width) break
    kept += character
  }
  return `${kept.trimEnd()}…`
}

/** Breaks lines at spaces. A long word, such as a path, stays whole. `first` stands in for the first line's indent. */
export const wrap = (text: string, width: number, indent = "", first = indent): string =>
  text
    .split("\n")
    .flatMap((paragraph, index) => {
      const start = index === 0 ? first : indent
      // An indented line is a command or quoted output, and must survive being copied.
      if (/^\s/.test(paragraph) || width === Infinity) return start + paragraph
      const [head = "", ...words] = paragraph.split(" ")
      const lines: Array<string> = []
      let line = start + head
      for (const word of words) {
        if (widthOf(line) + 1 + widthOf(word) <= width) line += ` ${word}`
        else {
          lines.push(line)
          line = indent + word
        }
      }
      return [...lines, line]
    })
    .map((line) => line.trimEnd())
    .join("\n")

/** Pads a cell to a width. */
const pad = (cell: string, width: number): string => cell + " ".repeat(Math.max(0, width - widthOf(cell)))

/** What becomes of a last column that does not fit. */
export type Overflow = "clip" | "wrap"

/** The text of each row. Only the last column is cut or wrapped, so that names can be copied. */
export const table = (
  rows: ReadonlyArray<ReadonlyArray<string>>,
  width: number,
  overflow: Overflow = "clip"
): Array<string> => {
  const widths: Array<number> = []
  // One very long name overflows its own row, and does not push every other row off the screen.
  const widest = Math.min(width * 0.7, 80)
  for (const row of rows) {
    row.forEach((cell, column) => {
      const own = widthOf(cell)
      widths[column] = Math.max(widths[column] ?? 0, own > widest ? 0 : own)
    })
  }
  return rows.map((row) => {
    const start = row
      .slice(0, -1)
      .map((cell, column) => `${pad(cell, widths[column] ?? 0)}  `)
      .join("")
    const room = width - widthOf(start)
    const last = row.at(-1) ?? ""
    if (overflow === "wrap") return wrap(last, width, " ".repeat(widthOf(start)), start)
    return (room < 4 ? start : start + clip(last, room)).trimEnd()
  })
}

/** Terms, each with its explanation wrapped beside it. With `break`, a word that is too long is broken too. */
export const definitions = (
  entries: ReadonlyArray<readonly [term: string, text: string]>,
  width: number,
  longWords?: "break"
): string => {
  const column = Math.max(0, ...entries.map(([term]) => widthOf(term))) + 4
  const tooLong = longWords && width < Infinity && new RegExp(`\\S{${Math.max(width - column, 10)}}(?=\\S)`, "gu")
  return entries
    .map(([term, text]) =>
      wrap(tooLong ? text.replace(tooLong, "$& ") : text, width, " ".repeat(column), pad(`  ${term}`, column))
    )
    .join("\n")
}

/** Joins the parts that are there, with a blank line between them. */
export const sections = (...parts: ReadonlyArray<string | false | undefined>): string =>
  parts.filter(Boolean).join("\n\n")

/** A count with its noun. */
export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? "" : "s"}`
