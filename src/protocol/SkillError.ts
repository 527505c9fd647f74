/** The ways in which a skill fails to load. None carries any of the skill's content. */
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { quote } from "../internal/Text.ts"
import type { Outcome } from "./RequestError.ts"

/** The server has no skill at this URI. */
export class UnknownSkill extends Schema.TaggedError<UnknownSkill>()("UnknownSkill", {
  peer: Schema.String,
  uri: Schema.String
}) {
  readonly outcome: Outcome = "refused"
  override get message(): string {
    return `${quote(this.peer)} has no skill ${quote(this.uri)}. List its skills, and use the URI of a SKILL.md.`
  }
}

const changed = "The skill may have changed: get its entry again, and review that before you load it."
const report = "Report this to the server's authors."

const remedies = {
  invalid: report,
  dynamic: "Ask the server's authors to publish digests.",
  "too-large": "Ask the server's authors to split it.",
  unlisted: "Read only the files that it lists.",
  "other-peer": "Load it with the client that gave its entry.",
  size: changed,
  digest: changed,
  frontmatter: report
}

/** A skill, or one of its files, failed a check. */
export class SkillRefused extends Schema.TaggedError<SkillRefused>()("SkillRefused", {
  peer: Schema.String,
  /** Of the skill's `SKILL.md`. */
  uri: Schema.String,
  reason: Schema.Literals(Struct.keys(remedies)),
  detail: Schema.String
}) {
  readonly outcome: Outcome = "refused"
  override get message(): string {
    return `The skill ${quote(this.uri)} of ${quote(this.peer)} failed a check: ${this.detail}. ${remedies[this.reason]}`
  }
}
