import { describe, expect, it } from "@effect/vitest"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Secret from "../../src/transport/Secret.ts"
import * as Variables from "../../src/config/Variables.ts"

const expand = (text: string, env: Record<string, string>, syntaxes: Array<Variables.Syntax> = ["${}", "$", "{}"]) =>
  Variables.expand(text, {
    syntaxes,
    builtIn: new Map(),
    input: (id) => Variables.lookUpRequired(id),
    file: () => Effect.fail({ detail: "No files." })
  }).pipe(
    Effect.map(Secret.reveal),
    Effect.provideService(ConfigProvider.ConfigProvider, ConfigProvider.fromEnvRecord(env)),
    Effect.result,
    Effect.runSync
  )

const env = { A: "a", A_B: "ab", EMPTY: "", ODD: "$& $1 ${A}" }

describe("expansion", () => {
  it.each([
    ["${A}${env:A}$A{env:A}", "aaaa"],
    ["$A_B/$A-", "ab/a-"],
    ["${NO:-x} ${EMPTY:-y} ${A:-${NO}} <${NO:-}>", "x y a <>"],
    ['${NO:-${NO:-{"k":${A}}}}', '{"k":a}'],
    ["${ODD}", "$& $1 ${A}"],
    ["$${A} $$ $1 {a} pa$word PA$WORD $", "${A} $$ $1 {a} pa$word PA$WORD $"]
  ])("%s gives %s", (text, value) => {
    expect(expand(text, env)).toEqual(Result.succeed(value))
  })

  it.each([
    ["${NO}", `"NO" is unset`],
    ["$NO", `"NO" is unset`],
    ["{env:EMPTY}", `"EMPTY" is unset or empty`],
    ["${constructor}", `"constructor" is unset`],
    ["${config:editor.x}", "${config:editor.x} is not a variable"],
    ["${hunter2!}", "What is in ${…} is not a variable"],
    ["${A", "never closed"]
  ])("%s fails: %s", (text, detail) => {
    expect(expand(text, env)).toEqual(Result.fail({ detail: expect.stringContaining(detail) }))
  })

  it("reads only the syntaxes of its dialect", () => {
    expect(expand("${A} $A {env:A}", env, ["${}"])).toEqual(Result.succeed("a $A {env:A}"))
    expect(expand("${A} $A {env:A}", env, ["{}"])).toEqual(Result.succeed("${A} $A a"))
    expect(expand("${A} $A {env:A}", env, [])).toEqual(Result.succeed("${A} $A {env:A}"))
  })
})

const fragments = ["$", "${", "{", "}", "}", ":-", "env:", "input:", "{env:", "{file:", "A", "A", "NO", "${A}", "\n"]
const Noise = Schema.Array(Schema.Union([Schema.Literals(fragments), Schema.Literals(fragments), Schema.String]))
const Reference = Schema.Literals(["${V}", "${env:V}", "${V:-x}", "${NO:-${V}}", "${input:V}", "$V", "{env:V}"])
const seeded = { arbitrary: { seed: 20_260_728, runs: 1000 } }

describe("for any input", () => {
  it.prop(
    "the result is a value or a fault, and never a defect",
    [Noise],
    ([noise]) => {
      const text = noise.join("")
      const result = expand(text, env)
      expect(Result.isSuccess(result) ? result.success : result.failure.detail).toBeTypeOf("string")
      if (!/[${]/.test(text)) expect(result).toEqual(Result.succeed(text))
    },
    seeded
  )

  it.prop(
    "variables expand once",
    [Noise, Schema.Array(Reference)],
    ([noise, references]) => {
      const V = `${noise.join("")}\${A}`
      expect(expand(references.join(" "), { ...env, V })).toEqual(Result.succeed(references.map(() => V).join(" ")))
    },
    seeded
  )

  it.prop(
    "an escape gives back the text",
    [Noise],
    ([noise]) => {
      const text = noise.join("")
      const escaped = text.replaceAll("${", () => "$${")
      expect(expand(escaped, env, ["${}"])).toEqual(Result.succeed(text))
    },
    seeded
  )
})
