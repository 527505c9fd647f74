/** What a config file's entries may refer to: folders, other files, and the person at the keyboard. */
import * as Config from "effect/Config"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as FileSystem from "effect/FileSystem"
import * as Path from "effect/Path"
import * as Redacted from "effect/Redacted"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import { reveal } from "../transport/Secret.ts"
import * as Document from "./Document.ts"
import * as Redaction from "./Redaction.ts"
import type { Fault } from "./Fault.ts"
import * as Variables from "./Variables.ts"

/** A value that the file wants from the person at the keyboard: `${input:id}`. */
export interface Input {
  readonly id: string
  readonly description?: string | undefined
  /** The answer must not be echoed. */
  readonly password: boolean
}

/** Asks for an input. `undefined` means that nobody answered. */
export type Ask = (input: Input) => Effect.Effect<Redacted.Redacted | undefined>

/** What the entries of one file may refer to. */
export interface ResolveContext extends Pick<Variables.Sources, "builtIn" | "input" | "file"> {
  /** Where a program starts unless its entry says. Absent when the file belongs to no project. */
  readonly project: string | undefined
  readonly withHome: (path: string) => Effect.Effect<string, Fault>
  /** The absolute form of a path from the file. */
  readonly locate: (path: string) => Effect.Effect<string, Fault>
  /** Whether a path, which may be relative to a program's working directory, is a file or a folder. */
  readonly kindOf: (path: string, cwd?: string) => Effect.Effect<FileSystem.File.Type | undefined>
  readonly dotEnv: (path: string) => Effect.Effect<Array<readonly [string, string]>, Fault>
}

const productFolder = /^\.(?:vscode|cursor|gemini|zed|codex|opencode)$/
const projectFile = /^(?:\.mcp\.json|opencode\.jsonc?)$/
/** Relative to the home folder: that folder itself, and those in which programs keep a user's settings. */
const settingsFolder = /^(?:$|\.[^.]|(?:Library|AppData)[\\/])/

const home: Effect.Effect<string, Fault> = Variables.lookUpRequired("HOME").pipe(
  Effect.catch((fault) => Effect.mapError(Variables.lookUpRequired("USERPROFILE"), () => fault)),
  Effect.map(reveal)
)

/** Replaces a leading `~` with the home folder. */
export const withHome = (path: Path.Path, given: string): Effect.Effect<string, Fault> =>
  /^~(?:$|[\\/])/.test(given) ? Effect.map(home, (found) => path.join(found, given.slice(1))) : Effect.succeed(given)

const inputs = (root: Json.JsonObject, ask: Ask | undefined): ResolveContext["input"] => {
  const declared = [root["inputs"], Json.at(root, ["mcp", "inputs"])].flat()
  const answers = new Map<string, string>()
  return Effect.fnUntraced(function* (id) {
    const declaration = declared.find((each) => Json.at(each, ["id"]) === id)
    const text = (key: string): string | undefined => {
      const value = Json.at(declaration, [key])
      return typeof value === "string" ? value : undefined
    }
    const password = declaration === undefined || Json.at(declaration, ["password"]) === true
    if (ask !== undefined && !answers.has(id)) {
      const given = yield* ask({ id, description: text("description"), password })
      answers.set(id, given === undefined ? "" : Redacted.value(given))
    }
    const answer = answers.get(id) || text("default")
    if (answer) return password ? Redacted.make(answer) : Redaction.redactIfCredential(id, answer)
    return yield* Effect.fail({
      detail: `The input ${Text.quote(id)} got no answer. Give it on a terminal, or use \${env:NAME} in its place.`
    })
  })
}

/** The context of the file at an absolute path. */
export const make: (
  file: string,
  root: Json.JsonObject,
  options: { readonly ask?: Ask | undefined; readonly workspace?: string | undefined }
) => Effect.Effect<ResolveContext, never, FileSystem.FileSystem | Path.Path> = Effect.fnUntraced(
  function* (file, root, options) {
    const fs = yield* FileSystem.FileSystem
    const path = yield* Path.Path
    const folder = path.dirname(file)
    const personal = yield* Effect.match(home, {
      onSuccess: (found) => settingsFolder.test(path.relative(found, folder)),
      onFailure: () => false
    })
    const nested = productFolder.test(path.basename(folder))
    const owner = nested ? path.dirname(folder) : projectFile.test(path.basename(file)) ? folder : undefined
    const project = options.workspace === undefined ? (personal ? undefined : owner) : path.resolve(options.workspace)
    // A user's own file serves whichever project they are in. Taking its folder would hand servers the home folder.
    const workspace = project ?? (personal ? path.resolve() : folder)

    const locate = (given: string, base = project ?? folder): Effect.Effect<string, Fault> =>
      Effect.map(withHome(path, given), (found) => path.resolve(base, found))
    const read = (absolute: string): Effect.Effect<string, Fault> =>
      Document.readText(absolute).pipe(
        Effect.mapError((error) => ({ detail: error.message })),
        Effect.provideService(FileSystem.FileSystem, fs)
      )

    return {
      project,
      withHome: (given) => withHome(path, given),
      locate: (given) => locate(given),
      builtIn: new Map([
        ["userHome", home],
        ["workspaceFolder", Effect.succeed(workspace)],
        ["workspaceFolderBasename", Effect.succeed(path.basename(workspace))],
        ["pathSeparator", Effect.succeed(path.sep)],
        ["/", Effect.succeed(path.sep)]
      ]),
      input: inputs(root, options.ask),
      file: (given) =>
        locate(given, folder).pipe(
          Effect.flatMap(read),
          Effect.filterOrFail(
            (text) => text.trim() !== "",
            () => ({ detail: `The file ${Text.quote(given)} is empty.` })
          ),
          Effect.map((text) => Redacted.make(text.trim()))
        ),
      kindOf: (given, cwd = ".") =>
        Effect.match(fs.stat(path.resolve(cwd, given)), { onSuccess: ({ type }) => type, onFailure: () => undefined }),
      dotEnv: Effect.fnUntraced(function* (given) {
        const text = yield* Effect.flatMap(locate(given), read)
        const provider = ConfigProvider.fromDotEnvContents(text, { preserveEmptyStrings: true })
        // A provider cannot list its names, so it is asked about each word that starts a line.
        const names = Array.from(text.matchAll(/^[ \t]*(?:export[ \t]+)?([\w.-]+)/gm), ([, name = ""]) => name)
        const found: Array<readonly [string, string]> = []
        for (const name of names) {
          const value = yield* Effect.orElseSucceed(Config.String(name).parse(provider), () => undefined)
          if (value !== undefined) found.push([name, value])
        }
        return found
      })
    }
  }
)
