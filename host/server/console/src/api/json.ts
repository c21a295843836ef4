// JSON in which a number keeps every digit.

declare global {
  interface JSON {
    rawJSON(text: string): Exact;
    isRawJSON(value: unknown): value is Exact;
  }
}

/** A number that JavaScript would round, or write another way. */
export interface Exact {
  readonly rawJSON: string;
}

export function parse(text: string): unknown {
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source && context.source !== String(value)
      ? JSON.rawJSON(context.source)
      : value,
  );
}

export const pretty = (value: unknown): string => JSON.stringify(value ?? null, null, 2);

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

/** What someone has typed. Nothing stands for `null`. */
export function typed(text: string, what: string): unknown {
  try {
    return parse(text.replace(/^\ufeff/, "").trim() || "null");
  } catch (error) {
    throw new Error(`${what} is not JSON: ${(error as Error).message}`);
  }
}
