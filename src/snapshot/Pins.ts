/** Holds a server to the tools and instructions of a snapshot. */
import * as Json from "../internal/Json.ts"
import type * as Wire from "../protocol/Wire.ts"
import { describe } from "./Difference.ts"
import type { Snapshot, Tool } from "./Snapshot.ts"
import { compareDefinitions } from "./ToolDiff.ts"

/** What is pinned for one peer. */
export interface Pins {
  /** Its tools, under the names that they were pinned with. */
  readonly tools: ReadonlyArray<Tool>
  /** How a tool differs from its pin, a sentence for each way. It is empty if the tool may be used. */
  readonly changesTo: (tool: Wire.Tool) => ReadonlyArray<string>
  /** How its instructions differ from their pin, if they do. */
  readonly changeToInstructions: (instructions: string | undefined) => string | undefined
}

const maxChanges = 10

/** A sentence for each of the first few ways in which a server's tool differs from the pinned one. */
export const differences = (pinned: Tool | undefined, tool: Wire.Tool): ReadonlyArray<string> => {
  if (pinned === undefined) return ["The tool is new."]
  const now = { ...tool, name: pinned.name, peer: pinned.peer, localName: pinned.localName }
  if (Json.equals(pinned, now)) return []
  const found: Array<string> = []
  compareDefinitions((_, path, message) => void found.push(`${path}: ${message}`), pinned, now)
  return found.length === 0 ? ["Its schemas are written differently."] : found.slice(0, maxChanges)
}

/** Whether a value has the shape of a snapshot. A path or a `Result` given in its place must not pin nothing. */
export const isSnapshot = (value: unknown): boolean =>
  Array.isArray(Json.at(value, ["peers"])) && Array.isArray(Json.at(value, ["tools"]))

/** A peer's pins. It must agree with every one of the snapshots, and has nothing approved in one that lacks it. */
export const make = (peer: string, snapshots: ReadonlyArray<Snapshot>): Pins => {
  const parts = snapshots.map(({ peers, tools }) => ({
    instructions: peers.find(({ name }) => name === peer)?.instructions,
    tools: new Map(tools.filter((tool) => tool.peer === peer).map((tool) => [tool.localName, tool]))
  }))
  return {
    tools: [...(parts[0]?.tools.values() ?? [])],
    changesTo: (tool) => parts.flatMap(({ tools }) => differences(tools.get(tool.name), tool)),
    changeToInstructions: (now) => {
      const other = parts.find(({ instructions }) => instructions !== now)
      return other === undefined || now === undefined ? undefined : describe("instructions", other.instructions, now)
    }
  }
}

/** What a server says of itself, without instructions that differ from their pin. */
export const applyTo = <A extends { readonly instructions?: string | undefined }>(
  pins: Pins | undefined,
  about: A
): A => (pins?.changeToInstructions(about.instructions) === undefined ? about : { ...about, instructions: undefined })
