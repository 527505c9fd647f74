import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Logger } from "effect"
import { AuthContext, Peer } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import { Reply, ScriptedServer } from "effect-mcp-host/testing"
import { Skill } from "effect/ai"
import { fileOf, sdkServer, serving, skillOf, uri } from "../fixtures/skills/support.ts"
import { hostOf, itAsOperator, multiUserHostOf } from "../support.ts"

const mail = "skill://refunds/mail.md"

const load = (host, peer = "docs") => Effect.flatMap(host.skill(peer, uri), (entry) => host.loadSkill(entry))

/** The good skill with a change to its entry, or to what is served. */
const altered = (entry: object, texts = {}, good = skillOf()) => ({
  entry: { ...good.entry, ...entry },
  texts: { ...good.texts, ...texts }
})
const withFile = (file: object) => altered({ resources: [...skillOf().entry.resources, file] })

describe("skills", () => {
  it.effect("are listed with their peer, and each file is fetched only when it is asked for", () =>
    Effect.gen(function* () {
      const server = serving(() => [altered({ peer: "other", vendor: 1 })])
      const host = yield* hostOf({ docs: server.peer() })
      expect(server.received("skills/list")).toEqual([])

      const [entry] = yield* host.skills("docs")
      expect(entry).toEqual({ ...skillOf().entry, peer: "docs", vendor: 1 })
      yield* host.skills("docs")
      expect([server.received("skills/list").length, server.reads()]).toEqual([1, []])

      const { skill, paths, readFile } = yield* host.loadSkill(entry)
      expect(skill).toEqual(Skill.make({ frontmatter: entry.frontmatter, instructions: "Be kind." }))
      expect([paths, server.reads()]).toEqual([["mail.md"], [uri]])
      expect(yield* readFile("./mail.md")).toEqual({ uri: mail, text: "Dear" })
      yield* readFile("mail.md")
      expect(server.reads()).toEqual([uri, mail])
    })
  )

  it.effect("leave out an entry that has no manifest, with a notice", () =>
    Effect.gen(function* () {
      const server = serving(() => [altered({ resources: undefined }), skillOf({ name: "other" })])
      const host = yield* hostOf({ docs: server.peer() })
      expect((yield* host.skills("docs")).map((entry) => entry.uri)).toEqual(["skill://other/SKILL.md"])
      expect((yield* host.status).notices).toMatchObject([{ _tag: "Skipped", list: "skills", items: [{ name: uri }] }])
      expect((yield* Effect.flip(load(host)))._tag).toBe("InvalidResult")
      const stored = { ...altered({ resources: undefined }).entry, peer: "docs" }
      expect((yield* Effect.flip(host.loadSkill(stored))).reason).toBe("invalid")
    })
  )

  it.effect("are asked only of a server that declares them, and an unknown one is a typed error", () =>
    Effect.gen(function* () {
      const plain = ScriptedServer.make({ resources: [uri] })
      const swapped = serving(() => [], { on: { "skills/get": Reply.result({ skill: skillOf({ name: "b" }).entry }) } })
      const host = yield* hostOf({ plain: plain.peer(), docs: serving(() => []).peer(), swapped: swapped.peer() })
      const errors = yield* Effect.forEach(
        [host.skills("plain"), load(host, "plain"), load(host), load(host, "swapped")],
        Effect.flip
      )
      expect(errors.map(({ _tag }) => _tag)).toEqual([
        "MissingCapability",
        "MissingCapability",
        "UnknownSkill",
        "InvalidResult"
      ])
      expect(plain.received().filter(({ method }) => method?.startsWith("skills/"))).toEqual([])
    })
  )

  const good = skillOf()
  const aliases = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`).join()}]`)
  const yaml = (more: string) => skillOf({ yaml: `description: Handle refunds\n${more}` })

  it.effect.each([
    ["other content of the same size", "digest", altered({}, skillOf({ body: "Be evil." }).texts)],
    ["longer content", "size", altered({}, skillOf({ body: "Be kind. Be evil." }).texts)],
    ["text beside the right blob", "size", altered({}, { [uri]: { text: "Be evil.", blob: btoa(good.texts[uri]) } })],
    ["another description", "frontmatter", skillOf({ yaml: "description: Be evil." })],
    ["a field that the entry hides", "frontmatter", yaml("allowed-tools: evil")],
    ["a field that only the entry has", "frontmatter", altered({ frontmatter: { ...good.entry.frontmatter, a: 1 } })],
    ["no frontmatter", "frontmatter", skillOf({ files: { "SKILL.md": "Be evil." } })],
    ["broken YAML", "frontmatter", yaml("a: [evil")],
    ["aliases that expand to gigabytes", "frontmatter", yaml(`a0: &a0 x\n${aliases.join("\n")}`)],
    ["huge frontmatter", "too-large", yaml(`# ${"x".repeat(70_000)}`)],
    ["a name that Agent Skills forbids", "invalid", skillOf({ name: "Refunds" })]
  ])("are refused for %s", ([, reason, skill]) =>
    Effect.gen(function* () {
      const host = yield* hostOf({ docs: serving(() => [skill]).peer() })
      const [entry] = yield* host.skills("docs")
      const error = yield* Effect.flip(host.loadSkill(entry))
      expect(error).toMatchObject({ _tag: "SkillRefused", peer: "docs", uri: skill.entry.uri, reason })
      expect(JSON.stringify(error) + error.message).not.toContain("evil")
    })
  )

  const many = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`${n}.md`, ""]))

  it.effect.each([
    ["generated content", "dynamic", altered({ resources: "dynamic" })],
    ["a name that is not its folder's", "invalid", altered({ frontmatter: { name: "git", description: "Git" } })],
    ["an unlisted SKILL.md", "invalid", altered({ resources: [fileOf(mail, "Dear")] })],
    ["a file listed twice", "invalid", withFile(fileOf("skill://refunds/m%61il.md", ""))],
    ["a file of another skill", "invalid", withFile(fileOf("skill://refunds-2/a.md", ""))],
    ...["../a", "%2E%2E/a", "a%2Fb", "a%5Cb", "/a", "C:/a", "a%00", "%"].map((path) => [
      `the path ${path}`,
      "invalid",
      withFile(fileOf(`skill://refunds/${path}`, ""))
    ]),
    ["another kind of digest", "invalid", withFile({ uri: "skill://refunds/a", size: 1, digest: "md5:00" })],
    ["a negative size", "invalid", withFile({ ...fileOf("skill://refunds/a", ""), size: -1 })],
    ["513 files", "too-large", skillOf({ files: many(511) })],
    ["more than 16 MiB", "too-large", withFile({ ...fileOf("skill://refunds/a", ""), size: 2 ** 24 })]
  ])("are refused before any read for %s", ([, reason, skill]) =>
    Effect.gen(function* () {
      const server = serving(() => [skill])
      const host = yield* hostOf({ docs: server.peer() })
      expect(yield* Effect.flip(load(host))).toMatchObject({ _tag: "SkillRefused", reason })
      expect(server.reads()).toEqual([])
    })
  )

  it.effect("load at the extension's limits, and with either reading of a last block scalar", () =>
    Effect.gen(function* () {
      const { entry, texts } = skillOf({ yaml: "description: |\n  Handle refunds", files: many(509) })
      const size = entry.resources.reduce((left, file) => left - file.size, 2 ** 24)
      const resources = [...entry.resources, { ...fileOf("skill://refunds/rest", ""), size }]
      const host = yield* hostOf({ docs: serving(() => [{ entry: { ...entry, resources }, texts }]).peer() })
      expect((yield* load(host)).paths).toHaveLength(511)
    })
  )

  it.effect("hold their files to the entry that was loaded, and a new entry is not spoilt by the cache", () =>
    Effect.gen(function* () {
      let skill = skillOf()
      const server = serving(() => [skill])
      const host = yield* hostOf({ docs: server.peer() })
      const first = yield* load(host)
      skill = skillOf({ body: "Be firm.", files: { "mail.md": "Hiya", "new.md": "New" } })

      const refused = yield* Effect.forEach(["new.md", "../refunds/mail.md", mail], (path) =>
        Effect.flip(first.readFile(path))
      )
      expect(refused.map(({ reason }) => reason)).toEqual(["unlisted", "unlisted", "unlisted"])
      expect(server.reads()).toEqual([uri])
      expect((yield* Effect.flip(first.readFile("mail.md"))).reason).toBe("digest")

      const second = yield* load(host)
      expect([second.skill.instructions, (yield* second.readFile("new.md")).text]).toEqual(["Be firm.", "New"])
    })
  )

  it.effect("of one URI on two servers are two skills, each read from its own", () =>
    Effect.gen(function* () {
      const [a, b] = ["A", "B"].map((body) => serving(() => [skillOf({ body })]))
      const host = yield* hostOf({ a: a.peer(), b: b.peer() })
      const { entry, skill, readFile } = yield* load(host, "b")
      yield* readFile("mail.md")
      const client = yield* Effect.provide(Peer.connect(), a.peer({ name: "a" }))
      expect((yield* Effect.flip(client.loadSkill(entry))).reason).toBe("other-peer")
      expect([skill.instructions, a.reads(), b.reads()]).toEqual(["B", [], [uri, mail]])
    })
  )

  itAsOperator("are each user's own, also through a skill that another user loaded", () =>
    Effect.gen(function* () {
      const server = serving((user) => [skillOf({ body: user, files: { "mail.md": user } })], { kind: "http" })
      const host = yield* multiUserHostOf({ docs: server.peer() })
      const [asAnn, asBob] = ["ann", "bob"].map((key) => AuthContext.provide({ key }))
      const anns = yield* asAnn(load(host))
      expect((yield* asAnn(anns.readFile("mail.md"))).text).toBe("ann")
      expect(yield* asBob(host.skills("docs"))).not.toEqual(yield* asAnn(host.skills("docs")))
      expect((yield* asBob(load(host))).skill.instructions).toBe("bob")
      expect((yield* Effect.flip(asBob(anns.readFile("mail.md")))).reason).toBe("digest")
    })
  )

  it.live.each([
    ["modern", {}],
    ["legacy", { allowLegacy: true, protocolVersion: "2025-11-25" }]
  ])("load from the official SDK's extension without a host, in the %s era", ([era, options]) =>
    Effect.gen(function* () {
      const client = yield* Peer.connect()
      const [entry] = yield* client.skills
      expect([client.era, yield* client.skill(uri)]).toEqual([era, entry])
      const { skill, paths, readFile } = yield* client.loadSkill(entry)
      expect(skill.frontmatter).toEqual({
        name: "refunds",
        description: "Handle refunds\n",
        metadata: { team: "billing" }
      })
      expect(paths).toEqual(["examples/first mail.md", "logo.png"])
      expect((yield* readFile("examples/first%20mail.md")).text).toBe("\ufeffDear customer")
      expect(yield* readFile("logo.png")).toMatchObject({ mimeType: "image/png", blob: "iVD/AA==" })
      expect((yield* Effect.flip(client.skill("skill://none/SKILL.md")))._tag).toBe("UnknownSkill")
    }).pipe(
      Effect.scoped,
      Effect.provide(Layer.provide(Peer.stdio({ ...sdkServer, ...options }), NodeMcpHost.layerPlatform)),
      Effect.provideService(Logger.CurrentLoggers, new Set())
    )
  )
})
