// The component's exports. Its module runs once, at the build, and every call starts from a snapshot of that.

import { conform, type Schema } from "./conform.js";
import { asked } from "./index.js";
import { parse, stringify, toFault } from "./values.js";

/** What the build has found out about an exported function. */
export interface Described {
  exported: string;
  summary?: string;
  input?: Schema;
  /** Whether the input may be left out. */
  optional?: boolean;
  output: Schema;
  faults: string[];
}

/** `places` has the file and line that each line of the bundle came from. */
export function activitiesOf(
  module: Record<string, (input: unknown) => unknown>,
  described: Record<string, Described>,
  places: () => (string | null)[],
) {
  const needs: Record<string, string[]> = {};
  for (const [kind, names] of asked.flatMap((grants) => Object.entries(grants))) {
    needs[kind] = [...new Set([...(needs[kind] ?? []), ...names])];
  }
  const manifest = JSON.stringify({ activities: described, needs });
  const locate = (frame: string) => {
    const [, name, line] = /^(?:async\*)?(.*)@.*bundle\.js:(\d+):\d+$/.exec(frame) ?? [];
    const place = places()[Number(line) - 1];
    return place ? `${name || "(anonymous)"} (${place})` : undefined;
  };
  const fail = (error: unknown): never => {
    // The bindings take what is thrown for the function's error.
    throw toFault(error, locate);
  };
  const finish = (result: unknown) => stringify(result, "the result");

  // The engine would abort on an error in a timer.
  let abandon = (_error: unknown) => {};
  for (const name of ["setTimeout", "setInterval"] as const) {
    const start = globalThis[name];
    const guarded = (callback: (...given: unknown[]) => unknown, delay?: number, ...given: unknown[]) =>
      start(() => (async () => callback(...given))().catch((error) => abandon(error)), delay);
    Reflect.set(globalThis, name, guarded);
  }

  warmUp();
  return {
    describe: () => manifest,
    run(name: string, text: string): string | Promise<string> {
      try {
        const { exported, input = {}, optional } = described[name];
        const given = parse(text);
        const result = module[exported](optional && given === null ? undefined : conform(given, input));
        if (!(result instanceof Promise)) return finish(result);
        const settled = new Promise((resolve, reject) => {
          abandon = reject;
          result.then(resolve, reject);
        });
        return settled.then(finish).catch(fail);
      } catch (error) {
        return fail(error);
      }
    },
  };
}

/** The engine sets up a built-in function or a pattern at its first use. This has that precede the snapshot. */
function warmUp() {
  const sample = '{"list": [1.5, "é", 12345678901234567890], "none": null}';
  const list: Schema = { type: "array", items: { anyOf: [{ type: "number" }, {}] } };
  for (const text of [sample, sample.replace("é", "€"), '{"list": []}']) {
    stringify(conform(parse(text), { type: "object", properties: { list }, required: ["list"] }), "");
  }
}
