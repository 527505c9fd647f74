import { readFileSync } from "node:fs"

const undiciLicense = readFileSync(new URL("LICENSE", import.meta.resolve("undici")), "utf8")

/** An application's ESM bundle has no `require`. */
const builtinsWithoutRequire = {
  name: "builtins-without-require",
  transform: {
    filter: { id: /undici/ },
    handler: (code) => code.replaceAll("require('node:", "process.getBuiltinModule('node:")
  }
}

// Node takes about a millisecond to load each module, so the source is shipped as a few files, not minified.
export default {
  input: {
    index: "src/index.ts",
    "node/index": "src/node/index.ts",
    "ai/index": "src/ai/index.ts",
    "testing/index": "src/testing/index.ts",
    "cli/main": "src/cli/main.ts",
    "cli/DemoServer": "src/cli/DemoServer.ts"
  },
  // undici's dispatchers are built in: the package fails in an ESM bundle, and Bun replaces it with one that has none.
  external: /^(?!src\/|undici\/)[^./]/,
  plugins: [builtinsWithoutRequire],
  platform: "node",
  output: {
    dir: "dist",
    cleanDir: true,
    chunkFileNames: "chunks/[name]-[hash].js",
    postBanner: ({ moduleIds }) =>
      moduleIds.some((id) => id.includes("undici")) ? `/*! Includes parts of undici.\n\n${undiciLicense}*/` : ""
  }
}
