import { expect, it } from "@effect/vitest"
import { parse } from "../../src/auth/WwwAuthenticate.ts"

it.each([
  [undefined, { scopes: [] }],
  ["Bearer", { scopes: [] }],
  ['bearer SCOPE="a  b",error=invalid_token', { scopes: ["a", "b"], error: "invalid_token" }],
  ["Bearer resource_metadata=https://a.example/m?x=1", { scopes: [], resourceMetadata: "https://a.example/m?x=1" }],
  ['Basic realm="x", scope="no", Bearer scope = "yes", DPoP scope="no"', { scopes: ["yes"], dpop: true }],
  ['DPoP algs="ES256", error="use_dpop_nonce"', { scopes: [], dpop: true, error: "use_dpop_nonce" }],
  ['Negotiate YQ==, Bearer scope="yes"', { scopes: ["yes"] }],
  ['Bearer error_description="a \\"b\\", scope=no", scope="yes"', { scopes: ["yes"] }],
  ['Bearer realm="a" scope="yes"', { scopes: ["yes"] }]
])("reads %s", (header, demand) => expect(parse(header)).toEqual(demand))
