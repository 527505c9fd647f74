import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { sdkServer, uri } from "../fixtures/skills/support.ts"
import { controlCode, run, setUp } from "./support.ts"

it("skills lists, shows and saves what the official SDK's extension serves", async () => {
  const { home } = setUp({ docs: sdkServer, plain: {} })
  const [listed, shown, saved, missing, misused] = await Promise.all(
    [
      [],
      ["docs", uri],
      ["docs", uri, "logo.png", "--save", home, "--json"],
      ["plain", "--json"],
      ["docs", "--save", home]
    ].map((args) => run(["skills", ...args]))
  )
  expect(listed.stdout).toMatch(/^PEER +URI +DESCRIPTION\ndocs +skill:\/\/refunds\/SKILL.md +Handle refunds\n$/)
  expect(shown.stdout).toMatch(/from docs\n[^]*description: Handle refunds\n\nBe kind\\u001b[^]*\n {2}logo.png\n$/)
  expect(shown.stdout).not.toMatch(controlCode)
  expect(saved.json().blob).toBe(readFileSync(join(home, "content-1.png"), "base64"))
  expect([missing.code, missing.json().error._tag, misused.code]).toEqual([1, "MissingCapability", 2])
})
