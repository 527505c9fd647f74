/** A login on a machine with no browser: the person uses one on another device. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { Browser } from "../auth/oauth/Browser.ts"
import { quote } from "../internal/Text.ts"
import * as NodeBrowser from "../node/NodeBrowser.ts"
import { queryOf } from "../transport/Logins.ts"
import type { Io } from "./Io.ts"
import * as Questions from "./Questions.ts"

/** Whether a browser that this process starts would be out of the person's sight. */
export const isNeeded = (): boolean => {
  const { BROWSER, DISPLAY, SSH_CONNECTION, SSH_TTY, WAYLAND_DISPLAY, WSL_DISTRO_NAME } = process.env
  if (BROWSER) return false
  if (SSH_CONNECTION || SSH_TTY) return true
  return !["darwin", "win32"].includes(process.platform) && !(DISPLAY || WAYLAND_DISPLAY || WSL_DISTRO_NAME)
}

/** Asks until the address of this login's callback is pasted. Once the input has ended, only the listener can end it. */
const pasted = Effect.fnUntraced(function* (io: Io, page: URL) {
  let description = "Paste the address of the page that you end on, even if it does not load"
  while (true) {
    const line = yield* Questions.configInput(io)({ id: "address", description, password: false })
    if (line === undefined) return yield* Effect.never
    const query = queryOf(Redacted.value(line))
    if (query.get("state") === page.searchParams.get("state")) return query
    description = "That is not the end of this login. Paste the whole address"
  }
})

/** Uses the device flow where there is one. Otherwise the callback is pasted, or arrives through a forwarded port. */
export const layer = (io: Io): Layer.Layer<Browser> => {
  const say = (text: string): Effect.Effect<void> => Effect.ignore(io.err.write(`${text}\n`))
  const headless = Browser.useSync(({ begin }) =>
    Browser.of({
      begin: (login) =>
        Effect.map(begin(login), ({ open, redirectUri }) => ({
          redirectUri,
          open: (page) =>
            Effect.andThen(
              say(`To sign in to ${quote(login.peer)}, open this page on any device:\n${page.href}`),
              Effect.raceFirst(open(page), pasted(io, page))
            )
        })),
      showCode: ({ code, page, peer }) =>
        say(`To sign in to ${quote(peer)}, open this page on any device, and use the code ${code}:\n${page.href}`)
    })
  )
  return Layer.provide(Layer.effect(Browser, headless), NodeBrowser.layerWith({ show: () => Effect.void }))
}
