import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Logger } from "effect"
import { AuthContext } from "effect-mcp-host"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { EmbeddingModel } from "effect/ai"
import { advance, hostOf, multiUserHostOf } from "../support.ts"

const toolOf = (name: string, description: string, properties = {}) => ({
  name,
  description,
  inputSchema: { properties }
})
const found = (host, query: string, options?) =>
  Effect.map(host.searchTools(query, options), (tools) => tools.map(({ name }) => name))

const tools = [
  toolOf("create_pull_request", "Proposes changes for review."),
  toolOf("list_issues", "Lists the open issues."),
  toolOf("getHTTPStatus", ""),
  toolOf("help", ""),
  toolOf("remove_directory", ""),
  toolOf("mindmap", ""),
  toolOf("export", "Writes it out.", { format: { enum: ["parquet"], description: "The codec" } }),
  toolOf("ja", "東京の天気予報を取得します"),
  toolOf("zh", "查询火车余票"),
  toolOf("ko", "환율을 조회합니다"),
  toolOf("ru", "Отправка сообщений"),
  toolOf("fr", "Crée un résumé"),
  toolOf("hi", "किताब खोजें")
]

describe("searchTools", () => {
  it.effect.each([
    ["open a pull request", "create_pull_request"],
    ["http status", "getHTTPStatus"],
    ["help", "help"],
    ["delete a folder", "remove_directory"],
    ["mind map", "mindmap"],
    ["parquet", "export"],
    ["codecs", "export"],
    ["天気", "ja"],
    ["火车票", "zh"],
    ["删除目录", "remove_directory"],
    ["환율", "ko"],
    ["отправить сообщение", "ru"],
    ["RESUME", "fr"],
    ["किताब", "hi"],
    ["astronomy", "lookup"],
    ["zebra", undefined],
    [" ", undefined]
  ])("finds for %j first %s", ([query, expected]) =>
    Effect.gen(function* () {
      const about = {
        supportedVersions: ["2026-07-28"],
        capabilities: { tools: {} },
        instructions: "Data on astronomy."
      }
      const sky = ScriptedServer.make({ tools: ["lookup"], on: { "server/discover": Reply.result(about) } })
      const host = yield* hostOf({ p: ScriptedServer.make({ tools }).peer(), sky: sky.peer() })
      expect((yield* found(host, query))[0]).toBe(expected)
    })
  )

  it.effect("keeps the best within its limit, and refuses a bad one", () =>
    Effect.gen(function* () {
      const rows = Array.from({ length: 50 }, (_, at) => toolOf(`t${at}`, "row ".repeat(at + 1)))
      const host = yield* hostOf({ p: ScriptedServer.make({ tools: rows }).peer() })
      expect(yield* found(host, "row", { limit: 3 })).toEqual(["t49", "t48", "t47"])
      expect([(yield* found(host, "row")).length, yield* found(host, "row", { limit: 0 })]).toEqual([10, []])
      expect(yield* found(host, "row", { among: (yield* host.tools).slice(0, 2) })).toEqual(["t1", "t0"])
      expect(Exit.hasDies(yield* Effect.exit(found(host, "row", { limit: -1 })))).toBe(true)
    })
  )

  it.effect("ranks the tools of very many peers", () =>
    Effect.gen(function* () {
      const peerOf = (at: number) => [`p${at}`, ScriptedServer.make({ tools: [`item_${at}`, `other_${at}`] }).peer()]
      const host = yield* hostOf(Object.fromEntries(Array.from({ length: 101 }, (_, at) => peerOf(at))))
      expect(yield* found(host, "item 57", { limit: 2 })).toEqual(["item_57", "other_57"])
    })
  )

  it.effect("follows changes, and lists nothing again without one", () =>
    Effect.gen(function* () {
      const server = ScriptedServer.make({ tools: ["old_report"] })
      const host = yield* hostOf({ p: server.peer() })
      expect([yield* found(host, "report"), yield* found(host, "old")]).toEqual([["old_report"], ["old_report"]])
      expect(server.received("tools/list")).toHaveLength(1)
      yield* server.update({ tools: ["new_report"] })
      yield* advance("1 second")
      expect(yield* found(host, "report")).toEqual(["new_report"])
    })
  )

  it.effect("lets no user's tools show in another's results, or change their order", () =>
    Effect.gen(function* () {
      const shared = ScriptedServer.make({
        kind: "http",
        tools: ["apple", "pear"],
        cacheScope: "public",
        ttlMs: 60_000
      })
      const own = ScriptedServer.make({
        kind: "http",
        tools: (user) => (user === "ann" ? ["apple_pie", "apple_jam"] : [])
      })
      const host = yield* multiUserHostOf({ a: shared.peer(), b: own.peer() })
      const search = (key: string) => AuthContext.provide({ key })(found(host, "apple pear"))
      expect(yield* search("ann")).toEqual(["pear", "apple", "apple_jam", "apple_pie"])
      expect(yield* search("bob")).toEqual(["apple", "pear"])
    })
  )

  it.effect("blends in an EmbeddingModel, embeds each text once, and goes on if it fails", () =>
    Effect.gen(function* () {
      const embedded: Array<string> = []
      let isDown = false
      const model = yield* EmbeddingModel.make({
        embedMany: ({ inputs }) =>
          Effect.sync(() => {
            if (isDown) throw new Error("down")
            embedded.push(...inputs)
            return {
              results: inputs.map((text) => (/puppy|dog/.test(text) ? [2, 0] : [0, 1])),
              usage: { inputTokens: 0 }
            }
          })
      })
      const server = ScriptedServer.make({ tools: ["cat", "dog"] })
      const host = yield* Effect.provideService(hostOf({ p: server.peer() }), EmbeddingModel.EmbeddingModel, model)
      expect(yield* found(host, "puppy")).toEqual(["dog"])
      yield* server.update({ tools: ["cat", "dog", "fish"] })
      yield* advance("1 second")
      expect((yield* found(host, "fish"))[0]).toBe("fish")
      expect(embedded).toEqual(["p/cat: ", "p/dog: ", "puppy", "p/fish: ", "fish"])

      isDown = true
      const logged: Array<unknown> = []
      const logger = Logger.layer([Logger.make(({ message }) => logged.push(message))])
      expect(yield* Effect.provide(found(host, "cat"), logger)).toEqual(["cat"])
      expect(String(logged)).toContain("words alone")
    })
  )
})
