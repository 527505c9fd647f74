/** Takes a person to a login page, and brings back where that page sent them. */
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

/** The page could not be shown, or nobody came back from it. */
export class BrowserError extends Data.TaggedError("BrowserError")<{
  /** What happened, as a phrase. It never holds a secret. */
  readonly message: string
}> {}

/** One login, which lasts as long as its scope. */
export interface Visit {
  /** Where the authorization server is to send the person afterwards. */
  readonly redirectUri: string
  /** Shows the page, and gives the query of the callback whose `state` is the page's own. */
  readonly open: (page: URL) => Effect.Effect<URLSearchParams, BrowserError>
}

/** The login that is about to begin. */
export interface Login {
  readonly peer: string
  /** The redirect URI that the client is configured or registered with. Use it if you can receive on it. */
  readonly redirectUri: string | undefined
}

/** What a person needs to sign in on another device. */
export interface DevicePrompt {
  readonly peer: string
  readonly page: URL
  /** What they enter on the page, or check that it shows. */
  readonly code: string
}

/** Optional, and unused on a multi-user host. Without it a request that needs a login fails, for the reason `needs-login`. */
export class Browser extends Context.Service<
  Browser,
  {
    readonly begin: (login: Login) => Effect.Effect<Visit, BrowserError, Scope.Scope>
    /** With this, the device flow is used wherever the authorization server allows it. */
    readonly showCode?: ((prompt: DevicePrompt) => Effect.Effect<void, BrowserError>) | undefined
  }
>()("effect-mcp-host/Browser") {}

/** The `Browser` of the caller who is waiting for this work. It counts only where the peer and the host have none. */
export const CallersBrowser = Context.Reference<Browser["Service"] | undefined>("effect-mcp-host/CallersBrowser", {
  defaultValue: () => undefined
})

/** Lets work that runs in another fiber use its caller's `Browser`. */
export const withBrowserOf = <A, E>(caller: Context.Context<never>, work: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.provideService(work, CallersBrowser, Context.getOrUndefined(caller, Browser))
