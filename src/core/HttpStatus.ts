/** What an HTTP status says about a request that got no JSON-RPC reply. */
import { TransportError } from "../protocol/RequestError.ts"

/** Whether a status comes from a limiter or a gateway, and so says nothing about the server behind it. */
export const isBusy = (status: number): boolean => status === 429 || (status >= 502 && status <= 504)

/** Whether the same request may fare better later. */
export const isTransient = (status: number): boolean => status >= 500 || status === 429 || status === 408

/** The error of a status. The body is left out, since it can echo anything. */
export const error = (peer: string, status: number, retryAfterMs?: number, remark = ""): TransportError =>
  new TransportError({
    peer,
    reason: isBusy(status) ? "busy" : "status",
    // A gateway may give a 5xx after passing the request on, and a 303 says that it was carried out.
    outcome: status >= 400 && status < 500 ? "refused" : "may-have-run",
    detail: `answered with HTTP ${status}${remark}`,
    status,
    retryAfterMs
  })
