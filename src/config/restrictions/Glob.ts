/** Patterns in which `*` stands for any text and `?` for one character. */

const step = (rest: string, char: string): Array<string> => {
  if (rest.startsWith("*")) return [rest, ...step(rest.slice(1), char)]
  return rest.startsWith("?") || rest.startsWith(char) ? [rest.slice(1)] : []
}

/** What may be left of a pattern once it has matched `prefix`. */
export const after = (pattern: string, prefix: string): Array<string> =>
  prefix
    .split("")
    .reduce((rests, char) => [...new Set(rests.flatMap((rest) => step(rest, char)))], [pattern.replaceAll(/\*+/g, "*")])

/** Whether a pattern matches the whole text. */
export const matches = (pattern: string, text: string): boolean =>
  after(pattern, text).some((rest) => rest === "" || rest === "*")
