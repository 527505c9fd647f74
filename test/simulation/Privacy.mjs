/** Servers mark all that is meant for one authorization context, so that a leak shows wherever it ends up. */

/** The keys of the simulation's contexts. The empty one is the operator's. */
export const contexts = ["", "ann", "bob"]

/** The tokens that a context may bring for every peer that the host began with. */
export const logins = ["none", "none", "one", "two"]

/** The mark of a context, or of one of its logins. */
export const mark = (context, login) => `private.${context || "operator"}${login === undefined ? "" : `@${login}`}`

const text = (value) =>
  JSON.stringify(value, (_, part) => (part instanceof Error ? [part.message, Object.values(part)] : part))

/** Fails the history if a value that a context was given holds the mark of another, or of another of its logins. */
export const check = (world, { context, login }, what, value) => {
  const marks = text(value)?.match(/private\.(operator|ann|bob)(@\w+)?/g) ?? []
  const isOwn = (found) =>
    login === undefined ? found.startsWith(mark(context)) : [mark(context), mark(context, login)].includes(found)
  const foreign = marks.find((found) => !isOwn(found))
  if (marks.length > 0) world.count("private values seen")
  if (foreign !== undefined) world.fail("privacy", `${what} shows ${foreign} to "${context}"`)
}
