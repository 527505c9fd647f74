/**
 * Reads a `SKILL.md`, and holds it to its entry. It loads on first use, with the YAML parser.
 *
 * `Skill.fromFiles` does not fit: it expands aliases without bound, so that 400 bytes take minutes, and it drops the
 * line break that ends a last block scalar.
 */
import { Skill } from "effect/ai/Skill"
import * as Yaml from "effect/encoding/Yaml"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { mainFile, refusal, type SkillEntry } from "../core/SkillManifest.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import type { SkillRefused } from "../protocol/SkillError.ts"

/** Parsing blocks the event loop. The fields that Agent Skills defines need a fortieth of this. */
const maxFrontmatterLength = 64 * 1024

const frontmatterBlock = /^\uFEFF?---\r?\n([^]*?\n)---[ \t]*(?:(?:\r?\n){1,2}|$)/

/** The skill, if the text has the very frontmatter that its entry has. */
export const parse = (entry: SkillEntry, text: string): Result.Result<Skill, SkillRefused> => {
  const [block, yaml] = frontmatterBlock.exec(text) ?? []
  if (block === undefined || yaml === undefined)
    return Result.fail(refusal(entry, "frontmatter", `its ${mainFile} has no frontmatter`))
  if (yaml.length > maxFrontmatterLength)
    return Result.fail(refusal(entry, "too-large", `its frontmatter has more than ${maxFrontmatterLength} characters`))

  const { frontmatter } = entry
  // The comparison walks no further than the entry goes, whatever the aliases would expand to.
  const matches = (source: string): boolean => Json.equals(frontmatter, Result.getOrUndefined(Yaml.parse(source)))
  // Servers differ on whether the last line break is part of the YAML.
  if (!matches(yaml) && !matches(yaml.replace(/\r?\n$/, "")))
    return Result.fail(refusal(entry, "frontmatter", `the frontmatter of its ${mainFile} differs from its entry`))

  return Result.mapError(
    Schema.decodeUnknownResult(Skill)({ frontmatter, instructions: text.slice(block.length), files: {} }),
    (error) => refusal(entry, "invalid", `it is no valid Agent Skill (${Text.reasonOf(error)})`)
  )
}
