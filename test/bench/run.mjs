// npm run bench -- [compare] [scale] [users] [features] [agents] [saved] [cli]
//   [--only PATTERN] [--runs N] [--clients ours,floor] [--set FILE]...
import { execFileSync } from "node:child_process"
import { availableParallelism, cpus } from "node:os"
import { fileURLToPath } from "node:url"
import { parseArgs } from "node:util"
import { agents } from "./agents.mjs"
import { cli } from "./cli.mjs"
import { compare } from "./compare.mjs"
import { features } from "./features.mjs"
import { duration, isolated, median, printTable } from "./measure.mjs"
import { saved } from "./saved.mjs"
import { measures } from "./scale.mjs"
import { loads } from "./users.mjs"

const text = { type: "string" }
const { values, positionals } = parseArgs({
  options: { only: text, runs: text, clients: text, set: { ...text, multiple: true } },
  allowPositionals: true
})
const options = {
  only: new RegExp(values.only ?? "", "i"),
  runs: Number(values.runs ?? 5),
  clients: values.clients?.split(","),
  files: values.set
}

const chosen = (table) => Object.entries(table).filter(([name]) => options.only.test(name))
const middle = (take) => median(Array.from({ length: options.runs }, take))

const parts = {
  compare,
  scale: () => {
    const rows = chosen(measures).map(([name, { show }]) => [name, show(middle(() => isolated("scale.mjs", name)))])
    printTable(["Measure", "Median"], rows)
  },
  users: () => {
    const program = fileURLToPath(new URL("users.mjs", import.meta.url))
    const rows = chosen(loads).map(([name, { prefix = "" }]) => {
      const args = ["-c", `ulimit -n 1024 && exec ${prefix} "$@"`, "sh", process.execPath, "--expose-gc", program, name]
      return [name, String(execFileSync("sh", args, { stdio: ["ignore", "pipe", "inherit"] })).trim()]
    })
    printTable(["Load", "Result"], rows)
  },
  features: () => {
    const rows = chosen(features).map(([name, { eras = ["modern"], sizes }]) => {
      const cell = (era) =>
        sizes.map((size) => duration(middle(() => isolated("features.mjs", name, era, size).ms))).join(" / ")
      return [
        name,
        sizes.map((size) => size.toLocaleString("en")).join(" / "),
        cell(eras[0]),
        eras[1] ? cell(eras[1]) : "–"
      ]
    })
    printTable(["Time for one", "N", "Modern", "Legacy"], rows)
  },
  agents,
  saved,
  cli
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0].model}, ${options.runs} runs\n`)
for (const part of positionals.length > 0 ? positionals : Object.keys(parts)) await parts[part](options)
