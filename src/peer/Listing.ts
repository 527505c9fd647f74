/** Fetches a server's lists page by page, and decodes their items one by one. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Capability from "../core/Capability.ts"
import * as Freshness from "../core/Freshness.ts"
import type { Settings } from "../core/Options.ts"
import type { Era, Operation } from "../era/Era.ts"
import * as Canonical from "../internal/Canonical.ts"
import * as Decode from "../internal/Decode.ts"
import type { JsonObject } from "../internal/Json.ts"
import * as Json from "../internal/Json.ts"
import * as JsonArray from "../internal/JsonArray.ts"
import { quote, some } from "../internal/Text.ts"
import type { Description } from "../protocol/Description.ts"
import { Code } from "../protocol/JsonRpc.ts"
import { ListKind, type NoticeData, type Skipped } from "../protocol/Notice.ts"
import type { RequestError } from "../protocol/RequestError.ts"
import { InvalidResult, LimitExceeded } from "../protocol/RequestError.ts"
import * as Wire from "../protocol/Wire.ts"
import type { Call } from "../rpc/Call.ts"
import type { Pins } from "../snapshot/Pins.ts"
import type { Fetched } from "./Cache.ts"

/** The item of each kind of list. */
export interface Items {
  readonly tools: Wire.Tool
  readonly prompts: Wire.Prompt
  readonly resources: Wire.Resource
  readonly resourceTemplates: Wire.ResourceTemplate
  readonly skills: Wire.Skill
}

/** A whole list. */
export interface Listing<A> {
  readonly items: ReadonlyArray<A>
  /** By name, URI or URI template. */
  readonly byKey: ReadonlyMap<string, A>
  /** The tools that the pins keep out of `items`, by name. */
  readonly withheld?: ReadonlyMap<string, { readonly item: A; readonly changes: ReadonlyArray<string> }>
  /** What was wrong with it. */
  readonly notices: ReadonlyArray<NoticeData>
  /** The items of each page as the server sent them, where it did. The next fetch parses only what differs. */
  readonly pages?: ReadonlyArray<ReadonlyArray<unknown>>
  /** All that it was made from. Two lists with equal sources are interchangeable. */
  readonly source: {
    /** What its items were checked against. */
    readonly server: Pick<Description, "protocolVersion" | "capabilities"> | undefined
    readonly isPublic: boolean
    /** Of each page, the text of its items. Text is far quicker to compare than what it parses to. */
    readonly texts: ReadonlyArray<string>
    readonly cycled: boolean
  }
}

interface Kind<A> {
  readonly method: string
  /** Also the name under which changes to it are announced. */
  readonly capability: string
  readonly key: string
  readonly decode: (item: unknown, era: Era) => Result.Result<A, string>
}

const decodeWireTool = Decode.make(Wire.Tool)

const decodeTool = (item: unknown, era: Era): Result.Result<Wire.Tool, string> => {
  const decoded = decodeWireTool(item)
  if (Result.isFailure(decoded)) return decoded
  const { inputSchema } = decoded.success
  if (inputSchema.type !== undefined && inputSchema.type !== "object")
    return Result.fail("its inputSchema is not for an object")
  const tool =
    inputSchema.type === undefined
      ? { ...decoded.success, inputSchema: { ...inputSchema, type: "object" } }
      : decoded.success
  const reason = era.whyUnusable(tool)
  return reason === undefined ? Result.succeed(tool) : Result.fail(reason)
}

/** How each list is asked for and read. Its items are in the result's field of the same name. */
export const kinds: { readonly [K in ListKind]: Kind<Items[K]> } = {
  tools: { method: "tools/list", capability: "tools", key: "name", decode: decodeTool },
  prompts: { method: "prompts/list", capability: "prompts", key: "name", decode: Decode.make(Wire.Prompt) },
  resources: { method: "resources/list", capability: "resources", key: "uri", decode: Decode.make(Wire.Resource) },
  resourceTemplates: {
    method: "resources/templates/list",
    capability: "resources",
    key: "uriTemplate",
    decode: Decode.make(Wire.ResourceTemplate)
  },
  skills: { method: "skills/list", capability: Capability.skills, key: "uri", decode: Decode.make(Wire.Skill) }
}

/** Every kind of list. */
export const all: ReadonlyArray<ListKind> = ListKind.literals

/** The list of a server that does not declare the capability for it. It may declare it to another user. */
export const empty: Listing<never> = {
  items: [],
  byKey: new Map<string, never>(),
  notices: [],
  source: { server: undefined, isPublic: false, texts: [], cycled: false }
}

/** Whether a tool passes the operator's filters, which may give its own name or its address. */
export const toolFilter = ({ name: peer, includeTools, excludeTools }: Settings): ((name: string) => boolean) => {
  const [included, excluded] = [includeTools && new Set(includeTools), excludeTools && new Set(excludeTools)]
  const isIn = (names: ReadonlySet<string> | undefined, name: string) =>
    names && (names.has(name) || names.has(`${peer}/${name}`))
  return (name) => isIn(included, name) !== false && isIn(excluded, name) !== true
}

/** A typo in `excludeTools` leaves a tool callable, so it gets a notice. */
const unmatchedExclusions = (
  { name: peer, excludeTools = [], expectedExclusions = excludeTools.map((name) => [name]) }: Settings,
  items: ReadonlyArray<unknown>
): Array<NoticeData> => {
  if (excludeTools.length === 0) return []
  const names = new Set(
    items
      .map((item) => Json.at(item, ["name"]))
      .filter(Predicate.isString)
      .flatMap((name) => [name, `${peer}/${name}`])
  )
  const unmatched = expectedExclusions.flatMap((each) => (each.some((name) => names.has(name)) ? [] : each.slice(0, 1)))
  return unmatched.length === 0
    ? []
    : [{ _tag: "SettingIgnored", key: "excludeTools", reason: `it lists no tool ${some(unmatched, quote)}` }]
}

/** The same list, with the tools that differ from their pins withheld. */
export const pinned = <K extends ListKind>(
  list: K,
  listing: Listing<Items[K]>,
  pins: Pins | undefined,
  secrets: ReadonlyArray<string> = []
): Listing<Items[K]> => {
  if (list !== "tools" || pins === undefined) return listing
  const byKey = new Map<string, Items[K]>()
  const withheld = new Map<string, { item: Items[K]; changes: ReadonlyArray<string> }>()
  for (const [name, item] of listing.byKey) {
    const changes = pins.changesTo(item as Wire.Tool, secrets)
    if (changes.length === 0) byKey.set(name, item)
    else withheld.set(name, { item, changes })
  }
  if (withheld.size === 0) return listing
  const items = [...withheld].map(([name, { changes }]) => ({ name, changes }))
  const notices = [...listing.notices, { _tag: "ToolsWithheld", items } as const]
  return { ...listing, items: [...byKey.values()], byKey, withheld, notices }
}

const decode = <K extends ListKind>(
  list: K,
  { settings, era, pins, secrets }: Fetcher,
  { pages, source }: Required<Pick<Listing<unknown>, "pages" | "source">>
): Listing<Items[K]> => {
  const items = ([] as Array<unknown>).concat(...pages)
  const kind: Kind<Items[K]> = kinds[list]
  const isWanted = list === "tools" ? toolFilter(settings) : () => true
  const byKey = new Map<string, Items[K]>()
  const skipped: Array<Skipped> = []
  items.forEach((item, index) => {
    const given = Json.isObject(item) ? item[kind.key] : undefined
    const name = Predicate.isString(given) ? given : `#${index + 1}`
    if (!isWanted(name)) return
    const decoded = kind.decode(item, era)
    if (Result.isFailure(decoded)) skipped.push({ name, reason: decoded.failure })
    else if (!byKey.has(name)) byKey.set(name, decoded.success)
    // Pages may overlap, so only a second, different item under one name is reported.
    else if (!Json.equals(byKey.get(name), decoded.success))
      skipped.push({ name, reason: "an earlier one has the same name" })
  })
  const notices = list === "tools" ? unmatchedExclusions(settings, items) : []
  if (skipped.length > 0) notices.push({ _tag: "Skipped", list, items: skipped })
  if (source.cycled) notices.push({ _tag: "CursorRepeated", list })
  return pinned(list, { items: [...byKey.values()], byKey, notices, pages, source }, pins, pins && secrets())
}

/** A server's refusal of a page after the first. */
class InvalidCursor {
  readonly cause: RequestError
  constructor(cause: RequestError) {
    this.cause = cause
  }
}

/** What a list is fetched with. */
export interface Fetcher {
  readonly settings: Settings
  readonly era: Era
  readonly pins: Pins | undefined
  readonly secrets: () => ReadonlyArray<string>
  /** Grows with each change that the server announces to the list. */
  readonly version: () => number
  readonly request: (operation: Operation) => Effect.Effect<JsonObject, RequestError>
}

/**
 * Fetches a list. If it says the same as one of `earlier`, that one is the answer: nothing is decoded or merged again,
 * and users whose private lists are alike hold one copy.
 */
export const fetch = <K extends ListKind>(
  fetcher: Fetcher,
  list: K,
  call: Call,
  earlier: () => ReadonlyArray<Listing<Items[K]> | undefined>
): Effect.Effect<Fetched<Listing<Items[K]>>, RequestError> =>
  Effect.suspend(() => {
    const { version } = fetcher
    let listed = 0
    // A list that changes between two pages may lose items, or make a cursor invalid.
    const isTorn = ({ value }: Fetched<Listing<Items[K]>>): boolean =>
      value.source.texts.length > 1 && listed !== version()
    return Effect.suspend(() => {
      listed = version()
      return fetchPages(fetcher, list, call, earlier)
    }).pipe(
      Effect.retry({ times: 2, while: (error) => error instanceof InvalidCursor }),
      Effect.repeat({ times: 1, while: isTorn }),
      Effect.mapError((error) => (error instanceof InvalidCursor ? error.cause : error))
    )
  })

const fetchPages = Effect.fnUntraced(function* <K extends ListKind>(
  fetcher: Fetcher,
  list: K,
  call: Call,
  earlier: () => ReadonlyArray<Listing<Items[K]> | undefined>
): Effect.fn.Return<Fetched<Listing<Items[K]>>, RequestError | InvalidCursor> {
  const { settings, era, request } = fetcher
  const { name: peer, limits } = settings
  const { method } = kinds[list]
  const earlierPages = earlier().find((listing) => listing?.pages !== undefined)?.pages
  const texts: Array<string> = []
  const cursors = new Set<string | undefined>()
  const pages: Array<ReadonlyArray<unknown>> = []
  let [count, weight] = [0, 0]
  let freshness: Freshness.Freshness = { staleAt: Infinity, isPublic: true }
  let cursor: unknown

  do {
    if (pages.length >= limits.listPages) return yield* LimitExceeded.of(peer, limits, "listPages")
    cursors.add(Canonical.key(cursor))
    const earlierItems = earlierPages?.[pages.length] ?? []
    const result = yield* Effect.mapError(request({ method, params: { cursor }, earlierItems }), (error) =>
      cursor !== undefined && error._tag === "ServerError" && error.code === Code.invalidParams
        ? new InvalidCursor(error)
        : error
    )
    const page = result[list]
    if (!Array.isArray(page)) return yield* new InvalidResult({ peer, method, detail: `it has no list of ${list}` })
    if ((count += page.length) > limits.listItems) return yield* LimitExceeded.of(peer, limits, "listItems")
    if ((weight += call.replyLength) > limits.messageBytes) return yield* LimitExceeded.of(peer, limits, "messageBytes")
    pages.push(page)
    texts.push(JsonArray.textOf(page))
    freshness = Freshness.both(freshness, era.freshness(result, "list"))
    // An empty cursor is a cursor.
    cursor = result.nextCursor ?? undefined
  } while (!cursors.has(Canonical.key(cursor)))

  const { protocolVersion, capabilities } = era.description()
  const server = { protocolVersion, capabilities }
  const source = { server, isPublic: freshness.isPublic, texts, cycled: cursor !== undefined }
  const same = earlier().find((listing) => Json.equals(listing?.source, source))
  return {
    staleAt: freshness.staleAt,
    isPublic: freshness.isPublic,
    value: same ?? decode(list, fetcher, { pages, source }),
    weight
  }
})
