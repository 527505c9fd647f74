/** Offers a host over HTTP, with a user and a policy for each request, and describes it for RPC. */
import { AuthContext, McpHost, Notice, Policy } from "effect-mcp-host"
import { ScriptedServer } from "effect-mcp-host/testing"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import * as Layer from "effect/Layer"
import * as Rpc from "effect/rpc/Rpc"
import * as RpcGroup from "effect/rpc/RpcGroup"
import * as Schema from "effect/Schema"

const Host = McpHost.layer({ multiUser: true, peers: { mail: ScriptedServer.make({ tools: ["send"] }).peer() } })
const Guests = Policy.layer({ decide: () => Effect.succeed(Policy.deny("guests may only look")) })
/** Stands in for the application's own authentication. */
const signedInUser = Effect.succeed("user-1")

const send = Effect.gen(function* () {
  const host = yield* McpHost.McpHost
  const result = yield* host.callTool("mail/send").pipe(AuthContext.provide({ key: yield* signedInUser }))
  return yield* HttpServerResponse.json(result)
})
const GuestRoutes = HttpRouter.add("POST", "/guest/send", send).pipe(HttpRouter.provideRequest(Guests))

export const Api = RpcGroup.make(
  Rpc.make("status", { success: McpHost.Status }),
  Rpc.make("notices", { success: Notice, stream: true }),
  Rpc.make("call", { payload: { name: Schema.String }, error: McpHost.ToolCallError })
)

const { handler, dispose } = HttpRouter.toWebHandler(Layer.provideMerge(GuestRoutes, Host), { disableLogger: true })
const response = await handler(new Request("http://localhost/guest/send", { method: "POST" }))
await Effect.runPromise(Console.log(response.status))
await dispose()
