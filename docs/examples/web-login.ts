/** Lets each user of a web application sign in to a remote server. This only builds Layers, so it needs no network. */
import { Auth, AuthContext, McpHost, Peer } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"

const Host = NodeMcpHost.layer({
  multiUser: true,
  peers: { wiki: Peer.http({ url: "https://wiki.example/mcp", auth: Auth.oauth({ clientName: "Chat" }) }) }
})

/** Stands in for the application's own authentication. */
const asSignedInUser = AuthContext.provide({ key: "user-1" })

const connect = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const page = yield* host.beginLogin("wiki", { redirectUri: "https://chat.example/callback" })
  return HttpServerResponse.redirect(page, { status: 303 })
}).pipe(asSignedInUser)

const callback = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const { peer } = yield* host.completeLogin((yield* HttpServerRequest).url)
  return HttpServerResponse.text(`You are signed in to ${peer}.`)
}).pipe(
  Effect.catchTag("CallbackRefused", ({ message }) =>
    Effect.succeed(HttpServerResponse.text(message, { status: 400 }))
  ),
  asSignedInUser
)

const toConnect = McpHost.McpHost.use((host) => host.ready).pipe(
  Effect.map(({ peers }) => peers.filter(({ state }) => state === "needs-login").map(({ name }) => name))
)

export const Routes = Layer.mergeAll(
  HttpRouter.add("GET", "/connect", Effect.flatMap(asSignedInUser(toConnect), HttpServerResponse.json)),
  HttpRouter.add("POST", "/connect/wiki", connect),
  HttpRouter.add("GET", "/callback", callback)
).pipe(Layer.provideMerge(Host))
