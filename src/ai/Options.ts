/** What an application says about a toolkit. */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type { KeyValueStore } from "effect/persistence/KeyValueStore"
import type { SkillEntry } from "../core/SkillManifest.ts"
import type { Tool } from "../host/Host.ts"
import type { JsonObject } from "../internal/Json.ts"
import type { CallOptions } from "../rpc/Call.ts"

/** How a tool is changed for the model. Policies and the server see its own name and definition. */
export interface Changes {
  readonly name?: string | undefined
  readonly description?: string | undefined
  readonly inputSchema?: JsonObject | undefined
  /** Arguments that the model neither sees nor sets. Each is a value, or an Effect that runs as the caller. */
  readonly supply?: JsonObject | undefined
}

/** The most that a model is sent. Lengths are in characters. */
export interface Budget {
  /** How many tools, the application's own among them. Default 128. */
  readonly tools: number
  /** The length of their definitions together. Default 200,000. */
  readonly definitions: number
  /** The length of one result's text. Default 50,000. */
  readonly result: number
}

/** Which tools a model gets, and how they are called. */
export interface Options {
  /** Keeps a tool for everyone. It must depend on the tool alone: its answer is cached. */
  readonly filter?: ((tool: Tool) => boolean) | undefined
  /** Shows a tool to one user, whose key is `""` for the operator. It is asked in each turn and before each call. */
  readonly visible?: ((tool: Tool, user: string) => boolean | Effect.Effect<boolean>) | undefined
  /** Changes what the model sees of a tool. It must depend on the tool alone: its answer is cached. */
  readonly transform?: ((tool: Tool) => Changes | undefined) | undefined
  /** Options for each call, such as a deadline or a progress handler. */
  readonly callOptions?: ((tool: Tool) => CallOptions | undefined) | undefined
  readonly budget?: Partial<Budget> | undefined
  /** Past the budget, `search` (default) offers tools that search and call. `defer` leaves that to the provider. */
  readonly overBudget?: "search" | "defer" | undefined
  /** The tools that are offered in full even past the budget. Its answer is cached, as that of `filter` is. */
  readonly always?: ((tool: Tool) => boolean) | undefined
  /** Makes a policy's `ask` a request for approval. Each process that may resume a chat needs the same store. */
  readonly approvals?: KeyValueStore | undefined
  /** Offers tools that list and read resources: of every server that the user is shown, or of those that pass a test. */
  readonly resources?: boolean | ((peer: string, user: string) => boolean) | undefined
  /** Offers tools that list and load skills: of every server that the user is shown, or each that passes a test. */
  readonly skills?: boolean | ((skill: SkillEntry, user: string) => boolean) | undefined
  /** How long a turn waits for a peer's tools. Default 3 seconds. */
  readonly wait?: Duration.Input | undefined
}

/** The budget with its defaults. One that no model could work with is a defect. */
export const budgetOf = ({ budget = {} }: Options): Budget => {
  const { tools = 128, definitions = 200_000, result = 50_000 } = budget
  for (const [key, value] of Object.entries({ tools, definitions, result })) {
    if (!(value >= 1)) throw new RangeError(`budget.${key} must be at least 1.`)
  }
  return { tools, definitions, result: Math.floor(result) }
}
