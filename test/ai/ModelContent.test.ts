import { describe, expect, it } from "@effect/vitest"
import * as Prompt from "effect/ai/Prompt"
import { randomBytes } from "node:crypto"
import * as ModelContent from "../../src/ai/ModelContent.ts"
import type * as Wire from "../../src/protocol/Wire.ts"

const text = (value: string, audience?: Array<string>) => ({ type: "text", text: value, annotations: { audience } })
const shown = (result: Wire.CallToolResult) => Prompt.toolModelOutputToText(ModelContent.parts(result))

describe("ModelContent", () => {
  it("passes an image as bytes", () => {
    expect(ModelContent.parts({ content: [{ type: "image", mimeType: "image/png", data: "AQID" }] })).toMatchObject([
      { type: "file", mediaType: "image/png", data: new Uint8Array([1, 2, 3]) }
    ])
  })

  it.each<[Wire.Content, string]>([
    [{ type: "image", mimeType: "image/png", data: "https://files.example/a.png" }, '["image/png" content omitted]'],
    [{ type: "image", mimeType: "image/png", data: "" }, '["image/png" content omitted]'],
    [{ type: "audio", mimeType: "audio/wav", data: "AQID" }, '["audio/wav" content omitted]'],
    [{ type: "resource", resource: { uri: "a:b", text: "body" } }, "Resource a:b:\nbody"],
    [{ type: "resource_link", uri: "a:b", name: "b" }, 'Link to a resource: {"uri":"a:b","name":"b"}'],
    [{ type: "video(other)" }, '["video(other)" content omitted]'],
    [{ type: "text", text: "" }, "The tool returned no content."]
  ])("shows %j", (block, expected) => {
    expect(shown({ content: [block] })).toBe(expected)
  })

  it.each([
    ["there is no text", [], { n: 1 }, '{"n":1}'],
    ["the text is a summary", ["One row."], { n: 1 }, 'One row.\n{"n":1}'],
    ["the text lacks its key", ["1"], { count: 1 }, '1\n{"count":1}'],
    ["the text is the same JSON", ['{ "b": 2, "a": 1 }'], { a: 1, b: 2 }, '{ "b": 2, "a": 1 }'],
    ["it wraps the text", ["hello"], { content: "hello" }, "hello"],
    ["it wraps the blocks", ["a", '{"b":1}'], { result: ["a", { b: 1 }] }, 'a\n{"b":1}']
  ])("shows the data once, and never _meta, where %s", (_, texts, structuredContent, expected) => {
    expect(shown({ content: texts.map((each) => text(each)), structuredContent, _meta: { a: "private" } })).toBe(
      expected
    )
  })

  it("never shows Base64 as text", () => {
    const [data, other] = [Buffer.alloc(900).toString("base64"), randomBytes(6000).toString("base64")]
    const image = { type: "image", mimeType: "image/png", data }
    const structuredContent = { copy: data, other, uri: `data:image/gif;base64,${other.slice(0, 100)}` }
    expect(shown({ content: [image, text(`It is ${data}.`)], structuredContent }).split("\n")).toEqual([
      "[image/png omitted]",
      "It is [1200 characters of Base64 omitted].",
      JSON.stringify({
        copy: "[1200 characters of Base64 omitted]",
        other: "[8000 characters of Base64 omitted]",
        uri: "data:image/gif;base64,[100 characters of Base64 omitted]"
      })
    ])
  })

  it.each([
    [76, "\r\n"],
    [64, "\n"]
  ])("shows no Base64 that is wrapped at %i, or is in the alphabet for URLs", (width, end) => {
    const bytes = randomBytes(6001)
    const mail = `Body:${end}${bytes.toString("base64").replace(RegExp(`.{${width}}`, "g"), `$&${end}`)}${end}The end`
    const structuredContent = { mail, raw: bytes.toString("base64url") }
    expect(shown({ content: [text(`> ${mail}`)], structuredContent }).replace(/\[\d+ .*?\]/g, "…")).toBe(
      `> Body:${end}…${end}The end\n${JSON.stringify({ mail: `Body:${end}…${end}The end`, raw: "…" })}`
    )
  })

  it.each([0, 1, 2047, 2048, 2049, 5000])("omits the shortest long run after %i characters of other text", (length) => {
    const [before, run] = [" ".repeat(length), "aB3_".repeat(1024)]
    expect(shown({ content: [text(before + run)] })).toBe(`${before}[4096 characters of Base64 omitted]`)
    expect(shown({ content: [text(before + run.slice(1))] })).toBe(before + run.slice(1))
  })

  const run = "aB3/cD4+".repeat(76 * 8)
  const wrapped = run.match(/.{76}/g).join("\n")

  it.each([
    ["a word on the next line", `${wrapped}\nDENIED\nmore`, "…\nDENIED\nmore"],
    ["a setting on the next line", `${wrapped}\nPASSWORD=\n`, "…\nPASSWORD=\n"],
    ["hexadecimal after an escape", `\\n${"A1".repeat(3000)} ${run}`, `\\n${"A1".repeat(3000)} …`],
    ["a number on the next line", `${wrapped}\n4711\n`, "…\n4711\n"],
    ["the line break after it", `${wrapped}\nTotal due 500`, "…\nTotal due 500"],
    ["what is around indented lines", `key: |\n  ${wrapped.replaceAll("\n", "\n  ")}\nnext: 1`, "key: |\n  …\nnext: 1"],
    ["an escape before it", JSON.stringify([`a\n${run}`, `\t${run}`, `\u0001${run}`]), '["a\\n…","\\t…","\\u0001…"]']
  ])("omits Base64, and keeps %s", (_, given, expected) => {
    expect(shown({ content: [text(given)] }).replace(/\[\d+ characters.*?\]/g, "…")).toBe(expected)
  })

  it.each([
    ["/", "\\/"],
    ["+", "\\u002B"]
  ])("omits Base64 in JSON that escapes %s", (sign, escape) => {
    const json = JSON.stringify({ file: `${"aB3c".repeat(16)}${run}`, status: "ok" }).replaceAll(sign, escape)
    expect(JSON.parse(shown({ content: [text(json)] }))).toEqual({
      file: expect.stringMatching(/^\[\d+ characters of Base64 omitted\]$/),
      status: "ok"
    })
  })

  it("omits megabytes of Base64 with escapes", () => {
    expect(shown({ content: [text(`${"aB3c".repeat(16)}\\/`.repeat(205_000))] }).length).toBeLessThan(1000)
  })

  it("omits megabytes of wrapped Base64", () => {
    const line = `${"aB3".repeat(21)}+\n`
    expect(shown({ content: [text(line.repeat(205_000))] }).length).toBeLessThan(1000)
  })

  it("keeps a cursor, and a long run that is not Base64", () => {
    const digests = Array.from({ length: 100 }, () => randomBytes(32).toString("hex")).join("\n")
    const kept = `${randomBytes(900).toString("base64")} ${randomBytes(5000).toString("hex")} ${"ACgt".repeat(2000)} ${digests}`
    expect(shown({ content: [text(kept)] })).toBe(kept)
  })

  it("sends nothing that is only for the user", () => {
    const secret = text("PIN 1234", ["user"])
    expect(
      shown({ content: [secret, text("Done.", ["user", "assistant"])], structuredContent: { a: "PIN 1234" } })
    ).toBe('Done.\n{"a":"[for the user only]"}')
    expect(shown({ content: [secret], structuredContent: { result: "PIN 1234" } })).toMatch(/for the user only\.$/)
  })

  it("holds files to what providers take", () => {
    const image = (data: string) => ({ type: "image", mimeType: "image/png", data })
    const parts = ModelContent.parts({ content: ["A".repeat(5_000_004), ...Array(21).fill("AQID")].map(image) })
    expect(parts.map(({ type }) => type)).toEqual(["text", ...Array(20).fill("file"), "text"])
  })

  it("replaces half of a surrogate pair", () => {
    expect(shown({ content: [text("😀\ud83d")] })).toBe("😀\ufffd")
  })
})
