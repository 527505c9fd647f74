/** Pins for some of the tools that the servers may come to have, and the rule that nothing else gets through. */
import * as Server from "./Server.mjs"

/** A snapshot. Whether `look` only reads is part of its definition, and a server may change that. */
export const make = ({ dice }, peerNames) => ({
  peers: [],
  tools: peerNames.flatMap((peer) =>
    [...dice.some(Server.toolNames, 0.7), Server.constantTool(peer)].map((localName) => ({
      name: `${peer}/${localName}`,
      peer,
      localName,
      inputSchema: { type: "object" },
      ...(localName === "save" && { execution: { taskSupport: "required" } }),
      annotations: { readOnlyHint: localName === "look" && dice.chance(0.7) }
    }))
  )
})

/** Fails the history unless one of a tool's definitions, which were listed or which a call went by, is the pinned one. */
export const check = (world, peer, definitions) => {
  if (world.pins === undefined) return
  world.count("pinned tools seen")
  const [{ name, localName = name }] = definitions
  const pin = world.pins.tools.find((tool) => tool.peer === peer && tool.localName === localName)
  if (
    pin === undefined ||
    !definitions.some(({ annotations }) => annotations.readOnlyHint === pin.annotations.readOnlyHint)
  )
    world.fail("pins", `${peer}/${localName} got through, and differs from its pin`)
}
