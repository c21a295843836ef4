// Holds an input to its declared type, through the JSON Schema that the build made of that.

import { Fault } from "./values.js";

/** The part of JSON Schema that the build writes. */
export interface Schema {
  type?: "null" | "boolean" | "number" | "integer" | "string" | "array" | "object";
  description?: string;
  /** A JSON pointer to the schema around this one, for a type that holds itself. */
  $ref?: string;
  title?: "Set" | "Map";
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

/** The schema that `conform` was given. */
let root: Schema;

class Misfit {
  constructor(
    readonly place: string,
    readonly why: string,
  ) {}
}

/** The input as its function takes it, with its `bigint`s and `Date`s; or else the fault `invalid-data`. */
export function conform(input: unknown, schema: Schema): unknown {
  try {
    root = schema;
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
  if (schema.$ref) {
    const keys = schema.$ref.split("/").slice(1);
    const plain = (key: string) => decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~");
    return fit(
      value,
      keys.reduce<Schema>((it, key) => Reflect.get(it, plain(key)), root),
      place,
    );
  }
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
      const list = value.map((item, index) => fit(item, prefixItems?.[index] ?? items, `${place}[${index}]`));
      return schema.title ? new Set(list) : list;
    }
    case "object": {
      if (typeof value !== "object" || !value || Array.isArray(value)) return refuse("a map");
      const members = fitMembers(value, schema, place);
      return schema.title ? new Map(members) : Object.fromEntries(members);
    }
    default: {
      if (typeof value === "bigint" && schema.type === "number") refuse("a number up to 2^53 (or declare it bigint)");
      if (typeof value !== schema.type) refuse(`a ${schema.type}`);
      return schema.format ? (timeOf(value as string) ?? refuse("a time like 2027-03-28T09:30:00Z")) : value;
    }
  }
}

/** `Date` alone would guess at any text, and take 30 February for 2 March. */
function timeOf(text: string): Date | undefined {
  const [, day] = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/i.exec(text) ?? [];
  const time = new Date(text.toUpperCase().replace(" ", "T"));
  return day && time.toJSON() && new Date(day).toJSON()?.startsWith(day) ? time : undefined;
}

function fitMembers(value: object, { properties = {}, required = [], additionalProperties }: Schema, place: string) {
  const of = (key: string) => (Object.hasOwn(properties, key) ? properties[key] : additionalProperties) ?? {};
  const members = Object.entries(value).map(([key, it]) => [key, fit(it, of(key), `${place}.${key}`)] as const);
  const missing = required.find((key) => !Object.hasOwn(value, key));
  if (missing) throw new Misfit(place, `\`${missing}\` is missing`);
  return members;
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
  // A member with one allowed value tells which choice was meant.
  const isOther = ({ properties = {} }: Schema) =>
    Object.entries(properties).some(([key, it]) => "const" in it && Object(value)[key] !== it.const);
  const meant = misfits.filter((_, index) => !isOther(choices[index]));
  throw (meant.length > 0 ? meant : misfits).reduce((deepest, misfit) =>
    misfit.place.length > deepest.place.length ? misfit : deepest,
  );
}
