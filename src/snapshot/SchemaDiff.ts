/** Compares two versions of a tool's JSON Schema. A change is safe only if a rule here says so. */
import * as Predicate from "effect/Predicate"
import * as Json from "../internal/Json.ts"
import * as LargeNumber from "../internal/LargeNumber.ts"
import * as Text from "../internal/Text.ts"
import * as Canonical from "../internal/Canonical.ts"
import type { Report, Severity } from "./Difference.ts"
import { child, describe, members, review, show } from "./Difference.ts"

/** A caller writes the input and reads the output, so what breaks one is safe for the other. */
export type Direction = "input" | "output"

interface Walk {
  readonly direction: Direction
  readonly report: Report
  /** Reports the changes inside `$defs`. */
  readonly reportDefinition: Report
}

/** One keyword that differs, or may, between two schemas. */
interface KeywordChange {
  readonly keyword: string
  readonly path: string
  readonly before: unknown
  readonly after: unknown
}

/** Reports a keyword's changes, or returns false if it cannot classify them. */
type Rule = (walk: Walk, change: KeywordChange) => boolean

const severityOf = ({ direction }: Walk, effect: "narrowed" | "widened"): Severity =>
  (effect === "narrowed") === (direction === "input") ? "breaking" : "safe"

const reportEffect = (
  walk: Walk,
  { keyword, path, before, after }: KeywordChange,
  effect: "narrowed" | "widened"
): true => {
  walk.report(severityOf(walk, effect), path, describe(keyword, before, after))
  return true
}

/** A keyword that only ever rules values out, so adding it narrows and removing it widens. */
const constraint: Rule = (walk, change) =>
  (change.before === undefined) !== (change.after === undefined) &&
  reportEffect(walk, change, change.before === undefined ? "narrowed" : "widened")

const bound =
  (side: "lower" | "upper", unbounded: number): Rule =>
  (walk, change) => {
    const { before = unbounded, after = unbounded } = change
    if (!LargeNumber.isNumeric(before) || !LargeNumber.isNumeric(after)) return false
    const order = LargeNumber.compare(after, before)
    return order === 0 || reportEffect(walk, change, order > 0 === (side === "lower") ? "narrowed" : "widened")
  }

/** The items of `items` that `others` lacks, whatever the order of either. */
const without = (items: ReadonlyArray<unknown>, others: ReadonlyArray<unknown>): Array<unknown> => {
  const keys = new Set(others.map((other) => Canonical.key(other)))
  return items.filter((item) => !keys.has(Canonical.key(item)))
}

const reportChoices = (walk: Walk, change: KeywordChange, lost: Array<unknown>, gained: Array<unknown>): true => {
  const say = (verb: string, items: Array<unknown>) => `"${change.keyword}" ${verb} allows ${Text.some(items, show)}.`
  if (lost.length > 0) walk.report(severityOf(walk, "narrowed"), change.path, say("no longer", lost))
  if (gained.length > 0) walk.report(severityOf(walk, "widened"), change.path, say("now", gained))
  return true
}

const choices: Rule = (walk, change) => {
  const [before, after] = [change.before, change.after].map((value) =>
    change.keyword === "const" ? (value === undefined ? value : [value]) : value
  )
  if (!Array.isArray(before) || !Array.isArray(after)) return constraint(walk, change)
  return reportChoices(walk, change, without(before, after), without(after, before))
}

const types: Rule = (walk, change) => {
  if (change.before === undefined || change.after === undefined) return constraint(walk, change)
  const before: Array<unknown> = [change.before].flat()
  const after: Array<unknown> = [change.after].flat()
  const covered = (names: Array<unknown>) => (names.includes("number") ? [...names, "integer"] : names)
  const narrowed = without(before, covered(after)).length > 0
  const widened = without(after, covered(before)).length > 0
  if (!narrowed && !widened) return true
  if (narrowed !== widened) return reportEffect(walk, change, narrowed ? "narrowed" : "widened")
  walk.report("breaking", change.path, describe("type", change.before, change.after))
  return true
}

/** A subschema that, when absent, accepts everything. */
const subschema: Rule = (walk, { path, before = true, after = true }) => {
  compare(walk, path, before, after)
  return true
}

const branches: Rule = (walk, change) => {
  const { keyword, path, before, after } = change
  if (!Array.isArray(before) || !Array.isArray(after)) return false
  const lost = without(before, after)
  const gained = without(after, before)
  if (lost.length === 1 && gained.length === 1) {
    compare(walk, `${path}[${after.indexOf(gained[0])}]`, lost[0], gained[0])
    return true
  }
  if (lost.length === 0 && gained.length === 0) return true
  return keyword === "anyOf" && (lost.length === 0 || gained.length === 0) && reportChoices(walk, change, lost, gained)
}

/** Each definition is compared once, where it stands, so references cost nothing and cannot loop. */
const definitions: Rule = (walk, { path, before = {}, after = {} }) => {
  if (!Json.isObject(before) || !Json.isObject(after)) return false
  const inner = { ...walk, report: walk.reportDefinition }
  for (const [name, was, now] of members(before, after)) {
    if (was === undefined) inner.report("safe", child(path, name), `The definition ${Text.quote(name)} was added.`)
    else if (now === undefined) review(inner.report, path, name, was, now)
    else compare(inner, child(path, name), was, now)
  }
  return true
}

const rules = new Map<string, Rule>([
  ["type", types],
  ["enum", choices],
  ["const", choices],
  ["pattern", constraint],
  ["multipleOf", constraint],
  ["minimum", bound("lower", -Infinity)],
  ["exclusiveMinimum", bound("lower", -Infinity)],
  ["minLength", bound("lower", 0)],
  ["minItems", bound("lower", 0)],
  ["minProperties", bound("lower", 0)],
  ["maximum", bound("upper", Infinity)],
  ["exclusiveMaximum", bound("upper", Infinity)],
  ["maxLength", bound("upper", Infinity)],
  ["maxItems", bound("upper", Infinity)],
  ["maxProperties", bound("upper", Infinity)],
  ["items", subschema],
  ["additionalProperties", subschema],
  ["anyOf", branches],
  ["allOf", branches],
  ["$defs", definitions],
  ["definitions", definitions]
])

const fieldsOf = ({ properties = {}, required = [] }: Json.JsonObject) =>
  Json.isObject(properties) && Array.isArray(required) && required.every(Predicate.isString)
    ? { properties, required: new Set(required) }
    : undefined

/** `properties` and `required` together, so that one change to a field is one line. */
const compareFields = (walk: Walk, path: string, before: Json.JsonObject, after: Json.JsonObject): boolean => {
  const was = fieldsOf(before)
  const now = fieldsOf(after)
  if (was === undefined || now === undefined) return false
  const noun = walk.direction === "input" ? "parameter" : "field"
  // A new name may have been in use already, under a rule for all other names.
  const wasMap =
    "patternProperties" in before ||
    Object.keys(Json.isObject(before["additionalProperties"]) ? before["additionalProperties"] : {}).length > 0
  const names = new Set([
    ...Object.keys(was.properties),
    ...Object.keys(now.properties),
    ...was.required,
    ...now.required
  ])
  for (const name of [...names].sort()) {
    const at = child(child(path, "properties"), name)
    const say = (severity: Severity, what: string) =>
      walk.report(severity, at, `The ${noun} ${Text.quote(name)} ${what}.`)
    const old = Json.at(was.properties, [name])
    const fresh = Json.at(now.properties, [name])
    const required = now.required.has(name)
    if (old !== undefined && fresh === undefined) {
      say("breaking", "was removed")
    } else if (old === undefined && fresh !== undefined && !was.required.has(name)) {
      const breaks = required && walk.direction === "input"
      say(breaks ? "breaking" : wasMap ? "review" : "safe", `is new and ${required ? "required" : "optional"}`)
    } else {
      if (required !== was.required.has(name)) {
        say(severityOf(walk, required ? "narrowed" : "widened"), `is now ${required ? "required" : "optional"}`)
      }
      compare(walk, at, old ?? true, fresh ?? true)
    }
  }
  return true
}

/** When one of these is added or removed, the other keywords have probably moved and not changed. */
const structural = ["$ref", "anyOf", "oneOf", "allOf"]

/** Generators write a choice of one as `const`, which would hide that an `enum` has merely grown or shrunk. */
const spelledLike = (schema: unknown, other: unknown): unknown => {
  if (schema === true) return {}
  if (!Predicate.hasProperty(schema, "const") || "enum" in schema || !Predicate.hasProperty(other, "enum"))
    return schema
  const { const: only, ...rest } = schema
  return { ...rest, enum: [only] }
}

const compare = (walk: Walk, path: string, was: unknown, now: unknown): void => {
  if (was === now) return
  if (now === false) return walk.report(severityOf(walk, "narrowed"), path, "Nothing is allowed here any more.")
  if (was === false) return walk.report(severityOf(walk, "widened"), path, "Values are now allowed here.")
  const before = spelledLike(was, now)
  const after = spelledLike(now, was)
  if (!Json.isObject(before) || !Json.isObject(after)) {
    return Json.equals(was, now) ? undefined : walk.report("review", path, describe("schema", was, now))
  }
  if (structural.some((keyword) => keyword in before !== keyword in after)) {
    return walk.report("review", path, `The schema was restructured, from ${show(before)} to ${show(after)}.`)
  }
  const hasFields = compareFields(walk, path, before, after)
  for (const [keyword, old, fresh] of members(before, after)) {
    if (old === fresh || (hasFields && (keyword === "properties" || keyword === "required"))) continue
    const classified = rules.get(keyword)?.(walk, { keyword, path: child(path, keyword), before: old, after: fresh })
    if (classified !== true) review(walk.report, path, keyword, old, fresh)
  }
}

/** Under these keywords, a subschema that accepts more can make the whole accept less. */
const reversing = new Set(["not", "oneOf", "if", "contains"])

/** Where a change may affect other parts of the schema, and so cannot be called safe from its own keyword. */
const reachOf = (schemas: unknown): "nowhere" | "definitions" | "everywhere" => {
  const found = { reversed: false, outside: false, unevaluated: false }
  const visit = (value: unknown, reversed: boolean): void => {
    if (!Predicate.isObjectOrArray(value)) return
    for (const [key, member] of Object.entries(value)) {
      if (key === "unevaluatedProperties" || key === "unevaluatedItems") found.unevaluated = true
      if (/^\$(?:ref|dynamicRef|recursiveRef)$/.test(key) && typeof member === "string") {
        found.reversed ||= reversed
        found.outside ||= !/^#\/(?:\$defs|definitions)\//.test(member)
      }
      visit(member, reversed || reversing.has(key))
    }
  }
  visit(schemas, false)
  if (found.unevaluated || (found.reversed && found.outside)) return "everywhere"
  return found.reversed ? "definitions" : "nowhere"
}

/** Reports each difference between two schemas, at paths under `path`. */
export const diff = (report: Report, direction: Direction, path: string, before: unknown, after: unknown): void => {
  if (Json.equals(before, after)) return
  const reach = reachOf([before, after])
  const cautious: Report = (severity, ...rest) => report(severity === "safe" ? "review" : severity, ...rest)
  const walk = {
    direction,
    report: reach === "everywhere" ? cautious : report,
    reportDefinition: reach === "nowhere" ? report : cautious
  }
  compare(walk, path, before, after)
}
