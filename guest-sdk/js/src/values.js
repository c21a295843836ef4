// Values and errors as they cross to the host. The SDK and the engine for snippets share this.

/** Why an activity did not produce a result. Throw it; Sprag discards what the call wrote to state. */
export class Fault extends Error {
  /**
   * @param {string} name What a `catch` matches, such as `out-of-stock`.
   * @param {string} [message] What went wrong, for people.
   * @param {{data?: unknown, retryable?: boolean}} [details] Data for a handler, and whether another attempt could succeed.
   */
  constructor(name, message, { data, retryable = false } = {}) {
    super(message);
    this.name = name;
    this.data = data;
    this.retryable = retryable;
  }
}

/**
 * Reads JSON. An integer that a number cannot hold becomes a BigInt.
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context?.source ?? "")
      : value;
  return /\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/**
 * Writes JSON, with every digit of a BigInt, a Set or typed array as a list, a Map as an object, and `undefined` as `null`.
 * @param {unknown} value
 * @param {string} what Names the value in the fault `invalid-data`.
 * @returns {string}
 */
export function stringify(value, what) {
  try {
    const text = JSON.stringify(value) ?? "null";
    // These are what it makes of NaN, a Set or Map, a typed array and half a surrogate pair.
    if (!["null", "{}", '{"0":', "\\ud"].some((sign) => text.includes(sign))) return text;
  } catch {
    // It has a BigInt, or the second try says what is wrong.
  }
  try {
    return JSON.stringify(value, replace) ?? "null";
  } catch (error) {
    throw new Fault("invalid-data", `${what} cannot be written as JSON: ${/** @type {Error} */ (error).message}`);
  }
}

/** @type {(key: string, value: unknown) => unknown} */
function replace(_, value) {
  if (typeof value === "bigint") return Reflect.get(JSON, "rawJSON")(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`it has ${value}`);
  if (value instanceof Promise) throw new Error("it has a promise that was not awaited");
  if (typeof value === "string" && !value.isWellFormed())
    throw new Error("it has half of a character, such as an emoji");
  if (ArrayBuffer.isView(value)) return Array.from(/** @type {Uint8Array} */ (value));
  return value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value) : value;
}

/**
 * A value as text for a log.
 * @param {unknown} value
 */
export function describe(value) {
  try {
    return typeof value === "object" && !(value instanceof Error) ? stringify(value, "") : String(value);
  } catch {
    return String(value);
  }
}

/**
 * What was thrown, as the host takes a fault. An error that is not a {@link Fault} and has no data gets its backtrace.
 * @param {unknown} thrown
 * @param {(frame: string) => string | undefined} locate Rewrites a line of a stack, or leaves it out.
 * @returns {{name: string, message: string, data: string | undefined, retryable: boolean}}
 */
export function toFault(thrown, locate) {
  /** @type {Partial<Fault>} */
  const error = typeof thrown === "object" && thrown !== null ? thrown : { message: String(thrown) };
  const frames = String(error.stack ?? "").split("\n");
  const backtrace = error instanceof Fault ? [] : frames.flatMap((frame) => locate(frame) ?? []).slice(0, 32);
  const data = error.data ?? (backtrace.length > 0 ? { backtrace } : undefined);
  try {
    return {
      name: String(error.name || "error").toWellFormed(),
      message: String(error.message ?? (error.name ? "" : describe(thrown))).toWellFormed(),
      data: data === undefined ? undefined : stringify(data, "the fault's data"),
      retryable: error.retryable === true,
    };
  } catch (unwritable) {
    return toFault(unwritable, locate);
  }
}
