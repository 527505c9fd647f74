import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Tracer from "effect/Tracer"
import { inspect } from "node:util"
import * as Auth from "../../../src/auth/Auth.ts"
import { once, scenario, withPerson } from "../Driver.ts"
import * as Site from "../Site.ts"

const machine = () => Auth.clientCredentials({ clientId: "job", clientSecret: Redacted.make("hunter2") })

scenario("a token request follows no redirect to another origin", function* ({ as, url }) {
  const other = yield* Site.serve
  for (const status of [302, 307, 308]) {
    as.routes["/token"] = (_, response) => response.writeHead(status, { location: other.origin }).end()
    expect((yield* Effect.flip(once(machine(), url))).message).toContain("within one origin")
  }
  expect(other.seen).toEqual([])
})

scenario("a token request follows a 307 within its origin, but not for ever", function* ({ as, url }) {
  as.routes["/token/"] = as.routes["/token"]!
  as.routes["/token"] = (_, response) => response.writeHead(307, { location: "/token/" }).end()
  expect(as.access.has(yield* once(machine(), url))).toBe(true)
  as.routes["/token/"] = as.routes["/token"]
  expect((yield* Effect.flip(once(machine(), url))).message).toContain("redirected more than 5 times")
})

scenario("a login page that is not HTTPS is never opened", function* ({ as, url }) {
  let begun = 0
  const browser = Auth.Browser.of({ begin: () => Effect.die(begun++) })
  for (const page of ["http://as.example/login", "file:///login.html", "javascript:void 0"]) {
    as.metadata.authorization_endpoint = page
    const error = yield* Effect.flip(Effect.provideService(once(Auth.oauth(), url), Auth.Browser, browser))
    expect(error.message).toContain("is not HTTPS")
  }
  expect(begun).toBe(0)
})

scenario("an unusable token or a dropped connection is reported without a secret", function* ({ as, url }) {
  const routes: Array<Site.Route> = [
    (_, response) => Site.json(response, { access_token: "hunter2\r\nx: 1", token_type: "Bearer" }),
    (_, response) => Site.json(response, { access_token: "hunter2", token_type: "DPoP" }),
    (_, response) => response.end("access_token=hunter2"),
    (_, response) => response.destroy()
  ]
  for (const route of routes) {
    as.routes["/token"] = route
    const error = yield* Effect.flip(once(machine(), url))
    expect(error.message).toContain("the token endpoint")
    expect(inspect(error, { depth: 9 })).not.toMatch(new RegExp(`hunter2|${btoa("job:hunter2")}`))
  }
})

scenario("a login makes no span and sends no trace header", function* ({ as, url }) {
  const names: Array<string> = []
  const tracer = Tracer.make({
    span: (options) => {
      names.push(options.name)
      return new Tracer.NativeSpan(options)
    }
  })
  yield* withPerson(once(Auth.oauth(), url)).pipe(Effect.withSpan("caller"), Effect.withTracer(tracer))
  expect(names).toEqual(["caller"])
  expect(as.seen.filter(({ headers }) => "traceparent" in headers)).toEqual([])
})

scenario("a key in the server's path is in no error", function* ({ mcp }) {
  const path = "/s/hunter2/mcp"
  const metadata = `/.well-known/oauth-protected-resource${path}`
  mcp.routes[path] = (_, response) => response.writeHead(401).end()
  const routes: Array<Site.Route> = [
    (_, response) => response.destroy(),
    (_, response) => Site.json(response, {}, 503),
    (_, response) => Site.json(response, {}),
    (_, response) => Site.json(response, { resource: `${mcp.origin}${path}/v2`, authorization_servers: [mcp.origin] })
  ]
  for (const route of routes) {
    mcp.routes[metadata] = route
    const error = yield* Effect.flip(once(Auth.oauth(), mcp.origin + path))
    expect(error.message).toContain("resource metadata")
    expect(inspect(error, { depth: 9 })).not.toContain("hunter2")
  }
})
