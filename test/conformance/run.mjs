// Runs the official conformance suite against adapter.mjs, and fails unless every client scenario passes.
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

const scenarios = conformance("list", "--client").output.match(/(?<=^ +- )\S+/gm) ?? []

// A requirement set runs most of the others too, but leaves them out of its verdict. A scenario that the client never
// exercised exits 0 with no checks, so each must have passed one.
const allPass = report("All client scenarios", scenarios, (name) => {
  const has = (text) => outputs.some((output) => new RegExp(`^${text}`, "m").test(output))
  if (has(`✗ ${name}: `)) return false
  if (has(`✓ ${name}: [1-9]\\d* passed`)) return true
  const { ok, output } = run("--scenario", name)
  const hasPassed = ok && /^Passed: [1-9]/m.test(output)
  settle(hasPassed, output)
  return hasPassed
})
if (!allPass) process.exitCode = 1
