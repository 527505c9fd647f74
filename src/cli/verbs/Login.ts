/** `mcp-host login` and `mcp-host logout`. */
import * as Effect from "effect/Effect"
import * as Auth from "../../auth/Auth.ts"
import { toError } from "../../auth/oauth/AuthFailure.ts"
import * as Slot from "../../auth/oauth/Slot.ts"
import * as NodeBrowser from "../../node/NodeBrowser.ts"
import * as NodeTokenStore from "../../node/NodeTokenStore.ts"
import { PeerDisabled, PeerUnavailable } from "../../protocol/RoutingError.ts"
import * as Text from "../../internal/Text.ts"
import { reveal } from "../../transport/Secret.ts"
import type { Run } from "../Verb.ts"
import { UsageError } from "../Failure.ts"
import * as OpenHost from "../OpenHost.ts"
import * as Io from "../Io.ts"
import * as Layout from "../Layout.ts"

type Input = OpenHost.Source & { readonly peer: string }

const remote = Effect.fnUntraced(function* ({ peers }: OpenHost.Selection, peer: string) {
  const entry = peers[peer]
  if (entry?._tag === "Http") return entry
  if (entry?._tag === "Invalid") return yield* entry.error
  if (entry?._tag === "Disabled") return yield* new PeerUnavailable({ peer, reason: new PeerDisabled({ peer }) })
  return yield* new UsageError({
    message: `${Text.quote(peer)} is a command, and only a server with a URL has a login. Give it credentials in its "env".`
  })
})

/** Connects to one peer with a browser, which no other verb has, and lists its tools. */
export const login = Effect.fnUntraced(function* (input: Input): Run {
  const { peer } = input
  const config = yield* OpenHost.one(input, peer)
  if ((yield* remote(config, peer)).oauth === undefined) {
    return yield* new UsageError({
      message: `${Text.quote(peer)} has no login: its entry has its own Authorization header, or turns "oauth" off.`
    })
  }
  const host = yield* Effect.provide(OpenHost.open(config), NodeBrowser.layer)
  const tools = yield* Effect.provide(host.tools, NodeBrowser.layer)
  const [row] = (yield* host.status).peers
  if (row?.error !== undefined) return yield* row.error
  // A login that is only in memory would end with this process.
  yield* Slot.flushAll.pipe(
    Effect.mapError((failure) => toError(peer, failure)),
    Effect.provide(NodeTokenStore.layer())
  )
  yield* Io.answer({
    json: { peer, tools: tools.length },
    text: () => `Connected to ${Text.quote(peer)}, which lists ${Layout.count(tools.length, "tool")}.`
  })
})

/** Forgets one peer's tokens, without contacting it. */
export const logout = Effect.fnUntraced(function* (input: Input): Run {
  const { peer } = input
  const { url } = yield* remote(yield* OpenHost.one(input, peer), peer)
  const removed = yield* Effect.provide(Auth.logout({ url: reveal(url), peer }), NodeTokenStore.layer())
  yield* Io.answer({
    json: { peer, removed },
    text: () => (removed ? `Signed out of ${Text.quote(peer)}.` : `There were no tokens for ${Text.quote(peer)}.`)
  })
})
