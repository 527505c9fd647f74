/** A PostgreSQL of the test's own, in a scratch folder and on a Unix socket. */
import { execFileSync } from "node:child_process"
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

const debian = "/usr/lib/postgresql"
const PATH = [process.env.PATH, ...(existsSync(debian) ? readdirSync(debian) : []).map((v) => join(debian, v, "bin"))]
/** It refuses to run as root. */
const nobody = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : undefined

/** Starts it, and gives the options of a `PgClient`. */
export const start = () => {
  const folder = mkdtempSync(join(tmpdir(), "mcp-host-postgres-"))
  if (nobody !== undefined) chownSync(folder, nobody.uid, nobody.gid)
  const run = (command, ...args) =>
    execFileSync(command, ["--pgdata=data", ...args], { cwd: folder, env: { PATH: PATH.join(":") }, ...nobody })
  run("initdb", "--username=host", "--auth=trust", "--no-sync")
  run("pg_ctl", "start", "--log=log", `--options=-h '' -k '${folder}' -F`)
  return {
    options: { path: join(folder, ".s.PGSQL.5432"), username: "host", database: "postgres" },
    stop: () => {
      run("pg_ctl", "stop", "--mode=immediate")
      rmSync(folder, { recursive: true })
    }
  }
}
