// From a JSON Schema to the controls that a form needs, and from what is in those to a value.
//
// This only gathers. The server checks the value against the whole schema, and says where it is wrong.

import { isObject, typed } from "../api/json";
import { label } from "../format";

type Schema = Record<string, unknown>;

export type Shape = { title?: string; hint?: string; initial?: unknown; nullable: boolean } & (
  | { kind: "object"; members: Member[] }
  | { kind: "list"; item: Shape }
  | { kind: "choice"; options: [json: string, title: string][] }
  | { kind: "text"; format?: string; isLong: boolean }
  | { kind: "number"; isWhole: boolean }
  | { kind: "json" }
);

export interface Member {
  key: string;
  shape: Shape;
  required: boolean;
}

/** What is in the controls: text, or for an object or a list, a draft for each member. */
export type Draft = string | Draft[];

/** Messages, by JSON pointer. */
export type Errors = Map<string, string>;

/** Past so many controls, or levels, a part is typed as JSON. A schema may refer to itself. */
const MOST = { controls: 300, depth: 6 };

const text = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const within = (pointer: string, key: string | number): string =>
  `${pointer}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;

export function shapeOf(root: unknown): Shape {
  let controls = 0;
  const find = (reference: string): unknown =>
    reference
      .split("/")
      .slice(1)
      .reduce((at, key) => (isObject(at) ? at[key.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined), root);

  const read = (given: unknown, depth: number): Shape => {
    const own: Schema = isObject(given) ? given : {};
    const referred = text(own.$ref)?.startsWith("#") ? find(String(own.$ref)) : undefined;
    const schema: Schema = { ...(isObject(referred) ? referred : {}), ...own };
    const types = [schema.type].flat().filter((type) => type !== undefined && type !== "null");
    const nullable = list(schema.type).includes("null");
    const about = { title: text(schema.title), hint: text(schema.description), initial: schema.default, nullable };
    const options = optionsOf(schema, types);
    const type = types.length === 0 && schema.properties ? "object" : types.length === 1 && types[0];
    if (depth > MOST.depth || ++controls > MOST.controls) return { ...about, kind: "json" };
    if (options) return { ...about, kind: "choice", options };
    if (type === "number" || type === "integer") return { ...about, kind: "number", isWhole: type === "integer" };
    if (type === "string") {
      const isLong = Number(schema.maxLength) > 200 || schema.format === "textarea";
      return { ...about, kind: "text", format: text(schema.format), isLong };
    }
    if (type === "array" && isObject(schema.items) && !schema.prefixItems) {
      return { ...about, kind: "list", item: read(schema.items, depth + 1) };
    }
    // Conditions are the server's to check, but they may bring members of their own.
    const conditions = [schema.then, schema.else, ...["allOf", "anyOf", "oneOf"].flatMap((it) => list(schema[it]))];
    const parts = conditions
      .filter(isObject)
      .flatMap((it) => [it, it.then, it.else])
      .filter(isObject);
    const membersOf = (it: Schema): [string, unknown][] => Object.entries(isObject(it.properties) ? it.properties : {});
    const isComposed =
      "patternProperties" in schema || parts.some((it) => "$ref" in it) || (!schema.properties && parts.length > 0);
    const required = list(schema.required).map(String);
    const properties = new Map([...parts, schema].flatMap(membersOf));
    // Sprag keeps the keys of an object sorted, so `required` is where an author's order survives.
    const keys = [...new Set([...required, ...properties.keys()])];
    if (type !== "object" || keys.length === 0 || isComposed) return { ...about, kind: "json" };
    const member = (key: string): Member => {
      const shape = read(properties.get(key), depth + 1);
      return { key, shape: { ...shape, title: shape.title ?? label(key) }, required: required.includes(key) };
    };
    return { ...about, kind: "object", members: keys.map(member) };
  };
  return read(root, 0);
}

function optionsOf(schema: Schema, types: unknown[]): [string, string][] | undefined {
  const option = (value: unknown, title?: string): [string, string] => [
    JSON.stringify(value),
    title ?? text(value) ?? (value === true ? "Yes" : value === false ? "No" : JSON.stringify(value)),
  ];
  const titled = list(schema.oneOf ?? schema.anyOf).filter(isObject);
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => option(value));
  if ("const" in schema) return [option(schema.const)];
  if (titled.length > 0 && titled.every((it) => "const" in it))
    return titled.map((it) => option(it.const, text(it.title)));
  return types.length === 1 && types[0] === "boolean" ? [option(true), option(false)] : undefined;
}

export function draftOf(shape: Shape, value: unknown = shape.initial): Draft {
  if (shape.kind === "object") {
    const given = new Map(Object.entries(isObject(value) ? value : {}));
    return shape.members.map(({ key, shape }) => draftOf(shape, given.get(key)));
  }
  if (shape.kind === "list") return list(value).map((item) => draftOf(shape.item, item));
  if (value === undefined || (value === null && shape.kind !== "json")) return "";
  return shape.kind === "text" ? String(value) : JSON.stringify(value);
}

const isBlank = (draft: Draft): boolean => (typeof draft === "string" ? draft === "" : draft.every(isBlank));

/** The value, or `undefined` for a part that may be left out and has been. */
export function gather(shape: Shape, draft: Draft, required: boolean, pointer: string, errors: Errors): unknown {
  const fail = (message: string): undefined => void errors.set(pointer, message);
  const isUntouched =
    shape.kind === "object" && shape.initial === undefined && JSON.stringify(draft) === JSON.stringify(draftOf(shape));
  if (!required && (isBlank(draft) || isUntouched)) return undefined;
  if (typeof draft !== "string") {
    if (shape.kind === "list") return draft.map((it, at) => gather(shape.item, it, true, within(pointer, at), errors));
    const members = (shape.kind === "object" ? shape.members : []).map(({ key, shape, required }, at) => [
      key,
      gather(shape, draft[at] ?? "", required, within(pointer, key), errors),
    ]);
    return Object.fromEntries(members.filter(([, value]) => value !== undefined));
  }
  if (draft.trim() === "" && (shape.nullable || (shape.kind === "json" && pointer === ""))) return null;
  if (draft === "") return fail(shape.kind === "choice" ? "choose one" : "this is needed");
  if (shape.kind === "text") return shape.format === "date-time" ? (new Date(draft).toJSON() ?? draft) : draft;
  if (shape.kind === "number") {
    // A comma is refused, as 1,000 is one to some people and a thousand to others.
    const [, sign, whole, rest] = /^(?:\+|(-|−))?(\d*)((?:\.\d+)?(?:e[+-]?\d+)?)$/i.exec(draft.trim()) ?? [];
    if (shape.isWhole && (!whole || rest)) return fail("type a whole number, with no point or comma");
    if (!whole && !rest?.startsWith(".")) return fail("type a number, such as 1250 or 12.5");
    return JSON.rawJSON(`${sign ? "-" : ""}${whole?.replace(/^0+/, "") || "0"}${rest}`);
  }
  try {
    return typed(draft, "this");
  } catch (error) {
    return fail((error as Error).message);
  }
}
