// What a snippet sees, and how it is run.

import { describe, Fault, parse, stringify, toFault } from "./values.js";

/**
 * @typedef {object} Host
 * @property {() => string[]} names
 * @property {(name: string) => string} get
 * @property {(name: string, json: string) => void} set
 * @property {(level: number, message: string) => void} log
 * @property {() => number} random
 * @property {(source: string) => () => unknown} evaluate
 */
/** @type {Host} */
const host = Reflect.get(globalThis, "host");
Reflect.deleteProperty(globalThis, "host");
// It would count from the moment of the snapshot.
Reflect.deleteProperty(globalThis, "performance");
Math.random = host.random;

/**
 * The variables that have been used, with the text that each had unless it has been assigned.
 * @type {Map<string, {value: unknown, text?: string}>}
 */
const used = new Map();

/** @param {string} name */
function read(name) {
  let variable = used.get(name);
  if (!variable) {
    const text = host.get(name);
    variable = { value: parse(text), text };
    used.set(name, variable);
  }
  return variable.value;
}

/** @type {(name: string | symbol, value: unknown) => boolean} */
const assign = (name, value) => Boolean(used.set(String(name), { value }));

/** Hands over what was assigned, or changed in place. What was only read keeps every digit. */
function writeBack() {
  for (const [name, { value, text }] of used) {
    // A script may sort its own copy of the input, but not replace it.
    if (text !== undefined && (typeof value !== "object" || name === "input")) continue;
    const now = stringify(value, `the value for \`${name}\``);
    if (text === undefined || (now !== text && now !== stringify(parse(text), name))) host.set(name, now);
  }
}

/** @param {string | symbol} name */
const exists = (name) => typeof name === "string" && host.names().includes(name);

const vars = new Proxy(
  {},
  {
    // The language itself asks any object for these.
    get: (_, name) =>
      typeof name === "symbol" || ((name === "then" || name === "toJSON") && !exists(name)) ? undefined : read(name),
    set: (_, name, value) => assign(name, value),
    deleteProperty: (_, name) => assign(name, null),
    defineProperty: (_, name, { value }) => assign(name, value),
    has: (_, name) => exists(name),
    ownKeys: host.names,
    getOwnPropertyDescriptor: (_, name) =>
      exists(name) ? { get: () => read(String(name)), enumerable: true, configurable: true } : undefined,
  },
);

/** @type {(level: number) => (...parts: unknown[]) => void} */
const logAt =
  (level) =>
  (...parts) =>
    host.log(level, parts.map(describe).join(" ").toWellFormed());

/** @type {unknown} */
let args;

/**
 * The promises that were rejected and have no handler, with their reasons.
 * @type {Map<unknown, unknown>}
 */
const unhandled = new Map();

/** @type {(promise: unknown, reason: unknown, isHandled: boolean) => unknown} */
const track = (promise, reason, isHandled) => (isHandled ? unhandled.delete(promise) : unhandled.set(promise, reason));

Object.defineProperties(globalThis, {
  "sprag:track": { value: track },
  vars: { value: vars },
  Fault: { value: Fault },
  args: { get: () => args },
  input: { get: () => read("input"), set: (value) => assign("input", value) },
  console: { value: { debug: logAt(0), log: logAt(1), info: logAt(1), warn: logAt(2), error: logAt(3) } },
});

/**
 * The wrapper shares the script's first line, so that errors have the script's own line numbers.
 * @param {string} script
 */
const compile = (script) =>
  host.evaluate(`(${script.includes("await") ? "async " : ""}function script() {${script}\n})`);

/** @param {unknown} error */
const fault = (error) =>
  toFault(error, (frame) => {
    const [, name, line] = /at (?:(.*) \()?snippet:(\d+)/.exec(frame) ?? [];
    return line && `${name ?? "script"} (line ${line} of the script)`;
  });

/** @param {unknown} result */
function finish(result) {
  for (const reason of unhandled.values()) throw reason;
  writeBack();
  return stringify(result, "the result");
}

/** @param {string} request A list of the script and its `args`. */
export function run(request) {
  try {
    const [script, given] = /** @type {[string, unknown]} */ (parse(request));
    args = given;
    const result = compile(script)();
    return result instanceof Promise ? result.then(finish).catch(fault) : finish(result);
  } catch (error) {
    return fault(error);
  }
}

/** @param {string} request The script. A fault's data is its line. */
export function check(request) {
  try {
    compile(JSON.parse(request));
    return "null";
  } catch (error) {
    const { name, message, stack } = /** @type {Error} */ (error);
    return { name, message: `${name}: ${message}`, data: /snippet:(\d+)/.exec(stack ?? "")?.[1], retryable: false };
  }
}
