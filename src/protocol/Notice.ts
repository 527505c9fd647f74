/** Notices: everything that degrades without failing says so through one of these. */
import type { Signal } from "./NegotiationError.ts"
import { describeSignal } from "./NegotiationError.ts"
import type { Era } from "./Revision.ts"
import { about, excerpt, quote, some } from "../internal/Text.ts"

/** The lists that a server keeps. */
export type ListKind = "tools" | "prompts" | "resources" | "resourceTemplates"

/** An item that was left out of a list, and why. */
export interface Skipped {
  readonly name: string
  readonly reason: string
}

/** What a notice reports, by tag. */
export type NoticeData =
  /** Without `signal`, the operator pinned the revision and no probe was sent. */
  | { readonly _tag: "LegacyFallback"; readonly protocolVersion: string; readonly signal: Signal | undefined }
  | { readonly _tag: "EraChanged"; readonly from: Era; readonly to: Era }
  | { readonly _tag: "PeerDown"; readonly error: string; readonly reason: string; readonly restarts: number }
  | { readonly _tag: "Restarted"; readonly restarts: number }
  | { readonly _tag: "CapabilityMissing"; readonly capability: string }
  | { readonly _tag: "FallbackUsed"; readonly capability: string }
  | {
      readonly _tag: "Renamed"
      readonly list: ListKind
      readonly items: ReadonlyArray<{ readonly localName: string; readonly name: string }>
    }
  | { readonly _tag: "Skipped"; readonly list: ListKind; readonly items: ReadonlyArray<Skipped> }
  | { readonly _tag: "CursorRepeated"; readonly list: ListKind }
  | { readonly _tag: "ListFailed"; readonly list: ListKind; readonly reason: string }
  | { readonly _tag: "Stale"; readonly what: ListKind | "discovery"; readonly reason: string }
  | { readonly _tag: "ChangeStorm"; readonly list: ListKind }
  | { readonly _tag: "NotListening"; readonly to: string; readonly reason: string }
  | { readonly _tag: "OutputUnchecked"; readonly tool: string; readonly reason: string }
  | { readonly _tag: "InputRefused"; readonly method: string; readonly reason: string }
  | { readonly _tag: "Noise" }
  | { readonly _tag: "SettingIgnored"; readonly key: string; readonly reason: string }

/** A fact about one peer, with a sentence for people. */
export type Notice = NoticeData & { readonly peer: string; readonly message: string }

const words = (what: string): string => (what === "resourceTemplates" ? "resource templates" : what)

const describe = (fact: NoticeData): string => {
  switch (fact._tag) {
    case "LegacyFallback":
      return fact.signal === undefined
        ? `runs the legacy revision ${fact.protocolVersion}: it is pinned, and completed initialize.`
        : `runs the legacy revision ${fact.protocolVersion}: it is allowlisted, completed initialize, and before that ${describeSignal(fact.signal, "server/discover", true)}`
    case "EraChanged":
      return `was ${fact.from}, and came back ${fact.to}.`
    case "PeerDown":
      return `is unavailable. ${fact.reason}`
    case "Restarted":
      return `is connected again (restart ${fact.restarts}).`
    case "CapabilityMissing":
      return `lacks the wanted capability ${quote(fact.capability)}.`
    case "FallbackUsed":
      return `does not offer ${quote(fact.capability)}, so a fallback ran.`
    case "Renamed":
      return `has ${words(fact.list)} whose names are taken: ${some(fact.items, (item) => `${quote(item.localName)} is ${quote(item.name)}`)}.`
    case "Skipped":
      return `has ${words(fact.list)} that are left out: ${some(fact.items, (item) => `${quote(item.name)} (${item.reason})`)}.`
    case "CursorRepeated":
      return `repeated a cursor while listing its ${words(fact.list)}, so the list may be incomplete.`
    case "ListFailed":
      return `could not list its ${words(fact.list)}. ${fact.reason}`
    case "Stale":
      return `could not refresh its ${words(fact.what)}, so the last answer is served. ${fact.reason}`
    case "ChangeStorm":
      return `announces changes to its ${words(fact.list)} without pause, so they are fetched less often.`
    case "NotListening":
      return `does not report changes to ${excerpt(fact.to)}, so freshness rests on TTLs. ${fact.reason}`
    case "OutputUnchecked":
      return `has a tool, ${quote(fact.tool)}, whose output is not fully checked: ${excerpt(fact.reason)}.`
    case "InputRefused":
      return `asked for ${excerpt(fact.method)} and was refused: ${fact.reason}.`
    case "Noise":
      return "sent text that is not JSON-RPC, which was skipped."
    case "SettingIgnored":
      return `has a setting, ${quote(fact.key)}, that is not used: ${fact.reason}.`
  }
}

/** The notice of a fact about a peer. */
export const make = (peer: string, fact: NoticeData): Notice => ({
  ...fact,
  peer,
  message: about(peer, describe(fact))
})
