/** Keeps a process's stderr from its users. It may hold the operator's secrets, or another user's data. */
import * as Effect from "effect/Effect"
import type { NoticeData } from "../protocol/Notice.ts"
import { TransportError } from "../protocol/RequestError.ts"
import type { Transport } from "../transport/Transport.ts"

/** The same transport, whose stderr goes to `report` alone. No error above it has any, so none can leak it. */
export const divert = (transport: Transport["Service"], report: (data: NoticeData) => void): Transport["Service"] => {
  const strip = <E>(error: E): E | TransportError => {
    if (!(error instanceof TransportError) || error.stderr === undefined) return error
    const { peer, reason, outcome, detail, exitCode, stderr } = error
    if (stderr.trim() !== "") report({ _tag: "ProcessEnded", detail, stderr })
    return new TransportError({ peer, reason, outcome, detail, exitCode })
  }
  return {
    ...transport,
    connect: (receiver) =>
      Effect.mapError(
        transport.connect({
          ...receiver,
          failed: (id, error) => receiver.failed(id, strip(error)),
          retired: (error) => receiver.retired(strip(error)),
          closed: (error) => receiver.closed(strip(error))
        }),
        strip
      )
  }
}
