import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import * as TestClock from "effect/testing/TestClock"
import { discover } from "../../../src/auth/oauth/Discovery.ts"
import * as OAuthHttp from "../../../src/auth/oauth/OAuthHttp.ts"

const url = new URL("https://mcp.example/team/mcp?key=hunter2")
const resourceAt = "https://mcp.example/.well-known/oauth-protected-resource"
const serverAt = "https://as.example/.well-known/oauth-authorization-server"
const resource = { resource: "https://mcp.example/team/mcp", authorization_servers: ["https://as.example"] }
const server = { issuer: "https://as.example", token_endpoint: "https://as.example/token" }

/** A client that serves these documents from memory, and touches no network. */
const world = (documents: Record<string, object>, pinned?: string) => {
  const asked: Array<string> = []
  const client = HttpClient.make((request, { href }) =>
    Effect.sync(() => {
      asked.push(href)
      const found = documents[href] ?? new Response(null, { status: 404 })
      return HttpClientResponse.fromWeb(request, found instanceof Response ? found : Response.json(found))
    })
  )
  return { asked, run: (named?: string) => discover(OAuthHttp.make(client, [url.href]), url, named, pinned) }
}

it.effect("tries the well-known addresses in the specification's order, past pages that are not JSON", () =>
  Effect.gen(function* () {
    const issuer = "https://as.example/tenant"
    const { asked, run } = world({
      [`${resourceAt}/team/mcp`]: new Response("<html>"),
      [resourceAt]: { resource: "https://mcp.example", authorization_servers: [issuer], scopes_supported: null },
      [`${issuer}/.well-known/openid-configuration`]: { ...server, issuer, registration_endpoint: null }
    })
    expect(yield* run()).toMatchObject({ resource: "https://mcp.example", scopes: [], server: { issuer } })
    expect(asked).toEqual([
      `${resourceAt}/team/mcp`,
      resourceAt,
      `${serverAt}/tenant`,
      "https://as.example/.well-known/openid-configuration/tenant",
      `${issuer}/.well-known/openid-configuration`
    ])
  })
)

it.effect("takes a server with no resource metadata as its own issuer", () =>
  Effect.gen(function* () {
    const own = { "https://mcp.example/.well-known/oauth-authorization-server": { ...server, issuer: url.origin } }
    expect(yield* world(own).run()).toMatchObject({ resource: resource.resource, server: { issuer: url.origin } })
    expect(yield* Effect.flip(world({}).run())).toMatchObject({ reason: "rejected" })
  })
)

it.effect("a pinned issuer is chosen among several", () =>
  Effect.gen(function* () {
    const several = { ...resource, authorization_servers: ["https://other.example", "https://as.example/"] }
    const found = yield* world({ [resourceAt]: several, [serverAt]: server }, server.issuer).run()
    expect(found.server.issuer).toBe(server.issuer)
  })
)

const redirect = (location: string) => new Response(null, { status: 302, headers: { location } })

it.effect.each([
  ["another origin's resource", { ...resource, resource: "https://other.example/team/mcp" }, server, "is for"],
  ["a sibling's resource", { ...resource, resource: "https://mcp.example/te" }, server, "is for"],
  ["no issuer", { ...resource, authorization_servers: [] }, server, "malformed"],
  ["an issuer without TLS", { ...resource, authorization_servers: ["http://as.example"] }, server, "not HTTPS"],
  ["an issuer on this machine", { ...resource, authorization_servers: ["https://localhost"] }, server, "this machine"],
  ["a redirect away from TLS", resource, redirect("http://as.example/m"), "not HTTPS"],
  ["another issuer's metadata", resource, { ...server, issuer: "https://as.example/" }, "another issuer"],
  ["a huge document", resource, { ...server, padding: "x".repeat(1 << 20) }, "more than 1048576 bytes"]
] as const)("refuses %s", ([, first, second, says]) =>
  Effect.gen(function* () {
    const { asked, run } = world({ [resourceAt]: first, [serverAt]: second })
    const { detail, reason } = yield* Effect.flip(run(resourceAt))
    expect([reason, detail]).toEqual(["failed", expect.stringContaining(says)])
    expect(detail).not.toContain("hunter2")
    expect([resourceAt, serverAt]).toEqual(expect.arrayContaining(asked))
  })
)

it.effect("gives up on a silent server, also where it cannot be interrupted", () =>
  Effect.gen(function* () {
    const web = OAuthHttp.make(
      HttpClient.make(() => Effect.never),
      []
    )
    const fiber = yield* Effect.forkChild(Effect.uninterruptible(Effect.flip(discover(web, url, undefined, undefined))))
    yield* TestClock.adjust("20 seconds")
    expect(yield* Fiber.join(fiber)).toMatchObject({ reason: "unreachable" })
  })
)
