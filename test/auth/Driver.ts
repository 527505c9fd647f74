/** Uses an `Auth` as a transport does, and stands in for the person at the browser. */
import { it } from "@effect/vitest"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import type { HttpClient } from "effect/http/HttpClient"
import * as Layer from "effect/Layer"
import * as KeyValueStore from "effect/persistence/KeyValueStore"
import type * as Scope from "effect/Scope"
import * as Semaphore from "effect/Semaphore"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type * as Auth from "../../src/auth/Auth.ts"
import { TokenLock } from "../../src/auth/oauth/TokenLock.ts"
import * as NodeBrowser from "../../src/node/NodeBrowser.ts"
import * as Site from "./Site.ts"

/** Someone who opens each page and agrees to it. */
export const person = NodeBrowser.layerWith({
  show: (page) => Effect.promise(() => fetch(page).then((response) => response.text()))
})

export const withPerson = Effect.provide(person)

/** A connection. Running `call` makes one call, and gives the token that the server accepted. */
export const open = Effect.fnUntraced(function* <R>(auth: Auth.Auth<R>, url: string, peer = "docs") {
  const { challenged, headers, currentLogin } = yield* auth({ peer, url: new URL(url) })
  const call = Effect.gen(function* () {
    for (let attempt = 1; ; attempt++) {
      const sent = yield* headers
      const request = { method: "POST", headers: sent, body: JSON.stringify({ id: 1, method: "tools/call" }) }
      const response = yield* Effect.promise(() => fetch(url, request))
      const body = yield* Effect.promise(() => response.text())
      if (response.ok) return JSON.parse(body).result.content[0].text as string
      const wwwAuthenticate = response.headers.get("www-authenticate") ?? undefined
      yield* challenged({ status: response.status, wwwAuthenticate, sent, attempt })
    }
  })
  return { call, currentLogin }
})

/** The `call` of a new connection. */
export const connect = <R>(auth: Auth.Auth<R>, url: string, peer?: string) =>
  Effect.map(open(auth, url, peer), ({ call }) => call)

/** One call on a new connection. */
export const once = <R>(auth: Auth.Auth<R>, url: string, peer?: string) => Effect.flatten(connect(auth, url, peer))

/** The same records through another service, so that nothing in memory is shared. */
export const inAnotherProcess = <A, E, R>(effect: Effect.Effect<A, E, R>) =>
  Effect.updateService(effect, KeyValueStore.KeyValueStore, (store) => ({ ...store }))

/** The store, with the methods that are listed in `failing` out of order. */
export const unreliableStore = KeyValueStore.KeyValueStore.useSync((store) => {
  const failing = new Set<"get" | "set" | "remove">()
  const unless = <A>(method: "get" | "set" | "remove", effect: Effect.Effect<A, KeyValueStore.KeyValueStoreError>) =>
    Effect.suspend(() =>
      failing.has(method) ? Effect.fail(new KeyValueStore.KeyValueStoreError({ method, message: "disk full" })) : effect
    )
  const service: KeyValueStore.KeyValueStore = {
    ...store,
    get: (key) => unless("get", store.get(key)),
    set: (key, value) => unless("set", store.set(key, value)),
    remove: (key) => unless("remove", store.remove(key))
  }
  return { failing, provide: Effect.provideService(KeyValueStore.KeyValueStore, service) }
})

/** All that is in the store, as text. */
export const storedText = KeyValueStore.KeyValueStore.use((store) =>
  Effect.map(Effect.flatMap(store.keys, Effect.forEach(store.get)), (values) => values.join())
)

/** Waits until the store holds this text. */
export const untilStored = (text: string) =>
  Effect.timeout(Effect.repeat(Effect.delay(storedText, 20), { until: (all) => all.includes(text) }), "20 seconds")

/** The default lock waits for other replicas, which most tests have no use for. */
const localLock = Layer.sync(TokenLock, () => {
  const turn = Semaphore.makeUnsafe(1)
  return () => Effect.asVoid(Effect.acquireRelease(turn.take(1), () => turn.release(1)))
})

/** Real time, except for the sleeps for which `instead` gives another Effect. */
export const withSleeps = (instead: (ms: number, real: Clock.Clock) => Effect.Effect<unknown> | false) =>
  Effect.updateService(Clock.Clock, (real) =>
    Object.assign(Object.create(real) as Clock.Clock, {
      sleep: (duration: Duration.Duration) =>
        Effect.asVoid(instead(Duration.toMillis(duration), real) || real.sleep(duration))
    })
  )

/** Shortens the pauses between retries. Deadlines sleep in whole seconds, and keep their length. */
export const withShortPauses = withSleeps((ms, real) => ms < 1000 && real.sleep(Duration.millis(ms / 25)))

/** A test with a site, an HTTP client and an empty store of its own. */
export const scenario = (
  name: string,
  body: (site: Site.Site) => Effect.gen.Return<void, unknown, HttpClient | KeyValueStore.KeyValueStore | Scope.Scope>
) =>
  it.live(name, () =>
    Effect.flatMap(Site.make, (site) => Effect.gen(() => body(site))).pipe(
      Effect.scoped,
      withShortPauses,
      Effect.provide([FetchHttpClient.layer, KeyValueStore.layerMemory, localLock])
    )
  )

export const folder = Effect.acquireRelease(
  Effect.sync(() => mkdtempSync(join(tmpdir(), "mcp-auth-"))),
  (path) => Effect.sync(() => rmSync(path, { recursive: true, force: true }))
)

/** Lets callers through once that many have arrived. */
export const barrier = (count: number) => {
  let open: () => void
  const all = new Promise<void>((resolve) => (open = resolve))
  return () => {
    if (--count === 0) open()
    return all
  }
}
