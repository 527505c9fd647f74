/** Installs the package outside the checkout, from a tarball and from a git URL, and uses each as a user would. */
import { build } from "esbuild"
import assert from "node:assert/strict"
import { execFile, execFileSync, spawnSync } from "node:child_process"
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { fileURLToPath, pathToFileURL } from "node:url"
import { promisify } from "node:util"
import * as servers from "./servers.mjs"

const root = fileURLToPath(new URL("../..", import.meta.url))
const { name, version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"))
const scratch = mkdtempSync(join(tmpdir(), "mcp-host-package-"))

const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] })

const compilerOptions = { target: "ES2023", module: "NodeNext", strict: true, skipLibCheck: true, types: [] }

const checkDaemon = (cwd, program) => {
  const env = { ...process.env, XDG_STATE_HOME: cwd, MCP_HOST_SESSION: "check" }
  const kept = (...args) =>
    execFileSync(program, [...args, "--name", "server", "--", process.execPath, "server.mjs"], {
      cwd,
      env,
      encoding: "utf8"
    })
  kept("start")
  try {
    assert.equal(kept("call", "echo", "text=kept"), `{"text":"kept"}\n`)
  } finally {
    assert.match(kept("stop"), /^Stopped/)
  }
}

/** TypeScript must be able to write the type of a value that a user exports, whatever else their file imports. */
const exported = [
  ["", "Wire", "Integer"],
  ["/node", "NodeMcpHost", `layerConfigFile("mcp.json")`],
  ["/node", "NodeRecording", `layer("recording.json")`],
  ["/ai", "McpToolkit", "make()"],
  ["/gateway", "Gateway", "stdio()"],
  ["/testing", "ScriptedServer", "make({}).peer()"]
]

const checkDeclarations = (app) => {
  const tsconfig = { compilerOptions: { ...compilerOptions, declaration: true }, files: ["exported.ts"] }
  writeFileSync(join(app, "tsconfig.json"), JSON.stringify(tsconfig))
  for (const [entry, module, member] of exported) {
    const source = `import { ${module} } from "${name}${entry}"\nexport const value = ${module}.${member}\n`
    writeFileSync(join(app, "exported.ts"), source)
    run(app, join(root, "node_modules", ".bin", "tsc"))
  }
}

const check = (label, source) => {
  const app = join(scratch, label)
  mkdirSync(app)
  writeFileSync(join(app, "package.json"), JSON.stringify({ private: true, type: "module" }))
  run(app, "npm", "install", "--loglevel=error", "--no-audit", "--no-fund", "--prefer-offline", source)

  const program = join(app, "node_modules", ".bin", "mcp-host")
  assert.equal(run(app, program, "--version"), `mcp-host ${version}\n`)
  const demo = run(app, program, "demo")
  for (const owner of ["docs", "issues", "archive"]) assert.match(demo, new RegExp(`-> +${owner} found`))
  assert.match(demo, /stranger +unavailable/)

  copyFileSync(join(root, "test/cli/server.mjs"), join(app, "server.mjs"))
  checkDaemon(app, program)

  checkDeclarations(app)
  copyFileSync(join(root, "test/package/consumer.ts"), join(app, "consumer.ts"))
  writeFileSync(join(app, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["consumer.ts"] }))
  run(app, join(root, "node_modules", ".bin", "tsc"))
  assert.equal(run(app, process.execPath, "consumer.js"), `{"text":"hello"} scripted:ping object\n`)
  console.log(`${label}: the demo, the daemon and a consumer work on Node ${process.version}`)
  return app
}

/** Each bundle is put where it can find no `node_modules`. */
const checkHttpPeers = async (app) => {
  const program = join(app, "remote.mjs")
  copyFileSync(join(root, "test/package/remote.mjs"), program)
  const env = await servers.start()
  const works = async (label, command, file) => {
    const { stdout } = await promisify(execFile)(command, [file], { env, timeout: 60_000 })
    assert.equal(stdout, servers.expected)
    console.log(`HTTP peers work ${label}`)
  }
  await works("as installed", process.execPath, program)
  for (const [label, options] of Object.entries({
    "an ESM bundle": { format: "esm", outExtension: { ".js": ".mjs" } },
    "a split ESM bundle": { format: "esm", outExtension: { ".js": ".mjs" }, splitting: true, minify: true },
    "a CommonJS bundle": { format: "cjs", outExtension: { ".js": ".cjs" } }
  })) {
    const outdir = join(scratch, label)
    await build({ entryPoints: [program], bundle: true, platform: "node", outdir, ...options })
    await works(`in ${label}`, process.execPath, join(outdir, `remote${options.outExtension[".js"]}`))
  }
  if (spawnSync("bun", ["--version"]).error === undefined) await works("on Bun", "bun", program)
  else console.log("Bun is not on PATH, and was not tried")
}

try {
  run(root, "npm", "pack", "--loglevel=error", "--pack-destination", scratch)
  await checkHttpPeers(check("tarball", join(scratch, `${name}-${version}.tgz`)))
  const head = run(root, "git", "rev-parse", "HEAD").trim()
  check("git", `git+${pathToFileURL(root).href.replace(/\/$/, "")}#${head}`)
} catch (error) {
  // The compiler reports on stdout.
  console.error(error.stdout || "", error.message)
  process.exitCode = 1
} finally {
  rmSync(scratch, { recursive: true, force: true })
}
