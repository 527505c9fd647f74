/** Opens the system's browser, and receives the callback on loopback (RFC 8252). */
import * as Console from "effect/Console"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as NetAddress from "effect/net/NetAddress"
import type * as Scope from "effect/Scope"
import type { IncomingMessage, Server, ServerResponse } from "node:http"
import type { Login, Visit } from "../auth/oauth/Browser.ts"
import { Browser, BrowserError } from "../auth/oauth/Browser.ts"
import { quote, reasonOf } from "../internal/Text.ts"
import { isLoopback, loopbackOf } from "../transport/Address.ts"

/** How a person is brought to the page. */
export interface Options {
  /** Shows the page, in place of printing its address on stderr and starting the system's browser. */
  readonly show?: ((page: URL, peer: string) => Effect.Effect<void, BrowserError>) | undefined
  /** How long the person has. Default 5 minutes. */
  readonly timeout?: Duration.Input | undefined
}

const anyPort = "http://127.0.0.1:0/callback"

const opener = (): readonly [string, ...Array<string>] => {
  if (process.platform === "win32") return ["rundll32", "url.dll,FileProtocolHandler"]
  return [process.env["BROWSER"] || (process.platform === "darwin" ? "open" : "xdg-open")]
}

/** The address is one argument and no shell reads it. Where no browser starts, the printed address is the way in. */
const showInSystemBrowser = Effect.fnUntraced(function* (page: URL, peer: string) {
  yield* Console.error(`To sign in to ${quote(peer)}, open this page if no browser does:\n${page.href}`)
  const { spawn } = yield* Effect.promise(() => import("node:child_process"))
  const [command, ...args] = opener()
  // The browser is the person's, and outlives the login.
  yield* Effect.try(() =>
    spawn(command, [...args, page.href], { stdio: "ignore", detached: true })
      .on("error", () => {})
      .unref()
  ).pipe(Effect.ignore)
})

/** Listens at a loopback address, and gives that address with the port that it got. */
const listen = (server: Server, address: string): Effect.Effect<string, BrowserError> =>
  Effect.callback((resume) => {
    const url = new URL(address)
    server.once("error", (error) =>
      resume(Effect.fail(new BrowserError({ message: `the login's callback cannot be received (${reasonOf(error)})` })))
    )
    server.listen(
      Number(url.port || 80),
      // Never the host name itself: 0.0.0.0 would listen on every interface.
      NetAddress.formatIp(loopbackOf(url.hostname) ?? NetAddress.ipv4Loopback),
      () => {
        const bound = server.address()
        if (url.port !== "0" || typeof bound !== "object" || bound === null) return resume(Effect.succeed(address))
        url.port = String(bound.port)
        resume(Effect.succeed(url.href))
      }
    )
  })

const answer = (response: ServerResponse, status: number, text: string): ServerResponse =>
  response
    .writeHead(status, {
      "content-type": "text/plain; charset=utf-8",
      "cache-control": "no-store",
      connection: "close"
    })
    .end(`${text}\n`)

const begin = Effect.fnUntraced(function* (
  { show = showInSystemBrowser, timeout = "5 minutes" }: Options,
  login: Login
): Effect.fn.Return<Visit, BrowserError, Scope.Scope> {
  const { createServer } = yield* Effect.promise(() => import("node:http"))
  const callback = yield* Deferred.make<URLSearchParams>()
  let expected: { readonly path: string; readonly state: string | null } | undefined

  // Any page in the browser can send a request here, so only the one that knows the state ends the wait.
  const receive = (request: IncomingMessage, response: ServerResponse): void => {
    const url = URL.parse(request.url ?? "", anyPort)
    if (request.method !== "GET" || url === null || url.pathname !== expected?.path) answer(response, 404, "Not found.")
    else if (url.searchParams.get("state") !== expected.state) answer(response, 400, "This is not the current login.")
    else {
      response.once("close", () => Deferred.doneUnsafe(callback, Effect.succeed(url.searchParams)))
      answer(response, 200, "You can close this page and go back to the application.")
    }
  }

  const server = yield* Effect.acquireRelease(
    Effect.sync(() => createServer(receive)),
    (open) => Effect.callback<void>((resume) => open.close(() => resume(Effect.void)).closeAllConnections())
  )
  const wanted = login.redirectUri
  const redirectUri = yield* wanted?.startsWith("http://") && isLoopback(wanted)
    ? Effect.catch(listen(server, wanted), () => listen(server, anyPort))
    : listen(server, anyPort)

  const late = `nobody finished the login within ${Duration.format(Duration.fromInputUnsafe(timeout))}`
  return {
    redirectUri,
    open: (page) =>
      Effect.suspend(() => {
        expected = { path: new URL(redirectUri).pathname, state: page.searchParams.get("state") }
        return Effect.andThen(show(page, login.peer), Deferred.await(callback))
      }).pipe(
        Effect.timeoutOrElse({ duration: timeout, orElse: () => Effect.fail(new BrowserError({ message: late })) })
      )
  }
})

/** The loopback callback, with your own way to show the page or your own deadline. */
export const layerWith = (options: Options): Layer.Layer<Browser> =>
  Layer.succeed(Browser, { begin: (login) => begin(options, login) })

/** Prints the page's address on stderr, starts the system's browser (or `$BROWSER`), and waits for five minutes. */
export const layer: Layer.Layer<Browser> = layerWith({})
