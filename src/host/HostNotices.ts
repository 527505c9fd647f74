/** Lets this library's other parts tell a host's operator of something that is about no one peer. */
import type { NoticeData } from "../protocol/Notice.ts"
import type { Reporter } from "./Events.ts"
import type { Host } from "./Host.ts"

const reporters = new WeakMap<Host, Reporter>()

/** The same host, whose notices go to this reporter. */
export const attach = (host: Host, reporter: Reporter): Host => {
  reporters.set(host, reporter)
  return host
}

/** Raises a notice on a host that `McpHost.make` gave. */
export const raise = (host: Host, data: NoticeData): void => reporters.get(host)?.notice(data)
