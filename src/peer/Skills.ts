/** Gets and loads one server's skills. A file is fetched only when it is asked for, and is given only once verified. */
import type { Skill } from "effect/ai/Skill"
import * as Effect from "effect/Effect"
import * as Base64 from "effect/encoding/Base64"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Capability from "../core/Capability.ts"
import * as SkillManifest from "../core/SkillManifest.ts"
import { mainFile, refusal, type SkillEntry } from "../core/SkillManifest.ts"
import * as Decode from "../internal/Decode.ts"
import * as Digest from "../internal/Digest.ts"
import type { JsonObject } from "../internal/Json.ts"
import { quote } from "../internal/Text.ts"
import { Code } from "../protocol/JsonRpc.ts"
import { InvalidResult, ServerError } from "../protocol/RequestError.ts"
import { type SkillRefused, UnknownSkill } from "../protocol/SkillError.ts"
import * as Wire from "../protocol/Wire.ts"
import type { CallOptions } from "../rpc/Call.ts"
import type { RawRequest } from "./Session.ts"

/** One server, with or without a host. */
export interface Server<E> {
  readonly peer: string
  readonly request: (request: RawRequest, options?: CallOptions) => Effect.Effect<JsonObject, E>
  readonly readResource: (uri: string, options?: CallOptions) => Effect.Effect<Wire.ReadResourceResult, E>
}

/** A skill whose `SKILL.md` has passed every check. Its other files are held to the entry that it was loaded from. */
export interface LoadedSkill<E> {
  readonly entry: SkillEntry
  /** The frontmatter and the instructions. Its `files` is empty, since none is fetched ahead of need. */
  readonly skill: Skill
  /** The paths of its other files. */
  readonly paths: ReadonlyArray<string>
  /** Reads one of them from the skill's own server. It has `text` if it is UTF-8, and else `blob`. */
  readonly readFile: (path: string, options?: CallOptions) => Effect.Effect<Wire.ResourceContents, E | SkillRefused>
}

const method = "skills/get"
const decodeGet = Decode.make(Schema.Struct({ skill: Wire.Skill }))
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })

/** A server's skills as entries. */
export const entriesOf = (peer: string, skills: ReadonlyArray<Wire.Skill>): ReadonlyArray<SkillEntry> =>
  skills.map((skill) => ({ ...skill, peer }))

/** The present entry of a skill, whether or not the server lists it. */
export const get = Effect.fnUntraced(function* <E>(
  { peer, request }: Server<E>,
  uri: string,
  options?: CallOptions
): Effect.fn.Return<SkillEntry, E | UnknownSkill | InvalidResult> {
  const result = yield* Effect.mapError(
    request({ capability: Capability.skills, method, params: { uri } }, { ...options, idempotent: true }),
    (error) =>
      error instanceof ServerError && error.code === Code.invalidParams ? new UnknownSkill({ peer, uri }) : error
  )
  const invalid = (detail: string) => new InvalidResult({ peer, method, detail })
  const { skill } = yield* Effect.fromResult(Result.mapError(decodeGet(result), invalid))
  return skill.uri === uri ? { ...skill, peer } : yield* invalid(`it is for another skill, ${quote(skill.uri)}`)
})

const bytesOf = ({ text, blob }: Wire.ResourceContents): Uint8Array | undefined =>
  text === undefined ? Result.getOrUndefined(Base64.decodeLenient(blob ?? "")) : new TextEncoder().encode(text)

/** The content is made anew from the bytes that were verified, so that nothing else in the reply passes for it. */
const verify = Effect.fnUntraced(function* (
  entry: SkillEntry,
  { uri, size, digest }: SkillManifest.File,
  { contents }: Wire.ReadResourceResult
): Effect.fn.Return<Wire.ResourceContents, SkillRefused> {
  const content = contents.find((each) => each.uri === uri)
  const bytes = content && bytesOf(content)
  if (content === undefined || bytes?.length !== size)
    return yield* refusal(entry, "size", `${quote(uri)} does not have the ${size} bytes that its entry gives`)
  if (`sha256:${yield* Digest.ofBytes(bytes)}` !== digest)
    return yield* refusal(entry, "digest", `${quote(uri)} does not have the digest that its entry gives`)
  const text = Result.getOrUndefined(Result.try(() => utf8.decode(bytes)))
  const { mimeType } = content
  return { uri, ...(mimeType && { mimeType }), ...(text === undefined ? { blob: Base64.encode(bytes) } : { text }) }
})

/** Fetches a skill's `SKILL.md` and nothing else, and checks it against the entry. */
export const load = Effect.fnUntraced(function* <E>(
  server: Server<E>,
  entry: SkillEntry,
  options?: CallOptions
): Effect.fn.Return<LoadedSkill<E>, E | SkillRefused> {
  if (entry.peer !== server.peer)
    return yield* refusal(entry, "other-peer", `it cannot be read from ${quote(server.peer)}`)
  const manifest = yield* Effect.fromResult(SkillManifest.of(entry))

  const readFile: LoadedSkill<E>["readFile"] = Effect.fnUntraced(function* (path, given) {
    const file = SkillManifest.find(manifest, path)
    if (file === undefined) return yield* refusal(entry, "unlisted", `its entry has no file ${quote(path)}`)
    const cached = yield* server.readResource(file.uri, given)
    // The cache may hold an earlier version of the file. A read with `meta` does not use it.
    return yield* Effect.catch(verify(entry, file, cached), () =>
      Effect.flatMap(server.readResource(file.uri, { ...given, meta: given?.meta ?? {} }), (fresh) =>
        verify(entry, file, fresh)
      )
    )
  })

  const { text } = yield* readFile(mainFile, options)
  if (text === undefined) return yield* refusal(entry, "invalid", `its ${mainFile} is not UTF-8`)
  const { parse } = yield* Effect.promise(() => import("./SkillText.ts"))
  const skill = yield* Effect.fromResult(parse(entry, text))
  return { entry, skill, paths: [...manifest.keys()].filter((path) => path !== mainFile), readFile }
})
