/** Resolves an entry that has a command. */
import * as Effect from "effect/Effect"
import * as Text from "../internal/Text.ts"
import { reveal, type Secret } from "../transport/Secret.ts"
import { at, expand, notExpanded, placeholder, refuse, type Resolver, text } from "./Fields.ts"
import * as Redaction from "./Redaction.ts"
import * as Variables from "./Variables.ts"

/** The process to start. */
export interface StdioEntry {
  readonly _tag: "Stdio"
  readonly command: string
  readonly args: ReadonlyArray<Secret>
  readonly env: Readonly<Record<string, Secret>>
  readonly cwd?: string | undefined
}

const environment: Resolver<Map<string, Secret>> = Effect.fnUntraced(function* (state) {
  const { server, context } = state
  const env = new Map<string, Secret>()
  for (const name of server.env_vars ?? []) {
    const value = yield* at("env_vars")(Variables.lookUp(name))
    if (value !== undefined) env.set(name, value)
    else state.ignored.push({ key: "env_vars", reason: `the variable ${Text.quote(name)} is unset or empty` })
  }
  if (server.envFile) {
    const pairs = yield* at("envFile")(context.dotEnv(yield* text(state, "envFile", server.envFile)))
    for (const [name, value] of pairs) env.set(name, Redaction.redactIfCredential(name, value))
  }
  for (const [name, template] of Object.entries(server.env ?? {})) {
    if (!/^[^=\0]+$/.test(name)) return yield* refuse("env", `Write each variable as "NAME": "value".`)
    if (template === null) {
      env.delete(name)
      continue
    }
    const value = yield* expand(state, `env.${name}`, template)
    if (value === template && placeholder.test(template)) {
      const reason = `its value is passed on as it stands, since ${notExpanded(state.dialect)}`
      state.ignored.push({ key: `env.${name}`, reason })
    }
    env.set(name, Redaction.redactIfCredential(name, value))
  }
  return env
})

/** The command, with its arguments, environment and folder. */
export const resolve: Resolver<StdioEntry> = Effect.fnUntraced(function* (state) {
  const { server, context } = state
  const [program = "", ...leading] = [server.command ?? []].flat()
  const given = (yield* text(state, "command", String(program))).trim()
  if (given === "") return yield* refuse("command", "Name the program to start.")
  const command = yield* at("command")(context.withHome(given))

  const cwd = server.cwd ? yield* at("cwd")(context.locate(yield* text(state, "cwd", server.cwd))) : context.project
  if (cwd !== undefined && (yield* context.kindOf(cwd)) !== "Directory") {
    return yield* refuse("cwd", `There is no folder ${Text.quote(cwd)}.`)
  }
  // A path may have spaces in it. It is a command line only if it is no file and its first word is a program.
  const [first = ""] = command.split(/\s/)
  if (first !== command && (yield* context.kindOf(command, cwd)) === undefined) {
    if (!/[\\/]/.test(first) || /^["']|\s-\S/.test(command) || (yield* context.kindOf(first, cwd)) === "File") {
      const detail = `This is a command line, and no shell is used. Keep only the program here, unquoted, and list the rest in "args".`
      return yield* refuse("command", detail)
    }
  }

  const env = yield* environment(state)
  const deferred = new Set(env.keys())
  const args: Array<Secret> = []
  for (const [index, template] of [...leading, ...(server.args ?? [])].entries()) {
    const key = index < leading.length ? `command.${index + 1}` : `args.${index - leading.length}`
    const value = yield* expand(state, key, template, deferred)
    const previous = args.at(-1)
    const flag = typeof previous === "string" && /^-[\w-]+$/.test(previous) ? previous : ""
    args.push(Redaction.redactIfCredential(reveal(value).startsWith("--") ? "" : flag, value))
  }
  return { _tag: "Stdio", command, args, env: Object.fromEntries(env), cwd }
})
