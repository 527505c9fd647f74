// Runs the official conformance suite against adapter.mjs, and fails unless every required scenario passes,
// and every one about authorization or the preservation of schemas.
import * as Yaml from "effect/encoding/Yaml"
import * as Result from "effect/Result"
import { spawnSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import { stripVTControlCharacters } from "node:util"

if (Number.parseInt(process.versions.node) < 22) {
  console.error(`The conformance suite needs Node 22 or later, and this is ${process.version}. Put one first on PATH.`)
  process.exit(2)
}

const revisions = ["2026-07-28", "2025-11-25"]
const suite = dirname(fileURLToPath(import.meta.resolve("@modelcontextprotocol/conformance/package.json")))
const command = `"${process.execPath}" --import "${import.meta.resolve("./priority.mjs")}" "${join(import.meta.dirname, "adapter.mjs")}"`

const conformance = (...args) => {
  const options = { encoding: "utf8", maxBuffer: 1 << 28 }
  const { status, stderr, stdout } = spawnSync(process.execPath, [join(suite, "dist/index.js"), ...args], options)
  return { ok: status === 0, output: stripVTControlCharacters(`${stderr}\n${stdout}`) }
}

/** The suite starts a whole set at once, so a small machine needs far longer than one scenario takes. */
const run = (...selection) => conformance("client", "--command", command, "--timeout", "120000", ...selection)

const report = (title, names, passes) => {
  const failing = names.filter((name) => !passes(name))
  console.log(`${title}: ${names.length - failing.length} of ${names.length} passed`)
  for (const name of failing) console.log(`  failed: ${name}`)
  return names.length > 0 && failing.length === 0
}

const settle = (ok, output) => {
  if (ok) return
  console.error(output)
  process.exitCode = 1
}

const outputs = revisions.map((revision) => {
  const { client: required } = Result.getOrThrow(
    Yaml.parse(readFileSync(join(suite, "requirements", `${revision}.yaml`), "utf8"))
  )
  const { ok, output } = run("--requirements", revision)
  const allPass = report(`Required by ${revision}`, required, (name) => output.includes(`\n✓ ${name}: `))
  settle(ok && allPass, output)
  return output
})

const gated = conformance("list", "--client").output.match(/(?<=- )(auth\/\S+|json-schema-2020-12-preservation)/g) ?? []

// A requirement set runs most of the others too, but leaves them out of its verdict.
const allPass = report("Authorization and schemas", gated, (name) => {
  const hasMark = (mark) => outputs.some((output) => output.includes(`\n${mark} ${name}: `))
  if (hasMark("✓") && !hasMark("✗")) return true
  const { ok, output } = run("--scenario", name)
  settle(ok, output)
  return ok && !hasMark("✗")
})
if (!allPass) process.exitCode = 1
