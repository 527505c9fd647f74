/** Which peer each bare name was given to, kept from run to run. Where two records disagree, the older one holds. */

/** Names that were first seen to be one peer's at one time. */
export interface Group {
  readonly peer: string
  readonly since: number
  readonly names: ReadonlyArray<string>
}

/** The groups of several records in the order in which they apply: a name goes to the first that has it. */
export const oldestFirst = (groups: ReadonlyArray<Group>): ReadonlyArray<Group> =>
  groups.toSorted((a, b) => a.since - b.since)

/**
 * A peer's record for the names that it offers now. What is recorded stays, because its owner may only be absent from
 * this run. It is the same array if nothing is new or gone.
 */
export const update = (
  record: ReadonlyArray<Group>,
  offered: ReadonlySet<string>,
  ownerOf: (name: string) => string | undefined,
  now: number
): ReadonlyArray<Group> => {
  const kept = record.map((group) => ({ ...group, names: group.names.filter((name) => offered.has(name)) }))
  const known = new Map<string, Set<string>>()
  for (const { peer, names } of kept) known.set(peer, new Set([...(known.get(peer) ?? []), ...names]))

  const added = new Map<string, Array<string>>()
  for (const name of offered) {
    const peer = ownerOf(name)
    if (peer === undefined || known.get(peer)?.has(name) === true) continue
    if (added.get(peer)?.push(name) === undefined) added.set(peer, [name])
  }
  if (added.size === 0 && kept.every(({ names }, index) => names.length === record[index]?.names.length)) return record
  // A clock that was set back must not put a new owner before an old one.
  const since = Math.max(now, ...record.map((group) => group.since + 1))
  return [
    ...kept.filter(({ names }) => names.length > 0),
    ...[...added].map(([peer, names]) => ({ peer, since, names }))
  ]
}
