/** Checks a skill's entry, and finds its files there. Nothing is fetched. */
import * as Result from "effect/Result"
import * as Decode from "../internal/Decode.ts"
import { quote } from "../internal/Text.ts"
import { SkillRefused } from "../protocol/SkillError.ts"
import * as Wire from "../protocol/Wire.ts"

/** A skill's entry, with the peer that gave it. Only `peer` and `uri` together identify a skill. */
export type SkillEntry = Wire.Skill & { readonly peer: string }

/** What an entry says of one file. */
export type File = Exclude<Wire.Skill["resources"], "dynamic">[number]

/** The files of a skill, by their paths in its folder. */
export type Manifest = ReadonlyMap<string, File>

/** The file that every skill has. */
export const mainFile = "SKILL.md"

/** The extension's own limits, which every host must support. */
const maxFiles = 512
const maxBytes = 16 * 1024 * 1024

/** The error for a skill that failed a check. */
export const refusal = ({ peer, uri }: SkillEntry, reason: SkillRefused["reason"], detail: string): SkillRefused =>
  new SkillRefused({ peer, uri, reason, detail })

/** The start that the URIs of all of a skill's files share, given that of its `SKILL.md`. */
export const folderOf = (uri: string): string => uri.slice(0, -mainFile.length)

/** A segment that could leave the folder, here or where an application writes the file. */
const unsafeSegment = /^\.{0,2}$|^[a-z]:|[/\\\p{Cc}]/iu

/** The decoded path of a URI inside a folder, if it is inside. */
const pathIn = (folder: string, uri: string): string | undefined => {
  if (!uri.startsWith(folder)) return undefined
  const segments = Result.getOrUndefined(Result.try(() => uri.slice(folder.length).split("/").map(decodeURIComponent)))
  return segments?.some((segment) => unsafeSegment.test(segment)) ? undefined : segments?.join("/")
}

const decodeSkill = Decode.make(Wire.Skill)

/** The manifest of an entry that may be loaded. The entry may come from an application's store. */
export const of = (entry: SkillEntry): Result.Result<Manifest, SkillRefused> => {
  const { uri, frontmatter, resources } = entry
  const invalid = (detail: string) => Result.fail(refusal(entry, "invalid", detail))
  const tooLarge = (detail: string) => Result.fail(refusal(entry, "too-large", detail))
  const decoded = decodeSkill(entry)
  if (Result.isFailure(decoded)) return invalid(`its entry is malformed (${decoded.failure})`)
  if (!uri.endsWith(`/${frontmatter.name}/${mainFile}`))
    return invalid(`its URI does not end in its name and ${mainFile}`)
  if (resources === "dynamic")
    return Result.fail(refusal(entry, "dynamic", "its content is generated, so it cannot be verified"))
  if (resources.length > maxFiles) return tooLarge(`it has more than ${maxFiles} files`)

  const manifest = new Map<string, File>()
  let bytes = 0
  for (const file of resources) {
    const path = pathIn(folderOf(uri), file.uri)
    if (path === undefined) return invalid(`${quote(file.uri)} is not a file in its folder`)
    if (manifest.has(path)) return invalid(`${quote(path)} is listed twice`)
    if (!/^sha256:[0-9a-f]{64}$/.test(file.digest)) return invalid(`${quote(path)} has no SHA-256 digest`)
    if (!Number.isInteger(file.size) || file.size < 0) return invalid(`${quote(path)} has no size in bytes`)
    if ((bytes += file.size) > maxBytes) return tooLarge(`it has more than ${maxBytes} bytes`)
    manifest.set(path, { ...file })
  }
  return manifest.get(mainFile)?.uri === uri ? Result.succeed(manifest) : invalid(`its ${mainFile} is not listed`)
}

/** The file that a reference in a skill means, which is relative to its folder and may be percent-encoded. */
export const find = (manifest: Manifest, reference: string): File | undefined => {
  const path = reference.replace(/^\.\//, "")
  return manifest.get(path) ?? manifest.get(pathIn("", path) ?? path)
}
