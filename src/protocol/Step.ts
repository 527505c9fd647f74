/** The record of a negotiation: what was sent, what came back, and which rule decided. */

/** What happened at one step. */
export type StepData =
  /** A process was started, or an endpoint made ready. */
  | { readonly _tag: "Opened" }
  | { readonly _tag: "Sent"; readonly method: string; readonly id?: number | undefined; readonly text: string }
  /** The start of the reply to request `id`. */
  | { readonly _tag: "Received"; readonly id: number; readonly text: string }
  /** A request, or the opening of a connection, ended without a reply. */
  | { readonly _tag: "Failed"; readonly id?: number | undefined; readonly reason: string }
  /** A rule was applied. `rule` is a sentence. */
  | { readonly _tag: "Decided"; readonly rule: string }

/** One step, with the milliseconds since the negotiation began. */
export type Step = StepData & { readonly atMs: number }
