// Makes the API's TypeScript types from its OpenAPI document: `node types.js < openapi.json > src/api/schema.d.ts`.
import { readFileSync } from "node:fs";
import openapiTS, { astToString } from "openapi-typescript";

// The prose is left out, so that the file changes only when a type does.
const document = JSON.parse(readFileSync(0, "utf8"), (key, value) =>
  key === "description" && typeof value === "string" ? undefined : value,
);
const types = astToString(await openapiTS({ ...document, paths: {} }, { defaultNonNullable: false }));
process.stdout.write(`// Made by types.js.\n${types.replaceAll(/^ *\/\*\*.*?\*\/\n/gms, "")}`);
