/** How a login that the application drives can fail. */
import * as Schema from "effect/Schema"
import { quote } from "../internal/Text.ts"

/** The callback of a login was not accepted, and no token was stored. Its message suits a web page. */
export class CallbackRefused extends Schema.TaggedError<CallbackRefused>()("CallbackRefused", {
  /** Set if the callback belongs to a login that this user began. */
  peer: Schema.optional(Schema.String),
  /**
   * `unknown`: it is forged, used already, or another user's. `denied`: the person or the authorization server said no.
   * `invalid`: it names another issuer, or has no code.
   */
  reason: Schema.Literals(["unknown", "expired", "denied", "invalid"]),
  /** What happened, as a phrase. It never holds a secret. */
  detail: Schema.String
}) {
  /** The error for a callback that belongs to none of its user's logins. */
  static unknown(): CallbackRefused {
    return new CallbackRefused({ reason: "unknown", detail: "it was not begun by this user, or has ended already" })
  }

  override get message(): string {
    const to = this.peer === undefined ? "" : ` to ${quote(this.peer)}`
    return `The login${to} was not completed: ${this.detail}. Sign in again.`
  }
}
