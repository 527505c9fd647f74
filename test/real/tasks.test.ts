/** Tasks on servers that we did not write, through the library and the command line. */
import { describe, expect, it, onTestFinished, vi } from "@effect/vitest"
import { Effect, Fiber, Layer, Logger } from "effect"
import { Input, McpHost, Peer, Wire } from "effect-mcp-host"
import { NodeMcpHost } from "effect-mcp-host/node"
import { fileURLToPath } from "node:url"
import { run, setUp, start as spawn } from "../cli/support.ts"
import * as TasksServer from "../fixtures/http/tasks.mjs"

const withHost = (peer, content, use) => {
  const input = Input.layer({ form: () => Effect.succeed({ action: "accept", content }) })
  return Effect.provide(
    McpHost.McpHost.use(use),
    Layer.provide(NodeMcpHost.layer({ peers: { peer } }), [input, Logger.layer([])])
  )
}

it.live("server-everything's research runs with and without its question, both at once", () => {
  const script = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"))
  const peer = Peer.stdio({ command: process.execPath, args: [script], allowLegacy: true })
  return withHost(
    peer,
    { interpretation: "snake" },
    Effect.fnUntraced(function* (host) {
      const reports = []
      const onProgress = ({ message }) => Effect.sync(() => reports.push(message))
      const research = (ambiguous) =>
        host.callTool("simulate-research-query", { topic: "python", ambiguous }, { onProgress })
      const [plain, asked] = yield* Effect.forEach([false, true], research, { concurrency: 2 })
      expect(Wire.textOf(plain.content)).toMatch(/Research Report: python\n/)
      expect(Wire.textOf(asked.content)).toContain("python (snake)")
      expect(reports.join()).toContain("Gathering sources")
    })
  )
})

describe("the official SDK's TasksExtension", () => {
  const serve = async () => {
    const server = await TasksServer.start()
    onTestFinished(server.close)
    return server
  }

  it("asks its question, and hears of an interruption", async () => {
    const { url, handles } = await serve()
    const program = Effect.fnUntraced(function* (host) {
      expect(Wire.textOf((yield* host.callTool("render", { asks: true })).content)).toBe("Rendered Dune")
      const reports = []
      const call = yield* Effect.forkChild(
        host.callTool("render", {}, { onProgress: (each) => Effect.sync(() => reports.push(each)) })
      )
      yield* Effect.promise(() => vi.waitFor(() => expect(reports.at(-1)?.message).toBe("Rendering")))
      yield* Fiber.interrupt(call)
    })
    await Effect.runPromise(withHost(Peer.http({ url }), { title: "Dune" }, program))
    expect(handles.map(({ signal }) => signal.aborted).at(-1)).toBe(true)
  })

  it("has a task that one process detached from taken up by another", async () => {
    const { url, handles, finish } = await serve()
    setUp({ video: { url }, local: {} })
    const handle = (await spawn(["call", "video/render", "--detach"]).ended).stdout.trim()
    expect(await run(["task", "status", handle])).toMatchObject({ code: 0, stdout: "working: Rendering\n" })
    const waiting = spawn(["task", "wait", handle])
    await finish()
    expect(await waiting.ended).toMatchObject({ code: 0, stdout: "Rendered\n" })
    expect(handles).toHaveLength(1)

    const { task } = (await run(["call", "video/render", "--detach", "--json"])).json()
    expect((await run(["task", "cancel", task])).code).toBe(0)
    expect((await run(["task", "wait", task, "--json"])).json().error._tag).toBe("TaskCancelled")
    expect(await run(["task", "status", task.slice(0, -9)])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("not a whole handle")
    })
  })

  it("is not detached from where it would end with the command", async () => {
    const { events } = setUp({ local: {} })
    expect(await run(["call", "local/echo", "text=hi", "--detach"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("Cannot detach")
    })
    expect(events()).not.toContain("local tools/call")
  })
})
