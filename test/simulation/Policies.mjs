/** Policies that are composed at random. However that is done, a tool that one of them denies must not be called. */
import { Policy } from "effect-mcp-host"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

const denying = (name) =>
  Policy.layer({ decide: ({ tool }) => Effect.succeed(tool.name === name ? Policy.deny("no") : Policy.allow) })

const combinations = [(a, b) => Layer.merge(a, b), (a, b) => Layer.provide(a, b), (a, b) => Layer.provideMerge(a, b)]

/** A Layer of policies, which is often empty, and the tools that it denies. */
export const make = ({ dice }, probability) => {
  if (!dice.chance(probability)) return { layer: Layer.empty, denied: [] }
  const names = Array.from({ length: 1 + dice.below(3) }, () => dice.pick(["save", "echo", "nothing", "nothing"]))
  return { layer: names.map(denying).reduce((a, b) => dice.pick(combinations)(a, b)), denied: names }
}
