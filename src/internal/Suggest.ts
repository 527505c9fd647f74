/** Near matches for a name that leads nowhere. */

/** Edits between two texts, counting a swap of neighbours as one. Gives up as soon as there are more than `most`. */
const distance = (a: string, b: string, most: number): number => {
  if (Math.abs(a.length - b.length) > most) return Infinity
  let start = 0
  while (start < a.length && a[start] === b[start]) start++
  const [x, y] = [a.slice(start), b.slice(start)]
  if (x === "" || y === "") return x.length + y.length
  if (most === 0) return Infinity
  const swapped = x[0] === y[1] && x[1] === y[0] ? distance(x.slice(2), y.slice(2), most - 1) : Infinity
  const [restX, restY] = [x.slice(1), y.slice(1)]
  return (
    1 + Math.min(swapped, distance(restX, restY, most - 1), distance(restX, y, most - 1), distance(x, restY, most - 1))
  )
}

/** Up to three candidates that `name` may have been meant as, best first. */
export const near = (name: string, candidates: Iterable<string>): Array<string> => {
  const wanted = name.slice(0, 256).toLowerCase()
  const most = wanted.length < 5 ? 1 : 2
  const found: Array<readonly [candidate: string, score: number]> = []
  for (const candidate of candidates) {
    const lower = candidate.toLowerCase()
    const edits = distance(wanted, lower, most)
    if (edits <= most) found.push([candidate, edits])
    else if (wanted.length >= 3 && lower.includes(wanted)) found.push([candidate, most + lower.length])
  }
  return found
    .sort((a, b) => a[1] - b[1])
    .slice(0, 3)
    .map(([candidate]) => candidate)
}
