#!/usr/bin/env node
// Builds a plugin: sprag-js MODULE OUTPUT.wasm

import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import { tmpdir } from "node:os";
import { basename, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { componentize } from "@bytecodealliance/componentize-js";
import { build } from "esbuild";
import { describe } from "./manifest.js";

const sdk = fileURLToPath(new URL("..", import.meta.url));

/**
 * One module with the plugin, all that it imports, and the component's exports.
 * @param {string} source
 */
async function bundle(source) {
  const index = join(sdk, "src/index.ts");
  const contents = `
    import * as plugin from ${JSON.stringify(source)};
    import { activitiesOf } from "./src/exports.ts";
    export const activities = activitiesOf(plugin, ${JSON.stringify(describe(source, index))}, () => SPRAG_PLACES);`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: sdk },
    alias: { sprag: index },
    external: ["sprag:*"],
    ...{ bundle: true, format: "esm", logLevel: "silent", outfile: "bundle.js", sourcemap: "external", write: false },
  });
  const [map, code] = outputFiles.map((file) => file.text);
  const origins = new SourceMap(JSON.parse(map));
  // Backtraces name the author's own files and lines, and leave out the SDK's.
  const places = code.split("\n").map((text, line) => {
    const origin = origins.findEntry(line, text.length);
    if (!("originalSource" in origin) || basename(origin.originalSource) === "<stdin>") return null;
    const file = resolve(decodeURIComponent(origin.originalSource));
    return file.startsWith(sdk) ? null : `${relative(".", file)}:${origin.originalLine + 1}`;
  });
  return `${code}\nvar SPRAG_PLACES = ${JSON.stringify(places)};\n`;
}

const [source, output] = process.argv.slice(2);
if (!output) {
  console.error("usage: sprag-js MODULE OUTPUT.wasm");
  process.exit(2);
}
const scratch = await mkdtemp(join(tmpdir(), "sprag-"));
try {
  const sourcePath = join(scratch, "bundle.js");
  await writeFile(sourcePath, await bundle(resolve(source)));
  const options = { sourcePath, witPath: await realpath(join(sdk, "wit")), worldName: "plugin" };
  await writeFile(output, (await componentize({ ...options, disableFeatures: ["fetch-event"] })).component);
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message.trim() : error}`);
  if (`${error}`.includes("during Wizer initialization")) {
    console.error("help: the top of a module runs at the build; use settings, state and `fetch` inside an activity");
  }
  process.exitCode = 1;
} finally {
  await rm(scratch, { recursive: true });
}
