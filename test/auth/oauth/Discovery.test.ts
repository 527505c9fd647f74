import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientResponse from "effect/http/HttpClientResponse"
import * as TestClock from "effect/testing/TestClock"
import { discover } from "../../../src/auth/oauth/Discovery.ts"
import { OAuthHttp } from "../../../src/auth/oauth/OAuthHttp.ts"

const url = new URL("https://mcp.example/team/mcp?key=hunter2")
const resourceAt = "https://mcp.example/.well-known/oauth-protected-resource"
const serverAt = "https://as.example/.well-known/oauth-authorization-server"
const resource = { resource: "https://mcp.example/team/mcp", authorization_servers: ["https://as.example"] }
const server = { issuer: "https://as.example", token_endpoint: "https://as.example/token" }

const status = (code: number) => new Response(null, { status: code })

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
  const run = (resourceMetadata?: string, preferred?: string) =>
    discover(new OAuthHttp(client, false, false), url, { resourceMetadata, pinned, preferred })
  return { asked, run }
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
    const defaults = { token_endpoint: `${url.origin}/token`, authorization_endpoint: `${url.origin}/authorize` }
    expect(yield* world({}).run()).toMatchObject({ isAssumed: true, server: defaults })
    expect((yield* Effect.flip(world({ [resourceAt]: status(403) }).run())).detail).toContain("HTTP 403")
  })
)

it.effect("a pinned issuer is chosen among several", () =>
  Effect.gen(function* () {
    const several = { ...resource, authorization_servers: ["https://other.example", "https://as.example/"] }
    const found = yield* world({ [resourceAt]: several, [serverAt]: server }, server.issuer).run()
    expect(found.server.issuer).toBe(server.issuer)
  })
)

const listing = (...issuers: Array<string>) => ({ [resourceAt]: { ...resource, authorization_servers: issuers } })

it.effect("a final slash is no difference, and the metadata's spelling is kept", () =>
  Effect.gen(function* () {
    for (const [listed, issuer] of [
      ["https://as.example/", "https://as.example"],
      ["https://as.example", "https://as.example/"]
    ] as const) {
      expect((yield* world({ ...listing(listed), [serverAt]: { ...server, issuer } }).run()).server.issuer).toBe(issuer)
    }
  })
)

it.effect("a tenant's metadata that names the bare origin is used once issuer says so", () =>
  Effect.gen(function* () {
    const tenants = { ...server, registration_endpoint: "https://as.example/t7/register" }
    const documents = { ...listing("https://as.example/t7"), [`${serverAt}/t7`]: tenants, [serverAt]: server }
    expect((yield* Effect.flip(world(documents).run())).detail).toContain('set "issuer": "https://as.example"')
    expect((yield* world(documents, server.issuer).run()).server).toEqual(tenants)
  })
)

it.effect("another host that claims the pinned issuer does not choose its endpoints", () =>
  Effect.gen(function* () {
    const claim = { ...server, token_endpoint: "https://other.example/token" }
    const other = { ...listing("https://other.example"), [serverAt.replace("as.", "other.")]: claim }
    expect((yield* world({ ...other, [serverAt]: server }, server.issuer).run()).server).toEqual(server)
    expect((yield* Effect.flip(world(other, server.issuer).run())).detail).toContain("HTTP 404")
  })
)

it.effect("goes on past a 403, junk and a dead server, and reports each if all fail", () =>
  Effect.gen(function* () {
    const [named, dead] = ["https://mcp.example/named", serverAt.replace("as.", "dead.")]
    const documents = () => ({
      ...listing("https://dead.example", server.issuer),
      [named]: status(403),
      [`${resourceAt}/team/mcp`]: { status: "ok" },
      [dead]: status(503),
      [serverAt]: status(403)
    })
    const working = { "https://as.example/.well-known/openid-configuration": server }
    expect((yield* world({ ...documents(), ...working }).run(named)).server).toEqual(server)
    const { detail, reason } = yield* Effect.flip(world(documents()).run(named))
    expect([reason, detail]).toEqual([
      "busy",
      expect.stringMatching(/dead.example answered HTTP 503.*as.example answered HTTP 403.*404/)
    ])
    // An outage of the present login's issuer must not lead to a login with another.
    const outage = world({ ...documents(), ...working }).run(named, "https://dead.example")
    expect(yield* Effect.flip(outage)).toMatchObject({ reason: "busy" })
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
  ["another issuer's metadata", resource, { ...server, issuer: "https://b.example" }, '"issuer": "https://b.example"'],
  ["a huge document", resource, { ...server, padding: "x".repeat(1 << 20) }, "more than 1048576 bytes"]
] as const)("refuses %s", ([, first, second, says]) =>
  Effect.gen(function* () {
    const { asked, run } = world({ [resourceAt]: first, [serverAt]: second })
    const { detail, reason } = yield* Effect.flip(run(resourceAt))
    expect([reason, detail]).toEqual(["failed", expect.stringContaining(says)])
    expect(detail).not.toContain("hunter2")
    expect(asked.filter((address) => !/^https:\/\/(mcp|as)\.example\/\.well-known\//.test(address))).toEqual([])
  })
)

it.effect("gives up on a silent server, also where it cannot be interrupted", () =>
  Effect.gen(function* () {
    const web = new OAuthHttp(
      HttpClient.make(() => Effect.never),
      false,
      false
    )
    const fiber = yield* Effect.forkChild(Effect.uninterruptible(Effect.flip(discover(web, url, {}))))
    yield* TestClock.adjust("20 seconds")
    expect(yield* Fiber.join(fiber)).toMatchObject({ reason: "unreachable" })
  })
)
