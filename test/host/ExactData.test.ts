import { describe, expect, it } from "@effect/vitest"
import { Effect, Result, Schema } from "effect"
import { CatalogDiff, Snapshot, Wire } from "effect-mcp-host"
import { Reply } from "effect-mcp-host/testing"
import { settle } from "../support.ts"
import { erasAndKinds, serve } from "./world.ts"

const id = "1234567890123456789"

/** Answers with this exact text. */
const answer =
  (json, member = "result") =>
  (request) =>
    Reply.raw(`{"jsonrpc":"2.0","id":${request.id},"${member}":${json}}`)
const listing = (fields) => answer(`{"tools":[{"name":"echo",${fields}}]}`)
const structured = (json) => ({ "tools/call": answer(`{"content":[],"structuredContent":${json}}`) })

describe.each(erasAndKinds)("over $era $kind", (script) => {
  it.effect("a large integer keeps its digits, passes the output check, and goes back as a number", () =>
    Effect.gen(function* () {
      const outputSchema = `{"properties":{"id":{"type":"integer","maximum":${id}}}}`
      const on = {
        ...structured(`{"id":${id}}`),
        "tools/list": listing(`"inputSchema":{},"outputSchema":${outputSchema}`)
      }
      const { host, sent } = yield* serve({ ...script, on })
      const result = yield* host.callTool("p/echo")
      expect(String(result.structuredContent.id)).toBe(id)
      expect(JSON.stringify(result)).toContain(JSON.rawJSON ? `{"id":${id}}` : `{"id":"${id}"}`)
      expect(Wire.stringify((yield* host.tool("p/echo")).outputSchema)).toBe(outputSchema)

      yield* host.callTool("p/echo", { ...result.structuredContent, own: [BigInt(id)] }, { meta: { n: BigInt(id) } })
      const { params } = sent("tools/call")[1]
      expect(Wire.stringify([params.arguments, params._meta.n])).toBe(`[{"id":${id},"own":[${id}]},${id}]`)
    })
  )

  it.effect("NaN and Infinity are refused before anything is sent, and null is not", () =>
    Effect.gen(function* () {
      const { host, sent } = yield* serve(script)
      for (const [args, meta] of [
        [{ n: NaN }],
        [{ a: [{ n: -Infinity }] }],
        [{ n: { toJSON: () => NaN } }],
        [{}, { n: Infinity }]
      ]) {
        const error = yield* Effect.flip(host.callTool("p/echo", args, { meta }))
        expect(error).toMatchObject({
          _tag: "InvalidRequest",
          outcome: "not-sent",
          message: expect.stringContaining('"n" is')
        })
      }
      yield* host.callTool("p/echo", { n: null })
      expect(sent("tools/call").map(({ params }) => params.arguments)).toEqual([{ n: null }])
    })
  )
})

it.effect("an error's data keeps its digits", () =>
  Effect.gen(function* () {
    const { host } = yield* serve({ on: { "tools/call": answer(`{"code":1,"message":"No","data":[${id}]}`, "error") } })
    expect(String((yield* Effect.flip(host.callTool("p/echo"))).data[0])).toBe(id)
  })
)

it.effect("a server's request is answered under its own large id", () =>
  Effect.gen(function* () {
    const ping = (request) => Reply.raw(`{"jsonrpc":"2.0","id":${id},"method":"ping"}`, ...answer("{}")(request).lines)
    const { host, server } = yield* serve({ era: "legacy", on: { "tools/call": ping } })
    yield* Effect.andThen(host.callTool("p/echo"), settle)
    expect(Wire.stringify(server.received().at(-1).message)).toBe(`{"jsonrpc":"2.0","id":${id},"result":{}}`)
  })
)

it.effect("a huge size, total or ttlMs leaves its message valid", () =>
  Effect.gen(function* () {
    const progress = (request) =>
      Reply.raw(
        `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":${request.id},"progress":${id},"total":1e400}}`,
        ...answer(`{"content":[{"type":"resource_link","uri":"a:b","size":${id},"id":${id}}]}`)(request).lines
      )
    const resources = answer(`{"resources":[{"uri":"a:b","size":${id}}],"ttlMs":${id}}`)
    const { host } = yield* serve({
      resources: { "a:b": "" },
      on: { "tools/call": progress, "resources/list": resources }
    })
    const reports = []
    const onProgress = (report) => Effect.sync(() => reports.push(report))
    const { content } = yield* host.callTool("p/echo", {}, { onProgress })
    yield* settle
    expect([content[0].size, String(content[0].id)]).toEqual([Number(id), id])
    expect(reports).toMatchObject([{ progress: Number(id), total: Number.MAX_VALUE }])
    expect(yield* host.resources("p")).toEqual([{ uri: "a:b", size: Number(id) }])
  })
)

describe.each([
  ["structured content", structured],
  ["JSON text", (text) => ({ "tools/call": Reply.text(text) })]
])("callToolAs on %s", (_, reply) => {
  const decode = (schema, json) =>
    Effect.flatMap(serve({ on: reply(json) }), ({ host }) => host.callToolAs(schema, "p/echo", {}))

  it.effect("gives a bigint for an integer of any size", () =>
    Effect.gen(function* () {
      class Row extends Schema.Class("Row")({
        id: Schema.BigInt,
        mass: Schema.NullOr(Schema.Number),
        rows: Schema.Array(Schema.suspend(() => Row))
      }) {}
      const row = yield* decode(
        Row,
        `{"id":${id},"mass":100000000000000000000,"rows":[{"id":7,"mass":null,"rows":[]}]}`
      )
      expect([row.id, row.mass, row.rows[0].id]).toEqual([BigInt(id), 1e20, 7n])
      expect(yield* decode(Schema.Array(Wire.Integer), `[${id},7]`)).toEqual([BigInt(id), 7n])
    })
  )

  it.effect("never rounds one into a number", () =>
    Effect.gen(function* () {
      const error = yield* Effect.flip(decode(Schema.Struct({ id: Schema.Number }), `{"id":${id}}`))
      expect(error._tag).toBe("InvalidOutput")
    })
  )
})

it.effect("a snapshot keeps large integers, and its diff sees a change in the last digit", () =>
  Effect.gen(function* () {
    const take = Effect.fnUntraced(function* (limit) {
      const schema = `{"properties":{"a":{"maximum":${limit},"minimum":-1e20},"b":{"enum":[${limit},1e20]}}}`
      const { host } = yield* serve({ on: { "tools/list": listing(`"inputSchema":${schema}`) } })
      return Snapshot.make({ tools: yield* host.tools, peers: (yield* host.ready).peers })
    })
    const text = Snapshot.encode(yield* take(id))
    expect(text).toContain(`"maximum": ${id},`)
    const saved = Result.getOrThrow(Snapshot.decode(text))
    expect([Snapshot.encode(saved), CatalogDiff.diff(saved, yield* take(id))]).toEqual([text, []])
    const changes = CatalogDiff.diff(saved, yield* take("1234567890123456788"))
    expect(changes.map(({ severity, message }) => `${severity}: ${message}`)).toEqual([
      `breaking: "maximum" changed from ${id} to 1234567890123456788.`,
      `breaking: "enum" no longer allows ${id}.`,
      `safe: "enum" now allows 1234567890123456788.`
    ])
  })
)
