// Reads a plugin's activities, and their JSON Schemas, from the types of the functions that it exports.

import { join } from "node:path";
import ts from "typescript";

/** @import { Schema } from "../src/conform.js" */
/** @import { Described } from "../src/exports.js" */

/**
 * Throws if a TypeScript module has type errors. In JavaScript, types come from JSDoc and are not checked.
 * @param {string} source The plugin's module.
 * @param {string} sdk The module that `sprag` stands for.
 * @returns {Record<string, Described>}
 */
export function describe(source, sdk) {
  const options = {
    ...{ strict: true, noEmit: true, allowJs: true, skipLibCheck: true, allowImportingTsExtensions: true, types: [] },
    ...{ target: ts.ScriptTarget.ESNext, module: ts.ModuleKind.Preserve, paths: { sprag: [sdk] } },
  };
  // Under node_modules, TypeScript reads a JavaScript file only if it is named.
  const program = ts.createProgram([source, join(sdk, "../values.js")], options);
  const errors = ts.getPreEmitDiagnostics(program);
  if (errors.length > 0) throw new Error(ts.formatDiagnostics(errors, ts.createCompilerHost(options)));

  const [checker, file] = [program.getTypeChecker(), program.getSourceFile(source)];
  const module = file && checker.getSymbolAtLocation(file);
  /** @type {Record<string, Described>} */
  const activities = {};
  for (const symbol of module ? checker.getExportsOfModule(module) : []) {
    const [signature] = checker.getTypeOfSymbol(symbol).getCallSignatures();
    if (!signature) continue;
    const name = symbol.name.replace(/(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=.)_/g, "-").toLowerCase();
    if (name === "default" || name in activities) throw new Error(`${source}: \`${symbol.name}\` needs another name`);
    if (signature.parameters.length > 1) {
      throw new Error(`${source}: \`${symbol.name}\` has several parameters; take one object, as in ({ sku, count })`);
    }
    activities[name] = describeFunction(symbol, signature, checker);
  }
  if (Object.keys(activities).length === 0) throw new Error(`${source} exports no function`);
  return activities;
}

/**
 * @param {ts.Symbol} symbol
 * @param {ts.Signature} signature
 * @param {ts.TypeChecker} checker
 * @returns {Described}
 */
function describeFunction(symbol, signature, checker) {
  const [parameter] = signature.parameters;
  const declaration = parameter?.valueDeclaration;
  const optional = declaration && ts.isParameter(declaration) && checker.isOptionalParameter(declaration);
  const refuse = (/** @type {ts.Type} */ type) => {
    throw new Error(`the input of \`${symbol.name}\` has ${checker.typeToString(type)}, which JSON cannot carry`);
  };
  const walk = { checker, around: new Map(), withMethods: refuse };
  const input = parameter && schemaOf(checker.getTypeOfSymbol(parameter), optional ? "#/anyOf/0" : "#", walk);
  const tags = [...symbol.getJsDocTags(checker)].filter((tag) => tag.name === "faults");
  const returned = signature.getReturnType();
  return {
    exported: symbol.name,
    summary: summaryOf(symbol, checker),
    input: input && optional ? { anyOf: [input, { type: "null" }] } : input,
    optional,
    output: schemaOf(checker.getAwaitedType(returned) ?? returned, "#", { ...walk, withMethods: () => ({}) }),
    faults: tags.flatMap((tag) => ts.displayPartsToString(tag.text).match(/[^\s,]+/g) ?? []),
  };
}

/** @type {(symbol: ts.Symbol, checker: ts.TypeChecker) => string | undefined} */
const summaryOf = (symbol, checker) =>
  ts
    .displayPartsToString(symbol.getDocumentationComment(checker))
    .split(/\n\s*\n/)[0]
    .replace(/\s+/g, " ") || undefined;

/**
 * A type that JSON Schema cannot express allows anything.
 * @param {ts.Type} type
 * @param {string} at Where its schema goes, as a JSON pointer.
 * @param {{checker: ts.TypeChecker, around: Map<ts.Type, string>, withMethods: (type: ts.Type) => Schema}} walk
 * @returns {Schema}
 */
function schemaOf(type, at, walk) {
  const { checker, around } = walk;
  const [flags, is] = [ts.TypeFlags, (/** @type {number} */ kinds) => (type.flags & kinds) !== 0];
  /** @type {(part: ts.Type, ...keys: (string | number)[]) => Schema} */
  const inner = (part, ...keys) => {
    const path = keys.map((key) => encodeURIComponent(`${key}`.replaceAll("~", "~0").replaceAll("/", "~1")));
    return schemaOf(part, [at, ...path].join("/"), { ...walk, around: new Map(around).set(type, at) });
  };
  if (around.has(type)) return { $ref: around.get(type) };
  if (around.size > 16) return {};
  if (is(flags.Null | flags.Undefined | flags.Void)) return { type: "null" };
  if (is(flags.Boolean)) return { type: "boolean" };
  if (is(flags.BooleanLiteral)) return { const: checker.typeToString(type) === "true" };
  if (type.isStringLiteral() || type.isNumberLiteral()) return { const: type.value };
  if (type.isUnion()) {
    const choices = type.types.filter((choice) => !(choice.flags & flags.Undefined));
    return choices.length === 1 ? inner(choices[0]) : { anyOf: choices.map((it, index) => inner(it, "anyOf", index)) };
  }
  if (is(flags.BigIntLike)) return { type: "integer" };
  if (is(flags.NumberLike)) return { type: "number" };
  if (is(flags.StringLike)) return { type: "string" };
  if (type.isIntersection()) {
    const branded = type.types.find((part) => !(part.flags & flags.Object));
    if (branded) return inner(branded);
  } else if (!is(flags.Object)) return {};

  const items = () => checker.getTypeArguments(/** @type {ts.TypeReference} */ (type));
  if (checker.isTupleType(type)) {
    const { minLength, fixedLength } = /** @type {ts.TupleTypeReference} */ (type).target;
    const all = items().map((it, index) => inner(it, "prefixItems", index));
    const maxItems = all.length === fixedLength ? fixedLength : undefined;
    return { type: "array", prefixItems: all.slice(0, fixedLength), minItems: minLength, maxItems };
  }
  if (checker.isArrayType(type)) return { type: "array", items: inner(items()[0], "items") };
  const name = type.getSymbol()?.name.replace(/^Readonly/, "");
  if (name === "Date") return { type: "string", format: "date-time" };
  if (name === "Set" && items()[0]) return { type: "array", title: name, items: inner(items()[0], "items") };
  if (name === "Map" && items()[0]?.flags & flags.StringLike) {
    return { type: "object", title: name, additionalProperties: inner(items()[1], "additionalProperties") };
  }

  const properties = checker.getPropertiesOfType(type).map((it) => ({ it, type: checker.getTypeOfSymbol(it) }));
  if (properties.some(({ type }) => type.getCallSignatures().length > 0)) return walk.withMethods(type);
  const rest = type.getStringIndexType();
  return {
    type: "object",
    properties: Object.fromEntries(
      properties.map(({ it, type }) => [
        it.name,
        { ...inner(type, "properties", it.name), description: summaryOf(it, checker) },
      ]),
    ),
    required: properties.filter(({ it }) => !(it.flags & ts.SymbolFlags.Optional)).map(({ it }) => it.name),
    additionalProperties: rest && inner(rest, "additionalProperties"),
  };
}
