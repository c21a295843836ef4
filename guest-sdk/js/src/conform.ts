// Holds an input to its declared type, through the JSON Schema that the build made of that.

import { Fault } from "./values.js";

/** The part of JSON Schema that the build writes. */
export interface Schema {
  type?: "null" | "boolean" | "number" | "integer" | "string" | "array" | "object";
  description?: string;
  format?: "date-time";
  const?: unknown;
  anyOf?: Schema[];
  items?: Schema;
  prefixItems?: Schema[];
  minItems?: number;
  maxItems?: number;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema;
}

class Misfit {
  constructor(
    readonly place: string,
    readonly why: string,
  ) {}
}

/** The input as its function takes it, with its `bigint`s and `Date`s; or else the fault `invalid-data`. */
export function conform(input: unknown, schema: Schema): unknown {
  try {
    return fit(input, schema, "");
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    const place = error.place && ` at \`${error.place.replace(/^\./, "")}\``;
    throw new Fault("invalid-data", `the input does not fit${place}: ${error.why}`);
  }
}

function fit(value: unknown, schema: Schema, place: string): unknown {
  const refuse = (wanted: string): never => {
    const found = typeof value === "object" && value ? (Array.isArray(value) ? "a list" : "a map") : value;
    throw new Misfit(place, `expected ${wanted}, not ${typeof value === "string" ? `"${value.slice(0, 80)}"` : found}`);
  };
  if (schema.anyOf) return fitAny(value, schema.anyOf, place);
  if ("const" in schema) return value === schema.const ? value : refuse(JSON.stringify(schema.const));
  switch (schema.type) {
    case undefined:
      return value;
    case "null":
      return value === null ? value : refuse("null");
    case "integer":
      return typeof value === "bigint" || Number.isInteger(value) ? BigInt(value as number) : refuse("an integer");
    case "array": {
      if (!Array.isArray(value)) return refuse("a list");
      const { minItems = 0, maxItems = value.length, prefixItems, items = {} } = schema;
      if (value.length < minItems || value.length > maxItems) throw new Misfit(place, "it has the wrong length");
      return value.map((item, index) => fit(item, prefixItems?.[index] ?? items, `${place}[${index}]`));
    }
    case "object": {
      if (typeof value !== "object" || !value || Array.isArray(value)) return refuse("a map");
      return fitMembers(value, schema, place);
    }
    default: {
      if (typeof value === "bigint" && schema.type === "number") refuse("a number up to 2^53 (or declare it bigint)");
      if (typeof value !== schema.type) refuse(`a ${schema.type}`);
      const time = schema.format && new Date(value as string);
      return !time ? value : Number.isNaN(time.getTime()) ? refuse("a time like 2027-03-28T09:30:00Z") : time;
    }
  }
}

function fitMembers(value: object, { properties = {}, required = [], additionalProperties }: Schema, place: string) {
  const missing = required.find((key) => !Object.hasOwn(value, key));
  if (missing) throw new Misfit(place, `\`${missing}\` is missing`);
  const of = (key: string) => (Object.hasOwn(properties, key) ? properties[key] : additionalProperties) ?? {};
  return Object.fromEntries(Object.entries(value).map(([key, it]) => [key, fit(it, of(key), `${place}.${key}`)]));
}

function fitAny(value: unknown, choices: Schema[], place: string): unknown {
  const misfits: Misfit[] = [];
  for (const choice of choices) {
    try {
      return fit(value, choice, place);
    } catch (error) {
      misfits.push(error as Misfit);
    }
  }
  if (choices.every((choice) => "const" in choice)) {
    throw new Misfit(place, `expected one of ${JSON.stringify(choices.map((choice) => choice.const))}`);
  }
  throw misfits.reduce((deepest, misfit) => (misfit.place.length > deepest.place.length ? misfit : deepest));
}
