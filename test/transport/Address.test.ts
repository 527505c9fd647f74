import { expect, it } from "@effect/vitest"
import { NetAddress } from "effect/net"
import { isLoopback, isPublic } from "../../src/transport/Address.ts"

const words = (text: string) => text.trim().split(/\s+/)

it("knows every spelling of this machine", () => {
  const local = words(`localhost LOCALHOST. app.localhost a.b.localhost. 127.0.0.1 127.9.9.9 127.1 0x7f000001 2130706433
    0.0.0.0 0 [::1] [::] [::ffff:127.0.0.1] [::ffff:0.0.0.0] 127.0.0.1.`)
  const remote = words("localhost.example notlocalhost 127.0.0.1.example 128.0.0.1 10.0.0.1 [::2] [::ffff:10.0.0.1] [")
  expect([...local, ...remote].filter((host) => isLoopback(`http://${host}:1/`))).toEqual(local)
})

it("calls an address public only if it is one host's on the internet", () => {
  const open = words(`1.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.254 2606:2800::1
    ::ffff:93.184.216.34 64:ff9b::93.184.216.34`)
  const closed = words(`0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.16.0.1 172.31.255.255 192.0.0.1
    192.168.0.1 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 fc00::1
    fd00::1 fe80::1 fec0::1 ff02::1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1 2002:a00:1::`)
  expect([...open, ...closed].filter((ip) => isPublic(NetAddress.ipFromStringUnsafe(ip)))).toEqual(open)
})
