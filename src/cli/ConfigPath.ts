/** Which config file a run uses. A file names commands to start, so one in the working directory is used only if it is named. */
import * as Effect from "effect/Effect"
import { existsSync } from "node:fs"
import { homedir } from "node:os"
import { isAbsolute, join, resolve } from "node:path"
import { InvalidConfig } from "../protocol/NegotiationError.ts"
import { Io } from "./Io.ts"
import * as Shell from "./Shell.ts"

const inProjects = [
  ".mcp.json",
  "mcp.json",
  ".vscode/mcp.json",
  ".cursor/mcp.json",
  ".gemini/settings.json",
  ".zed/settings.json",
  ".codex/config.toml",
  "opencode.json",
  "opencode.jsonc"
]

const inHome = [
  ".claude.json",
  ".cursor/mcp.json",
  ".codeium/windsurf/mcp_config.json",
  ".gemini/settings.json",
  ".codex/config.toml",
  ".config/Code/User/mcp.json",
  ".config/opencode/opencode.json",
  "Library/Application Support/Claude/claude_desktop_config.json",
  "Library/Application Support/Code/User/mcp.json",
  "AppData/Roaming/Claude/claude_desktop_config.json",
  "AppData/Roaming/Code/User/mcp.json"
]

const defaultPath = (): string => {
  const named = process.env[process.platform === "win32" ? "APPDATA" : "XDG_CONFIG_HOME"]
  return join(named !== undefined && isAbsolute(named) ? named : join(homedir(), ".config"), "mcp-host", "config.json")
}

const suggestCommands = (files: ReadonlyArray<string>): string =>
  files.map((file) => `\n  mcp-host status --config ${Shell.quote(file)}`).join("")

/** The flag's file, else that of `MCP_HOST_CONFIG`, else the user's own. */
export const locate = Effect.fnUntraced(function* (
  flag: string | undefined
): Effect.fn.Return<string, InvalidConfig, Io> {
  const named = flag ?? (process.env["MCP_HOST_CONFIG"] || undefined)
  if (named !== undefined) return named

  const file = defaultPath()
  const nearby = inProjects.filter((each) => existsSync(each))
  if (existsSync(file)) {
    const { err } = yield* Io
    if (nearby.length > 0)
      err.say("hint", `A config in this folder is used only when you name it:${suggestCommands(nearby)}`)
    return file
  }
  const editors = inHome
    .map((each) => join(homedir(), each))
    .filter((each) => existsSync(each) && !nearby.some((near) => resolve(near) === each))
  const found = [...nearby, ...editors]
  const next =
    found.length === 0
      ? "To try it with no config, run:\n  mcp-host demo"
      : `A config starts commands, so one that was only found is not used. To use it:${suggestCommands(found)}`
  return yield* new InvalidConfig({
    file,
    detail: `There is no such file. Create it, or name another with --config or MCP_HOST_CONFIG.\n${next}`
  })
})
