/** Turns a file into parsed data, or says where and why it cannot. No message quotes the file, which holds secrets. */
import * as Effect from "effect/Effect"
import * as Jsonc from "effect/encoding/Jsonc"
import * as FileSystem from "effect/FileSystem"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Json from "../internal/Json.ts"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import type { Fault } from "./Fault.ts"

/** A parsed file. */
export interface Document {
  readonly root: Json.JsonObject
  /** The path of each key that an object has twice. The parser kept only the last. */
  readonly repeated: ReadonlyArray<ReadonlyArray<string>>
}

/** Whether a key serves as a comment, such as `//`, `_comment` or `$schema`. */
export const isComment = (key: string): boolean => /^[_$/#]/.test(key)

/** Whether a path of keys is `start`, or leads into it. */
export const startsWith = (path: ReadonlyArray<string>, start: ReadonlyArray<string>): boolean =>
  start.every((key, index) => path[index] === key)

/** The fault for one of `repeated`. */
export const repeatedKey = (path: ReadonlyArray<string>): Fault => ({
  key: path.join("."),
  detail: "This key is there twice. Keep one."
})

/** The advice for a file in any other encoding. */
export const saveAsUtf8 = "Save the file as UTF-8."

const unreadable: Readonly<Record<string, string>> = {
  NotFound: "There is no such file.",
  PermissionDenied: "This user may not read the file.",
  BadResource: "This is not the path of a file."
}

/** The text of a file. */
export const readText = (file: string): Effect.Effect<string, InvalidConfig, FileSystem.FileSystem> =>
  FileSystem.FileSystem.use((fs) => fs.readFileString(file)).pipe(
    Effect.mapError(({ reason }) => unreadable[reason._tag] ?? `The file cannot be read (${reason._tag}).`),
    Effect.filterOrFail(
      (text) => !text.includes("\0"),
      () => `This is UTF-16, or not text. ${saveAsUtf8}`
    ),
    Effect.mapError((detail) => new InvalidConfig({ file, detail }))
  )

const straighten = `Replace the curly quotes with straight ones (").`

/** Common mistakes, by the text before and from the place where the parser stopped. */
const mistakes: ReadonlyArray<readonly [before: RegExp, from: RegExp, advice: string]> = [
  [/^/, /^[“”„‘’]/, straighten],
  [/[“”„].*$/, /^/, straighten],
  [/^/, /^\r(?!\n)/, "Save the file with LF or CRLF line ends."],
  [/^/, /^(?![ \t\r\n])[\p{Z}\p{C}]/u, "Remove the invisible character here, such as a no-break space."],
  [/^/, /^\\/, "Write each backslash twice."],
  [/\\\w{0,5}$/, /^/, "Write each backslash twice."],
  [/^/, /^```/, "Remove the Markdown fence (```) around the text."],
  [/^\s*$/, /^#/, "A comment starts with //, and a TOML file's name must end in .toml."],
  [/^/, /^#/, "A comment starts with //."],
  [/^\s*\[$/, /^mcp_servers/, "A TOML file's name must end in .toml."],
  [/^\s*"\w+"\s*$/, /^:/, "Put { and } around the whole file."],
  [/(?:["}\]\d]|true|false)\s+$/, /^"/, "A comma is missing before this."],
  [/[{[,:]\s*$/, /^['$\w]/, "Put keys and text in double quotes."],
  [/=\s*[^\s"']+$/, /^/, "Put text in double quotes."],
  [/^/, /^\s*$/, "The file ends early: a closing quote or bracket is missing."],
  [/^/, /^\r?\n/, "Check that each quote on this line is closed."]
]

const syntaxError = (file: string, text: string, format: string, message: string): InvalidConfig => {
  const [, line = "1", column = "1"] = /at line (\d+), column (\d+)$/.exec(message) ?? []
  const lines = text.split(/(?<=\n|\r(?!\n))/, Number(line) - 1)
  const at = lines.join("").length + Number(column) - 1
  const before = text.slice(Math.max(0, at - 200), at)
  const advice = mistakes.find(([left, right]) => left.test(before) && right.test(text.slice(at)))?.[2]
  // The TOML parser quotes the value that it stopped at. Only what it expected, and keys, are safe to repeat.
  const reason = message.replace(/ at line \d+, column \d+$/, "").replace(/^((?:Invalid|Integer).*?) '.*/s, "$1")
  const detail = format === "TOML" ? `This is not valid TOML: ${reason}.` : "This is not valid JSON."
  return new InvalidConfig({ file: `${file}:${line}:${column}`, detail: advice ? `${detail} ${advice}` : detail })
}

const tokens = /\/\/[^\r\n]*|\/\*[^]*?\*\/|"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[{}[\],]/g
const passedAsText = new Set(["command", "args", "env", "environment", "headers"])

/**
 * Recovers what parsing valid JSON loses: keys that came twice, and the spelling of the numbers that a server is given
 * as text, where `3.10` is not `3.1` and a 19-digit id must keep its last digits.
 */
const recover = (text: string, root: Json.JsonObject): Document => {
  const repeated: Array<Array<string>> = []
  const open: Array<{ readonly seen: Set<string> | undefined; key: string | undefined }> = []
  const path = (): Array<string> => open.map(({ key }) => key ?? "")
  for (const [token] of text.matchAll(tokens)) {
    const inner = open.at(-1)
    if (token === "{") open.push({ seen: new Set(), key: undefined })
    else if (token === "[") open.push({ seen: undefined, key: "0" })
    else if (token === "}" || token === "]") open.pop()
    else if (inner === undefined || token.startsWith("/")) continue
    else if (token === ",") inner.key = inner.seen ? undefined : String(Number(inner.key) + 1)
    else if (inner.key === undefined) {
      inner.key = String(JSON.parse(token))
      if (inner.seen?.has(inner.key)) repeated.push(path())
      inner.seen?.add(inner.key)
    } else if (!token.startsWith('"') && String(Number(token)) !== token && passedAsText.has(open.at(-2)?.key ?? "")) {
      const holder = Json.at(root, path().slice(0, -1))
      if (Json.at(holder, [inner.key]) === Number(token)) Reflect.set(Object(holder), inner.key, token)
    }
  }
  return { root, repeated }
}

/** Reads TOML if the name ends in `.toml`, and otherwise JSON that may have comments and trailing commas. */
export const read: (file: string) => Effect.Effect<Document, InvalidConfig, FileSystem.FileSystem> = Effect.fnUntraced(
  function* (file) {
    const text = yield* readText(file)
    if (text.trim() === "") {
      return yield* new InvalidConfig({
        file,
        detail: `The file is empty. The least it can hold is {"mcpServers": {}}.`
      })
    }
    const format = /\.toml$/i.test(file) ? "TOML" : "JSON"
    const parsed =
      format === "TOML"
        ? (yield* Effect.promise(() => import("effect/encoding/Toml"))).parse(text)
        : Jsonc.parse(text, { allowTrailingComma: true })
    if (Result.isFailure(parsed)) return yield* syntaxError(file, text, format, parsed.failure.message)
    const root = parsed.success
    if (!Predicate.isObject(root) || Json.isDeeperThan(root, 100)) {
      return yield* new InvalidConfig({ file, detail: `Expected an object such as {"mcpServers": {}}.` })
    }
    return format === "TOML" ? { root, repeated: [] } : recover(text, root)
  }
)
