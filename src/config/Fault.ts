/** What can be wrong with one entry of a config file. */

/** Why an entry cannot be used. The detail never holds a secret from the file. */
export interface Fault {
  readonly key?: string | undefined
  readonly detail: string
}

/** A setting that has no effect, and why. */
export interface Ignored {
  readonly key: string
  readonly reason: string
}
