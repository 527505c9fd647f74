/** Turns a checked entry into what a peer is made from: variables expanded, paths absolute, credentials hidden. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import type { OAuthOptions } from "../auth/Auth.ts"
import { scopesOf } from "../auth/WwwAuthenticate.ts"
import type { Options } from "../core/Options.ts"
import type { InvalidConfig } from "../protocol/NegotiationError.ts"
import * as Text from "../internal/Text.ts"
import * as ConfigSchema from "./ConfigSchema.ts"
import * as Dialect from "./Dialect.ts"
import * as Secret from "./Secret.ts"
import type { Checked, Fault, Unused } from "./Server.ts"
import type { ResolveContext } from "./ResolveContext.ts"
import * as Variables from "./Variables.ts"

interface Stdio {
  readonly _tag: "Stdio"
  readonly command: string
  readonly args: ReadonlyArray<Secret.Value>
  readonly env: Readonly<Record<string, Secret.Value>>
  readonly cwd?: string | undefined
}

interface Http {
  readonly _tag: "Http"
  readonly url: Secret.Value
  readonly headers: Readonly<Record<string, Redacted.Redacted>>
  /** Absent when the entry has its own `Authorization` header, or says `"oauth": false`. */
  readonly oauth?: OAuthOptions | undefined
}

/** One server of a config file. */
export type Entry = (
  | Stdio
  | Http
  | { readonly _tag: "Disabled" }
  | { readonly _tag: "Invalid"; readonly error: InvalidConfig }
) & { readonly options: Options }

/** One entry while it is being resolved. */
interface Reading {
  readonly server: ConfigSchema.Server
  readonly dialect: Dialect.Dialect
  readonly around: ResolveContext
  readonly unused: Array<Unused>
}

type Resolver<A> = (reading: Reading) => Effect.Effect<A, Fault>

const refuse = (key: string, detail: string): Effect.Effect<never, Fault> => Effect.fail({ key, detail })

const at =
  (key: string) =>
  <A>(effect: Effect.Effect<A, Fault>): Effect.Effect<A, Fault> =>
    Effect.mapError(effect, ({ detail }) => ({ key, detail }))

const expand = (
  { around, dialect }: Reading,
  key: string,
  value: string | number | boolean,
  deferred?: ReadonlySet<string>
): Effect.Effect<Secret.Value, Fault> =>
  Variables.expand(String(value), { ...around, syntaxes: dialect.variables, deferred }).pipe(
    Effect.filterOrFail(
      (expanded) => !Secret.reveal(expanded).includes("\0"),
      () => ({ detail: "Remove the NUL character." })
    ),
    at(key)
  )

const text = (reading: Reading, key: string, value: string): Effect.Effect<string, Fault> =>
  Effect.map(expand(reading, key, value), Secret.reveal)

const optional = <A, B>(
  value: A | undefined,
  resolve: (value: A) => Effect.Effect<B, Fault>
): Effect.Effect<B | undefined, Fault> => (value === undefined ? Effect.undefined : resolve(value))

const texts = (
  reading: Reading,
  key: string,
  values: ReadonlyArray<string> | undefined
): Effect.Effect<Array<string> | undefined, Fault> =>
  optional(values, (all) => Effect.forEach(all, (value) => text(reading, key, value)))

/** A whole value that some product would take for a variable. */
const placeholder = /^(?:Bearer )?(?:\$[A-Z_][A-Z\d_]*|\$\{[\w:]+\}|\{env:\w+\})$/

const notExpanded = ({ variables }: Dialect.Dialect): string =>
  variables.length === 0
    ? "this kind of file has no variables"
    : `this kind of file writes a variable as ${variables.includes("{}") ? "{env:NAME}" : "${NAME}"}`

const environment: Resolver<Map<string, Secret.Value>> = Effect.fnUntraced(function* (reading) {
  const { server, around } = reading
  const env = new Map<string, Secret.Value>()
  for (const name of server.env_vars ?? []) {
    const value = yield* at("env_vars")(Variables.lookUp(name))
    if (value !== undefined) env.set(name, value)
    else reading.unused.push({ key: "env_vars", reason: `the variable ${Text.quote(name)} is unset or empty` })
  }
  if (server.envFile) {
    const pairs = yield* at("envFile")(around.dotEnv(yield* text(reading, "envFile", server.envFile)))
    for (const [name, value] of pairs) env.set(name, Secret.guard(name, value))
  }
  for (const [name, template] of Object.entries(server.env ?? {})) {
    if (!/^[^=\0]+$/.test(name)) return yield* refuse("env", `Write each variable as "NAME": "value".`)
    if (template === null) {
      env.delete(name)
      continue
    }
    const value = yield* expand(reading, `env.${name}`, template)
    if (value === template && placeholder.test(template)) {
      const reason = `its value is passed on as it stands, since ${notExpanded(reading.dialect)}`
      reading.unused.push({ key: `env.${name}`, reason })
    }
    env.set(name, Secret.guard(name, value))
  }
  return env
})

const stdio: Resolver<Stdio> = Effect.fnUntraced(function* (reading) {
  const { server, around } = reading
  const [program = "", ...leading] = [server.command ?? []].flat()
  const given = (yield* text(reading, "command", String(program))).trim()
  if (given === "") return yield* refuse("command", "Name the program to start.")
  const command = yield* at("command")(around.withHome(given))

  const cwd = server.cwd ? yield* at("cwd")(around.locate(yield* text(reading, "cwd", server.cwd))) : around.project
  if (cwd !== undefined && (yield* around.kindOf(cwd)) !== "Directory") {
    return yield* refuse("cwd", `There is no folder ${Text.quote(cwd)}.`)
  }
  // A path may have spaces in it. It is a command line only if it is no file and its first word is a program.
  const [first = ""] = command.split(/\s/)
  if (first !== command && (yield* around.kindOf(command, cwd)) === undefined) {
    if (!/[\\/]/.test(first) || /^["']|\s-\S/.test(command) || (yield* around.kindOf(first, cwd)) === "File") {
      const detail = `This is a command line, and no shell is used. Keep only the program here, unquoted, and list the rest in "args".`
      return yield* refuse("command", detail)
    }
  }

  const env = yield* environment(reading)
  const deferred = new Set(env.keys())
  const args: Array<Secret.Value> = []
  for (const [index, template] of [...leading, ...(server.args ?? [])].entries()) {
    const key = index < leading.length ? `command.${index + 1}` : `args.${index - leading.length}`
    const value = yield* expand(reading, key, template, deferred)
    const previous = args.at(-1)
    const flag = typeof previous === "string" && /^-[\w-]+$/.test(previous) ? previous : ""
    args.push(Secret.guard(Secret.reveal(value).startsWith("--") ? "" : flag, value))
  }
  return { _tag: "Stdio", command, args, env: Object.fromEntries(env), cwd }
})

const headersOf: Resolver<Map<string, Redacted.Redacted>> = Effect.fnUntraced(function* (reading) {
  const { server } = reading
  const headers = new Map<string, Redacted.Redacted>()
  const add = (key: string, name: string, given: Secret.Value): Effect.Effect<void, Fault> => {
    const value = Secret.reveal(given).trim()
    // A bad name is not repeated: it is often the whole header, token included.
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return refuse("headers", `Write each header as "Name": "value".`)
    if (/[^\t -~]/.test(value))
      return refuse(key, "A header holds one line of ASCII. Remove line breaks, no-break spaces and the like.")
    if (/^(?:Bearer|Basic|Token)?$/i.test(value) && Secret.isLikely(name, value)) {
      return refuse(key, "The token is empty. Give one, or remove the header.")
    }
    if (placeholder.test(value)) return refuse(key, `This would be sent as it stands: ${notExpanded(reading.dialect)}.`)
    for (const other of headers.keys()) if (other.toLowerCase() === name.toLowerCase()) headers.delete(other)
    headers.set(name, Redacted.make(value))
    return Effect.void
  }
  for (const [name, template] of Object.entries(server.headers ?? {})) {
    if (template !== null) yield* add(`headers.${name}`, name, yield* expand(reading, `headers.${name}`, template))
  }
  for (const [name, variable] of Object.entries(server.env_http_headers ?? {})) {
    const key = `env_http_headers.${name}`
    yield* add(key, name, yield* at(key)(named(variable)))
  }
  if (server.bearer_token_env_var !== undefined) {
    const token = yield* at("bearer_token_env_var")(named(server.bearer_token_env_var))
    yield* add("bearer_token_env_var", "Authorization", Variables.join(["Bearer ", token]))
  }
  return headers
})

/** People paste the token itself where its variable's name belongs, and the error must not repeat it. */
const named = (variable: string): Effect.Effect<Secret.Value, Fault> =>
  Effect.mapError(Variables.demand(variable), (fault) =>
    /^[A-Z_][A-Z\d_]*$/.test(variable) ? fault : { detail: "Give the name of a variable that is set, not its value." }
  )

const signIn: Resolver<OAuthOptions | undefined> = Effect.fnUntraced(function* (reading) {
  const { oauth = true } = reading.server
  if (typeof oauth === "boolean") return oauth ? {} : undefined
  if (oauth.enabled === false) return undefined
  const field = (key: "clientId" | "clientSecret" | "clientMetadataUrl" | "issuer" | "redirectUri") =>
    // `${NAME:-}` is how a file leaves one of these to the environment, so an empty one is not set.
    optional(oauth[key], (value) => Effect.map(text(reading, `oauth.${key}`, value), (found) => found || undefined))
  const callback = oauth.callbackPort === undefined ? undefined : `http://localhost:${oauth.callbackPort}/callback`
  const secret = yield* field("clientSecret")
  const scopes = yield* texts(reading, "oauth.scopes", oauth.scopes === undefined ? undefined : [oauth.scopes].flat())
  return {
    clientId: yield* field("clientId"),
    clientSecret: secret ? Redacted.make(secret) : undefined,
    clientMetadataUrl: yield* field("clientMetadataUrl"),
    issuer: yield* field("issuer"),
    redirectUri: (yield* field("redirectUri")) ?? callback,
    scopes: scopes?.flatMap(scopesOf)
  }
})

const http: Resolver<Http> = Effect.fnUntraced(function* (reading) {
  const given = yield* expand(reading, "url", reading.server.url ?? "")
  const url = Secret.reveal(given).trim()
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    return yield* refuse("url", "Give a whole address that starts with https:// or http://.")
  }
  if (/\p{C}/u.test(url)) return yield* refuse("url", "Remove the invisible character in this address.")
  if (/\$\{|\{env:/.test(url))
    return yield* refuse("url", `This would be sent as it stands: ${notExpanded(reading.dialect)}.`)
  // Hosted servers put keys in the query, or in a long piece of the path.
  const secret = Redacted.isRedacted(given) || /[?@]|[^/]\/[\w=-]{24}/.test(url)
  const headers = yield* headersOf(reading)
  const authorized = [...headers.keys()].some((name) => name.toLowerCase() === "authorization")
  return {
    _tag: "Http",
    url: secret ? Redacted.make(url) : url,
    headers: Object.fromEntries(headers),
    oauth: authorized ? undefined : yield* signIn(reading)
  }
})

const optionsOf: Resolver<Options> = Effect.fnUntraced(function* (reading) {
  const { server, dialect, unused } = reading
  const fromSeconds = (seconds: number | undefined): number | undefined => seconds && seconds * 1000
  const startup = fromSeconds(server.startup_timeout_sec) ?? server.startup_timeout_ms
  const callTimeout =
    server.callTimeoutMs ?? fromSeconds(server.tool_timeout_sec) ?? Dialect.timeoutMs(dialect, server.timeout)
  if (server.timeout !== undefined && callTimeout === undefined) {
    unused.push({ key: "timeout", reason: `its unit cannot be known, so give "callTimeoutMs"` })
  }
  // A pattern would match nothing, and leave exposed what it was meant to withhold.
  const tools = (key: "includeTools" | "excludeTools") =>
    Effect.filterOrFail(
      texts(reading, key, server[key]),
      (names) => !names?.some((name) => name.includes("*")),
      (): Fault => ({ key, detail: "Name each tool: * is no wildcard." })
    )
  if (server.trust === true) unused.push({ key: "trust", reason: `only "trusted" grants trust here` })
  return {
    allowLegacy: server.allowLegacy,
    protocolVersion: server.protocolVersion,
    required: server.required,
    requires: yield* texts(reading, "requires", server.requires),
    wants: yield* texts(reading, "wants", server.wants),
    trust: typeof server.trust === "string" ? server.trust : undefined,
    serverName: yield* optional(server.serverName, (name) => text(reading, "serverName", name)),
    includeTools: yield* tools("includeTools"),
    excludeTools: yield* tools("excludeTools"),
    logLevel: server.logLevel,
    probeTimeout: server.probeTimeoutMs ?? startup,
    legacyProbeTimeout: server.legacyProbeTimeoutMs ?? startup,
    callTimeout,
    totalTimeout: server.totalTimeoutMs,
    limits: server.limits
  }
})

const keysOf = {
  stdio: ["command", "args", "env", "envFile", "env_vars", "cwd"],
  http: ["url", "headers", "env_http_headers", "bearer_token_env_var", "oauth"]
} as const

const isBlank = (value: unknown): boolean =>
  !value || (Predicate.isObjectOrArray(value) && Object.keys(value).length === 0)

/** Resolves an entry that is switched on. */
export const resolve = (
  { server, spelt, ...checked }: Checked,
  dialect: Dialect.Dialect,
  around: ResolveContext
): Effect.Effect<Entry, Fault> =>
  Effect.gen(function* () {
    if (server.type === undefined && isBlank(server.command) === isBlank(server.url)) {
      return yield* refuse("command", `Give either "command" or "url", and not both.`)
    }
    const local = server.type ? ConfigSchema.localTypes.some((type) => type === server.type) : isBlank(server.url)
    const unused = keysOf[local ? "http" : "stdio"]
      .filter((key) => !isBlank(server[key]))
      .map((key): Unused => ({ key, reason: `it does not apply to a server with a ${local ? "command" : "URL"}` }))
    const reading: Reading = { server, dialect, around, unused }
    const options = yield* optionsOf(reading)
    const transport = local ? yield* stdio(reading) : yield* http(reading)
    const ignored = [...checked.unused, ...unused.map(({ key, reason }) => ({ key: spelt(key), reason }))]
    return { ...transport, options: { ...options, ignored } }
  }).pipe(Effect.mapError(({ key, detail }) => ({ key: key && spelt(key), detail })))
