/** Finds tools by a query in plain language. It is loaded on first use, and asks no server anything. */
import { EmbeddingModel } from "effect/ai/EmbeddingModel"
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Ranking from "../core/Ranking.ts"
import * as Json from "../internal/Json.ts"
import * as Text from "../internal/Text.ts"
import * as Parameters from "../jsonschema/Parameters.ts"
import type { Description } from "../protocol/Description.ts"
import * as Embeddings from "./Embeddings.ts"
import type { Tool } from "./Host.ts"

/** What a search runs on. */
export interface Source {
  readonly tools: ReadonlyArray<Tool>
  readonly servers: ReadonlyMap<string, Server | undefined>
  /** The host's. Its `EmbeddingModel` wins over the caller's. */
  readonly services: Context.Context<never>
}

type Server = Pick<Description, "serverInfo" | "instructions">

/** The index of one peer's tools, and what it was made from. */
interface Part {
  readonly tools: ReadonlyArray<Tool>
  readonly server: Server | undefined
  readonly index: Ranking.Index
  texts?: Embeddings.Texts
}

/** The parts of one array of tools, and the indexes to search. */
interface Catalog {
  readonly parts: ReadonlyArray<Part>
  readonly indexes: ReadonlyArray<Ranking.Index>
}

/** Past this many peers, looking each term up in each index would take longer than the rest of a search. */
const maxIndexes = 100
/** No more of a description, of a tool's parameters or of a query is read. */
const maxLength = 2000
const embeddingTimeout = "10 seconds"

/** By first tool. Users who were given the same list share its part, and it goes when the list does. */
const parts = new WeakMap<Tool, Part>()
const catalogs = new WeakMap<ReadonlyArray<Tool>, Catalog>()

const join = (...texts: ReadonlyArray<string | undefined>): string =>
  texts
    .map((text) => text?.slice(0, maxLength))
    .join(" ")
    .slice(0, maxLength)

/** It follows no reference: a short schema could make that take long, for each of thousands of tools. */
const parametersText = (schema: Json.JsonObject): string => {
  const parts = [schema, ...Parameters.listAt(schema, "allOf"), ...Parameters.branchesOf(schema)].filter(Json.isObject)
  const texts = parts
    .flatMap(Parameters.propertiesOf)
    .flatMap(([name, field]) => [
      name,
      Json.at(field, ["description"]),
      ...Parameters.listAt(field, "enum").slice(0, 50)
    ])
  return join(...texts.filter((text) => typeof text === "string").slice(0, 500))
}

const documentOf = (tool: Tool, { serverInfo, instructions }: Partial<Server> = {}): Ranking.Document => ({
  name: join(tool.localName),
  description: join(tool.title, tool.description),
  parameters: parametersText(tool.inputSchema),
  serverName: join(tool.peer),
  serverDescription: join(serverInfo?.title ?? serverInfo?.name, serverInfo?.description, instructions).slice(0, 500)
})

const isSameServer = (a: Server | undefined, b: Server | undefined): boolean =>
  a === b ||
  (a?.instructions === b?.instructions &&
    (["name", "title", "description"] as const).every((key) => a?.serverInfo?.[key] === b?.serverInfo?.[key]))

const byPeer = (tools: ReadonlyArray<Tool>): Array<[Tool, ...Array<Tool>]> => {
  const groups: Array<[Tool, ...Array<Tool>]> = []
  for (const tool of tools) {
    const last = groups.at(-1)
    if (last?.[0].peer === tool.peer) last.push(tool)
    else groups.push([tool])
  }
  return groups
}

/** Only a peer whose tools or description have changed is indexed again. */
const catalogOf = Effect.fnUntraced(function* ({ tools: all, servers }: Source): Effect.fn.Return<Catalog> {
  const known = catalogs.get(all)
  if (known?.parts.every(({ server, tools }) => isSameServer(server, servers.get(tools[0]?.peer ?? "")))) return known
  const made: Array<Part> = []
  for (const tools of byPeer(all)) {
    const server = servers.get(tools[0].peer)
    const old = parts.get(tools[0])
    const isCurrent =
      old?.tools.length === tools.length &&
      old.tools.every((tool, at) => tool === tools[at]) &&
      isSameServer(old.server, server)
    const part = isCurrent
      ? old
      : { tools, server, index: Ranking.index(tools.map((tool) => documentOf(tool, server))) }
    parts.set(tools[0], part)
    made.push(part)
    if (!isCurrent) yield* Effect.yieldNow
  }
  const indexes = made.map(({ index }) => index)
  const catalog = { parts: made, indexes: indexes.length > maxIndexes ? [Ranking.merge(indexes)] : indexes }
  catalogs.set(all, catalog)
  return catalog
})

const textsOf = (part: Part): Embeddings.Texts =>
  (part.texts ??= part.tools.map(({ peer, localName, title, description }) =>
    join(`${peer}/${localName}:`, description ?? title)
  ))

/** A model that fails or is slow costs a search only the blend. */
const withMeaning = (model: EmbeddingModel, found: ReadonlyArray<Part>, query: string, byWords: Float64Array) =>
  Embeddings.score(model, found.map(textsOf), query).pipe(
    Effect.timeout(embeddingTimeout),
    Effect.map((byMeaning) => Ranking.blend(byWords, byMeaning)),
    Effect.catchCause((cause) =>
      Effect.as(
        Effect.logWarning(
          `A search used words alone: the EmbeddingModel failed (${Text.reasonOf(Cause.squash(cause))}).`
        ),
        byWords
      )
    )
  )

/** The tools that match best, best first. */
export const search = Effect.fnUntraced(function* (
  source: Source,
  text: string,
  limit: number
): Effect.fn.Return<ReadonlyArray<Tool>> {
  const { tools, services } = source
  const query = text.slice(0, maxLength).trim()
  if (query === "" || tools.length === 0) return []
  const { parts: found, indexes } = yield* catalogOf(source)
  const byWords = Ranking.score(indexes, query)
  const model =
    Context.getOrUndefined(services, EmbeddingModel) ??
    Option.getOrUndefined(yield* Effect.serviceOption(EmbeddingModel))
  return Ranking.best(tools, model === undefined ? byWords : yield* withMeaning(model, found, query, byWords), limit)
})
