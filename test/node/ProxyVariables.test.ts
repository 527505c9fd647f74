import { expect, it } from "@effect/vitest"
import * as ProxyVariables from "../../src/node/ProxyVariables.ts"

it.each([
  ["10.0.0.0/8", "10.1.2.3 10.255.0.1:8443", "11.0.0.1 ten.example [::1]"],
  ["192.168.1.77/24", "192.168.1.1", "192.168.2.1"],
  ["fd00::/8,[2001:db8::]/32", "[fd12::1] [2001:db8::5]", "[fe80::1] 10.0.0.1"],
  ["10.0.0.1, fd00:0::1", "10.0.0.1 [fd00::1]", "10.0.0.11 110.0.0.1"],
  ["10.0.0.1:443 [fd00::1]:8443", "10.0.0.1 [fd00::1]:8443", "10.0.0.1:8443 [fd00::1]"],
  ["Corp.example", "corp.example a.b.corp.example corp.example.", "notcorp.example example"],
  [".a.example,*.b.example:8443", "a.example x.a.example x.b.example:8443", "x.b.example"],
  ["a.example,*", "b.example 10.0.0.1", ""],
  ["10.0.0.0/33,/,.,0.1", "", "10.0.0.1 a.example"]
])("NO_PROXY=%s", (NO_PROXY, direct, proxied) => {
  const proxyFor = ProxyVariables.read({ HTTPS_PROXY: "proxy:3128", NO_PROXY })
  const hosts = `${direct} ${proxied}`.trim().split(" ")
  expect(hosts.filter((host) => proxyFor(new URL(`https://${host}`)) === undefined).join(" ")).toBe(direct)
})

it("HTTP_PROXY serves both schemes unless HTTPS_PROXY is set, and lower case wins", () => {
  const proxies = (environment) =>
    ["http://a.example", "https://a.example"].map((url) => ProxyVariables.read(environment)(new URL(url)))
  expect(proxies({ HTTP_PROXY: "upper", http_proxy: "lower" })).toEqual(["http://lower", "http://lower"])
  expect(proxies({ HTTPS_PROXY: "https://secure" })).toEqual([undefined, "https://secure"])
})
